package harness

import (
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// A Terminal is a pseudo-terminal with a person on the far side.
type Terminal struct {
	TTY *os.File // give this to a command as its stdin, stdout or stderr

	master  *os.File
	screen  transcript
	drained chan struct{}
}

// OpenTerminal opens a terminal of 24 lines by 80 columns.
func OpenTerminal() (*Terminal, error) {
	master, tty, err := OpenPTY()
	if err != nil {
		return nil, err
	}
	t := &Terminal{TTY: tty, master: master, drained: make(chan struct{})}
	go func() {
		defer close(t.drained)
		io.Copy(&t.screen, master)
	}()
	if err := unix.IoctlSetWinsize(int(t.TTY.Fd()), unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 80}); err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

// Type sends keystrokes.
func (t *Terminal) Type(keys string) error {
	_, err := io.WriteString(t.master, keys)
	return err
}

// Screen returns all that was printed or echoed so far, escape codes included.
func (t *Terminal) Screen() string { return t.screen.String() }

// Close waits for every command to let go of the terminal. After it, Screen
// is complete.
func (t *Terminal) Close() {
	t.TTY.Close()
	<-t.drained
	t.master.Close()
}

// OpenPTY opens both ends of a pseudo-terminal. Closing master hangs it up, even
// during a read.
func OpenPTY() (master, tty *os.File, err error) {
	if master, err = os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0); err != nil {
		return nil, nil, err
	}
	var name string
	raw, err := master.SyscallConn() // Fd would make reads block
	if err == nil {
		raw.Control(func(fd uintptr) { name, err = unlockTTY(int(fd)) })
	}
	if err == nil {
		tty, err = os.OpenFile(name, os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		master.Close()
		return nil, nil, err
	}
	return master, tty, nil
}
