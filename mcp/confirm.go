package mcp

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"maps"
	"sync"
	"time"
)

const (
	formLifetime = 10 * time.Minute
	maxOpenForms = 1024
	formField    = "confirm"
)

var (
	errNoForms      = errors.New("[APPROVAL_UNAVAILABLE] This client cannot show a confirmation form, so nothing was done. Use a client that supports form elicitation.")
	errTooManyForms = errors.New("[APPROVAL_UNAVAILABLE] The limit of 1024 unanswered forms is reached, so nothing was done. Try again in 10 minutes.")
	errFormExpired  = errors.New("[APPROVAL_EXPIRED] The confirmation is over 10 minutes old, already used, or for another call, so nothing was done. Call the tool again.")
)

// Confirm asks the person at the client a yes-or-no question. It is true only
// if they accepted the form and also ticked its box: Codex accepts a form with
// no fields unseen, and preselects a boolean that has no default.
//
// A handler must return Confirm's error as it is. In the stateless era that is
// how the form reaches the client, which then repeats the whole call, so
// nothing irreversible may come before Confirm.
func (call *Call) Confirm(question, label string) (bool, error) {
	if !call.peer.showsForms() {
		return false, errNoForms
	}
	form := fields{"mode": "form", "message": question, "requestedSchema": fields{
		"type":       "object",
		"properties": fields{formField: fields{"type": "boolean", "title": label, "default": false}},
		"required":   []string{formField},
	}}
	ask := call.askByRequest
	if call.peer.modern() {
		ask = call.askByResult
	}
	answer, err := ask(form)
	content := answer.child("content")
	return answer.text("action") == "accept" && len(content) == 1 && string(content[formField]) == "true", err
}

// askByRequest is the legacy way: a request of our own, while the call waits.
func (call *Call) askByRequest(form fields) (object, error) {
	answer, inTime := call.askClient("elicitation/create", form, formLifetime)
	if !inTime {
		return nil, errFormExpired
	} else if answer == nil {
		return nil, errNoForms
	}
	return answer, nil
}

// askByResult is the stateless way: the form is the call's result, and the
// answer comes with a repeat of the call.
func (call *Call) askByResult(form fields) (object, error) {
	forms, subject := &call.conn.forms, call.digest()
	if call.params.has("requestState") {
		if !forms.redeem(call.params.text("requestState"), subject) {
			return nil, errFormExpired
		}
		if answer := call.params.child("inputResponses").child(formField); answer != nil {
			return answer, nil
		}
	}
	state, err := forms.issue(subject)
	if err != nil {
		return nil, err
	}
	return nil, needInput(state, formField, "elicitation/create", form)
}

// digest identifies the tool and its arguments, however they are spelled.
func (call *Call) digest() [sha256.Size]byte {
	var arguments map[string]any
	_ = json.Unmarshal(call.params["arguments"], &arguments) // absent is nil
	canonical, _ := json.Marshal([]any{call.params.text("name"), arguments})
	return sha256.Sum256(canonical)
}

// forms tracks the stateless forms that are out with the client.
type forms struct {
	mu sync.Mutex
	// A stateless form's requestState is a random key into this table, so it
	// cannot be forged, and deleting the entry makes it single-use.
	issued map[string]issuedForm
}

type issuedForm struct {
	subject [sha256.Size]byte
	expires time.Time
}

func (f *forms) issue(subject [sha256.Size]byte) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now().Round(0) // wall time, which goes on while a laptop sleeps
	maps.DeleteFunc(f.issued, func(_ string, form issuedForm) bool { return now.After(form.expires) })
	if len(f.issued) >= maxOpenForms {
		return "", errTooManyForms
	}
	if f.issued == nil {
		f.issued = map[string]issuedForm{}
	}
	state := rand.Text()
	f.issued[state] = issuedForm{subject, now.Add(formLifetime)}
	return state, nil
}

func (f *forms) redeem(state string, subject [sha256.Size]byte) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	form, ok := f.issued[state]
	delete(f.issued, state)
	return ok && form.subject == subject && time.Now().Before(form.expires)
}
