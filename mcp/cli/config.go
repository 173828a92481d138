package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const maxSettingBytes = 4096

func runConfig(_ context.Context, c *console, args []string) error {
	about := "Settings are kept in a private file and read on every call, so they reach a\nserver that Codex starts with a bare environment. A variable of the same name\n(model is GROK_MCP_MODEL) wins over the file. No key is ever stored.\n"
	var names []string
	for _, s := range settingTable() {
		about += "\n" + helpRow(s.short(), s.about)
		names = append(names, s.short())
	}
	f := c.newFlags("config", "list | set NAME VALUE | unset NAME", about)
	f.arguments = map[string][]string{"": {"list", "set", "unset"}, "set": names, "unset": names}
	words, err := f.parse(args)
	if err != nil {
		return err
	}
	if len(words) == 2 && words[0] == "set" && strings.Contains(words[1], "=") {
		words = append(words[:1], strings.SplitN(words[1], "=", 2)...)
	}
	switch {
	case len(words) == 0 || len(words) == 1 && words[0] == "list":
		return c.listSettings()
	case len(words) == 3 && words[0] == "set", len(words) == 2 && words[0] == "unset":
		s, ok := findSetting(words[1])
		if !ok {
			return unknownSetting(words[1])
		}
		if words[0] == "set" {
			err = c.storeSetting(s, words[2])
		} else {
			err = changeSettingsFile(c.dirs.config, func(stored map[string]string) { delete(stored, s.name) })
		}
		if err == nil && os.Getenv(s.name) != "" {
			c.warn(s.name + " is set in this environment, and wins over the settings file.")
		}
		return err
	}
	return usagef("config", "Expected list, set NAME VALUE or unset NAME")
}

func unknownSetting(name string) error {
	var names []string
	for _, s := range settingTable() {
		names = append(names, s.short())
	}
	if strings.Contains(strings.ToLower(name), "key") {
		return usagef("config", "A key is never stored: put it in a private file and set api-key-file, or export XAI_API_KEY. Only settings are; those are %s", strings.Join(names, ", "))
	}
	return usagef("config", "%.40q is not a setting that can be stored; those are %s", hideLogin(name), strings.Join(names, ", "))
}

func (c *console) storeSetting(s setting, text string) (err error) {
	if text = s.clean(text, c.dirs.home); text == "" || len(text) > maxSettingBytes {
		return usagef("config", "A value must be 1 to %d bytes; unset removes one", maxSettingBytes)
	}
	if s.isPath { // the server runs in other directories
		if text, err = filepath.Abs(text); err != nil {
			return fmt.Errorf("[CONFIG_INVALID] The working directory is gone. Give an absolute path: %w", err)
		}
	}
	if err := s.apply(new(values), text); err != nil {
		return usagef("config", "%s must be %v", s.short(), err)
	}
	if err := changeSettingsFile(c.dirs.config, func(stored map[string]string) { stored[s.name] = text }); err != nil {
		return err
	}
	if _, err := os.Stat(text); s.isPath && err != nil {
		c.warn("There is no file at that path yet.")
	}
	return c.print(s.short() + " = " + s.shown(text))
}

func (c *console) listSettings() error {
	stored, err := readSettingsFile(c.dirs.config)
	if err != nil {
		return err
	}
	var lines []string
	for _, s := range settingTable() {
		if text, source := s.lookup(os.Environ(), stored); source != "" {
			lines = append(lines, fmt.Sprintf("%-16s %s (from the %s)", s.short(), s.shown(text), source))
		} else {
			lines = append(lines, fmt.Sprintf("%-16s not set: %s", s.short(), s.about))
		}
	}
	c.warn(unknownSettings(stored)...)
	return c.print(strings.Join(lines, "\n"))
}

func unknownSettings(stored map[string]string) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(stored)) {
		if _, ok := findSetting(name); !ok {
			warnings = append(warnings, fmt.Sprintf("The settings file holds %.40q, which is not a setting and is ignored.", name))
		}
	}
	return warnings
}
