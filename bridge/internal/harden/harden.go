// Package harden makes the companion and the inbox give up what they never need:
// running programs, accepting connections, signalling other processes or reading
// their memory, and having their own read.
//
// Most of that is one seccomp filter, which lists the system calls that remain.
// A filter sees numbers, and neither paths nor addresses, so the process keeps
// its user's files and can dial anywhere. docs/SECURITY.md says what follows.
//
// Landlock is left out on purpose. Inside any Landlock domain the kernel refuses
// to show another process's /proc/PID/fd, and that is how the companion proves
// which process will receive the gateway token.
package harden

// Report says which measures are in force. A kernel may lack some.
type Report struct {
	NoNewPrivs  bool `json:"no_new_privs"`
	NotDumpable bool `json:"not_dumpable"`
	NoCoreFiles bool `json:"no_core_files"`
	Seccomp     bool `json:"seccomp"`
}
