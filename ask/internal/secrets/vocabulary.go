package secrets

import (
	"slices"
	"strings"

	"codex-grok-mcp/ask/internal/lazy"
)

// A grade says how surely a name means a credential. The higher the grade, the less the
// value itself must look like a secret.
type grade int

const (
	unrelated grade = iota
	possible        // "key": only a value that looks like a key
	likely          // "token": any value but words
	certain         // "password": any value but a placeholder or a reference
)

const (
	// certainEndings and likelyEndings also count at the end of a longer word, as in PGPASSWORD.
	certainEndings wordList = " password passwd passphrase secret apikey accesskey secretkey " +
		"privatekey masterkey authkey requirepass storepass keypass sshpass dbpass masterauth " +
		"rootpw bindpw "
	likelyEndings wordList = " token tokens credential credentials passwords secrets userpwd "

	certainWords wordList = " passcode mnemonic psk identified "
	// After another word, as in DB_PASS, shortWords are certain. Alone they are likely.
	shortWords    wordList = " pass pwd pw "
	likelyWords   wordList = " auth authorization bearer cred creds pepper "
	possibleWords wordList = " key keys salt pat sig session sessionid sid cookie hmac basic " +
		"ssws oauth jwt appid "
	// A function with one of hintWords in its name may take a secret by position.
	hintWords wordList = " key cookie session hmac jwt cipher crypt encrypt decrypt certificate "
	// Any method of one of hintReceivers may take a secret by position: bcrypt.hash("K").
	hintReceivers wordList = " bcrypt argon2 credentials keystore keychain "
	// A call of one of loginWords takes a password after a user, an address or a message.
	loginWords wordList = " login authenticate connect connection pdo sign "

	// The word "key" is certain after one of secretKinds, and unrelated after one of
	// nonSecretKinds.
	secretKinds wordList = " api secret access private master encryption signing sign license " +
		"licence app auth account client shared preshared subscription admin service deploy " +
		"session hmac jwt aes crypto webhook "
	nonSecretKinds wordList = " public pub cache primary foreign sort partition idempotency gpg "

	// A name that starts with one of verbs, or has one of properties after the
	// credential, is about a credential and does not hold one.
	verbs wordList = " get read load fetch find has is no ask use require check parse invalid " +
		"missing "
	properties wordList = " id ids name names ref file path dir url uri endpoint host type " +
		"kind format pattern regex re field label header prefix suffix param hash length len " +
		"size min max count ttl timeout expiry expires lifetime policy method mode cmd command " +
		"helper provider algorithm alg encoding version error err message msg prompt hint " +
		"stdin env var arn class user username "
)

// wordsByStart indexes the vocabulary by the letterPair of each word.
var wordsByStart = lazy.Value[*[1 << 10][]string]{Make: func() *[1 << 10][]string {
	var index [1 << 10][]string
	vocabulary := certainEndings + likelyEndings + certainWords + shortWords + likelyWords +
		possibleWords + loginWords
	for word := range strings.FieldsSeq(string(vocabulary)) {
		index[letterPair(word)] = append(index[letterPair(word)], word)
	}
	return &index
}}

// letterPair folds the first two bytes of a text into ten bits, ignoring case.
func letterPair(text string) int { return int(text[0]&31)<<5 | int(text[1]&31) }

// findWord returns the start of the next vocabulary word that no small letter
// follows, or -1. Most lines have no such word, so this search must be fast.
func findWord(text string, from int) int {
	index := wordsByStart.Get()
	for i := from; i+1 < len(text); i++ {
		for _, word := range index[letterPair(text[i:])] {
			end := i + len(word)
			if end <= len(text) && !isLower(byteAt(text, end)) &&
				strings.EqualFold(text[i:end], word) {
				return i
			}
		}
	}
	return -1
}

// gradeOf returns the highest grade among the words of a name. A word counts for less if
// others follow it, as in password_file, or if the name starts with a verb, as in getToken.
func gradeOf(name string) grade {
	words, best := splitWords(name), unrelated
	for i := range words {
		g := gradeOfWord(words, i)
		switch after := words[i+1:]; {
		case len(after) == 0:
		case g == possible:
			g = unrelated
		case slices.ContainsFunc(after, properties.has):
			g = min(g, possible)
		default:
			g = min(g, likely)
		}
		best = max(best, g)
	}
	if own := splitWords(lastPart(name)); len(own) > 1 && verbs.has(own[0]) {
		return min(best, possible)
	}
	return best
}

// gradeOfWord grades words[i], which can depend on the word before it.
func gradeOfWord(words []string, i int) grade {
	word, before := words[i], ""
	if i > 0 {
		before = words[i-1]
	}
	switch {
	case endsInOneOf(word, certainEndings), certainWords.has(word):
		return certain
	case shortWords.has(word) && before != "", word == "key" && secretKinds.has(before):
		return certain
	case endsInOneOf(word, likelyEndings), likelyWords.has(word), shortWords.has(word):
		return likely
	case word == "keys" && secretKinds.has(before):
		return likely
	case possibleWords.has(word) && !nonSecretKinds.has(before):
		return possible
	}
	return unrelated
}

func endsInOneOf(word string, endings wordList) bool {
	for ending := range strings.FieldsSeq(string(endings)) {
		if strings.HasSuffix(word, ending) {
			return true
		}
	}
	return false
}

func isLoginCall(name string) bool {
	words := splitWords(name)
	return len(words) > 0 && loginWords.has(words[len(words)-1])
}

// lastPart returns what follows the last dot of a name.
func lastPart(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }
