package rounds

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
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

// An Object is a JSON object whose keys are read in any letter case.
type Object map[string]any

var replyKeys = []string{"verdict", "findings", "summary", "answer", "requests"}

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
		if json.Unmarshal([]byte(repaired), &object) != nil {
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
		case inString && c == '\\' && i+1 < len(text) && strings.IndexByte(`"\/bfnrtu`, text[i+1]) >= 0:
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

// Has reports whether a key is there, even as null.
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

// AsText gives null as nothing, a list as lines, and any other value as JSON.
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

// List returns a key's items, without nulls. Any other value is a list of one.
func (o Object) List(key string) []any {
	value, _ := o.lookUp(key)
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return item == nil || item == "" })
}

// Word is Text for a choice: in lower case, and with underscores between words.
func (o Object) Word(key string) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(strings.ToLower(o.Text(key)), "-", " ")), "_")
}

// An Answer is the Reader of a job whose result is plain text.
type Answer struct {
	// Structured is for a job in which Grok may ask for more, and so replies in JSON.
	Structured bool
	Text       string
}

// Fields implements Reader.
func (a *Answer) Fields() Schema {
	if !a.Structured {
		return nil
	}
	return Schema{"answer": Type("string")}
}

// maxPreamble is the most prose that can stand beside an object and not be the answer itself.
const maxPreamble = 200

// Read implements Reader. An answer in prose is as good as one in JSON.
func (a *Answer) Read(r Reply) (whole bool) {
	a.Text = r.Text
	if len(r.Objects) == 1 && len(r.Prose) <= maxPreamble {
		a.Text = r.Objects[0].Text("answer")
	}
	return !r.Broken && strings.TrimSpace(a.Text) != ""
}

// Draft implements Reader.
func (a *Answer) Draft() string { return "" }
