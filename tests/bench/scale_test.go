package bench

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"codex-grok-mcp/relay/channel"
	"codex-grok-mcp/relay/websocket"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// A load is fresh programs, and one input for them to handle again and again.
type load struct {
	handle  func()
	peakMiB func() float64 // the programs' peaks, added up
}

// The baseline is an input of a generous usual size, and ours is ten times
// that, which for most inputs is close to the limit. The target is a ratio of
// at most 10 for both time and memory; one of 15 is past any noise, and fails.
func BenchmarkTenfoldInput(b *testing.B) {
	if runtime.GOOS != "linux" {
		b.Skip("peak memory is read from /proc")
	}
	for _, input := range []struct {
		name  string
		usual int
		load  func(b *testing.B, size int) load
	}{
		{"prompt-bytes", 6500, promptLoad},
		{"message-bytes", 6500, messageLoad},
		{"focus-bytes", 800, focusLoad},
		{"files", 10, filesLoad},
		{"line-bytes", 400_000, lineLoad},
		{"websocket-bytes", 13_000, websocketLoad},
		{"roster-bots", 50, rosterLoad},
		{"transcript-entries", 5, transcriptLoad},
		{"changed-files", 50, changesLoad},
		{"cli-output-bytes", 400_000, cliOutputLoad},
		{"api-output-bytes", 400_000, apiOutputLoad},
	} {
		b.Run(fmt.Sprintf("%s=%d", input.name, input.usual), func(b *testing.B) {
			usual, tenfold := input.load(b, input.usual), input.load(b, 10*input.usual)
			slower := compare(b, "ms", timed(tenfold.handle), timed(usual.handle))
			memory := tenfold.peakMiB() / usual.peakMiB()
			b.ReportMetric(tenfold.peakMiB(), "ours-MiB")
			b.ReportMetric(usual.peakMiB(), "baseline-MiB")
			b.ReportMetric(memory, "memory-ratio")
			if max(slower, memory) > 15 {
				b.Errorf("ten times the input takes %.0f times the time and %.0f times the memory", slower, memory)
			}
		})
	}
}

func timed(work func()) func() float64 {
	return func() float64 {
		start := time.Now()
		work()
		return millisecondsSince(start)
	}
}

// peakKiB is the most that a process has had resident, or 0 if it has ended.
func peakKiB(pid int) (size int64) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	fmt.Sscan(rest, &size)
	return size
}

func peakOf(pids ...int) func() float64 {
	return func() (total float64) {
		for _, pid := range pids {
			total += float64(peakKiB(pid)) / 1024
		}
		return total
	}
}

// prose has what the code on the way must look at: lines, quotes, a mention,
// a URL and a character of two bytes.
func prose(size int) string {
	const line = "The café's \"token\" goes to @ada at https://example.com/a.\n"
	return strings.Repeat(line, size/len(line))
}

// toolLoad is a call whose result must hold the text want.
func toolLoad(b *testing.B, home *harness.Home, tool string, arguments harness.Object, want string, otherPIDs ...int) load {
	server := home.Serve(harness.Options{})
	return load{func() {
		result, err := server.Call(b.Context(), tool, arguments)
		if err != nil || result.IsError || !strings.Contains(result.Text(), want) {
			b.Fatalf("%s: %v %.500s", tool, err, result.Text())
		}
	}, peakOf(append(otherPIDs, server.Process().Pid)...)}
}

func promptLoad(b *testing.B, size int) load {
	home := harness.NewHome(b)
	home.UseGrok(harness.Binary(b, harness.StandInGrok))
	return toolLoad(b, home, "grok_ask", harness.Object{"prompt": prose(size)}, standin.Greeting)
}

func cliOutputLoad(b *testing.B, size int) load {
	home, answer := harness.NewHome(b), prose(size)
	home.UseGrok(harness.Binary(b, harness.StandInGrok), standin.Reply{Text: answer})
	return toolLoad(b, home, "grok_ask", harness.Object{"prompt": "Go on."}, strings.TrimSpace(answer))
}

func apiOutputLoad(b *testing.B, size int) load {
	home, answer := harness.NewHome(b), prose(size)
	home.UseAPI(standin.Reply{Text: answer})
	return toolLoad(b, home, "grok_ask", harness.Object{"prompt": "Go on."}, strings.TrimSpace(answer))
}

