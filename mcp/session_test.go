package mcp

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// session is a client's side of one Serve, inside a synctest bubble.
type session struct {
	*testing.T
	version, capabilities string
	in                    *io.PipeWriter

	mu  sync.Mutex
	out bytes.Buffer
}

type echoInput struct {
	Text  string   `json:"text" bytes:"8" doc:"Words."`
	Name  string   `json:"name,omitzero" chars:"3" pattern:"^[a-zé]+$"`
	Mode  string   `json:"mode,omitzero" enum:"a,b"`
	Count int      `json:"count,omitzero" range:"1-5" default:"2"`
	Tags  []string `json:"tags,omitzero" range:"1-2" chars:"3"`
	Loud  bool     `json:"loud,omitzero"`
}

// opInput is the input of the tool that the Codex captures call.
type opInput struct {
	Op   string   `json:"op,omitzero"`
	N    int      `json:"n,omitzero" range:"1-9"`
	Any  int      `json:"any,omitzero"`
	List []string `json:"list,omitzero"`
}

func runOp(ctx context.Context, call *Call, in opInput) (Result, error) {
	switch in.Op {
	case "elicit":
		yes, err := call.Confirm("Send it?", "Send")
		return Result{Text: fmt.Sprint("confirmed=", yes)}, err
	case "roots":
		dirs, err := call.Workspaces()
		return Result{Text: fmt.Sprint("in ", dirs)}, err
	case "unbounded":
		return Result{Text: fmt.Sprint(in.Any, in.List)}, nil
	case "unencodable":
		return Result{Data: math.NaN()}, nil
	case "panic":
		panic("private")
	case "progress":
		for range in.N {
			call.Progress("working")
			select {
			case <-time.After(time.Second):
			case <-ctx.Done():
			}
		}
	}
	return Result{Text: "done"}, ctx.Err()
}

func testServer() *Server {
	echo := Handle(Tool{Name: "echo", Title: "Echo", Output: []any{echoInput{}}}, func(_ context.Context, _ *Call, in echoInput) (Result, error) {
		return Result{Text: fmt.Sprint(in), Data: in}, nil
	})
	return &Server{
		Name:  "test",
		Tools: func() []Tool { return []Tool{echo, Handle(Tool{Name: "ro"}, runOp)} },
		Prompts: []Prompt{{
			Name: "greet", Title: "Greet", Arguments: []PromptArgument{{Name: "who", Required: true}},
			Text: func(arguments map[string]string) string { return "Hello " + arguments["who"] },
		}},
	}
}

const withForms = `{"elicitation":{}}`

var bothEras = []string{statelessVersion, "2025-11-25"}

func serve(t *testing.T, name, version, capabilities string, test func(*session)) {
	t.Run(version+" "+name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			r, w := io.Pipe()
			s := &session{T: t, version: version, capabilities: capabilities, in: w}
			served := make(chan error)
			go func() { served <- testServer().Serve(t.Context(), r, s) }()
			defer func() {
				w.Close()
				if err := <-served; err != nil {
					t.Errorf("Serve: %v", err)
				}
			}()
			if version != statelessVersion {
				s.want(s.request(0, "initialize", `"protocolVersion":"`+version+`","capabilities":`+capabilities), `"protocolVersion":"`+version)
			}
			test(s)
		})
	})
}

func (s *session) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.out.Write(p)
}

// after returns all that the server has newly written once d has passed.
func (s *session) after(d time.Duration) string {
	time.Sleep(d)
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	defer s.out.Reset()
	return s.out.String()
}

func (s *session) send(line string) string {
	fmt.Fprintln(s.in, line)
	return s.after(0)
}

// request sends members as params, with the _meta of the session's era.
func (s *session) request(id int, method, members string) string {
	meta := `"progressToken":0`
	if s.version == statelessVersion {
		meta += fmt.Sprintf(`,"%sprotocolVersion":%q,"%[1]sclientCapabilities":%[3]s`, metaPrefix, s.version, s.capabilities)
	}
	params := strings.TrimSuffix(`"_meta":{`+meta+`},`+members, ",")
	return s.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":{%s}}`, id, method, params))
}

func (s *session) call(id int, tool, arguments string) string {
	return s.request(id, "tools/call", `"name":"`+tool+`","arguments":`+arguments)
}

func (s *session) want(got string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		s.wantIf(true, got, part)
	}
}

func (s *session) wantIf(present bool, got, part string) {
	s.Helper()
	if strings.Contains(got, part) != present {
		s.Errorf("presence of %s should be %v in %q", part, present, got)
	}
}

func (s *session) wantSilence(got string) {
	s.Helper()
	if got != "" {
		s.Errorf("want nothing, got %s", got)
	}
}
