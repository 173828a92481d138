// Package harden makes the companion give up what it never needs: running
// programs, listening, reading other processes' memory, and having its own read.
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
