package tools

import (
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"

	"codex-grok-mcp/ask"
)

const (
	// longAnswer is a size that some client may cut before its model sees it.
	longAnswer     = 10_000
	maxLongAnswers = 8
	answerPrefix   = "answer-"
)

// longAnswers holds the latest long answers of grok_ask, so that grok_jobs can
// give them in pages. They are never written to disk.
type longAnswers struct {
	mu     sync.Mutex
	latest []ask.Report
}

func (a *longAnswers) keep(answer ask.Answer) (id string) {
	id = answerPrefix + strings.ToLower(rand.Text()[:12])
	a.mu.Lock()
	defer a.mu.Unlock()
	a.latest = append(a.latest, ask.Report{Job: ask.Job{ID: id, Kind: "ask", State: ask.Done, Model: answer.Model}, Text: answer.Text, Warnings: answer.Warnings})
	a.latest = slices.Delete(a.latest, 0, max(len(a.latest)-maxLongAnswers, 0))
	return id
}

func (a *longAnswers) find(id string) (ask.Report, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.IndexFunc(a.latest, func(r ask.Report) bool { return r.ID == id }); i >= 0 {
		return a.latest[i], nil
	}
	return ask.Report{}, errors.New("[JOB_NOT_FOUND] That answer is no longer held: a server keeps its last 8 long ones, in memory. Ask again, with grok_consult if it must last.")
}
