package behaviours

import (
	"bytes"
	"encoding/base64"
	"image"
	"image/jpeg"
	"image/png"
	"math/rand/v2"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
)

func noise(width, height int) image.Image {
	picture := image.NewGray(image.Rect(0, 0, width, height))
	rand.NewChaCha8([32]byte{}).Read(picture.Pix)
	return picture
}

// PNG returns a file of noise, which depends only on its size.
func PNG(width, height int) string {
	var file bytes.Buffer
	png.Encode(&file, noise(width, height))
	return file.String()
}

// WantImage fails unless a request holds the very bytes of a file.
func WantImage(t *testing.T, request standin.Request, mediaType, file string) {
	t.Helper()
	url := `"image_url":"data:` + mediaType + ";base64," + base64.StdEncoding.EncodeToString([]byte(file)) + `"`
	if n := bytes.Count(request.Body, []byte(url)); n != 1 {
		t.Errorf("the request holds %d copies of the %s of %d bytes, want 1", n, mediaType, len(file))
	}
}

// Images shows that pictures reach the service in each round and in a follow-up,
// and that the text beside them arrives whole and attaches nothing.
func Images(t *testing.T, backend Backend) {
	home := harness.NewHome(t)
	answer := standin.Reply{Text: `{"answer":"Noise."}`}
	model := backend.Use(home, standin.Reply{Text: `{"requests":[{"kind":"list","path":".","query":"","start_line":1}]}`}, answer, answer, answer)
	var photo bytes.Buffer
	harness.Must(t, jpeg.Encode(&photo, noise(40, 30), nil))
	shot, repo := PNG(8, 64), home.NewRepo("work")
	repo.Write("shot.png", shot)
	repo.Write("photo.png", photo.String()) // its content decides, not its name
	repo.Write("wide.png", PNG(2400, 16))
	repo.Write("long.txt", strings.Repeat("One line of a long file.\n", 8000))
	repo.Commit()
	canary := home.WriteFile("canary.txt", "The canary sings.")
	run := func(args ...string) {
		t.Helper()
		if out := home.Run(args...); out.Code != 0 {
			t.Fatalf("%q: %+v", args, out)
		}
	}

	run("consult", "--image", "shot.png", "--image", "photo.png", "--file", "long.txt", "See @"+canary+" and [Image #1: kept] please")
	repo.Write("shot.png", "changed since")
	run("consult", "--continue", "last", "And now?")
	prompts := model.Prompts()
	if len(prompts) != 3 {
		t.Fatalf("%d model calls, want 3", len(prompts))
	}
	for i, request := range prompts {
		WantImage(t, request, "image/png", shot)
		WantImage(t, request, "image/jpeg", photo.String())
		if strings.Contains(request.Text, "canary sings") || !strings.Contains(request.Text, "1: kept]") || strings.Count(request.Text, "a long file.") != 8000 {
			t.Errorf("the text of call %d was rewritten: %.2000s", i+1, request.Text)
		}
	}

	run("consult", "--image", "wide.png", "What does the CLI make of one that it scales down?")
	if !bytes.Contains(model.Prompts()[3].Body, []byte(`"input_image"`)) {
		t.Error("the wide image was dropped")
	}
}
