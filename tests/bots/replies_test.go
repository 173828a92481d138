package bots

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

// csvOf is a table of at least size bytes, with characters that a cut could split.
func csvOf(label string, size int) string {
	var table strings.Builder
	for row := 0; table.Len() < size; row++ {
		fmt.Fprintf(&table, "%s,%d,\"naïve…\",日本\n", label, row)
	}
	return table.String()
}

// manyTexts is more messages than one result or one page holds, some of them long.
func manyTexts(label string) (texts []string) {
	for i := range 70 {
		texts = append(texts, fmt.Sprintf("%s %d", label, i/2)) // each comes twice
	}
	for _, i := range []int{0, 30, 31, 32, 33, 68} {
		texts[i] = strings.TrimSpace(csvOf(fmt.Sprint(label, i), 20_000))
	}
	return texts
}

func replyWith(d botrig.Dialogue, texts ...string) {
	d.Gateway.SetScript(func(turn *gateway.Turn) {
		turn.Start()
		for _, text := range texts {
			turn.Say(text)
		}
	})
}

func wantWholeReply(t *testing.T, out harness.Outcome, texts ...string) {
	t.Helper()
	want := strings.TrimSuffix(strings.Join(texts, "\n\n"), "\n") + "\n"
	if out.Code != 0 || out.Stdout != want || strings.Contains(out.Stderr, "cursor") {
		t.Errorf("exit %d with %d bytes, want %d: %.200q\n%s",
			out.Code, len(out.Stdout), len(want), out.Stdout, out.Stderr)
	}
}

func wantWholeJSON(t *testing.T, out harness.Outcome, texts ...string) {
	t.Helper()
	got := botrig.BotAnswer{T: t}
	if out.Code != 0 || json.Unmarshal([]byte(out.Stdout), &got) != nil {
		t.Fatalf("exit %d: %.200s\n%s", out.Code, out.Stdout, out.Stderr)
	}
	got.Says(texts...)
	check.Text(t, out.Stdout, `"truncated":false`, fmt.Sprintf(`"message_count":%d,`, len(texts)))
	check.Absent(t, "the JSON", out.Stdout, "rest_cursor")
}

// A redirected is a running command whose stdout is a file.
type redirected struct {
	d      botrig.Dialogue
	cmd    *exec.Cmd
	stderr *strings.Builder
}

func redirect(d botrig.Dialogue, args ...string) redirected {
	d.T.Helper()
	file, err := os.Create(d.Home.Path("out.csv"))
	harness.Must(d.T, err)
	defer file.Close()
	r := redirected{d, d.Home.Command(harness.Binary(d.T, harness.Server), args...),
		new(strings.Builder)}
	r.cmd.Stdout, r.cmd.Stderr = file, r.stderr
	harness.Must(d.T, r.cmd.Start())
	return r
}

func (r redirected) await(text string) {
	r.d.T.Helper()
	harness.Eventually(r.d.T, fmt.Sprintf("%.40q in the file", text), func() bool {
		return strings.Contains(r.d.Home.ReadFile("out.csv"), text)
	})
}

func (r redirected) end() harness.Outcome {
	r.cmd.Wait()
	return harness.Outcome{
		Code: r.cmd.ProcessState.ExitCode(), Stdout: r.d.Home.ReadFile("out.csv"),
		Stderr: r.stderr.String(),
	}
}

func TestBotsCommandsPrintALongReplyWhole(t *testing.T) {
	harness.WithoutRace(t)
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		table, id := csvOf("sales", 38_000), botrig.NthRequestID(1)
		replyWith(d, table)
		wantWholeReply(t, redirect(d, "bots", "ask", "ada", "csv", "--request-id", id).end(), table)
		wantWholeReply(t, d.Home.Run("bots", "check", "ada", id), table)
		wantWholeJSON(t, d.Home.Run("bots", "check", "ada", id, "--json"), table)
		wantWholeJSON(t, d.Home.Run("bots", "read", "ada", "--json"), "csv", table)
		wantWholeJSON(t, d.Home.Run("bots", "wait", "ada", "--json"), "csv", table)
		d.Do(botrig.CheckMessage, botrig.ForAda("request_id", id)).Has(harness.Object{"truncated": true})
	})
}

