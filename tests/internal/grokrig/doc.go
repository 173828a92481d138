// Package grokrig sets up a user who works with Grok, and writes the model's replies.
//
// A Checkout is a repository in which commands run. A Desk adds a login, a server and
// a change to review, and a Shop is a Desk for reviewing one change repeatedly.
// Saying, Judging and their like make the replies that the model stand-in gives. Each
// rig belongs to one test, fails it on any surprise, and stops with it.
package grokrig
