// Package botrig sets up the routes to Bots for a test, on top of harness.Rig.
//
// A Bridge is a paired workstation and VM, with a server to call. A Dialogue is a
// Bridge whose results are checked against their schemas, and a Background is one
// whose companion is run by `start` and `stop`. A MailRig is the route to a routine
// Bot. Each belongs to one test, fails it on any surprise, and stops with it.
package botrig
