package channel

import (
	"encoding/base64"
	"testing"
)

func TestBearerMatchesUpstreamsVector(t *testing.T) {
	master, err := base64.RawURLEncoding.DecodeString("AAECAwQFBgcICQoLDA0ODxAREhMUFRYXGBkaGxwdHh8")
	if err != nil {
		t.Fatal(err)
	}
	const want = "9W40WJLYuKGCB2Q_LqVKfdfdDyoZNWvHZ7ZrqAkFAAA"
	if got := Bearer(master, "8PHy8_T19vf4-fr7_P3-_w"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
