package main

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

var scenes = []struct {
	title   string
	needsVM bool
	play    func(*stage) error
}{
	{"Pair the workstation with a VM", false, pair},
	{"Mail a file to a Bot, and get one back", true, exchangeMail},
	{"Ask Grok for a second opinion", false, ask},
	{"Have Grok review a change", false, review},
	{"Have Grok fix a finding, and apply its patch", false, fixFinding},
	{"Start the companion, for the gateway's Bots", true, startCompanion},
	{"List the Bots", true, list},
	{"Send a Bot a message", true, send},
	{"Read its reply", true, read},
	{"Talk with a Bot that asks back", true, converse},
	{"What the relay saw", true, showRelay},
}

var cast = []gateway.Bot{
	{ID: "bot-builder", Name: "Build Watcher"},
	{ID: "bot-research", Name: "Researcher", Running: true},
	{ID: "room-standup", Name: "Stand-up room", Group: true},
}

const (
	question = "Is it safe to retry a payment after a timeout?"
	opinion  = "Only with an idempotency key: the first attempt may have gone through."
	message  = "Did the nightly build pass?"
	botReply = "Yes, all 212 tests passed."
)

func pair(s *stage) error {
	s.say("$ codex-grok-mcp pair --relay-url %s", s.rig.Tap.URL())
	code, err := s.rig.Pair()
	if err != nil {
		return err
	}
	s.say("Pair code: %.24s... (%d characters)", code, len(code))
	s.say("You would paste it into `codex-grok-inbox connect`; the demo copies the pairing file.")
	return nil
}

func startCompanion(s *stage) error {
	s.say("$ codex-grok-bridge run --allow-control")
	if err := s.rig.StartCompanion("--allow-control"); err != nil {
		return err
	}
	s.say("%s", s.rig.Companion.Log())
	return nil
}

func ask(s *stage) error {
	s.model.Script(standin.Reply{Text: opinion})
	var answer struct{ Text string }
	if err := s.call("grok_ask", harness.Object{"prompt": question}, &answer); err != nil {
		return err
	}
	s.say("Grok (stand-in): %s", answer.Text)
	return nil
}

func list(s *stage) error {
	var roster struct {
		Bots []struct {
			ID, Name, Via string
			Running       bool `json:"is_running"`
		}
	}
	if err := s.call("grok_list_bots", harness.Object{}, &roster); err != nil {
		return err
	}
	for _, bot := range roster.Bots {
		s.say("%-14s %-13s %s", bot.Name, bot.ID, cmp.Or(bot.Via, fmt.Sprint("running: ", bot.Running)))
	}
	s.say("The VM also has a group room, which the bridge never lists, reads or messages.")
	return nil
}

func send(s *stage) error {
	s.rig.Gateway.SetReply(func(gateway.Delivery) string { return botReply })
	var sent struct {
		RequestID string `json:"request_id"`
	}
	if err := s.call("grok_send_bot_message", harness.Object{"bot_id": cast[0].ID, "message": message}, &sent); err != nil {
		return err
	}
	s.say("The gateway accepted request %s. That is not yet a reply.", sent.RequestID)
	return nil
}

func read(s *stage) error {
	var page struct {
		Messages []struct{ Speaker, Text string }
	}
	if err := s.call("grok_read_bot", harness.Object{"bot_id": cast[0].ID}, &page); err != nil {
		return err
	}
	for _, m := range page.Messages {
		s.say("%-5s %s", m.Speaker+":", m.Text)
	}
	return nil
}

func showRelay(s *stage) error {
	var seen []byte
	count, size := 0, 0
	for _, p := range s.rig.Tap.Passages() {
		if !p.ToRelay {
			continue
		}
		if count, size = count+1, size+len(p.Data); count <= 2 {
			s.say("from %-6s %4d bytes  %.48q...", p.End, len(p.Data), p.Data)
		}
		// Base64 alone would hide the words from a plain search.
		decoded, _ := base64.RawURLEncoding.DecodeString(string(p.Data))
		seen = append(append(seen, p.Data...), decoded...)
	}
	for _, x := range s.rig.Tap.MailExchanges() {
		if seen = append(append(seen, x.Target...), x.Body...); len(x.Body) > 0 {
			count, size = count+1, size+len(x.Body)
		}
	}
	if count == 0 {
		return errors.New("nothing passed through the relay")
	}
	for _, private := range []string{cast[0].Name, cast[0].ID, message, botReply, task, botQuestion, botReport, mailBot, mailTask, salesFile, sales, mailReply, s.rig.Gateway.Token()} {
		if bytes.Contains(seen, []byte(private)) {
			return fmt.Errorf("the relay could read %q", private)
		}
	}
	s.say("%d messages, %d bytes in all. A search of them for the Bot's name and id,\nthe messages, the files, the replies and the gateway's token found none.", count, size)
	return nil
}
