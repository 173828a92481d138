package secrets

import (
	"slices"
	"strings"
)

const (
	// maxCall is how many bytes on each side of an argument are searched for a credential's name.
	maxCall = 160
	// minUnnamed is the length of the shortest password in a call that only hints at a credential.
	minUnnamed = 8

	// accounts are user names so common that the string after one is taken for its password.
	accounts wordList = " root admin administrator sa postgres "
	// wrappers are functions such as bytes("K"), whose argument counts as the enclosing call's.
	wrappers wordList = " byte bytes string str from some encode values list array "
)

// An argument is a string that is passed by position, to a call or a command.
type argument struct {
	value    span
	call     int    // where the name of the call or command starts
	previous string // the preceding string, if only a comma lies between the two
	// followsHost is true if a host's name is among the call's earlier strings.
	followsHost bool
}

// argumentSpans returns the passwords among a line's positional arguments. A walk cannot
// reach these, because the credential's name may be part of the function's name, or of
// any other argument: strcpy(cfg.password, "K"), set("K", as: "api-key").
func argumentSpans(line string) (spans []span) {
	for _, arg := range arguments(line) {
		value := arg.value
		user, _, isPair := strings.Cut(line[value.start:value.end], ":")
		if isPair && isVariable(user) {
			value.start += len(user) + 1
		}
		text := line[value.start:value.end]
		if !isChosenPassword(text) && !isKey(text) || isIntegrityHash(text) {
			continue
		}
		g := arg.grade(line)
		if arg.previous != "" && meetsPasswordPolicy(text) {
			g = max(g, possible)
		}
		if g >= likely || g == possible && len(text) >= minUnnamed {
			spans = append(spans, value)
		}
	}
	return spans
}

// arguments returns the strings of a line that are passed by position.
func arguments(line string) (found []argument) {
	if !strings.ContainsAny(line, `"'`) {
		return nil
	}
	calls := []int{0} // where the statement starts, and then each open call
	var last span
	for at := 0; at < len(line); at++ {
		switch c := line[at]; {
		case c == '(' || c == '[' || c == '{':
			calls = append(calls, callStart(line, at, calls[len(calls)-1]))
		case (c == ')' || c == ']' || c == '}') && len(calls) > 1:
			calls = calls[:len(calls)-1]
		case c == ';' || c == '&' && byteAt(line, at-1) == '&':
			calls[len(calls)-1] = at
		case c != '`' && opensString(line, at):
			value, end := readQuoted(line, at)
			if value.end == 0 {
				return found
			}
			if isPositional(line, at, end) {
				arg := argument{value: value, call: calls[len(calls)-1]}
				if last.end > 0 && strings.Trim(line[last.end:at], `"' `) == "," {
					arg.previous = line[last.start:last.end]
				}
				if n := len(found); n > 0 && found[n-1].call == arg.call {
					earlier := found[n-1]
					arg.followsHost = earlier.followsHost ||
						isHost(line[earlier.value.start:earlier.value.end])
				}
				found = append(found, arg)
			}
			last, at = value, end-1
		}
	}
	return found
}

// callStart returns where the function's name before an opening bracket starts. For one
// of the wrappers it returns outer, the start of the enclosing call.
func callStart(line string, bracket, outer int) int {
	start := skipBack(line, bracket, isNameByte)
	name := lastPart(line[start:bracket])
	if words := splitWords(name); len(words) > 0 && wrappers.has(words[len(words)-1]) ||
		strings.HasSuffix(line[:bracket], "VALUES ") {
		return outer
	}
	return bracket - len(name)
}

// isPositional reports whether the string from start to end is an argument, as opposed
// to a key, a key's value or an index.
func isPositional(line string, start, end int) bool {
	before := byteAt(line, skipBack(line, start, isSpace)-1)
	after := byteAt(line, skip(line, end, isSpace))
	return (isOneOf(before, "(,") || isAlnum(before)) && !isOneOf(after, ":=")
}

