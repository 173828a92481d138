package rounds

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// A Reply is what Grok said in one round. Grok is asked for a single JSON object, but
// does not always comply. The reply is already paid for, so whatever is unambiguous in
// it is used.
type Reply struct {
	Text string
	// Objects holds the JSON objects in the text that have one of replyKeys.
	Objects []Object
	// Prose is the text around them, without code fences.
	Prose string
	// Broken is true if the text has one more such object, which is cut off or cannot
	// be read. Objects may then not be all that Grok said.
	Broken bool
}

// replyKeys are the keys that mark a JSON object as a reply to some kind of job.
var replyKeys = []string{"verdict", "findings", "summary", "answer", "requests", "severity"}

// maxFalseStarts bounds the work on a text that opens objects and closes none.
const maxFalseStarts = 100

// ParseReply splits text into reply objects and prose.
//
// At each "{" that is followed by a quotation mark, it repairs and decodes an object.
// If that fails and the text there mentions a reply key, the reply is Broken; otherwise
// the brace is prose. An object is also prose if it has no reply key, or if Grok only
// quotes it from prompt, where the code under review may have planted it.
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
		object = object.unwrap()
		if object == nil || raw != strings.TrimSpace(text) && strings.Contains(prompt, raw) {
			prose.WriteString(raw)
		} else {
			r.Objects = append(r.Objects, object)
		}
		rest = rest[length:]
	}
	fences := strings.NewReplacer("```json", "", "```JSON", "", "```", "")
	r.Prose = strings.Trim(fences.Replace(prose.String()), " \t\r\n[]\uFEFF")
	return r
}

func mentionsReplyKey(text string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(replyKeys, func(key string) bool {
		return strings.Contains(text, `"`+key+`"`)
	})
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
			next := strings.TrimSpace(text[i+1 : min(i+200, len(text))])
			if strings.HasPrefix(next, "}") || strings.HasPrefix(next, "]") {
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

// An Object is a JSON object that is read leniently: its keys in any letter
// case, and its values as whichever type is wanted.
type Object map[string]any

func (o Object) lookUp(key string) (any, bool) {
	if value, ok := o[key]; ok {
		return value, true
	}
	for _, name := range slices.Sorted(maps.Keys(o)) {
		if strings.EqualFold(name, key) {
			return o[name], true
		}
	}
	return nil, false
}

// Has reports whether the object has a key, even with the value null.
func (o Object) Has(key string) bool {
	_, ok := o.lookUp(key)
	return ok
}

// Text returns the value of the first of keys that has one, as text.
func (o Object) Text(keys ...string) string {
	for _, key := range keys {
		if value, _ := o.lookUp(key); AsText(value) != "" {
			return AsText(value)
		}
	}
	return ""
}

// AsText converts a JSON value to text: null is empty, a string is itself, a list has a
// line for each item, and anything else is JSON.
func AsText(value any) string {
	switch value := value.(type) {
	case nil:
		return ""
	case string:
		return value
	case []any:
		var lines []string
		for _, item := range value {
			lines = append(lines, AsText(item))
		}
		return strings.Join(lines, "\n")
	}
	data, _ := json.Marshal(value) // it came from JSON
	return string(data)
}

// Number returns the first whole number in a value such as 7, "7" or "7-9", or 0.
func (o Object) Number(key string) int {
	numbers := strings.FieldsFunc(o.Text(key), func(r rune) bool { return r < '0' || r > '9' })
	if len(numbers) == 0 {
		return 0
	}
	n, _ := strconv.ParseInt(numbers[0], 10, 32)
	return int(n)
}

// List returns a key's items, without those that stand for nothing, such as
// null or "none". A value that is no list is a list of one.
func (o Object) List(key string) []any {
	value, _ := o.lookUp(key)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool {
		switch strings.ToLower(strings.Trim(AsText(item), " .")) {
		case "", "{}", "[]", "none", "n/a", "no findings":
			return true
		}
		return false
	})
}

// Word returns a key's value in the form of an enum: lower case, with underscores
// between words.
func (o Object) Word(key string) string {
	spaced := strings.ReplaceAll(strings.ToLower(o.Text(key)), "-", " ")
	return strings.Join(strings.Fields(spaced), "_")
}
