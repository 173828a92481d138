package main

import (
	"strings"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/standin/gateway"
)

const (
	task        = "Please deploy that build."
	botQuestion = "Where should it go?"
	botReport   = "The build is now live on "
)

func converse(s *stage) error {
	s.rig.Gateway.SetReply(nil)
	s.rig.Gateway.SetScript(s.deploy)
	var outcome struct {
		RequestID  string `json:"request_id"`
		StopReason string `json:"stop_reason"`
		Status     string
		Messages   []struct{ Text string }
		Question   struct {
			ID      string `json:"question_id"`
			Prompt  string
			Options []string
		}
	}
	bot := cast[0].ID
	if err := s.call("grok_ask_bot", harness.Object{"bot_id": bot, "message": task}, &outcome); err != nil {
		return err
	}
	s.say("The Bot asks: %s (%s)", outcome.Question.Prompt, strings.Join(outcome.Question.Options, " or "))

	answer := harness.Object{"bot_id": bot, "question_id": outcome.Question.ID, "answer": "Staging"}
	if err := s.call("grok_answer_bot", answer, new(any)); err != nil {
		return err
	}
	if err := s.call("grok_check_message", harness.Object{"bot_id": bot, "request_id": outcome.RequestID, "wait_seconds": 30}, &outcome); err != nil {
		return err
	}
	for _, m := range outcome.Messages {
		s.say("bot:  %s", m.Text)
	}
	s.say("Status: %s, and the Bot has %s.", outcome.Status, outcome.StopReason)
	return nil
}

// deploy is the Bot's side of the conversation.
func (s *stage) deploy(turn *gateway.Turn) {
	turn.Start()
	turn.Ask(botQuestion, "Staging", "Production")
	for len(s.rig.Gateway.Answers()) == 0 {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-s.ctx.Done():
			return
		}
	}
	turn.Say(botReport + s.rig.Gateway.Answers()[0].Value + ".")
}