// grade says how surely the rest of the call makes the argument a credential.
func (a argument) grade(line string) grade {
	followsUser := a.followsHost && a.previous != "" || accounts.has(a.previous) ||
		isMailAddress(a.previous) || strings.HasPrefix(a.previous, "cn=")
	if followsUser {
		return possible
	}
	start := max(a.call, a.value.start-maxCall)
	callee := line[start:skip(line[:a.value.start], start, isNameByte)]
	after := line[a.value.end:min(a.value.end+maxCall, len(line))]
	if end := strings.IndexAny(after, "()]};&#"); end >= 0 {
		after = after[:end]
	}
	before := line[start:a.value.start]
	isFirst := !strings.Contains(before, ",")
	if words := splitWords(callee); len(words) > 0 && verbs.has(words[0]) && isFirst {
		return unrelated // the argument says which credential to fetch
	}
	best := max(gradeOfMentions(before), gradeOfMentions(after))
	receiver := line[max(start-maxLabel, 0):start]
	receiver = receiver[skipBack(receiver, len(receiver), isNameByte):]
	if takesSecret(receiver, callee) || isLoginCall(callee) && !isFirst ||
		strings.Contains(before, "SecureString") {
		return max(best, possible)
	}
	return best
}

// isHost reports whether a string is like db.example.com.
func isHost(text string) bool {
	isHostByte := func(c byte) bool { return isLower(c) || isDigit(c) || c == '.' || c == '-' }
	return strings.Count(text, ".") >= 2 && all(text, isHostByte) && isLower(text[len(text)-1])
}

// takesSecret reports whether a function's name, or its receiver's, hints at a secret.
func takesSecret(receiver, callee string) bool {
	words := splitWords(callee)
	return hintReceivers.has(strings.TrimSuffix(receiver, ".")) ||
		slices.ContainsFunc(words, hintWords.has) && !slices.ContainsFunc(words, properties.has)
}

// gradeOfMentions returns the highest grade among the credentials that a text mentions,
// or unrelated if that is below likely. A name does not count if it has a value of its
// own, or is part of a sentence.
func gradeOfMentions(text string) (best grade) {
	var state lexState
	for at := findWord(text, 0); at >= 0; at = findWord(text, at) {
		start := skipBack(text, at, isNameByte)
		at = skip(text, at, isNameByte)
		state.advance(text, start)
		next := byteAt(text, skip(text, at, func(c byte) bool { return c == ' ' || isQuote(c) }))
		isProse := state.comment || state.quote != 0 && byteAt(text, at) == ' '
		if g := gradeOf(lastPart(text[start:at])); g >= likely && !isOneOf(next, ":=") && !isProse {
			best = max(best, g)
		}
	}
	return best
}

// isChosenPassword reports whether a value looks like a password that a person chose:
// a word that ends in a digit or in punctuation, as identifiers seldom do. It also
// accepts a generated password.
func isChosenPassword(value string) bool {
	if isGeneratedPassword(value) {
		return true
	}
	if len(value) > maxName || !has(value, isLower) || !isAlnum(value[0]) ||
		gradeOf(value) == possible {
		return false
	}
	if strings.ContainsAny(value, ";|&<>") { // may be a command for a shell
		return false
	}
	last := value[len(value)-1]
	looksChosen := isDigit(last) ||
		has(value, isDigit) && (isOneOf(last, "!@#$%*?") || isScrambled(value))
	return looksChosen && secretLength(value, likely) == len(value)
}

// isGeneratedPassword reports whether a value looks like a password manager's output:
// long, with both cases, digits and punctuation, and with few repeated characters.
// No shell command has that shape.
func isGeneratedPassword(value string) bool {
	const minLength = 16
	if len(value) < minLength || len(value) > maxName || strings.Contains(value, " ") {
		return false
	}
	distinct := slices.Compact(slices.Sorted(slices.Values([]byte(value))))
	isPlain := func(c byte) bool { return isAlnum(c) || isOneOf(c, "-_./:") }
	marks := slices.DeleteFunc(slices.Clone(distinct), isPlain)
	seldomRepeats := 4*len(distinct) >= 3*len(value)
	return seldomRepeats && len(marks) >= 3 && hasBothCasesAndDigit(value) &&
		secretLength(value, certain) == len(value)
}

// meetsPasswordPolicy reports whether a value is made to pass a password policy, as
// Summer2024! is: it has both cases and a digit, and ends in punctuation.
func meetsPasswordPolicy(value string) bool {
	return hasBothCasesAndDigit(value) && isOneOf(value[len(value)-1], "!@#$")
}

func hasBothCasesAndDigit(value string) bool {
	return has(value, isUpper) && has(value, isLower) && has(value, isDigit)
}
