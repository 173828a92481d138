package tests

import (
	"fmt"
	"os"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestReadOnlyCompanionRefusesEveryWrite(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]relayKind{"ours": ourRelay, "classic": classicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := pairedVM(t, kind)
			b.report("start", "--read-only")
			b.ok("grok_read_bot", harness.Object{"bot_id": "ada"}, `{}`)
			refusal := b.fails("grok_send_bot_message", toAda("hi"), "read-only", "delivered nothing")
			if kind == ourRelay {
				wantText(t, refusal, "[NOT_PERMITTED]")
			}
			b.client = b.home.Serve(harness.Options{Form: func(harness.Form) harness.Answer { return agreeToPing }})
			b.ok(pingAll, b.previewPing("ada", "bob"), `{"accepted_count":0,"failed_count":2}`)
			if sends := b.Gateway.Requests(gateway.Send); len(sends) > 0 {
				t.Errorf("the gateway got %+v", sends)
			}
		})
	}
}

func TestBotListHidesAndProtectsAllOtherBots(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]relayKind{"ours": ourRelay, "classic": classicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := pairedVM(t, kind)
			b.report("start", "--bot", "ada", "--bot", "room")
			listed := b.ok("grok_list_bots", nil, `{"bot_count":1}`).Text()
			wantText(t, listed, "1 Bot.")
			wantAbsent(t, "the list", listed, "bob", "Bob")
			wantAbsent(t, "the preview", b.ok(pingAll, nil, `{}`).Text(), "bob", "Bob")
			for _, id := range []string{"bob", "room", "nobody"} {
				b.fails("grok_read_bot", harness.Object{"bot_id": id}, "[BOT_NOT_FOUND]")
				b.fails("grok_wait_for_bot", harness.Object{"bot_id": id}, "[BOT_NOT_FOUND]")
				b.fails("grok_send_bot_message", harness.Object{"bot_id": id, "message": "hi"}, "[BOT_NOT_FOUND]")
			}
			b.ok("grok_send_bot_message", toAda("hi"), `{}`)
			b.wantDelivered("ada: hi")
			for _, request := range b.Gateway.Requests() {
				wantAbsent(t, "a call to the gateway", request.Body, "bob")
			}
		})
	}
}

func TestBotListThatMatchesNothingIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	b.report("start", "--bot", "Ada") // a name, where an id belongs
	wantExit(t, b.home.Run("bots", "list"), 0, "--bot", "ids, not names")
}

func TestRestrictionsPersistAndWidenOnlyByReset(t *testing.T) {
	t.Parallel()
	const narrow = `{"read_only":true,"bots":["ada"]}`
	b := pairedVM(t, ourRelay)
	under := func(want string, args ...string) int {
		t.Helper()
		status := b.report(args...)
		if string(status.Restrictions) != want {
			t.Fatalf("%q: restrictions %s, want %s", args, status.Restrictions, want)
		}
		return status.PID
	}
	under(`{"read_only":false,"bots":["ada","bob"]}`, "start", "--bot", "ada", "--bot=bob")
	under(narrow, "restart", "--read-only", "--bot", "ada")
	b.crash(under(narrow, "restart"))
	under(narrow, "status")
	pid := under(narrow, "start")

	wantExit(t, b.command("restart", "--bot", "bob"), 1, "--reset")
	wantExit(t, b.command("start", "--reset"), 1, "companion_already_running")
	for _, flags := range [][]string{{"--bot"}, {"--bot", ""}, {"--bot", "--read-only"}, {"--readonly"}, {"--read-only=false"}, {"--allow-control=0"}, {"--sessions-only=False"}, {"--log=false"}, {"--bot", "ada", "bob"}} {
		wantExit(t, b.command(append([]string{"restart", "--reset"}, flags...)...), 2, "--help")
	}
	if under(narrow, "status") != pid {
		t.Error("a refused command cost the running companion")
	}

	b.command("stop")
	wantExit(t, b.command("unpair"), 0, `{"unpaired":true}`)
	_, terminal := b.connect(b.code + "\r")
	b.awaitScreen(terminal, "relay: connected")
	wantText(t, terminal.Screen(), narrow)
	b.ok("grok_list_bots", nil, `{"bot_count":1}`)
	b.fails("grok_send_bot_message", toAda("refused"), "[NOT_PERMITTED]")

	under(`{"read_only":false,"bots":["bob"]}`, "restart", "--reset", "--bot", "bob")
	under(`{"read_only":false,"bots":null}`, "restart", "--reset")
	b.wantServing()
	b.ok("grok_send_bot_message", toAda("allowed"), `{}`)
	b.wantDelivered("ada: allowed")
}

func TestBotIDsThatLookLikeKeysAreSavedAndLoaded(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	flags := []string{"start", "--read-only", "--sessions-only", "--allow-control"}
	ids := []string{
		"version", "VERSION", "bots", "read_only", "sessions_only", "allow_control", `"version":2`,
	}
	for _, id := range ids {
		b.Gateway.Add(gateway.Bot{ID: id, Name: "A Bot"})
		flags = append(flags, "--bot", id)
	}
	saved := string(b.report(flags...).Restrictions)
	if loaded := string(b.report("restart").Restrictions); loaded != saved {
		t.Errorf("saved %s, loaded %s", saved, loaded)
	}
	b.ok("grok_list_bots", nil, fmt.Sprintf(`{"bot_count":%d}`, len(ids)))
	b.fails(messageBot, harness.Object{"bot_id": "version", "message": "hi"}, "[NOT_PERMITTED]")
}

func TestDamagedRestrictionsFailClosed(t *testing.T) {
	t.Parallel()
	b := pairedVM(t, ourRelay)
	refused := func() {
		t.Helper()
		for _, args := range [][]string{{"start"}, {"restart"}, {"start", "--read-only"}, {"status"}} {
			wantExit(t, b.command(args...), 1, "restrictions.json", "--reset")
		}
	}
	const sound = `{"version":1,"read_only":true,"bots":["ada"]}`
	for _, content := range []string{
		"", "null", "{}", sound[:30], sound + "{}",
		`{"version":1}`,
		`{"version":2,"read_only":true,"bots":["ada"]}`,
		`{"version":1,"readonly":true,"bots":["ada"]}`,
		`{"version":1,"read_only":true,"bots":"ada"}`,
		`{"version":1,"read_only":true,"bots":["ada"],"until":1}`,
		`{"version":1,"read_only":true,"bots":["ada"],"read_only":false}`,
		`{"version":1,"read_only":true,"bots":["ada"],"READ_ONLY":false}`,
		`{"version":1,"read_only":true,"bots":["ada"],"read\u005fonly":false}`,
		`{"version":1,"read_only":true,"bots":["ada"],"bot\u017f":null}`,
		`{"version":1,"read_only":null,"bots":["ada"]}`,
	} {
		b.write(restrictionsFile, content)
		refused()
		if b.read(restrictionsFile) != content {
			t.Errorf("%q was overwritten", content)
		}
	}
	b.write(restrictionsFile, sound)
	harness.Must(t, os.Chmod(b.path(restrictionsFile), 0o666))
	refused()
	b.fails("grok_list_bots", nil, "companion is offline")
	b.report("start", "--reset", "--bot", "bob")

	b.write(restrictionsFile, "\uFEFF"+sound+"\r\n") // as an editor may save it
	wantText(t, string(b.report("restart").Restrictions), `{"read_only":true,"bots":["ada"]}`)
}
