package live

import (
	"strings"
	"testing"
)

func TestMaskFindsSecretsInToolText(t *testing.T) {
	awsKey := "AKIA" + "QWERTYUIOPASDFGH"
	for secret, text := range map[string]string{
		awsKey:         "working\r" + awsKey,
		"cG9zdGdyZXM=": "completed\napiVersion: v1\ndata:\n  conn: cG9zdGdyZXM=\nkind: Secret\n",
		"correcthorse": describeInput("input", map[string]any{"api_key": "correcthorse"}),
	} {
		if got := mask(text); strings.Contains(got, secret) {
			t.Errorf("mask(%q) = %q", text, got)
		}
	}
}

func TestStatusLineCannotDriveTheTerminal(t *testing.T) {
	status := TerminalStatus{PID: 7, SessionID: "id", Activity: "idle", Directory: "/a\x1b[2J\nb"}
	if got, want := status.String(), "pid 7  id  idle  /a b"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
