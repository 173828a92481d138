package rounds

import "strings"

// An Answer is the Reader of a job whose result is plain text.
type Answer struct {
	// Structured is true if Grok may ask to see more, which requires a reply in JSON.
	Structured bool
	// Text is the answer, once Read has been called.
	Text string
}

// Fields implements Reader.
func (a *Answer) Fields() Schema {
	if !a.Structured {
		return nil
	}
	return Schema{"answer": Type("string")}
}

// maxPreamble is the most prose that counts as a preamble to a JSON answer. Longer
// prose is itself the answer.
const maxPreamble = 200

// Read implements Reader. An answer in prose is as good as one in JSON.
func (a *Answer) Read(r Reply) (complete bool) {
	a.Text = r.Text
	// Prose may quote JSON that happens to have one of our keys.
	if len(r.Objects) == 1 {
		object := r.Objects[0]
		if r.Prose == "" || len(r.Prose) <= maxPreamble && object.Has("answer") {
			a.Text = object.Text("answer")
		}
	}
	return !r.Broken && strings.TrimSpace(a.Text) != ""
}

// Draft implements Reader.
func (a *Answer) Draft() string { return "" }
