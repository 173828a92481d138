package secrets

import (
	"slices"
	"strings"
)

// These are the lengths of the shortest secrets: under a certain name, under a likely name,
// and of a value that is judged by its shape alone.
const minCertain, minLikely, minKey = 4, 6, 16

// secretLength returns how many bytes at the start of a value are a secret, given the grade
// of the value's name. If the value holds code, only the text before the code can be a
// secret, and only if it looks like a key.
func secretLength(value string, g grade) int {
	if at := codeStart(value); at >= 0 {
		value, g = value[:at], possible
	}
	if !isSecret(value, g) {
		return 0
	}
	return len(value)
}

func isSecret(value string, g grade) bool {
	value = strings.TrimSuffix(value, `\n`)
	switch {
	case len(value) < minCertain:
		return false
	case strings.Contains(value, " "):
		return g == certain && isPassphrase(value)
	case isKey(value):
		return true
	case g == possible, isPlaceholder(value), isReference(value), isPattern(value):
		return false
	}
	return g == certain || isPasswordLike(value)
}

// isKey reports whether a value is long hex, a UUID, or otherwise random.
func isKey(value string) bool {
	if isBasicAuth(value) {
		return true
	}
	isKeyByte := func(c byte) bool { return isRunByte(c) || isOneOf(c, "=.~:%") }
	if len(value) < minKey || !all(value, isKeyByte) {
		return false
	}
	if isHexOrUUID(value) {
		return isHexKey(value)
	}
	return (isRandom(value) || isUnbrokenRandom(value)) &&
		!strings.Contains(value, "://") && !isPath(value)
}

func isHexOrUUID(value string) bool {
	return all(strings.TrimPrefix(value, "0x"), func(c byte) bool { return isHex(c) || c == '-' })
}

// isHexKey is isHexOrUUID without decimal numbers, and without fillers such as ffff0000.
func isHexKey(value string) bool {
	return isHexOrUUID(value) && has(value, isLetter) && strings.ContainsAny(value, "123456789")
}

