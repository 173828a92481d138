package interop

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

func TestCodexExchangesFilesWithARoutineBot(t *testing.T) {
	t.Parallel()
	t.Run("Go relay", func(t *testing.T) {
		t.Parallel()
		home := harness.NewHome(t)
		rig := home.NewRig()
		exchangeFiles(t, home, rig, watchRelay(t, rig.Tap.URL(), rig.MailDir), rig.Relay.Log)
	})
	t.Run("Worker", func(t *testing.T) {
		t.Parallel()
		home := harness.NewHome(t)
		rig := home.NewRig()
		w := startWorker(t, rig.Master, "")
		exchangeFiles(t, home, rig, watchRelay(t, w.URL, w.home.Path("disk")), w.output)
	})
}

// A parcel is a text and one file, each marked with random canaries.
type parcel struct{ text, name, line string }

func newParcel() parcel { return parcel{rand.Text(), rand.Text(), rand.Text()} }

func (p parcel) fileName() string { return p.name + ".bin" }

// content is not valid text, and is long enough to travel in two parts.
func (p parcel) content() string { return strings.Repeat(p.line+"\x00\xff\r\n", 20_000) }

func (p parcel) wantAt(t *testing.T, path string) {
	t.Helper()
	if data, err := os.ReadFile(path); string(data) != p.content() || filepath.Base(path) != p.fileName() {
		t.Errorf("%s has %d bytes (%v), want %s unchanged", path, len(data), err, p.fileName())
	}
}

func exchangeFiles(t *testing.T, home *harness.Home, rig *harness.Rig, watcher *relayWatcher, relayLog func() string) {
	const bot = "Scout"
	sent, returned, webhook := newParcel(), newParcel(), routine.Start()
	t.Cleanup(webhook.Close)
	_, err := rig.Pair()
	harness.Must(t, err)
	changeRelayAddress(t, rig, watcher.url)
	harness.Must(t, rig.InstallInbox())
	harness.Must(t, rig.AddRoutine(bot, webhook.URL, webhook.Key))

	home.WriteFile("work/"+sent.fileName(), sent.content())
	product := filepath.Join(rig.VM, returned.fileName())
	harness.Must(t, os.WriteFile(product, []byte(returned.content()), 0o600))
	webhook.OnRun(func(string) {
		if err := rig.RunRoutine(bot, func(letter harness.Letter) []string {
			if letter.Text != sent.text || len(letter.Files) != 1 {
				t.Errorf("the Bot took %+v, want %s and one file", letter, sent.text)
			} else {
				sent.wantAt(t, letter.Files[0])
			}
			return []string{returned.text, "--file", product}
		}); err != nil {
			t.Error(err)
		}
	})

	codex := newCodex(t, home)
	codex.setup(0, nil)
	shown := codex.converse(nil, func(form harness.Form) harness.Answer {
		t.Errorf("the server asked the user %q", form.Message)
		return harness.Answer{Action: "decline"}
	}, toolCall{"grok_ask_bot", harness.Object{"bot_id": bot, "message": sent.text, "files": []string{sent.fileName()}}})[0]
	webhook.AwaitRuns()
	path := regexp.MustCompile(`"path":"([^"]+)"`).FindStringSubmatch(shown)
	if path == nil || !strings.Contains(shown, `"status":"replied"`) || !strings.Contains(shown, returned.text) {
		t.Fatalf("the model saw %s, want the reply %s and its file", shown, returned.text)
	}
	returned.wantAt(t, path[1])

	rings := webhook.Calls()
	if len(rings) != 1 || rings[0].Body == "" {
		t.Fatalf("the webhook got %+v, want one ring", rings)
	}
	wire, disk := watcher.sightings(t, len(sent.content()))
	for place, seen := range map[string][]byte{
		"the ring": fmt.Append(nil, rings), "the relay's wire": wire, "the relay's disk": disk, "the relay's log": []byte(relayLog()),
	} {
		for what, canary := range map[string]string{
			"message's text": sent.text, "message's file": sent.line, "message's file name": sent.name,
			"reply's text": returned.text, "reply's file": returned.line, "reply's file name": returned.name,
		} {
			for _, form := range spellings(canary) {
				if bytes.Contains(seen, []byte(form)) {
					t.Errorf("%s shows the %s as %s", place, what, form)
				}
			}
		}
	}
}

