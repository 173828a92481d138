package soak

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

// A gauged program is a running one, measured from outside.
type gauged struct {
	name string
	pid  int
	quit func() (log string) // ends it with SIGQUIT
	holdings
}

type holdings struct {
	goroutines  []string // who created each
	descriptors int
	memoryKiB   []int // after each round
}

func gaugeDaemon(name string, d *harness.Daemon) *gauged {
	return &gauged{name: name, pid: d.PID(), quit: func() string { d.Quit(); return d.Log() }}
}

var (
	anonymousMemory  = regexp.MustCompile(`RssAnon:\s+(\d+) kB`)
	goroutineCreator = regexp.MustCompile(`(?m)^created by (\S+)`)
)

// sampleMemory leaves out the binary's own pages, which come and go with the page cache.
func (g *gauged) sampleMemory(t *testing.T) {
	t.Helper()
	match := anonymousMemory.FindStringSubmatch(machine.FileText(t, fmt.Sprintf("/proc/%d/status", g.pid)))
	if match == nil {
		t.Fatalf("the %s has died", g.name)
	}
	size, _ := strconv.Atoi(match[1])
	g.memoryKiB = append(g.memoryKiB, size)
}

// end counts the program's descriptors, and then its goroutines as it dies.
func (g *gauged) end(t *testing.T) holdings {
	t.Helper()
	dir := fmt.Sprintf("/proc/%d/fd", g.pid)
	if entries, err := os.ReadDir(dir); err == nil {
		g.descriptors = len(entries)
	} else if info, err := os.Stat(dir); err == nil {
		// Only root may list the companion's. Since Linux 6.2 the size is their number.
		g.descriptors = int(info.Size())
	}
	if g.descriptors == 0 {
		t.Logf("the %s's descriptors cannot be counted here", g.name)
	}
	creators := goroutineCreator.FindAllStringSubmatch(g.quit(), -1)
	if creators == nil {
		t.Fatalf("the %s listed no goroutines", g.name)
	}
	for _, match := range creators {
		if !strings.HasPrefix(match[1], "runtime.") {
			g.goroutines = append(g.goroutines, match[1])
		}
	}
	return g.holdings
}

// strayProcesses lists the programs' children, zombies too, and any other
// process at work in the home, as an orphaned worker or CLI would be.
func strayProcesses(home string, programs []*gauged) (strays []string) {
	gauges := func(pid string) bool {
		return slices.ContainsFunc(programs, func(g *gauged) bool { return strconv.Itoa(g.pid) == pid })
	}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil || gauges(entry.Name()) {
			continue
		}
		dir, _ := os.Readlink(fmt.Sprintf("/proc/%d/cwd", pid))
		if stat := machine.ProcStat(pid); len(stat) > 1 && (gauges(stat[1]) || strings.HasPrefix(dir, home+"/")) {
			strays = append(strays, fmt.Sprintf("process %d, in state %s", pid, stat[0]))
		}
	}
	return strays
}
