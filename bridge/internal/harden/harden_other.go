//go:build !linux

package harden

// Apply has nothing to apply: the companion serves only on Linux.
func Apply() Report { return Report{} }
