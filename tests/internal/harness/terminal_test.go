package harness

import (
	"strings"
	"testing"
)

func TestCommandSeesATerminalAndWhatIsTyped(t *testing.T) {
	terminal, err := OpenTerminal()
	if err != nil {
		t.Fatal(err)
	}
	cmd := NewHome(t).Command("/bin/sh", "-c", `test -t 0 && test -t 1 && read name && echo "hello $name"`)
	cmd.Stdin, cmd.Stdout = terminal.TTY, terminal.TTY
	if err := terminal.Type("you\n"); err != nil {
		t.Fatal(err)
	}
	err = cmd.Run()
	terminal.Close()
	if err != nil || !strings.Contains(terminal.Screen(), "hello you") {
		t.Errorf("error %v, screen %q", err, terminal.Screen())
	}
}
