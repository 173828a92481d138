//go:build !amd64 && !arm64

package harden

// installFilter has no list of calls for this processor.
func installFilter() bool { return false }
