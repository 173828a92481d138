// Package machine gives tests what they need of the operating system: a terminal, a
// disk that can be filled, a private network, and a view of processes. A test is
// skipped where the kernel does not allow what it asks for.
package machine
