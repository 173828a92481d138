package ask

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// A Choice picks who does a job. Model and Effort beat Profile, which beats
// the settings.
type Choice struct{ Profile, Model, Effort string }

type profile struct {
	model, effort string
	further       int // rounds after the first
}

// cliOnlyModel is not on the public API, where a profile uses the model that it is a variant of.
const cliOnlyModel, itsAPIModel = "grok-4.7-build-fast", "grok-4.7"

var profiles = map[string]profile{
	"fast":    {cliOnlyModel, "low", 2},
	"thrifty": {"grok-4.7", "low", 2},
	"deep":    {"grok-4.7", "medium", 6},
}

// Profiles lists the names of the profiles.
func Profiles() []string { return slices.Sorted(maps.Keys(profiles)) }

func (c Choice) pick(s Settings) (profile, error) {
	p := profile{s.Model, "low", 2}
	// The API fails a request whose model takes no effort, where the CLI drops it.
	if takesEffort, _ := path.Match("grok-4.[3-9]*", cmp.Or(c.Model, s.Model)); s.Backend == BackendAPI && !takesEffort {
		p.effort = ""
	}
	if name := cmp.Or(c.Profile, s.Profile); name != "" {
		if p = profiles[name]; p.model == "" {
			return p, model.Fail(model.CodeInvalidInput, "The profile must be one of "+strings.Join(Profiles(), ", ")+"; nothing was sent.")
		} else if s.Backend == BackendAPI && p.model == cliOnlyModel {
			p.model = itsAPIModel
		}
	}
	p.model, p.effort = cmp.Or(c.Model, p.model), cmp.Or(c.Effort, p.effort)
	return p, checkChoice(p.model, p.effort)
}