func TestAReplyOfManyMessagesIsWholeAndHasNoOtherTurn(t *testing.T) {
	harness.WithoutRace(t)
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		turns := [][]string{manyTexts("before"), manyTexts("ours"), manyTexts("after")}
		for i, texts := range turns {
			replyWith(d, texts...)
			message := fmt.Sprintf("turn\r\n%d", i)
			out := d.Home.Run("bots", "ask", "ada", message, "--request-id", botrig.NthRequestID(i))
			wantWholeReply(t, out, texts...)
		}
		wantWholeJSON(t, d.Home.Run("bots", "check", "ada", botrig.NthRequestID(1), "--json"), turns[1]...)

		out := d.Home.Run("bots", "read", "ada", "--limit", "45", "--json")
		wantWholeJSON(t, out, turns[2][25:]...)
		var page botrig.BotAnswer
		harness.Must(t, json.Unmarshal([]byte(out.Stdout), &page))
		out = d.Home.Run("bots", "read", "ada", "--limit", "25", "--json", "--cursor",
			page.NextCursor)
		wantWholeJSON(t, out, turns[2][:25]...)
	})
}

func TestAReplyThatCannotBeHadWholeFails(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	id, texts := botrig.NthRequestID(1), manyTexts("ours")
	check.Exit(t, d.Home.Run("bots", "send", "ada", "report", "--request-id", id), 0)
	turn := d.TurnOn("report")
	turn.Say("our start")
	d.Gateway.Say("ada", "meant for someone else")
	for _, text := range texts {
		turn.Say(text)
	}
	for _, flag := range []string{"--json=false", "--json"} {
		out := d.Home.Run("bots", "check", "ada", id, flag)
		check.Exit(t, out, 1, "other turns", "incomplete", texts[69])
		check.Absent(t, "the reply", out.Stdout, "someone else")
	}

	// The gateway fails after the first piece.
	d.Gateway.Say("ada", csvOf("late", 38_000))
	d.Gateway.SetFault(gateway.Tail, gateway.Fault{Skip: 1, Status: 500})
	check.Exit(t, d.Home.Run("bots", "read", "ada", "--limit", "1"), 1, "late,0", "incomplete")
}

func TestBotsReadWithoutASessionSaysThatItIsCut(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	b := botrig.PairedBridge(t, botrig.ClassicRelay)
	texts := slices.Repeat([]string{csvOf("row", 15_000)}, 5)
	for _, text := range texts {
		b.Gateway.Say("ada", text)
	}
	wantWholeJSON(t, b.Home.Run("bots", "read", "ada", "--json"), texts...)
	b.Gateway.Say("ada", csvOf("long", 38_000))
	check.Exit(t, b.Home.Run("bots", "read", "ada"), 1, "needs a session", "incomplete")
}

func TestBotsAskAndCheckPrintMessagesAsTheyArrive(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"ask", "check"} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			d, id := botrig.NewDialogue(t, gateway.Full), botrig.NthRequestID(1)
			args := []string{"bots", "ask", "Ada", "work", "--request-id", id}
			if command == "check" {
				check.Exit(t, d.Home.Run("bots", "send", "ada", "work", "--request-id", id), 0)
				args = []string{"bots", "check", "Ada", id, "--wait", "60"}
			}
			run := redirect(d, args...)
			turn := d.TurnOn("work")
			turn.Start()
			// Until a linked message comes, this one merely follows ours.
			d.Gateway.Say("ada", "meant for someone else")
			looks := len(d.Gateway.Requests(gateway.Tail))
			harness.Eventually(t, "some looks", func() bool {
				return len(d.Gateway.Requests(gateway.Tail)) >= looks+5
			})
			texts := []string{"step", "step", "half way"}
			for i, text := range texts {
				turn.Say(text)
				run.await(strings.Join(texts[:i+1], "\n\n"))
			}
			check.Exit(t, d.Home.Run("bots", "ask", "ada", "me too"), 1, "BOT_BUSY")
			turn.Say("done")
			turn.Settle()
			wantWholeReply(t, run.end(), append(texts, "done")...)
		})
	}
}

