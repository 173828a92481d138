package bots

import (
	"context"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/wire"
)

var errStaleQuestion = wire.Fail(wire.CodeQuestionStale, "That is not this Bot's open question: it was answered or passed over, or is another Bot's. Read the Bot again.")

// answer takes only the id of the question that is open now. Nothing else in a
// transcript has such an id, so no approval can be answered this way.
func (s *Service) answer(ctx context.Context, v visit, args *wire.AnswerArgs) (any, error) {
	page, err := v.Tail(ctx, args.BotID, wire.MaxEntries, nil)
	if err != nil {
		return nil, err
	}
	open := gateway.OpenQuestion(page.Entries)
	if open.Question == nil || open.Question.ID != args.QuestionID {
		return nil, errStaleQuestion
	}
	s.mu.Lock()
	s.answeredAt[args.BotID] = page.Newest().Fingerprint()
	s.mu.Unlock()
	accepted, err := v.Answer(ctx, args.BotID, open, args.Answer)
	if err == nil && !accepted {
		err = errStaleQuestion
	}
	return wire.Controlled{BotName: v.agent.Name}, err
}

func (s *Service) interrupt(ctx context.Context, v visit, args *wire.Target) (any, error) {
	hadRun, err := v.Interrupt(ctx, args.BotID)
	return wire.Controlled{BotName: v.agent.Name, HadActiveRun: hadRun}, err
}
