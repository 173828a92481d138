package grokcli

import (
	"io"
	"os"
	"testing"
	"time"
)

func TestOutputIsReadAfterTheDrainDeadline(t *testing.T) {
	pipe, childEnd, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer pipe.Close()
	defer childEnd.Close() // held open, as by a process that left the group
	childEnd.WriteString("the last event")
	pipe.SetReadDeadline(time.Unix(1, 0))
	if got, _ := io.ReadAll(drainingReader{pipe}); string(got) != "the last event" {
		t.Errorf("got %q", got)
	}
}
