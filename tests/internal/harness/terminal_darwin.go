package harness

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// unlockTTY readies the other end of a pseudo-terminal and returns its path.
func unlockTTY(master int) (string, error) {
	for _, request := range []uint{unix.TIOCPTYGRANT, unix.TIOCPTYUNLK} {
		if err := unix.IoctlSetInt(master, request, 0); err != nil {
			return "", err
		}
	}
	// The two ends share a minor device number.
	var stat unix.Stat_t
	err := unix.Fstat(master, &stat)
	return fmt.Sprintf("/dev/ttys%03d", unix.Minor(uint64(stat.Rdev))), err
}
