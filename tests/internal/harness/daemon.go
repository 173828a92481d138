package harness

import "syscall"

// PID is the process id of its latest run.
func (d *Daemon) PID() int { return d.cmd.Process.Pid }

// Quit ends it with SIGQUIT, on which the Go runtime logs every goroutine.
func (d *Daemon) Quit() { d.end(syscall.SIGQUIT) }
