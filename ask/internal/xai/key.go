package xai

import (
	"io"
	"os"
	"strings"
	"syscall"

	"codex-grok-mcp/ask/internal/model"
)

const maxKeyFileBytes = 4096

// KeyVariables returns the variables that can hold the key, in order of precedence.
func KeyVariables() []string { return []string{"XAI_API_KEY", "GROK_API_KEY"} }

// A key holds the API key inside a function, so that printing a struct cannot reveal it.
type key struct {
	reveal func() string
	source string // where the key was found, for messages
}

// HasKey reports whether a key is set, without reading any file.
func HasKey(cfg Config) bool {
	variable, _ := keyInEnvironment(cfg)
	return variable != "" || cfg.KeyFile != ""
}

func keyInEnvironment(cfg Config) (variable, value string) {
	for _, variable := range KeyVariables() {
		if value := cfg.getenv(variable); value != "" {
			return variable, value
		}
	}
	return "", ""
}

// findKey reads the key from the environment or else the key file. It drops the quotes
// and invisible characters that come with pasting.
func findKey(cfg Config) (_ key, err error) {
	source, value := keyInEnvironment(cfg)
	if source == "" && cfg.KeyFile == "" {
		return key{}, model.Fail(model.CodeAuthRequired,
			"The backend is api, and there is no key. "+
				"Set XAI_API_KEY, or put the key in a private file and name that in GROK_MCP_API_KEY_FILE.")
	} else if source == "" {
		source = "the file in GROK_MCP_API_KEY_FILE"
		if value, err = readKeyFile(cfg.KeyFile); err != nil {
			return key{}, err
		}
	}
	value = strings.Trim(value, "\uFEFF\u200B\u00A0 \t\r\n\"'")
	if value == "" {
		return key{}, model.Fail(model.CodeConfigInvalid,
			"The API key in "+source+" is empty. Paste it there from xAI's console.")
	}
	// An "=" before the end, where base64 has it, means that NAME=value was pasted.
	hasName := strings.Contains(strings.TrimRight(value, "="), "=")
	if hasName || strings.ContainsFunc(value, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return key{}, model.Fail(model.CodeConfigInvalid,
			"The API key in "+source+" is not one word of plain ASCII. "+
				"Give the key alone, as UTF-8, with no name, comment or \"Bearer\".")
	}
	return key{func() string { return value }, source}, nil
}

func readKeyFile(path string) (string, error) {
	problem := func(text string) error {
		return model.Fail(model.CodeConfigInvalid, "The file in GROK_MCP_API_KEY_FILE "+text)
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0) // a FIFO must not block
	if err != nil {
		return "", problem("cannot be opened. Give the path of a file that holds the key.")
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil || !info.Mode().IsRegular() || !isPrivate(info) {
		return "", problem("must be a regular file of yours that nobody else can read. " +
			"Run chmod 600 on it.")
	}
	data, err := io.ReadAll(io.LimitReader(f, maxKeyFileBytes+1))
	if err != nil {
		return "", problem("cannot be read. Check the disk.")
	} else if len(data) > maxKeyFileBytes {
		return "", problem("is over the limit of 4096 bytes. Name a file that holds the key alone.")
	}
	return string(data), nil
}

// isPrivate reports whether this user owns a file, and nobody else has access to it.
func isPrivate(info os.FileInfo) bool {
	return info.Mode().Perm()&0o077 == 0 && int(info.Sys().(*syscall.Stat_t).Uid) == os.Geteuid()
}
