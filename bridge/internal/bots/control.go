package bots

import (
	"context"

	"codex-grok-mcp/bridge/internal/gateway"
	"codex-grok-mcp/bridge/internal/wire"
)

// answer takes only the id of the question that is open now. Nothing else in a
// transcript has such an id, so no approval can be answered this way.
func (s *Service) answer(ctx context.Context, args *wire.AnswerArgs, p place) (wire.Controlled, error) {
	stale := wire.Fail(wire.CodeQuestionStale, "That is not this Bot's open question: it was answered or passed over, or is another Bot's. Read the Bot again.")
	return s.control(ctx, args.BotID, p, func(ctx context.Context, g *gateway.Gateway, _ *wire.Controlled) error {
		page, err := g.Tail(ctx, args.BotID, wire.MaxEntries, nil)
		if err != nil {
			return err
		}
		open := gateway.Pending(page.Entries)
		if open.Question == nil || open.Question.ID != args.QuestionID {
			return stale
		}
		if last := page.Entries[len(page.Entries)-1]; last.Seq != nil {
			s.answeredAt.Store(args.BotID, *last.Seq)
		}
		accepted, err := g.Answer(ctx, args.BotID, open, args.Answer)
		if err == nil && !accepted {
			return stale
		}
		return err
	})
}

func (s *Service) interrupt(ctx context.Context, args *wire.Target, p place) (wire.Controlled, error) {
	return s.control(ctx, args.BotID, p, func(ctx context.Context, g *gateway.Gateway, result *wire.Controlled) (err error) {
		result.HadActiveRun, err = g.Interrupt(ctx, args.BotID)
		return err
	})
}

func (s *Service) control(ctx context.Context, botID string, p place, act func(context.Context, *gateway.Gateway, *wire.Controlled) error) (result wire.Controlled, err error) {
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	if err := p.wait(ctx); err != nil {
		return result, err
	}
	err = s.withBot(ctx, botID, func(ctx context.Context, g *gateway.Gateway, agent gateway.Agent) error {
		result.BotName = agent.Name
		return act(ctx, g, &result)
	})
	return result, err
}
