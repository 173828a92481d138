package cli

import (
	"cmp"
	"flag"
	"fmt"
	"strings"
	"time"

	"codex-grok-mcp/mcp/internal/settings"
)

// A usageError is a mistake in the command line. It makes the exit status 2.
type usageError string

func (e usageError) Error() string { return string(e) }

// usagef describes a mistake in the arguments of a command.
func usagef(command, format string, a ...any) error {
	return usageError("[USAGE] " + fmt.Sprintf(format, a...) +
		". See `" + strings.TrimSpace(program+" "+command) + " --help`.")
}

// flags is one command's flag set and help text.
type flags struct {
	*flag.FlagSet
	console         *console
	synopsis, about string

	// The candidates for Tab completion.
	values    map[string][]string // flag values, keyed by the flag's name
	arguments map[string][]string // keyed by the earlier arguments, joined with spaces
}

// newFlags returns an empty flag set for a command.
//
// In a flag's description, a word in backquotes names its value, and PATH, FILE or DIR
// makes Tab complete it as a path. The error of a flag's Func says what is expected, and
// completes the sentence "--name must be ...".
//
// A command must have no side effects before it parses its flags, since Tab completion
// runs it that far.
func (c *console) newFlags(command, synopsis, about string) *flags {
	return &flags{
		FlagSet: flag.NewFlagSet(command, flag.ContinueOnError),
		console: c, synopsis: synopsis, about: about,
		values: map[string][]string{}, arguments: map[string][]string{},
	}
}

// parse sets the flags in args and returns the positional arguments. Flags may appear
// anywhere before "--". FlagSet.Parse is not used, since it stops at the first
// positional argument and words its errors for programmers.
func (f *flags) parse(args []string) (words []string, err error) {
	for len(args) > 0 {
		switch arg := args[0]; {
		case arg == "--":
			return append(words, args[1:]...), nil
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			words, args = append(words, arg), args[1:]
		default:
			if args, err = f.parseFlag(arg, args[1:]); err != nil {
				return nil, err
			}
		}
	}
	return words, nil
}

// parseFlag sets the flag that arg names. It returns rest, without its first element if
// that was the flag's value.
func (f *flags) parseFlag(arg string, rest []string) ([]string, error) {
	typed, value, hasValue := strings.Cut(arg, "=")
	name := flagName(arg)
	option := f.Lookup(name)
	switch {
	case isHelp(name):
		f.printHelp()
		return nil, flag.ErrHelp
	case option == nil:
		return nil, usagef(f.Name(),
			"There is no flag %.40q; text that starts with a dash goes after --", typed)
	}
	switch {
	case hasValue:
	case isBoolFlag(option):
		value = "true"
	case len(rest) == 0:
		return nil, usagef(f.Name(), "--%s needs a value", name)
	case f.Lookup(flagName(rest[0])) != nil || isHelp(flagName(rest[0])):
		// With $X empty, `--focus $X --preview` must not become a real review.
		return nil, f.flagAsValueError(name)
	default:
		value, rest = rest[0], rest[1:]
	}
	if err := f.Set(name, value); err != nil && isBoolFlag(option) {
		return nil, usagef(f.Name(), "--%s takes no value", name)
	} else if err != nil {
		return nil, usagef(f.Name(), "--%s must be %v", name, err)
	}
	return rest, nil
}

// flagAsValueError reports a flag that is followed by another flag in place of its value.
func (f *flags) flagAsValueError(name string) error {
	return usagef(f.Name(),
		"--%s needs a value; one that looks like a flag is written --%[1]s=VALUE", name)
}

// flagName returns arg without its dashes and value, or "" if arg does not start with a
// dash.
func flagName(arg string) string {
	typed, _, _ := strings.Cut(arg, "=")
	if name, dashed := strings.CutPrefix(typed, "-"); dashed {
		return strings.TrimPrefix(name, "-")
	}
	return ""
}

func isBoolFlag(option *flag.Flag) bool {
	_, ok := option.Value.(interface{ IsBoolFlag() bool })
	return ok
}

func isHelp(name string) bool { return name == "help" || name == "h" }

// parseFlagsOnly is parse for a command that takes no positional arguments.
func (f *flags) parseFlagsOnly(args []string) error {
	words, err := f.parse(args)
	if len(words) > 0 {
		return usagef(f.Name(), "%s takes %s", f.Name(), cmp.Or(f.synopsis, "no arguments"))
	}
	return err
}

func (f *flags) jsonOutput() *bool { return f.Bool("json", false, "print the result as JSON") }

func (f *flags) choice(name string, into *string, choices []string, about string) {
	f.values[name] = choices
	f.Func(name, about, func(text string) error {
		return settings.ParseChoice(into, strings.TrimSpace(text), choices...)
	})
}

// repeated adds a flag that may be given several times.
func (f *flags) repeated(name string, into *[]string, about string) {
	f.Func(name, about, func(text string) error {
		*into = append(*into, text)
		return nil
	})
}

// revision adds a flag that must not be blank: with $REV unset, `--commit "$REV"`
// would otherwise review something else.
func (f *flags) revision(name string, into *string, about string) {
	f.Func(name, about, func(text string) error {
		*into = strings.TrimSpace(text)
		return settings.Expect(*into != "", "a branch, tag or commit")
	})
}

// seconds adds a flag for a duration such as 90, 90s or 2m. value is the default.
func (f *flags) seconds(name string, value, limit time.Duration, about string) *time.Duration {
	f.Func(name, about, func(text string) (err error) {
		if strings.Trim(text, "0123456789") == "" {
			text += "s"
		}
		value, err = time.ParseDuration(text)
		return settings.Expect(err == nil && 0 <= value && value <= limit,
			fmt.Sprintf("0 to %.0f seconds", limit.Seconds()))
	})
	return &value
}
