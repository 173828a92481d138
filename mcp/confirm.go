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
	errNoForms = errors.New(
		"[APPROVAL_UNAVAILABLE] This client cannot show a confirmation form, so nothing was done. " +
			"Use a client that supports form elicitation.")
	errTooManyForms = errors.New(
		"[APPROVAL_UNAVAILABLE] The limit of 1024 unanswered forms is reached, so nothing was done. " +
			"Try again in 10 minutes.")
	errFormExpired = errors.New(
		"[APPROVAL_EXPIRED] The confirmation is over 10 minutes old, already used, or for another call, so nothing was done. " +
			"Call the tool again.")
)

// Confirm asks the person at the client a yes-or-no question, in a form with one
// checkbox. It returns true only if they ticked the box and accepted the form. The box
// is needed because Codex accepts a form that has no fields without showing it. The box
// defaults to false because Codex preselects a boolean that has no default.
//
// A handler must return Confirm's error unchanged. In the stateless era that error
// carries the form to the client, which then repeats the whole call. A handler must
// therefore do nothing irreversible before it calls Confirm.
func (call *Call) Confirm(question, label string) (bool, error) {
	if !call.peer.showsForms() {
		return false, errNoForms
	}
	checkbox := fields{"type": "boolean", "title": label, "default": false}
	form := fields{"mode": "form", "message": question, "requestedSchema": fields{
		"type":       "object",
		"properties": fields{formField: checkbox},
		"required":   []string{formField},
	}}
	ask := call.askByRequest
	if call.peer.stateless() {
		ask = call.askByResult
	}
	answer, err := ask(form)
	content := answer.child("content")
	ticked := len(content) == 1 && string(content[formField]) == "true"
	return answer.text("action") == "accept" && ticked, err
}

// askByRequest sends a legacy client the form, and waits for the answer.
func (call *Call) askByRequest(form fields) (object, error) {
	answer, inTime := call.askClient("elicitation/create", form, formLifetime)
	if !inTime {
		return nil, errFormExpired
	} else if answer == nil {
		return nil, errNoForms
	}
	return answer, nil
}

// askByResult returns the answer that a stateless client attached to this call. If the
// call has none, the error makes the form the call's result.
func (call *Call) askByResult(form fields) (object, error) {
	forms, digest := &call.conn.forms, call.digest()
	if call.params.has("requestState") {
		if !forms.redeem(call.params.text("requestState"), digest) {
			return nil, errFormExpired
		}
		if answer := call.params.child("inputResponses").child(formField); answer != nil {
			return answer, nil
		}
	}
	state, err := forms.issue(digest)
	if err != nil {
		return nil, err
	}
	return nil, needInput(state, formField, "elicitation/create", form)
}

// digest hashes the tool's name and arguments. Key order, spacing and escapes do not
// affect it, since a client may encode a repeated call afresh.
func (call *Call) digest() [sha256.Size]byte {
	var arguments map[string]any
	_ = json.Unmarshal(call.params["arguments"], &arguments) // stays nil if there are none
	canonical, _ := json.Marshal([]any{call.params.text("name"), arguments})
	return sha256.Sum256(canonical)
}

// A formTable records the forms that stateless clients have yet to answer.
//
// A client sends its answer with a repeat of the call, so the server must check that it
// really asked that question. Each form goes out with a random requestState, which is its
// key here and cannot be guessed. The entry holds the digest of the call, so an answer
// confirms no other call. Redeeming a form deletes its entry, so an answer counts once.
type formTable struct {
	mu     sync.Mutex
	issued map[string]issuedForm // by requestState
}

type issuedForm struct {
	digest  [sha256.Size]byte
	expires time.Time
}

// issue records a new form for the call with this digest, and returns its requestState.
func (f *formTable) issue(digest [sha256.Size]byte) (string, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now().Round(0) // wall time, which goes on while a laptop sleeps
	maps.DeleteFunc(f.issued, func(_ string, form issuedForm) bool {
		return now.After(form.expires)
	})
	if len(f.issued) >= maxOpenForms {
		return "", errTooManyForms
	}
	if f.issued == nil {
		f.issued = map[string]issuedForm{}
	}
	state := rand.Text()
	f.issued[state] = issuedForm{digest, now.Add(formLifetime)}
	return state, nil
}

// redeem uses up a form, and reports whether it was unexpired and for the call with this digest.
func (f *formTable) redeem(state string, digest [sha256.Size]byte) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	form, ok := f.issued[state]
	delete(f.issued, state)
	return ok && form.digest == digest && time.Now().Before(form.expires)
}
