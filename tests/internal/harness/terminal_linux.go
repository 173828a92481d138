package harness

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// unlockTTY readies the other end of a pseudo-terminal and returns its path.
func unlockTTY(master int) (string, error) {
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return "", err
	}
	number, err := unix.IoctlGetUint32(master, unix.TIOCGPTN)
	return fmt.Sprint("/dev/pts/", number), err
}
