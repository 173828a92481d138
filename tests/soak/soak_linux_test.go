package soak

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"codex-grok-mcp/tests/internal/harness"
	"codex-grok-mcp/tests/internal/machine"
)

var soakFor = flag.Duration("soak", 0, "how long TestSoak runs; by default, a few rounds")

const (
	// Two rounds make every kind of call, on a session and by classic frames.
	twinRounds  = 2
	briefRounds = 4
	// A long soak rests for what is left of this after each round.
	soakPace = 3 * time.Second
)

// What a program may gain without having leaked: idle HTTP connections, each a
// descriptor and two goroutines, and a heap that is first collected at 4 MiB.
const (
	spareDescriptors = 3
	spareGoroutines  = 2 * spareDescriptors
	spareMemoryKiB   = 6 << 10
)

// TestSoak holds programs that have worked for long against twins that have
// worked briefly. Each setup restarts one part, and measures the others.
// The VM is in an office. Only a long soak pays for a private network, and so has DNS.
func TestSoak(t *testing.T) {
	harness.WithoutRace(t)
	t.Parallel()
	if *machine.HasPrivateNetwork {
		lookups := serveDNS(t)
		t.Cleanup(func() { t.Logf("%d names looked up", lookups.Load()) })
	} else if *soakFor > 0 {
		machine.RerunInPrivateNetwork(t, "-soak="+soakFor.String())
		return
	}
	for _, setup := range []soakSetup{
		{backend: "cli", restarted: "gateway"},
		{backend: "api", restarted: "relay"},
		{backend: "cli", restarted: "companion"},
	} {
		t.Run(setup.backend+" backend, "+setup.restarted+" restarted", func(t *testing.T) {
			t.Parallel()
			twin := newSoak(t, setup)
			for range twinRounds {
				twin.round()
			}
			baseline := twin.finish()

			s := newSoak(t, setup)
			for end := time.Now().Add(*soakFor); s.rounds < briefRounds || time.Now().Before(end) && !t.Failed(); {
				next := time.Now().Add(min(soakPace, *soakFor))
				s.round()
				time.Sleep(time.Until(next))
			}
			held := s.finish()
			t.Logf("%d rounds, %d calls, %d letters, %d cancellations, %d servers killed, %d restarts",
				s.rounds, s.calls, s.office.letters, s.cancellations, s.kills, s.restarts)
			for _, p := range s.programs {
				wantFlat(t, p.name, baseline[p.name], held[p.name])
			}
		})
	}
}

func wantFlat(t *testing.T, program string, twin, soaked holdings) {
	t.Helper()
	// The first quarter is left out, since a heap takes a while to reach its size.
	quarter := max(len(soaked.memoryKiB)/4, 1)
	early, late := soaked.memoryKiB[quarter:2*quarter], soaked.memoryKiB[len(soaked.memoryKiB)-quarter:]
	figures := program
	for _, m := range []struct {
		what                 string
		before, after, spare int
	}{
		{"goroutines", len(twin.goroutines), len(soaked.goroutines), spareGoroutines},
		{"descriptors", twin.descriptors, soaked.descriptors, spareDescriptors},
		{"KiB of memory", medianOf(early), medianOf(late), spareMemoryKiB},
	} {
		figures += fmt.Sprintf(", %d to %d %s", m.before, m.after, m.what)
		if m.after > m.before+m.spare {
			t.Errorf("the %s grew from %d to %d %s", program, m.before, m.after, m.what)
		}
	}
	t.Log(figures)
	if t.Failed() {
		creators := map[string]int{}
		for _, creator := range soaked.goroutines {
			creators[creator]++
		}
		t.Logf("the %s's goroutines, by creator: %v", program, creators)
	}
}

func medianOf(values []int) int { return slices.Sorted(slices.Values(values))[len(values)/2] }
