package live

import (
	"slices"

	"golang.org/x/sys/unix"
)

// A commandTracker ends the shell commands of a leader that died without ending
// them. Nothing ties those to it afterwards, so they are noted while it lives.
type commandTracker struct {
	leader   int
	commands []int // as of the last update
}

func (c *commandTracker) update(socket string) {
	if c.leader != 0 && !isRunning(c.leader) {
		for _, pid := range c.commands {
			endProcess(-pid, func() bool { return !isRunning(pid) })
		}
		*c = commandTracker{}
	}
	if c.leader == 0 {
		c.leader = socketOwner(socket)
	}
	if c.leader == 0 {
		return
	}
	// A leader that dies during the listing has already lost its children.
	if children := childrenOf(c.leader); isRunning(c.leader) {
		c.commands = slices.DeleteFunc(children, func(pid int) bool { return !leadsSession(pid) })
	}
}

// leadsSession tells a command, which Grok gives a session of its own, from
// another child, such as a browser.
func leadsSession(pid int) bool {
	session, err := unix.Getsid(pid)
	return err == nil && session == pid
}
