package mcp

import (
	"encoding/json"
	"slices"
	"strings"
)

// A Prompt is a message that a person can pick, as a slash command in some
// clients.
type Prompt struct {
	Name, Title, Description string
	Arguments                []PromptArgument
	// Text returns the message. It is called only if every required argument is present.
	Text func(arguments map[string]string) string
}

// A PromptArgument is a value that the person fills in.
type PromptArgument struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Required    bool   `json:"required"`
}

func (c *conn) listPrompts(p peer) fields {
	prompts := []fields{}
	for _, prompt := range c.server.Prompts {
		entry := fields{"name": prompt.Name, "description": prompt.Description}
		if len(prompt.Arguments) > 0 {
			entry["arguments"] = prompt.Arguments
		}
		if p.version >= versionWithStructure {
			entry["title"] = prompt.Title
		}
		prompts = append(prompts, entry)
	}
	return fields{"prompts": prompts}
}

func (c *conn) getPrompt(p peer, m message) *response {
	name := m.params.text("name")
	i := slices.IndexFunc(c.server.Prompts, func(other Prompt) bool { return other.Name == name })
	if i < 0 {
		return failure(m.id, codeInvalidParams, "unknown prompt "+excerpt(name))
	}
	prompt := c.server.Prompts[i]
	var arguments map[string]string
	if m.params.has("arguments") && json.Unmarshal(m.params["arguments"], &arguments) != nil {
		return failure(m.id, codeInvalidParams, "arguments must be an object of strings")
	}
	for _, a := range prompt.Arguments {
		if a.Required && strings.TrimSpace(arguments[a.Name]) == "" {
			return failure(m.id, codeInvalidParams, "the argument "+a.Name+" is required")
		}
	}
	return c.success(p, m.id, fields{
		"description": prompt.Description,
		"messages":    []fields{{"role": "user", "content": textItem(prompt.Text(arguments))}},
	})
}
