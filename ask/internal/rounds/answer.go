package rounds

import "strings"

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
func (a *Answer) Read(r Reply) (complete bool) {
	a.Text = r.Text
	// Prose may quote JSON that happens to have one of our keys.
	if len(r.Objects) == 1 && (r.Prose == "" || len(r.Prose) <= maxPreamble && r.Objects[0].Has("answer")) {
		a.Text = r.Objects[0].Text("answer")
	}
	return !r.Broken && strings.TrimSpace(a.Text) != ""
}

// Draft implements Reader.
func (a *Answer) Draft() string { return "" }
