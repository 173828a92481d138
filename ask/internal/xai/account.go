package xai

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"codex-grok-mcp/ask/internal/model"
)

// get decodes the reply from a route that describes the account, and so costs nothing.
func (b *Backend) get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second,
		model.Fail(model.CodeTimeout,
			"xAI did not answer within the limit of 30 s. Check the network and any proxy."))
	defer cancel()
	body, err := b.readFree(ctx, path, nil, 4<<20)
	var e errorBody
	switch {
	case err != nil:
		return err
	case json.Unmarshal(body, &e) == nil && e.hasError():
		// Decoded into the result, an error body would look like a key with no faults.
		return cmp.Or(explain(e.textAndStatus()), notTheAPI(http.StatusOK))
	case json.Unmarshal(body, into) != nil:
		return notTheAPI(http.StatusOK)
	}
	return nil
}

// Models lists the models that the key can use.
func (b *Backend) Models(ctx context.Context) ([]model.Info, error) {
	var list struct {
		Data []struct {
			ID           string
			Aliases      []string
			Capabilities struct {
				Efforts []string `json:"reasoning_effort"`
				Default string   `json:"default_reasoning_effort"`
			}
		}
	}
	if err := b.get(ctx, "/models", &list); err != nil {
		return nil, err
	}
	var all []model.Info
	for _, m := range list.Data {
		info := model.Info{ID: m.ID, DefaultEffort: model.Word(m.Capabilities.Default)}
		info.Aliases = slices.DeleteFunc(m.Aliases, func(alias string) bool {
			return !model.IsGrok(alias)
		})
		for _, effort := range m.Capabilities.Efforts {
			info.Efforts = append(info.Efforts, model.Word(effort))
		}
		if model.IsGrok(m.ID) {
			all = append(all, info)
		}
	}
	slices.SortFunc(all, func(a, b model.Info) int { return strings.Compare(a.ID, b.ID) })
	return all, nil
}

// DescribeKey checks that xAI accepts the key, and describes it for a person. The
// description has no account id, and only the last four characters of the redacted key
// that xAI returns.
func (b *Backend) DescribeKey(ctx context.Context) (string, error) {
	var about struct {
		Redacted    string `json:"redacted_api_key"`
		ACLs        []string
		Blocked     bool `json:"api_key_blocked"`
		Disabled    bool `json:"api_key_disabled"`
		TeamBlocked bool `json:"team_blocked"`
	}
	if err := b.get(ctx, "/api-key", &about); err != nil {
		return "", err
	} else if about.Blocked || about.Disabled || about.TeamBlocked {
		return "", model.Fail(model.CodeKeyBlocked, keyBlocked)
	}
	ending := model.Word(about.Redacted[max(len(about.Redacted)-4, 0):])
	return fmt.Sprintf("accepted (…%s, from %s, %d permissions)",
		ending, b.key.source, len(about.ACLs)), nil
}
