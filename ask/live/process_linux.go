package live

import (
	"bytes"
	"fmt"
	"os"
)

// parentOf returns 0 for a process that has ended, even if it is not yet reaped.
func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The fields are "PID (NAME) STATE PARENT ...", and a name can hold anything.
	var state string
	fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent)
	if state == "Z" {
		return 0
	}
	return parent
}
