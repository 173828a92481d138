package rounds

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A Reply is what Grok said in one round. It was asked for one JSON object, but
// the answer is paid for, so whatever is unambiguous in it is taken.
type Reply struct {
	Text string
	// Objects are those in the text that have a key of some reply format.
	Objects []Object
	// Prose is the text around them, without code fences.
	Prose string
	// Broken is true if the text also has what looks like such an object, but
	// breaks off or cannot be read. The others may then not be all that Grok said.
	Broken bool
}

var replyKeys = []string{"verdict", "findings", "summary", "answer", "requests", "severity"}

// maxFalseStarts bounds the work on a text that opens objects and closes none.
const maxFalseStarts = 100

// ParseReply finds the objects in text. One that Grok only quotes from prompt,
// where the code under review may have planted it, is prose.
func ParseReply(text, prompt string) Reply {
	r := Reply{Text: text}
	var prose strings.Builder
	for rest, falseStarts := text, 0; ; {
		before, after, found := strings.Cut(rest, "{")
		if prose.WriteString(before); !found {
			break
		}
		rest = rest[len(before):]
		if !strings.HasPrefix(strings.TrimSpace(after), `"`) {
			prose.WriteByte('{')
			rest = after
			continue
		}
		repaired, length := repairObject(rest)
		var object Object
		if json.Unmarshal([]byte(repaired), &object) != nil || repeatsAKey(repaired) {
			if falseStarts++; falseStarts > maxFalseStarts || mentionsReplyKey(rest[:length]) {
				r.Broken = true
				break
			}
			length = 1
		}
		raw := rest[:length]
		if object = object.unwrap(); object == nil || raw != strings.TrimSpace(text) && strings.Contains(prompt, raw) {
			prose.WriteString(raw)
		} else {
			r.Objects = append(r.Objects, object)
		}
		rest = rest[length:]
	}
	r.Prose = strings.Trim(strings.NewReplacer("```json", "", "```JSON", "", "```", "").Replace(prose.String()), " \t\r\n[]\uFEFF")
	return r
}

func mentionsReplyKey(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(replyKeys, func(key string) bool { return strings.Contains(text, `"`+key+`"`) })
}

// repairObject returns the object that text starts with, and its length there.
// It mends the slips that have only one meaning: a comma before a closing
// bracket, a raw line break in a string, and a backslash that escapes nothing.
func repairObject(text string) (repaired string, length int) {
	var out strings.Builder
	depth, inString := 0, false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case inString && c == '\\' && startsEscape(text[i+1:]):
			out.WriteString(text[i : i+2])
			i++
			continue
		case inString && (c == '\\' || c < ' '):
			fmt.Fprintf(&out, `\u%04x`, c)
			continue
		case c == '"':
			inString = !inString
		case inString:
		case c == ',':
			if next := strings.TrimSpace(text[i+1 : min(i+200, len(text))]); strings.HasPrefix(next, "}") || strings.HasPrefix(next, "]") {
				continue
			}
		case c == '{':
			depth++
		case c == '}':
			depth--
		}
		if out.WriteByte(text[i]); depth == 0 {
			return out.String(), i + 1
		}
	}
	return "", len(text)
}

// startsEscape reports whether JSON allows text after a backslash.
func startsEscape(text string) bool {
	if digits, ok := strings.CutPrefix(text, "u"); ok {
		return len(digits) >= 4 && strings.Trim(digits[:4], "0123456789abcdefABCDEF") == ""
	}
	return text != "" && strings.IndexByte(`"\/bfnrt`, text[0]) >= 0
}

// repeatsAKey reports whether a valid object gives one of its own keys twice,
// in any letter case. Decoding would silently drop the first value.
func repeatsAKey(object string) bool {
	decoder, seen := json.NewDecoder(strings.NewReader(object)), map[string]bool{}
	for decoder.Token(); decoder.More(); decoder.Decode(new(json.RawMessage)) {
		token, _ := decoder.Token()
		key := strings.ToLower(fmt.Sprint(token))
		if seen[key] {
			return true
		}
		seen[key] = true
	}
	return false
}

// unwrap returns the object if it is a reply, or the reply in one such as
// {"review": {…}}, or nil.
func (o Object) unwrap() Object {
	if slices.ContainsFunc(replyKeys, o.Has) {
		return o
	}
	for _, value := range o {
		if inner, ok := value.(map[string]any); ok && len(o) == 1 {
			return Object(inner).unwrap()
		}
	}
	return nil
}
