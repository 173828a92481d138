package cli

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"codex-grok-mcp/mcp/internal/settings"
)

const maxSettingBytes = 4096

func runConfig(_ context.Context, c *console, args []string) error {
	about := "Settings are kept in a private file and read on every call, so they reach a\n" +
		"server that Codex starts with a bare environment. A variable of the same name\n" +
		"(model is GROK_MCP_MODEL) wins over the file. No key is ever stored.\n"
	for _, s := range settings.All() {
		about += "\n" + helpRow(s.Name(), s.About)
	}
	names := settingNames()
	f := c.newFlags("config", "list | set NAME VALUE | unset NAME", about)
	f.arguments = map[string][]string{"": {"list", "set", "unset"}, "set": names, "unset": names}
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	if len(words) == 2 && words[0] == "set" && strings.Contains(words[1], "=") {
		// NAME=VALUE. In a URL that was typed alone, the "=" may be part of the password.
		if name, value, _ := strings.Cut(words[1], "="); !strings.Contains(name, ":") {
			words = []string{"set", name, value}
		}
	}
	switch {
	case len(words) == 0 || len(words) == 1 && words[0] == "list":
		return c.listSettings()
	case len(words) == 3 && words[0] == "set", len(words) == 2 && words[0] == "unset":
		s, ok := settings.Find(words[1])
		if !ok {
			return unknownSetting(words[1])
		}
		if words[0] == "set" {
			err = c.storeSetting(s, words[2])
		} else {
			err = settings.UpdateFile(c.dirs.Config, func(stored settings.Stored) {
				delete(stored, s.Variable)
			})
		}
		if err == nil && os.Getenv(s.Variable) != "" {
			c.warn(s.Variable + " is set in this environment, and wins over the settings file.")
		}
		return err
	}
	return usagef("config", "Expected list, set NAME VALUE or unset NAME")
}

func settingNames() (names []string) {
	for _, s := range settings.All() {
		names = append(names, s.Name())
	}
	return names
}

func unknownSetting(name string) error {
	names := settingNames()
	if strings.Contains(strings.ToLower(name), "key") {
		return usagef("config",
			"A key is never stored: put it in a private file and set api-key-file, "+
				"or export XAI_API_KEY. Only settings are; those are %s", strings.Join(names, ", "))
	}
	return usagef("config", "%.40q is not a setting that can be stored; those are %s",
		settings.RedactURL(name), strings.Join(names, ", "))
}

func (c *console) storeSetting(s settings.Setting, text string) (err error) {
	if text = s.Normalize(text, c.dirs.Home); text == "" || len(text) > maxSettingBytes {
		return usagef("config", "A value must be 1 to %d bytes; unset removes one", maxSettingBytes)
	}
	if s.IsPath { // the server runs in other directories
		if text, err = filepath.Abs(text); err != nil {
			return fmt.Errorf("[CONFIG_INVALID] The working directory is gone. "+
				"Give an absolute path: %w", err)
		}
	}
	if err := s.Check(text); err != nil {
		return usagef("config", "%s must be %v", s.Name(), err)
	}
	store := func(stored settings.Stored) { stored[s.Variable] = text }
	if err := settings.UpdateFile(c.dirs.Config, store); err != nil {
		return err
	}
	if _, err := os.Stat(text); s.IsPath && err != nil {
		c.warn("There is no file at that path yet.")
	}
	return c.print(s.Name() + " = " + s.Redact(text))
}

func (c *console) listSettings() error {
	stored, err := settings.ReadFile(c.dirs.Config)
	if err != nil {
		return err
	}
	var lines []string
	for _, s := range settings.All() {
		if text, source := s.Lookup(os.Environ(), stored); source != "" {
			lines = append(lines,
				fmt.Sprintf("%-16s %s (from the %s)", s.Name(), s.Redact(text), source))
		} else {
			lines = append(lines, fmt.Sprintf("%-16s not set: %s", s.Name(), s.About))
		}
	}
	c.warn(stored.Warnings()...)
	return c.print(strings.Join(lines, "\n"))
}
