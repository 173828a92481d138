package companion

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"codex-grok-mcp/bridge/internal/plain"
)

// The name is the one part of /proc/PID/stat that a process chooses, so this
// one renames itself.
func FuzzStartIDIgnoresTheProcessName(f *testing.F) {
	for _, name := range []string{"plain", "a b c", ") Z 1 2 3 4 5 6", "((", "a)\nZ ", "\xff)", " "} {
		f.Add([]byte(name))
	}
	const comm = "/proc/self/comm"
	want := startID(os.Getpid())
	original, err := os.ReadFile(comm)
	if err != nil || want == nil || !strings.HasPrefix(*want, "linux:") {
		f.Fatalf("this process has the start id %s: %v", plain.Marshal(want), err)
	}
	f.Cleanup(func() { os.WriteFile(comm, original[:len(original)-1], 0) })
	f.Fuzz(func(t *testing.T, name []byte) {
		if err := os.WriteFile(comm, name, 0); err != nil {
			t.Skip(err)
		}
		if got := startID(os.Getpid()); got == nil || *got != *want {
			t.Errorf("named %q, it has the start id %s, want %s", name, plain.Marshal(got), *want)
		}
	})
}

// The pid of a lease is signalled by `stop`, so it must name one process: to
// kill(2), 0 and less are groups, and a larger number wraps around.
func FuzzLeaseNamesOneProcess(f *testing.F) {
	for _, member := range []string{
		`"pid":7`, `"pid":2147483647,"process_start_id":null`, `"pid":7,"version":2,"mode":"managed"`,
		`"pid":0`, `"pid":-1`, `"pid":2147483648`, `"pid":4294967295`, `"pid":"7"`, `"pid":7.5`, `"pid":null`, `"pid":7,`,
	} {
		f.Add([]byte(`{"version":1,"process_start_id":"linux:b:1","owner_token":"t",` + member + "}\n"))
	}
	path := filepath.Join(f.TempDir(), "lease")
	f.Fuzz(func(t *testing.T, data []byte) {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		lease, err := readLease(path)
		var given struct {
			Version, PID int64
			StartID      *string `json:"process_start_id"`
			OwnerToken   string  `json:"owner_token"`
		}
		want := len(data) <= 1024 && json.Unmarshal(data, &given) == nil && 0 < given.PID && given.PID <= math.MaxInt32
		if (err == nil) != want || want && (int64(lease.PID) != given.PID || !reflect.DeepEqual(lease.StartID, given.StartID)) {
			t.Errorf("read as %s, %v", plain.Marshal(lease), err)
		}
	})
}