// isPasswordLike reports whether a value is more than a word or a short name:
// hunter2 is, and utf-8 and access_token are not.
func isPasswordLike(value string) bool {
	switch {
	case len(value) < minLikely, strings.Contains(value, `\`), isMailAddress(value):
		return false
	case !has(value, isLetter):
		return len(value) >= minKey && all(value, isDigit)
	case strings.ContainsAny(value, "!@#$%^&*"):
		return true
	case len(value) < minKey && strings.ContainsAny(value, "-_./:=") && !isRandom(value):
		return false
	}
	if has(value, isDigit) {
		return !isTechnicalTerm(value)
	}
	if len(value) >= 10 && isRandom(value) {
		return true
	}
	return len(value) >= minKey &&
		(isScrambled(value) || all(value, isLetter) && !isWords(strings.ToLower(value)))
}

// isTechnicalTerm reports whether a value names an algorithm or a type, as HmacSHA256 does.
func isTechnicalTerm(value string) bool {
	words := splitWords(value)
	isOrdinary := func(word string) bool { return !technicalWords.has(word) }
	return len(words) > 0 && all(value, isNameByte) && !slices.ContainsFunc(words, isOrdinary)
}

// isMailAddress reports whether a value ends like a mail address or a package's version.
func isMailAddress(value string) bool {
	at := strings.LastIndexByte(value, '@')
	domain := value[at+1:]
	return at > 0 && strings.Contains(domain, ".") &&
		all(domain, isNameByte) && !has(domain, isUpper)
}

const (
	technicalWords wordList = " base sha md oauth ed aes int uint float argon pbkdf pkcs hmac " +
		"with rsa ecdsa latin utf cbc gcm "
		// keywords stand where a value would, in schemas and settings.
	keywords wordList = " true false null none undefined empty unset string text bytes boolean " +
		"number required optional enabled disabled auto default inherit include omit " +
		"same-origin read write password passwd pass secret token value hidden bearer basic " +
		"object function symbol "
	placeholderWords wordList = " your example placeholder changeme change replace redacted " +
		"masked todo dummy fake sample insert here "
		// proseWords mark a sentence, which a passphrase seldom is.
	proseWords wordList = " the an is are be not no to of for in or and with must enter your " +
		"please invalid wrong incorrect missing required new confirm curl wget sh bash echo " +
		"cat rm "
)

// isPassphrase reports whether a value with spaces is three or more plain words.
func isPassphrase(value string) bool {
	words := strings.Fields(value)
	isPlain := func(c byte) bool { return isLower(c) || isDigit(c) || c == ' ' }
	return len(words) >= 3 && all(value[1:], isPlain) &&
		!slices.ContainsFunc(words, proseWords.has) && gradeOf(value) == unrelated
}

// isPlaceholder reports whether a value only stands in for a secret, as <your-key> does.
func isPlaceholder(value string) bool {
	first, last := value[0], value[len(value)-1]
	switch {
	case keywords.has(value), !has(value, isAlnum), strings.Trim(value, "0-") == "":
		return true
	case containsAny(strings.ToLower(value), []string{"xxxx", "***", "...", "…"}):
		return true
	case slices.Contains([]string{"<>", "[]", "{}", "%%", "@@", "__"}, string([]byte{first, last})):
		return all(value[1:len(value)-1], func(c byte) bool { return isNameByte(c) || c == ':' })
	}
	return all(value, isNameByte) && slices.ContainsFunc(splitWords(value), placeholderWords.has) &&
		!has(value, isDigit)
}

// isReference reports whether a value only says where the secret is.
func isReference(value string) bool {
	switch {
	case strings.Contains(value, "://"), isPath(value),
		prefixOf(value, "arn:", "env:", "file:", "vault:") != "":
		return true
	case value[0] == '$':
		end := skip(value, 1, isIdentifierByte)
		return isVariable(value[1:end]) &&
			(end == len(value) || prefixOf(value[end:], "->", "[", "/", ":", "$", ".", ",") != "")
	case isOneOf(value[0], "*&!:@-"): // a YAML alias or tag, a bound parameter, or the next flag
		return isVariable(strings.TrimLeft(value[1:], "-")) && !has(value, isDigit)
	}
	isEnvName := isVariable(value) && !has(value, isLower) && strings.Contains(value, "_")
	return isEnvName && gradeOf(value) != unrelated
}

// isMember reports whether an unquoted word is a field or an element of a variable.
func isMember(word string) bool {
	if name, _, isIndexed := strings.Cut(word, "["); isIndexed {
		return isVariable(name) && isWords(name)
	}
	return isVariable(word) && strings.Contains(word, ".") && isLetter(byteAt(lastPart(word), 0))
}

// isCredentialName reports whether an unquoted word is itself a name such as db_password.
func isCredentialName(word string) bool {
	if !isVariable(word) || isDigit(word[len(word)-1]) {
		return false
	}
	words := splitWords(word)
	return len(words) > 1 && gradeOfWord(words, len(words)-1) != unrelated
}

func isVariable(text string) bool {
	return text != "" && !isDigit(text[0]) && len(text) <= maxName && all(text, isNameByte) &&
		(len(text) < 10 || !isRandom(text))
}

// isPath reports whether a value is a file's path, rather than base64 with slashes in it.
func isPath(value string) bool {
	if prefixOf(value, "./", "../", "~/", `.\`, `C:\`) != "" {
		return true
	}
	isPlain := func(c byte) bool { return isLower(c) || isOneOf(c, "-_.") }
	plainParts := 0
	for part := range strings.SplitSeq(value, "/") {
		if len(part) >= 3 && all(part, isPlain) {
			plainParts++
		}
	}
	return plainParts >= 2 ||
		plainParts == 1 && strings.Contains(value, "/") && !isScrambled(value)
}

// isPattern reports whether a value is a regular expression or a format string.
func isPattern(value string) bool {
	if containsAny(value, []string{"[a-z", "[A-Z", "[0-9", `\d+`, `\w+`, `\s*`, `\s+`, `\S+`,
		"(?:", "(?P<", "(.*", "(.+"}) {
		return true
	}
	for _, verb := range []string{"%s", "%v", "%q", "%d", "%r", "{}", "{0}"} {
		before, after, found := strings.Cut(value, verb)
		if found && !isAlnum(byteAt(after, 0)) && !has(before, isDigit) {
			return true
		}
	}
	return false
}

// substitutions are the delimiters that open and close code within a string.
var substitutions = [][2]string{
	{"${", "}"}, {"#{", "}"}, {"{$", "}"}, {"{{", "}}"}, {"{%", "%}"}, {"<%", "%>"}, {"<?", "?>"},
	{"$(", ")"}, {`\(`, ")"}, {"%(", ")"}, {"<(", ")"}, {"`", "`"}, {"{", "}"},
}

// codeStart returns where the first substitution or call in a value starts, or -1.
//
// Generated passwords also contain brackets. An opening delimiter therefore counts only
// if it is closed, starts the value, or is followed by what could be the start of code.
func codeStart(value string) int {
	first := -1
	if isCall(value) {
		return 0
	}
	mayBeCode := func(c byte) bool { return isNameByte(c) || isOneOf(c, "/( [") }
	for _, pair := range substitutions {
		opener, closer := pair[0], pair[1]
		at := strings.Index(value, opener)
		if at < 0 || first >= 0 && at > first {
			continue
		}
		inner, _, isClosed := strings.Cut(value[at+len(opener):], closer)
		switch {
		case opener == "{" || opener == "%(":
			// These two often occur by chance, so they must enclose an expression.
			if !isClosed || !isExpression(inner) {
				continue
			}
		case !isClosed && at > 0 && !all(inner, mayBeCode):
			continue
		}
		first = at
	}
	return first
}

// isExpression reports whether a text starts like a variable or a call.
func isExpression(text string) bool {
	end := skip(text, 0, isNameByte)
	return !isRandom(text[:end]) && (end == len(text) || end > 0 && isOneOf(text[end], "([!: "))
}

// isCall reports whether a value starts or ends with a function call.
func isCall(value string) bool {
	before, after, found := strings.Cut(value, "(")
	if !found {
		return false
	}
	callee := before[skipBack(before, len(before), isNameByte):]
	isClosed := strings.HasSuffix(strings.TrimRight(after, ";,"), ")")
	if len(callee) == len(before) && isClosed {
		return true
	}
	return len(callee) >= 3 && isWords(callee) && (isClosed || len(callee) == len(before))
}
