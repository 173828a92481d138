// Package verify checks what a companion says before the workstation uses it. A Bot can
// pose as the companion, so nothing in a response is taken on trust.
//
// Exact decodes and checks a classic response, and Lenient a session's. Both take a
// pointer to one of package wire's response or result types. Any other type fails, so a
// new result cannot be used until it has a check here.
//
// The checks of requests are in package wire. These are kept apart so that the
// companion, whose source users audit, does not link them.
package verify

import (
	"encoding/json"
	"regexp"
	"slices"

	"codex-grok-mcp/bridge/internal/plain"
	"codex-grok-mcp/bridge/internal/wire"
)

// Exact reads a classic response or result into v, and allows no unknown key.
func Exact(data []byte, v any) error {
	if plain.UnmarshalExact(data, v) != nil || !valid(v) {
		return plain.ErrMalformed
	}
	return nil
}

// Lenient is Exact for a session, where a newer companion may add keys.
func Lenient(data []byte, v any) error {
	if json.Unmarshal(data, v) != nil || !valid(v) {
		return plain.ErrMalformed
	}
	return nil
}

// valid applies the check for v's type. It returns false for a type that has none.
func valid(v any) bool {
	switch v := v.(type) {
	case *wire.Greeting:
		return v.NowMS > 0 && wire.IsUint(&v.NowMS)
	case *wire.Response:
		return validResponse(v)
	case *wire.Status:
		return validStatus(v)
	case *wire.Roster:
		return v.Bots != nil && len(v.Bots) <= wire.MaxBots
	case *wire.Sent:
		return v.Accepted && wire.ValidID(v.RequestID)
	case *wire.Snapshot:
		return validSnapshot(v)
	case *wire.Waited:
		return validSnapshot(&v.Snapshot)
	case *wire.Outcome:
		statuses := []string{
			wire.NotDelivered, wire.OutcomeUnknown, wire.Accepted, wire.Observed, wire.Replied,
		}
		return validSnapshot(&v.Snapshot) && plain.ValidUUID(v.RequestID) &&
			wire.ValidTime(v.Since) && slices.Contains(statuses, v.Status)
	case *wire.Receipts:
		badTime := func(r wire.Receipt) bool { return !wire.ValidTime(r.At) }
		return v.Receipts != nil && wire.ValidTime(v.Since) &&
			!slices.ContainsFunc(v.Receipts, badTime)
	case *wire.Controlled:
		return true
	}
	return false
}

// validResponse checks that r holds either a result or an error. A classic error has
// one of a fixed set of codes and no detail; a session's may have a code that is new to
// us.
func validResponse(r *wire.Response) bool {
	switch {
	case r.OK:
		return r.Op != "" && r.Result != nil && r.Error == nil
	case r.Op != "" || r.Result != nil || r.Error == nil:
		return false
	case r.Error.RequestID != "" && !wire.ValidID(r.Error.RequestID):
		return false
	case r.V < wire.SessionVersion:
		return wire.IsClassicCode(r.Error.Code) && r.Error.Detail == ""
	}
	code := regexp.MustCompile(`^[A-Z_]{1,64}$`)
	return code.MatchString(r.Error.Code) && len(r.Error.Detail) <= 1024
}

// validSnapshot checks that every field is within its bounds, and that messages and the
// names of attachments and unknown kinds are clean text. It also trims the Bot's id.
func validSnapshot(s *wire.Snapshot) bool {
	s.BotID = plain.Trim(s.BotID)
	badMessage := func(m wire.Message) bool {
		return !slices.Contains([]string{"user", "bot", "peer"}, m.Speaker) ||
			plain.Trim(m.Text) == "" || len(m.Text) > wire.MaxTextBytes ||
			m.Text != plain.CleanText(m.Text) || !wire.IsUint(m.TimestampMS)
	}
	badName := func(name string) bool { return len(name) > 512 || name != plain.CleanName(name) }
	names := slices.Concat(s.Attachments, s.UnknownKinds)
	return wire.ValidID(s.BotID) &&
		wire.IsUint(s.AsyncTasks) && wire.IsUint(s.Subagents) &&
		wire.IsUint(s.NextBeforeSequence) &&
		s.Messages != nil && len(s.Messages) <= wire.MaxEntries &&
		!slices.ContainsFunc(s.Messages, badMessage) &&
		len(names) <= 2*wire.MaxEntries && !slices.ContainsFunc(names, badName)
}

func validStatus(s *wire.Status) bool {
	version := regexp.MustCompile(`^[0-9A-Za-z.+-]{1,64}$`)
	name := regexp.MustCompile(`^[a-z][a-z0-9_]{0,63}$`)
	fits := func(length int) bool { return 1 <= length && length <= 16 }
	return version.MatchString(s.CompanionVersion) &&
		0 <= s.BotCount && s.BotCount <= wire.MaxBots &&
		fits(len(s.ProtocolVersions)) && slices.IsSorted(s.ProtocolVersions) &&
		fits(len(s.Capabilities)) &&
		!slices.ContainsFunc(s.Capabilities, func(c string) bool { return !name.MatchString(c) })
}
