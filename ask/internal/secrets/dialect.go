package secrets

import (
	"path"
	"strings"
)

// A dialect says what an unquoted word is in a kind of file. In
// `password = admin`, admin is a variable in Python and a password in an INI file.
type dialect int

const (
	prose    dialect = iota // text, or an unknown kind of file: a word may be a name or a literal
	program                 // a word is an identifier, except in strings and comments
	script                  // a program in which backticks run a command
	shell                   // a word is a literal, which ends at an operator
	yaml                    // a word after "name:" is a literal; the rest may be a script
	settings                // a word after a name that starts its line is a literal
)

const (
	shellEndings    wordList = " sh bash zsh ksh fish bat cmd mk dockerfile containerfile makefile "
	settingsEndings wordList = " properties ini cfg conf cnf env toml service "
	scriptEndings   wordList = " rb rake php pl pm jl "
	programEndings  wordList = " go py pyi rs js mjs cjs jsx ts mts cts tsx vue svelte java kt " +
		"kts scala groovy gradle c h cc cpp hpp m mm cs fs vb swift lua ex exs erl dart r " +
		"hs ml clj zig nim sol tf hcl bicep nix proto graphql json ipynb s jenkinsfile "
)

func (d dialect) isProgram() bool { return d == program || d == script }

// dialectOf chooses a dialect by a file's ending, ignoring a suffix such as ".example".
func dialectOf(file string) dialect {
	name := strings.ToLower(path.Base(file))
	for _, ending := range templateEndings {
		name = strings.TrimSuffix(name, ending)
	}
	switch ending := name[strings.LastIndexByte(name, '.')+1:]; {
	case isYAML(name):
		return yaml
	case programEndings.has(ending):
		return program
	case scriptEndings.has(ending):
		return script
	case shellEndings.has(ending):
		return shell
	case settingsEndings.has(ending), isDotEnv(name):
		return settings
	}
	return prose
}
