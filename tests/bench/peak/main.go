// Command peak runs a program, and then writes the most that it had resident,
// in KiB on Linux, to a file. Linux starts a child's count from its parent's
// memory, so a large benchmark needs this small parent in between.
//
// Usage: peak FILE PROGRAM [ARGUMENT...]
package main

import (
	"fmt"
	"log"
	"os"
	"os/exec"
	"syscall"
)

func main() {
	cmd := exec.Command(os.Args[2], os.Args[3:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
	usage := cmd.ProcessState.SysUsage().(*syscall.Rusage)
	if err := os.WriteFile(os.Args[1], fmt.Append(nil, usage.Maxrss), 0o600); err != nil {
		log.Fatal(err)
	}
}