// spellings returns a canary as it would look in plain text, hex or base64.
// Base64 depends on where in a group of three bytes the canary starts.
func spellings(canary string) []string {
	inHex := hex.EncodeToString([]byte(canary))
	forms := []string{canary, strings.ToLower(canary), inHex, strings.ToUpper(inHex)}
	for skip := range 3 {
		groups := []byte(canary[skip:])
		groups = groups[:len(groups)/3*3]
		forms = append(forms, base64.StdEncoding.EncodeToString(groups), base64.URLEncoding.EncodeToString(groups))
	}
	return forms
}

// A relayWatcher is a proxy that keeps what a relay's operator could see. Unlike
// the rig's Tap it keeps the requests' headers, and can front either relay.
type relayWatcher struct {
	url string

	mu    sync.Mutex
	wire  []byte
	disk  []byte
	parts map[string][][]byte // the uploads, by direction
}

func watchRelay(t *testing.T, relayURL, storage string) *relayWatcher {
	target, err := url.Parse(relayURL)
	harness.Must(t, err)
	watcher := &relayWatcher{parts: map[string][][]byte{}}
	proxy := httputil.NewSingleHostReverseProxy(target)
	proxy.ModifyResponse = func(response *http.Response) error {
		dump, err := httputil.DumpResponse(response, true)
		watcher.mu.Lock()
		defer watcher.mu.Unlock()
		watcher.wire = append(watcher.wire, dump...)
		return err
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := watcher.record(r, storage); err != nil {
			t.Errorf("watching %s %s: %v", r.Method, r.URL, err)
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	watcher.url = server.URL
	return watcher
}

// record copies the disk ahead of each deletion, when the item is sure to be on it.
func (watcher *relayWatcher) record(r *http.Request, storage string) error {
	head, err := httputil.DumpRequest(r, false)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))

	watcher.mu.Lock()
	defer watcher.mu.Unlock()
	watcher.wire = append(append(watcher.wire, head...), body...)
	switch r.Method {
	case http.MethodPut:
		_, address, _ := strings.Cut(r.URL.Path, "/mail/")
		direction, _, _ := strings.Cut(address, "/")
		watcher.parts[direction] = append(watcher.parts[direction], body)
	case http.MethodDelete:
		return filepath.WalkDir(storage, func(path string, entry fs.DirEntry, err error) error {
			var content []byte
			if err == nil && entry.Type().IsRegular() {
				content, err = os.ReadFile(path)
			}
			watcher.disk = append(append(watcher.disk, path...), content...)
			if errors.Is(err, fs.ErrNotExist) { // the other end's mail moves meanwhile
				return nil
			}
			return err
		})
	}
	return nil
}

// sightings returns the wire and the disk, having checked that a file's worth
// of mail went up and came down in each direction, and was on the disk between.
func (watcher *relayWatcher) sightings(t *testing.T, fileSize int) (wire, disk []byte) {
	t.Helper()
	watcher.mu.Lock()
	defer watcher.mu.Unlock()
	for _, direction := range []string{"to-bot", "to-workstation"} {
		size := 0
		for _, part := range watcher.parts[direction] {
			if len(part) < 1024 {
				continue // the Bot's note, which its reply may remove unread
			}
			size += len(part)
			// The Worker's database cuts a part into pages, which may split one end.
			first, last := part[:32], part[len(part)-32:]
			for place, seen := range map[string]bool{
				"coming down": bytes.Count(watcher.wire, first) > 1 || bytes.Count(watcher.wire, last) > 1,
				"on the disk": bytes.Contains(watcher.disk, first) || bytes.Contains(watcher.disk, last),
			} {
				if !seen {
					t.Errorf("a %s part of %d bytes was not seen %s", direction, len(part), place)
				}
			}
		}
		if size < fileSize {
			t.Errorf("%d bytes were seen going %s, fewer than the file's %d", size, direction, fileSize)
		}
	}
	return watcher.wire, watcher.disk
}
