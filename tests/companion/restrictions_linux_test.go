package companion

import (
	"fmt"
	"os"
	"testing"

	"codex-grok-mcp/tests/internal/botrig"
	"codex-grok-mcp/tests/internal/check"
	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

func TestReadOnlyCompanionRefusesEveryWrite(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]botrig.RelayKind{"ours": botrig.OurRelay, "classic": botrig.ClassicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedVM(t, kind)
			b.Report("start", "--read-only")
			b.OK("grok_read_bot", harness.Object{"bot_id": "ada"}, `{}`)
			refusal := b.Fails("grok_send_bot_message", botrig.ToAda("hi"), "read-only", "delivered nothing")
			if kind == botrig.OurRelay {
				check.Text(t, refusal, "[NOT_PERMITTED]")
			}
			b.Client = b.Home.Serve(harness.Options{Form: func(harness.Form) harness.Answer { return botrig.AgreeToPing }})
			b.OK(botrig.PingAll, b.PreviewPing("ada", "bob"), `{"accepted_count":0,"failed_count":2}`)
			if sends := b.Gateway.Requests(gateway.Send); len(sends) > 0 {
				t.Errorf("the gateway got %+v", sends)
			}
		})
	}
}

func TestBotListHidesAndProtectsAllOtherBots(t *testing.T) {
	t.Parallel()
	for name, kind := range map[string]botrig.RelayKind{"ours": botrig.OurRelay, "classic": botrig.ClassicRelay} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := botrig.PairedVM(t, kind)
			b.Report("start", "--bot", "ada", "--bot", "room")
			listed := b.OK("grok_list_bots", nil, `{"bot_count":1}`).Text()
			check.Text(t, listed, "1 Bot.")
			check.Absent(t, "the list", listed, "bob", "Bob")
			check.Absent(t, "the preview", b.OK(botrig.PingAll, nil, `{}`).Text(), "bob", "Bob")
			for _, id := range []string{"bob", "room", "nobody"} {
				b.Fails("grok_read_bot", harness.Object{"bot_id": id}, "[BOT_NOT_FOUND]")
				b.Fails("grok_wait_for_bot", harness.Object{"bot_id": id}, "[BOT_NOT_FOUND]")
				b.Fails("grok_send_bot_message", harness.Object{"bot_id": id, "message": "hi"}, "[BOT_NOT_FOUND]")
			}
			b.OK("grok_send_bot_message", botrig.ToAda("hi"), `{}`)
			b.WantDelivered("ada: hi")
			for _, request := range b.Gateway.Requests() {
				check.Absent(t, "a call to the gateway", request.Body, "bob")
			}
		})
	}
}

func TestBotListThatMatchesNothingIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	b.Report("start", "--bot", "Ada") // a name, where an id belongs
	check.Exit(t, b.Home.Run("bots", "list"), 0, "--bot", "ids, not names")
}

func TestRestrictionsPersistAndWidenOnlyByReset(t *testing.T) {
	t.Parallel()
	const narrow = `{"read_only":true,"bots":["ada"]}`
	b := botrig.PairedVM(t, botrig.OurRelay)
	under := func(want string, args ...string) int {
		t.Helper()
		status := b.Report(args...)
		if string(status.Restrictions) != want {
			t.Fatalf("%q: restrictions %s, want %s", args, status.Restrictions, want)
		}
		return status.PID
	}
	under(`{"read_only":false,"bots":["ada","bob"]}`, "start", "--bot", "ada", "--bot=bob")
	under(narrow, "restart", "--read-only", "--bot", "ada")
	b.Crash(under(narrow, "restart"))
	under(narrow, "status")
	pid := under(narrow, "start")

	check.Exit(t, b.Command("restart", "--bot", "bob"), 1, "--reset")
	check.Exit(t, b.Command("start", "--reset"), 1, "companion_already_running")
	for _, flags := range [][]string{{"--bot"}, {"--bot", ""}, {"--bot", "--read-only"}, {"--readonly"}, {"--read-only=false"}, {"--allow-control=0"}, {"--sessions-only=False"}, {"--log=false"}, {"--bot", "ada", "bob"}} {
		check.Exit(t, b.Command(append([]string{"restart", "--reset"}, flags...)...), 2, "--help")
	}
	if under(narrow, "status") != pid {
		t.Error("a refused command cost the running companion")
	}

	b.Command("stop")
	check.Exit(t, b.Command("unpair"), 0, `{"unpaired":true}`)
	_, terminal := b.Connect(b.Code + "\r")
	b.AwaitScreen(terminal, "relay: connected")
	check.Text(t, terminal.Screen(), narrow)
	b.OK("grok_list_bots", nil, `{"bot_count":1}`)
	b.Fails("grok_send_bot_message", botrig.ToAda("refused"), "[NOT_PERMITTED]")

	under(`{"read_only":false,"bots":["bob"]}`, "restart", "--reset", "--bot", "bob")
	under(`{"read_only":false,"bots":null}`, "restart", "--reset")
	b.WantServing()
	b.OK("grok_send_bot_message", botrig.ToAda("allowed"), `{}`)
	b.WantDelivered("ada: allowed")
}

func TestBotIDsThatLookLikeKeysAreSavedAndLoaded(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	flags := []string{"start", "--read-only", "--sessions-only", "--allow-control"}
	ids := []string{
		"version", "VERSION", "bots", "read_only", "sessions_only", "allow_control", `"version":2`,
	}
	for _, id := range ids {
		b.Gateway.Add(gateway.Bot{ID: id, Name: "A Bot"})
		flags = append(flags, "--bot", id)
	}
	saved := string(b.Report(flags...).Restrictions)
	if loaded := string(b.Report("restart").Restrictions); loaded != saved {
		t.Errorf("saved %s, loaded %s", saved, loaded)
	}
	b.OK("grok_list_bots", nil, fmt.Sprintf(`{"bot_count":%d}`, len(ids)))
	b.Fails(botrig.MessageBot, harness.Object{"bot_id": "version", "message": "hi"}, "[NOT_PERMITTED]")
}

func TestDamagedRestrictionsFailClosed(t *testing.T) {
	t.Parallel()
	b := botrig.PairedVM(t, botrig.OurRelay)
	refused := func() {
		t.Helper()
		for _, args := range [][]string{{"start"}, {"restart"}, {"start", "--read-only"}, {"status"}} {
			check.Exit(t, b.Command(args...), 1, "restrictions.json", "--reset")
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
		b.Write(botrig.RestrictionsFile, content)
		refused()
		if b.Read(botrig.RestrictionsFile) != content {
			t.Errorf("%q was overwritten", content)
		}
	}
	b.Write(botrig.RestrictionsFile, sound)
	harness.Must(t, os.Chmod(b.Path(botrig.RestrictionsFile), 0o666))
	refused()
	b.Fails("grok_list_bots", nil, "companion is offline")
	b.Report("start", "--reset", "--bot", "bob")

	b.Write(botrig.RestrictionsFile, "\uFEFF"+sound+"\r\n") // as an editor may save it
	check.Text(t, string(b.Report("restart").Restrictions), `{"read_only":true,"bots":["ada"]}`)
}