// jobLoad counts the worker's memory too, as it is when the model is called.
func jobLoad(b *testing.B, home *harness.Home, tool string, arguments harness.Object, reply string) load {
	var workerKiB atomic.Int64
	home.UseAPI().Respond(func(standin.Request) standin.Reply {
		locks, _ := filepath.Glob(home.Path(".local/state/codex-grok-mcp/jobs/*/worker.lock"))
		for _, lock := range locks {
			recorded, _ := os.ReadFile(lock)
			pid, _ := strconv.Atoi(string(recorded))
			workerKiB.Store(max(workerKiB.Load(), peakKiB(pid)))
		}
		return standin.Reply{Text: reply}
	})
	server := toolLoad(b, home, tool, arguments, ", done")
	return load{server.handle, func() float64 { return server.peakMiB() + float64(workerKiB.Load())/1024 }}
}

func reviewLoad(b *testing.B, files int, arguments harness.Object) load {
	home := harness.NewHome(b)
	repo := home.NewRepo("work")
	writeAll := func(word string) {
		for n := range files {
			repo.Write(fmt.Sprintf("file%d.go", n), sourceFile(n, word))
		}
	}
	writeAll("before")
	repo.Commit()
	writeAll("afterwards")
	return jobLoad(b, home, "grok_review", arguments, `{"verdict":"approve","summary":"Fine.","findings":[]}`)
}

func focusLoad(b *testing.B, size int) load {
	return reviewLoad(b, 1, harness.Object{"focus": prose(size)})
}

func changesLoad(b *testing.B, files int) load { return reviewLoad(b, files, nil) }

func filesLoad(b *testing.B, count int) load {
	home := harness.NewHome(b)
	repo := home.NewRepo("work")
	var files []string
	for n := range count {
		files = append(files, fmt.Sprintf("file%d.txt", n))
		repo.Write(files[n], prose(3000))
	}
	return jobLoad(b, home, "grok_consult", harness.Object{"question": "Why?", "files": files}, `{"answer":"Because."}`)
}

func lineLoad(b *testing.B, size int) load {
	server := harness.NewHome(b).Serve(harness.Options{})
	params := harness.Object{"_meta": harness.Object{"padding": prose(size * 9 / 10)}} // escapes add the rest
	return load{func() {
		_, err := server.Request(b.Context(), "tools/list", params)
		harness.Must(b, err)
	}, peakOf(server.Process().Pid)}
}

func websocketLoad(b *testing.B, size int) load {
	url, master, pid := startRelay(b)
	id := base64.RawURLEncoding.EncodeToString(make([]byte, 16))
	dial := func(role channel.Role) *websocket.Conn {
		conn, err := websocket.Dial(b.Context(), fmt.Sprintf("ws%s/v1/connect/%s?role=%s", strings.TrimPrefix(url, "http"), id, role), websocket.DialOptions{
			Header: http.Header{"Authorization": {"Bearer " + channel.Bearer(master, id)}}, MaxMessage: channel.MaxMessage,
		})
		harness.Must(b, err)
		b.Cleanup(conn.Abort)
		return conn
	}
	to, from, message := dial(channel.Bridge), dial(channel.Codex), websocket.Message{Data: []byte(prose(size))}
	return load{func() {
		harness.Must(b, from.Write(message))
		if got, err := to.Read(); err != nil || len(got.Data) != len(message.Data) {
			b.Fatalf("got %d bytes, %v", len(got.Data), err)
		}
	}, peakOf(pid)}
}

// botLoad is a call through all three programs, once fill has set the gateway up.
func botLoad(b *testing.B, tool string, arguments harness.Object, want string, fill func(*gateway.Server)) load {
	home := harness.NewHome(b)
	rig := home.NewRig(gateway.Bot{ID: "ada", Name: "Ada"})
	fill(rig.Gateway)
	_, err := rig.Pair()
	harness.Must(b, err)
	harness.Must(b, rig.StartCompanion())
	return toolLoad(b, home, tool, arguments, want, rig.Relay.PID(), rig.Companion.PID())
}

func messageLoad(b *testing.B, size int) load {
	return botLoad(b, "grok_send_bot_message", harness.Object{"bot_id": "ada", "message": prose(size)}, `"accepted":true`, func(*gateway.Server) {})
}

func rosterLoad(b *testing.B, bots int) load {
	return botLoad(b, "grok_list_bots", nil, fmt.Sprint(bots, " Bots"), func(g *gateway.Server) {
		for n := range bots - 1 {
			g.Add(gateway.Bot{ID: fmt.Sprintf("%036d", n), Name: fmt.Sprint("Bot ", n)})
		}
	})
}

func transcriptLoad(b *testing.B, entries int) load {
	return botLoad(b, "grok_read_bot", harness.Object{"bot_id": "ada", "limit": entries}, fmt.Sprint(entries, " messages"), func(g *gateway.Server) {
		for range entries {
			g.Say("ada", prose(900))
		}
	})
}
