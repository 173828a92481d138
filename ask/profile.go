package ask

import (
	"cmp"
	"path"
	"strings"

	"codex-grok-mcp/ask/internal/model"
)

// A Choice picks the model and effort of a job. Model and Effort override Profile,
// which overrides the Settings. The zero value leaves the choice to the Settings.
type Choice struct{ Profile, Model, Effort string }

// A profile is a named trade between speed, cost and depth.
type profile struct {
	model, effort string
	further       int // rounds after the first
}

// The public API lacks cliOnlyModel, so there a profile uses the model that it is a variant of.
const cliOnlyModel, itsAPIModel = "grok-4.7-build-fast", "grok-4.7"

// Profiles lists the names that Choice.Profile and Settings.Profile accept.
func Profiles() []string { return []string{"deep", "fast", "thrifty"} }

func profileNamed(name string) (_ profile, ok bool) {
	switch name {
	case "deep":
		return profile{"grok-4.7", "medium", 6}, true
	case "fast":
		return profile{cliOnlyModel, "low", 2}, true
	case "thrifty":
		return profile{"grok-4.7", "low", 2}, true
	}
	return profile{}, false
}

// pick resolves the choice against the settings, and checks the result.
func (c Choice) pick(s Settings) (profile, error) {
	p := profile{s.Model, "low", 2}
	// The API rejects an effort for a model that takes none, whereas the CLI drops it.
	takesEffort, _ := path.Match("grok-4.[3-9]*", cmp.Or(c.Model, s.Model))
	if s.Backend == BackendAPI && !takesEffort {
		p.effort = ""
	}
	if name := cmp.Or(c.Profile, s.Profile); name != "" {
		var ok bool
		if p, ok = profileNamed(name); !ok {
			return p, model.Fail(model.CodeInvalidInput,
				"The profile must be one of "+strings.Join(Profiles(), ", ")+"; nothing was sent.")
		} else if s.Backend == BackendAPI && p.model == cliOnlyModel {
			p.model = itsAPIModel
		}
	}
	p.model, p.effort = cmp.Or(c.Model, p.model), cmp.Or(c.Effort, p.effort)
	return p, checkChoice(p.model, p.effort)
}
