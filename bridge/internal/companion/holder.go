package companion

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/private"
)

// Holder returns the pid of the running companion, ours or upstream's, or 0. It
// leaves the flock alone, as even a test of it could make a starter lose.
func Holder(dir string) int {
	// This record outlasts its process, so it counts only with proof.
	if ours, err := readLease(lockPath(dir)); err == nil && ours.isAlive() {
		return ours.PID
	}
	if lease, err := readLease(leasePath(dir)); err == nil && lease.mayBeAlive() {
		return lease.PID
	}
	return 0
}

// upstreamLease is the content of upstream's lease file. Its version 2 adds
// keys that do not matter here.
type upstreamLease struct {
	Version    int     `json:"version"`
	PID        int     `json:"pid"`
	StartID    *string `json:"process_start_id"`
	OwnerToken string  `json:"owner_token"`
}

func readLease(path string) (upstreamLease, error) {
	var lease upstreamLease
	data, err := private.Read(path, 1024)
	if err == nil && (json.Unmarshal(data, &lease) != nil || lease.PID < 1 || lease.PID >= 1<<31) {
		err = errors.New("it names no process")
	}
	return lease, err
}

// isAlive is true only with proof.
func (l upstreamLease) isAlive() bool { return l.startedAs(startID(l.PID)) }

// mayBeAlive is false only with proof: the pid is gone, or is now another
// process.
func (l upstreamLease) mayBeAlive() bool {
	if current := startID(l.PID); current != nil && (l.StartID != nil || *current == zombie) {
		return l.startedAs(current)
	}
	return !errors.Is(unix.Kill(l.PID, 0), unix.ESRCH)
}

func (l upstreamLease) startedAs(id *string) bool {
	return id != nil && l.StartID != nil && *id == *l.StartID
}

const zombie = "zombie"

// startID tells a process from every other that has had its pid, or is nil.
func startID(pid int) *string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	stat, statErr := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// Field 2 is the command's name, which may hold spaces and parentheses.
	const state, startTime = 0, 19 // fields 3 and 22
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if bootErr != nil || statErr != nil || len(fields) <= startTime {
		return nil
	}
	if fields[state] == "Z" {
		return new(zombie)
	}
	return new("linux:" + strings.ToLower(strings.TrimSpace(string(boot))) + ":" + fields[startTime])
}
