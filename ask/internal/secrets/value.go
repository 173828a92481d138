package secrets

import (
	"slices"
	"strings"
)

// The shortest secrets, by the grade of their name.
const minCertain, minLikely, minKey = 4, 6, 16

// secretLength returns how much of a value, from its start, is a secret under a
// name of some grade. Of a value with code in it, only a key before the code is.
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
	if len(value) < minKey || !all(value, func(c byte) bool { return isRunByte(c) || isOneOf(c, "=.~:%") }) {
		return false
	}
	if isHexOrUUID(value) {
		return isHexKey(value)
	}
	return (isRandom(value) || isUnbrokenRandom(value)) && !strings.Contains(value, "://") && !isPath(value)
}

func isHexOrUUID(value string) bool {
	return all(strings.TrimPrefix(value, "0x"), func(c byte) bool { return isHex(c) || c == '-' })
}

// isHexKey leaves out decimal numbers, and fillers such as ffff0000.
func isHexKey(value string) bool {
	return isHexOrUUID(value) && has(value, isLetter) && strings.ContainsAny(value, "123456789")
}

// isPasswordLike reports whether a value is more than a word or a short name:
// hunter2 is, and utf-8 and access_token are not.
func isPasswordLike(value string) bool {
	switch {
	case len(value) < minLikely, strings.Contains(value, `\`), isAddress(value):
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
	return len(value) >= 10 && isRandom(value) ||
		len(value) >= minKey && (isScrambled(value) || all(value, isLetter) && !isWords(strings.ToLower(value)))
}

// isTechnicalTerm reports whether a value names an algorithm or a type, as HmacSHA256 does.
func isTechnicalTerm(value string) bool {
	words := splitWords(value)
	return len(words) > 0 && all(value, isNameByte) && !slices.ContainsFunc(words, func(word string) bool {
		return !technicalWords.has(word)
	})
}

// isAddress reports whether a value ends like a mail address or a package's version.
func isAddress(value string) bool {
	at := strings.LastIndexByte(value, '@')
	domain := value[at+1:]
	return at > 0 && strings.Contains(domain, ".") && all(domain, isNameByte) && !has(domain, isUpper)
}

const (
	technicalWords wordList = " base sha md oauth ed aes int uint float argon pbkdf pkcs hmac with rsa ecdsa " +
		"latin utf cbc gcm "
	// keywords stand where a value would, in schemas and settings.
	keywords wordList = " true false null none undefined empty unset string text bytes boolean number " +
		"required optional enabled disabled auto default inherit include omit same-origin read write " +
		"password passwd pass secret token value hidden bearer basic object function symbol "
	placeholderWords wordList = " your example placeholder changeme change replace redacted masked " +
		"todo dummy fake sample insert here "
	// proseWords mark a sentence, which a passphrase seldom is.
	proseWords wordList = " the an is are be not no to of for in or and with must enter your please " +
		"invalid wrong incorrect missing required new confirm curl wget sh bash echo cat rm "
)

// isPassphrase reports whether a value with spaces is three or more plain words.
func isPassphrase(value string) bool {
	words := strings.Fields(value)
	return len(words) >= 3 && all(value[1:], func(c byte) bool { return isLower(c) || isDigit(c) || c == ' ' }) &&
		!slices.ContainsFunc(words, proseWords.has) && gradeOf(value) == unrelated
}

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
	case strings.Contains(value, "://"), isPath(value), prefixOf(value, "arn:", "env:", "file:", "vault:") != "":
		return true
	case value[0] == '$':
		end := skip(value, 1, isIdentifierByte)
		return isVariable(value[1:end]) &&
			(end == len(value) || prefixOf(value[end:], "->", "[", "/", ":", "$", ".", ",") != "")
	case isOneOf(value[0], "*&!:@-"): // a YAML alias or tag, a bound parameter, or the next flag
		return isVariable(strings.TrimLeft(value[1:], "-")) && !has(value, isDigit)
	}
	// The name of an environment variable.
	return isVariable(value) && !has(value, isLower) && strings.Contains(value, "_") && gradeOf(value) != unrelated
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

func isPath(value string) bool {
	if prefixOf(value, "./", "../", "~/", `.\`, `C:\`) != "" {
		return true
	}
	plainParts := 0
	for part := range strings.SplitSeq(value, "/") {
		if len(part) >= 3 && all(part, func(c byte) bool { return isLower(c) || isOneOf(c, "-_.") }) {
			plainParts++
		}
	}
	return strings.Contains(value, "/") && (plainParts >= 2 || plainParts == 1 && !isScrambled(value))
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
