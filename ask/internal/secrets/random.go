package secrets

import (
	"encoding/base64"
	"strings"
)

// isRandom reports whether a text reads like generated letters and digits. Of
// the adjacent pairs in random base62, 45% switch to a capital or to or from a
// digit, and 10% could be English. In identifiers it is about 15% and 60%.
func isRandom(text string) bool {
	p := countPairs(text)
	return p.switches >= 3 && (p.switches-p.english)*100 >= p.all*12
}

// isUnbrokenRandom accepts keys that isRandom misses, chiefly those in a single case, which
// switch less often. An identifier this long would have separators or English words.
func isUnbrokenRandom(text string) bool {
	if len(text) < minRandom || !all(text, isAlnum) {
		return false
	}
	p := countPairs(text)
	if has(text, isLower) && has(text, isUpper) {
		return p.switches*4 >= p.all && p.english*4 <= p.all
	}
	return p.switches >= 4 && p.english*5 <= p.all*2
}

// isScrambled is a looser test than isRandom, for a value that has a name.
func isScrambled(text string) bool {
	p := countPairs(text)
	return p.switches*4 >= p.all && !isWords(text)
}

// isWords reports whether a text reads like English.
func isWords(text string) bool {
	p := countPairs(text)
	return p.english*2 >= max(p.all, 1)
}

// pairs counts the pairs of adjacent letters and digits in a text.
type pairs struct {
	all      int
	switches int // from a small letter to a capital, or between a letter and a digit
	english  int // common in English words
}

// successors holds, for each letter, those that commonly follow it in English.
var successors = [26]string{
	"bcdgilmnprstuvy", "aeilouy", "aehiklortu", "adeiorsu", "acdelmnprstvwxy", // a to e
	"aefilou", "aehinr", "aeiot", "acdeglmnoprstvz", "", // f to j
	"e", "adeilostuy", "abeimop", "acdegiostu", "cdflmnoprstuvw", // k to o
	"aehloprtu", "u", "acdegimnorstuy", "acehikopstuy", "aehiorstuy", // p to t
	"bcefilmnprst", "aei", "aehio", "pt", "nps", "e", // u to z
}

func countPairs(text string) (p pairs) {
	for i := 1; i < len(text); i++ {
		switch a, b := text[i-1], text[i]; {
		case !isAlnum(a) || !isAlnum(b):
			continue
		case isDigit(a) != isDigit(b), isLower(a) && isUpper(b):
			p.switches++
		case isLetter(a) && isOneOf(b, successors[(a|0x20)-'a']):
			p.english++
		}
		p.all++
	}
	return p
}

// decodedText returns what a run of base64 encodes, if that is printable text.
func decodedText(run string) (text string, ok bool) {
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(run, "="))
	text = string(decoded)
	isPrintable := func(c byte) bool { return ' ' <= c && c <= '~' || isOneOf(c, "\t\r\n") }
	return text, err == nil && all(text, isPrintable)
}

// isBasicAuth reports whether a value is user:password in base64.
func isBasicAuth(value string) bool {
	text, ok := decodedText(value)
	user, _, found := strings.Cut(text, ":")
	isUserByte := func(c byte) bool { return isNameByte(c) || c == '@' }
	return ok && found && len(text) >= 7 && all(user, isUserByte) && !strings.Contains(text, " ")
}
