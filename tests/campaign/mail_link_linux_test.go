package campaign

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"codex-grok-mcp/relay/mailbox"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/routine"
)

// A hazard is the one failure that a process meets, at its first request of
// some step. The zero value is none.
type hazard struct {
	blow, timing, step string
	delay              time.Duration // for duringStep
}

func (h hazard) String() string {
	if h == (hazard{}) {
		return "no fault"
	}
	return h.blow + " " + h.timing + " " + h.step
}

const (
	killProcess = "process killed"
	killRelay   = "relay killed"
	cutRequest  = "link cut"

	beforeStep = "before" // the request is lost
	afterStep  = "after"  // the request has had its effect, and its answer is lost
	duringStep = "during" // the blow races the request, and what the process does next
)

// The steps, as stepOf names them, at which each command can be struck. Those
// that change something are listed twice, to be struck twice as often.
var hazardSteps = map[string][]string{
	"send":     {"list", "begin", "part", "last part", "last part", "ring", "ring", "delete message"},
	"ask":      {"begin", "last part", "last part", "ring", "ring", "wait", "fetch", "delete reply"},
	"check":    {"list", "wait", "fetch", "delete reply", "delete reply"},
	"withdraw": {"list", "delete message", "delete message"},
	"ring":     {"ring"},
	"take":     {"list", "fetch", "claim", "claim", "begin", "last part", "delete message"},
	"reply":    {"begin", "part", "last part", "last part", "delete reply"},
}

func planHazard(random *rand.Rand, command string) hazard {
	if random.IntN(2) == 0 {
		return hazard{}
	}
	h := hazard{
		blow:   pickOne(random, []string{killProcess, killProcess, killProcess, cutRequest, cutRequest, killRelay}),
		timing: pickOne(random, []string{beforeStep, afterStep, duringStep}),
		step:   pickOne(random, hazardSteps[command]),
		delay:  time.Duration(random.Int64N(int64(5 * time.Millisecond))),
	}
	if h.blow == cutRequest && h.timing == duringStep {
		h.timing = afterStep
	}
	return h
}

// A campaignLink is the network of one process, for both the relay and the
// webhook. A shared tap could not tell whose request it holds, and so whom to
// kill or which request_id has rung.
type campaignLink struct {
	c       *mailCampaign
	command string
	hazard  hazard
	parcel  *parcel // nil in the VM
	ring    routine.Answer

	process *os.Process
	blows   sync.WaitGroup

	mu        sync.Mutex // held for each request
	hasStruck bool
	partsLeft int     // of the upload under way
	claimed   *parcel // the last that a take has claimed
}

// readConfigTree returns the files of a home's configuration.
func readConfigTree(t *testing.T, home string) map[string]string {
	files, root := map[string]string{}, os.DirFS(filepath.Join(home, ".config"))
	harness.Must(t, fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, name)
		files[name] = string(data)
		return err
	}))
	return files
}

// run runs a command with a copy of config in which every address is the link's.
// Its state is still that of its machine.
func (l *campaignLink) run(cmd *exec.Cmd, config map[string]string) harness.Outcome {
	server := httptest.NewUnstartedServer(l)
	address := server.Listener.Addr().String()
	moves := []string{l.c.Tap.Address(), address}
	for _, bot := range l.c.bots {
		moves = append(moves, bot.address(), address)
	}
	dir, err := os.MkdirTemp(l.c.Home.Path("tmp"), "config-")
	defer os.RemoveAll(dir)
	for name, content := range config {
		path, moved := filepath.Join(dir, name), strings.NewReplacer(moves...).Replace(content)
		if err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(moved), 0o600))
		}
	}
	var stdout, stderr strings.Builder
	cmd.Env, cmd.Stdout, cmd.Stderr = append(cmd.Env, "XDG_CONFIG_HOME="+dir), &stdout, &stderr
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		server.Close()
		l.c.T.Error(err)
		return harness.Outcome{Code: -1}
	}
	l.process = cmd.Process
	server.Start()
	cmd.Wait()
	server.Close() // waits for any request that has outlived the process
	l.blows.Wait()

	code := cmd.ProcessState.ExitCode()
	if code == -1 && l.hazard.blow != killProcess {
		l.c.T.Errorf("%s ended by itself with %v:\n%s", l.command, cmd.ProcessState, &stderr)
	} else if code == -1 {
		l.noteStruck(l.part() + " killed")
	}
	return harness.Outcome{Stdout: stdout.String(), Stderr: stderr.String(), Code: code}
}

func (l *campaignLink) part() string {
	if l.parcel == nil {
		return "inbox"
	}
	return "workstation"
}

func (l *campaignLink) noteStruck(kind string) {
	l.c.locked(func() {
		l.c.struck[kind]++
		l.c.struckAt[l.hazard.step]++
	})
}

func (b *campaignBot) address() string { return strings.Split(b.webhook.URL, "/")[2] }

func (l *campaignLink) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	step, timing := l.stepOf(r), ""
	if p := l.c.parcelAt(r); step == "fetch" && p != nil {
		l.c.locked(func() {
			if p.takeHazard != (hazard{}) {
				l.hazard, p.takeHazard = p.takeHazard, hazard{}
			}
		})
	}
	if step == l.hazard.step && !l.hasStruck {
		l.hasStruck, timing = true, l.hazard.timing
	}
	if step == "ring" && l.command != "ring" {
		l.c.locked(func() { l.parcel.rings++ })
	}
	switch timing {
	case beforeStep:
		l.strike()
		panic(http.ErrAbortHandler)
	case duringStep:
		l.blows.Go(func() {
			time.Sleep(l.hazard.delay)
			l.strike()
		})
	}
	resp, answer, err := l.forward(r, step, body)
	if timing == afterStep {
		l.strike()
	}
	if err != nil || timing == afterStep {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), resp.Header)
	w.WriteHeader(resp.StatusCode)
	w.Write(answer)
}

// stepOf names a request. It must see each once, to know an upload's last part.
func (l *campaignLink) stepOf(r *http.Request) string {
	_, target, isMail := strings.Cut(r.URL.Path, "/mail/")
	switch query := r.URL.Query(); {
	case !isMail:
		return "ring"
	case query.Has("size"):
		var size int
		fmt.Sscan(query.Get("size"), &size)
		l.partsLeft = (size + mailbox.PartSize - 1) / mailbox.PartSize
		return "begin"
	case r.Method == http.MethodPut:
		if l.partsLeft--; l.partsLeft == 0 {
			return "last part"
		}
		return "part"
	case r.Method == http.MethodPost:
		return "claim"
	case r.Method == http.MethodDelete && strings.HasPrefix(target, string(mailbox.ToBot)):
		return "delete message"
	case r.Method == http.MethodDelete:
		return "delete reply"
	case query.Has("after"):
		return "wait"
	case strings.Count(target, "/") == 1:
		return "list"
	}
	return "fetch"
}

// strike leaves run to count a killed process, which may have ended first.
func (l *campaignLink) strike() {
	switch l.hazard.blow {
	case killProcess:
		l.process.Kill()
	case cutRequest:
		l.noteStruck(l.part() + "'s link cut")
	case killRelay:
		l.c.relayMu.Lock()
		defer l.c.relayMu.Unlock()
		l.c.StopRelay()
		if err := l.c.StartRelay(); err != nil {
			l.c.T.Error(err)
		}
		l.noteStruck(killRelay)
	}
}

var messageAddress = regexp.MustCompile("/" + string(mailbox.ToBot) + `/\w+/\w+`)

// parcelAt returns the parcel whose message a request is about, or nil.
func (c *mailCampaign) parcelAt(r *http.Request) (p *parcel) {
	c.locked(func() { p = c.byAddress[messageAddress.FindString(r.URL.Path)] })
	return p
}

// campaignTransport never repeats a request, as it might on a reused connection.
var campaignTransport = &http.Transport{DisableKeepAlives: true}

// forward takes a request to the relay or the webhook, and notes its effect.
func (l *campaignLink) forward(r *http.Request, step string, body []byte) (resp *http.Response, answer []byte, err error) {
	ctx, address := l.c.T.Context(), ""
	if step == "wait" { // any other request goes on when its sender dies
		ctx = r.Context()
	}
	if l.parcel != nil && step == "begin" {
		l.c.locked(func() { l.c.byAddress[messageAddress.FindString(r.URL.Path)] = l.parcel })
	} else if l.parcel != nil && step == "delete message" {
		l.c.locked(func() { l.parcel.triedToRemove = true })
	}
	if step == "ring" {
		bot := l.parcel.bot
		bot.mu.Lock()
		defer bot.mu.Unlock()
		bot.webhook.Script(l.ring)
		address = bot.address()
		l.c.noteRing(l.parcel, l.command, l.ring)
	} else {
		// Waiting out a restart keeps one kill from failing every process at its first request.
		l.c.relayMu.Lock()
		address = l.c.Tap.RelayAddress()
		l.c.relayMu.Unlock()
	}
	req, err := http.NewRequestWithContext(ctx, r.Method, "http://"+address+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, nil, err
	}
	req.Header = r.Header
	if resp, err = campaignTransport.RoundTrip(req); err != nil {
		return nil, nil, err
	}
	defer resp.Body.Close()
	if l.parcel != nil {
		l.c.noteRelayed(l.parcel, step, resp.StatusCode)
	} else if step == "claim" && resp.StatusCode == http.StatusNoContent {
		l.claimed = l.c.parcelAt(r)
	}
	answer, err = io.ReadAll(resp.Body)
	return resp, answer, err
}