func TestATerminalGetsALongReplyAsItArrives(t *testing.T) {
	harness.WithoutRace(t)
	botrig.OnBothGateways(t, func(t *testing.T, d botrig.Dialogue) {
		run := machine.StartOnTerminal(t, d.Home, 80, "", "bots", "ask", "ada", "work")
		turn := d.TurnOn("work")
		turn.Start()
		texts := append(manyTexts("step"), "half way")
		for _, text := range texts {
			turn.Say(text)
		}
		run.Await("half way")
		turn.Say("done")
		turn.Settle()
		_, read := run.End(0)
		want := strings.Join(texts, "\n\n") + "\n\ndone\n(replied)"
		if !strings.HasPrefix(read, want) {
			t.Errorf("the terminal shows %d bytes, want %d: %.200q", len(read), len(want), read)
		}
	})
}

// A check retires an id that has no receipt, so the looks must not come before it.
func TestWatchingForTheReplyCannotRetireASlowAsk(t *testing.T) {
	t.Parallel()
	d, id := botrig.NewDialogue(t, gateway.Full), botrig.NthRequestID(1)
	d.Echo()
	arrived, release := d.Gateway.Hold(gateway.List, false)
	run := redirect(d, "bots", "ask", "bob", "hi", "--request-id", id)
	<-arrived
	requests := len(d.Tap.Passages())
	harness.Eventually(t, "a look", func() bool { return len(d.Tap.Passages()) > requests })
	release()
	check.Exit(t, run.end(), 1, "BOT_BUSY")
	wantWholeReply(t, d.Home.Run("bots", "ask", "bob", "hi", "--request-id", id, "--interrupt"),
		"re: hi")
}

func TestRepliesAreWholeAtTheEdgesOfACut(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	d := botrig.NewDialogue(t, gateway.Full)
	// Only white space is cut from these, first from an outcome and then from a piece.
	for _, size := range []int{10<<10 - 3, 16<<10 - 3, 26<<10 - 6} {
		text := strings.Repeat("x", size)
		replyWith(d, text+"\n\n\n\n\n")
		out := d.Home.Run("bots", "ask", "ada", "go")
		if got := strings.TrimSpace(out.Stdout); out.Code != 0 || got != text {
			t.Errorf("got %d bytes, want %d: %s", len(got), size, out.Stderr)
		}
	}

	// A gateway that does not number its entries gives no cursor to the ones left out.
	replyWith(d)
	id, texts := botrig.NthRequestID(1), []string{"first", strings.TrimSpace(csvOf("big", 30_000)), "last"}
	check.Exit(t, d.Home.Run("bots", "send", "ada", "unnumbered", "--request-id", id), 0)
	for _, text := range texts {
		content, _ := json.Marshal(text)
		d.Gateway.AddRawEntry("ada",
			`{"kind":"send-message","message":{"type":"text","content":`+string(content)+`}}`)
	}
	wantWholeReply(t, d.Home.Run("bots", "check", "ada", id), texts...)
}

func TestARoutinesNotesShowAsTheyArriveAndStayOutOfTheReply(t *testing.T) {
	m := botrig.NewMailRig(t)
	id := m.Send("Audit the logs.")
	letter := m.WantTaken("Audit the logs.")
	var stdout strings.Builder
	terminal := machine.OpenTerminal(t, 80)
	run := machine.TerminalRun{T: t, Cmd: m.Home.Command(harness.Binary(t, harness.Server),
		"bots", "check", "scout", id, "--wait", "60"), Terminal: terminal}
	run.Cmd.Stdout, run.Cmd.Stderr = &stdout, terminal.TTY
	harness.Must(t, run.Cmd.Start())
	for _, note := range []string{"Reading.", "Counting."} {
		m.Reply(letter.ID, "--progress", note)
		run.Await(note)
	}
	m.Reply(letter.ID, "All clear.")
	_, read := run.End(0)
	if !strings.HasPrefix(read, "Progress: Reading.\nProgress: Counting.\n(replied)") ||
		stdout.String() != "All clear.\n" {
		t.Errorf("stdout is %q, and stderr %q", stdout.String(), read)
	}
}
