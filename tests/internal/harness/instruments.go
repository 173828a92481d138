package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
)

// raceReports is the directory in which programs report races. Main sets it
// before any test starts, if there is a race detector.
var raceReports string

// wantsRaceDetector reports whether the programs get the race detector. That is asked
// for by a variable, and not by the tests' own -race flag, because building the tests
// that way would slow their stand-ins and check nothing of the product.
func wantsRaceDetector() bool { return os.Getenv("RACE_PROGRAMS") != "" }

// coverageDir is where `make cover` wants the programs' counters, or "". The
// variable is not GOCOVERDIR, because `go test -cover` overwrites that.
func coverageDir() string { return os.Getenv("PROGRAM_COVERDIR") }

// Instruments returns the variables that tell a program where to put its race
// reports and its coverage.
func Instruments() (env []string) {
	if raceReports != "" {
		// By default, a program with the race detector sleeps for a second as it exits.
		env = append(env, `GORACE=atexit_sleep_ms=0 log_path="`+raceReports+`/process"`)
	}
	if dir := coverageDir(); dir != "" {
		env = append(env, "GOCOVERDIR="+dir)
	}
	return env
}

// Main runs a package's tests, and fails if a program that they ran had a race.
func Main(m *testing.M) {
	if err := watchForRaces(func() { m.Run() }); err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

// watchForRaces calls run, and returns the races that programs reported meanwhile.
func watchForRaces(run func()) error {
	if !wantsRaceDetector() {
		run()
		return nil
	}
	dir, err := os.MkdirTemp("", "races-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	// Some tests run a program as another user.
	if err := os.Chmod(dir, 0o733|os.ModeSticky); err != nil {
		return err
	}
	raceReports = dir
	run()

	files, err := os.ReadDir(dir)
	if err != nil || len(files) == 0 {
		return err
	}
	first, err := os.ReadFile(filepath.Join(dir, files[0].Name()))
	if err != nil {
		return err
	}
	return fmt.Errorf("the race detector reported in %d of the processes that the tests ran. "+
		"The first:\n%s", len(files), first)
}

// withoutRace holds the names of the tests that have called WithoutRace.
var withoutRace sync.Map

// WithoutRace gives a top-level test and its subtests programs that lack the race detector.
// Call it first in a test of hardening, which must hold for the binary that users get;
// of memory, which the detector multiplies; or of bulk, such as megabytes of input or
// hundreds of runs, which the detector makes up to ten times slower.
func WithoutRace(t *testing.T) { withoutRace.Store(topLevelName(t), true) }

func isWithoutRace(t testing.TB) bool {
	_, found := withoutRace.Load(topLevelName(t))
	return found
}

func topLevelName(t testing.TB) string {
	name, _, _ := strings.Cut(t.Name(), "/")
	return name
}
