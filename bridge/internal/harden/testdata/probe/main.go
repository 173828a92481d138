//go:build linux

// Probe tries what the companion gives up and what it keeps, before and after
// hardening itself in the same way, and prints each outcome. It touches no process
// but a copy of itself, and no socket but its own, on loopback.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"codex-grok-mcp/bridge/internal/harden"
)

// marker is what the probe looks for in the memory of its copy.
var marker = [8]byte{'a', ' ', 'm', 'a', 'r', 'k', 'e', 'r'}

// A probe holds what was set up before the filter.
type probe struct {
	pid      int   // of the copy, which is not hardened
	address  int64 // of the copy's marker
	listener net.Listener
}

func main() {
	if len(os.Args) > 1 && os.Args[1] == "meet" {
		harden.Apply()
		fmt.Println(outcome(withSocket(unix.AF_INET, unix.SOCK_STREAM, meetItself)))
		return
	} else if len(os.Args) > 1 { // a copy
		fmt.Println(uintptr(unsafe.Pointer(&marker)))
		io.Copy(io.Discard, os.Stdin)
		return
	}
	other := exec.Command("/proc/self/exe", "copy")
	other.Env = []string{string(marker[:]) + "=1"}
	input, _ := other.StdinPipe()
	defer input.Close()
	output, _ := other.StdoutPipe()
	must(other.Start())
	p := probe{pid: other.Process.Pid}
	_, err := fmt.Fscan(output, &p.address)
	must(err)
	p.listener, err = net.Listen("tcp4", "127.0.0.1:0")
	must(err)

	// A thread that is older than the filter, and not the one that installs it.
	ask, answer := make(chan struct{}), make(chan map[string]string)
	go func() {
		runtime.LockOSThread()
		for range ask {
			answer <- p.attempt()
		}
	}()
	ask <- struct{}{}
	before := <-answer
	report := harden.Apply()
	ask <- struct{}{}
	after := <-answer
	json.NewEncoder(os.Stdout).Encode(map[string]any{
		"before": before, "after": after, "hardening": report,
	})
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func (p probe) attempt() map[string]string {
	outcomes := map[string]string{}
	for name, err := range map[string]error{
		"run a program": exec.Command("/proc/self/exe", "copy").Run(),
		// Without the filter these three fail too, but for their arguments.
		"execve":   unix.Exec("", nil, nil),
		"execveat": call(unix.SYS_EXECVEAT, ^uintptr(0), 0),
		"fork":     call(unix.SYS_CLONE, unix.CLONE_SIGHAND, 0),

		"listen on TCP":      closed(net.Listen("tcp4", "127.0.0.1:0")),
		"listen unbound":     withSocket(unix.AF_INET, unix.SOCK_DGRAM, listen),
		"accept":             call(unix.SYS_ACCEPT4, ^uintptr(0), 0),
		"bind a UDP port":    closed(net.ListenPacket("udp4", "127.0.0.1:0")),
		"open a Unix socket": withSocket(unix.AF_UNIX, unix.SOCK_DGRAM, getName),

		"trace":              call(unix.SYS_PTRACE, unix.PTRACE_PEEKDATA, uintptr(p.pid)),
		"process_vm_readv":   call(unix.SYS_PROCESS_VM_READV, uintptr(p.pid), 0),
		"seek in memory":     p.readMemory(seekAndRead),
		"pread memory":       p.readMemory((*os.File).ReadAt),
		"read through to it": p.readMemory(readFromStart),
		"signal":             unix.Kill(p.pid, unix.SIGCONT),
		"signal a thread":    unix.Tgkill(p.pid, p.pid, unix.SIGCONT),
		"become dumpable":    unix.Prctl(unix.PR_SET_DUMPABLE, 1, 0, 0, 0),

		"start threads":       startThreads(),
		"dial":                closed(net.Dial("tcp", p.listener.Addr().String())),
		"ask if a pid lives":  unix.Kill(p.pid, 0),
		"read an environment": p.readEnvironment(),
		"write a script":      os.WriteFile("script", []byte("#!/bin/sh\n"), 0o700),
		"receive a datagram":  withSocket(unix.AF_INET, unix.SOCK_DGRAM, receiveDatagram),
	} {
		outcomes[name] = outcome(err)
	}
	return outcomes
}

func outcome(err error) string {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return unix.ErrnoName(errno)
	} else if err != nil {
		return err.Error()
	}
	return "done"
}

func call(number, first, second uintptr) error {
	if _, _, errno := unix.Syscall6(number, first, second, 0, 0, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func closed(socket io.Closer, err error) error {
	if err != nil {
		return err
	}
	return socket.Close()
}

func withSocket(family, kind int, use func(fd int) error) error {
	fd, err := unix.Socket(family, kind, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return use(fd)
}

func getName(fd int) error {
	_, err := unix.Getsockname(fd)
	return err
}

// listen is given a UDP socket, so that no port opens even without the filter.
func listen(fd int) error { return unix.Listen(fd, 1) }

// receiveDatagram hears from a socket that fd never connected to. A write with
// no destination fails, but the kernel has given fd a port by then.
func receiveDatagram(fd int) error {
	unix.Write(fd, marker[:])
	own, err := unix.Getsockname(fd)
	if err != nil {
		return err
	}
	sender, err := net.Dial("udp4", fmt.Sprint("127.0.0.1:", own.(*unix.SockaddrInet4).Port))
	if err != nil {
		return err
	}
	defer sender.Close()
	sender.Write(marker[:])
	unix.SetsockoptTimeval(fd, unix.SOL_SOCKET, unix.SO_RCVTIMEO, &unix.Timeval{Sec: 30})
	got := make([]byte, len(marker))
	for err = unix.EINTR; err == unix.EINTR; {
		_, err = unix.Read(fd, got)
	}
	return wantMarker(got, err)
}

// meetItself opens a TCP connection that nothing listens for: two ends that dial
// each other at once are joined, and here both are fd. It is run in a private
// network, where the kernel has only this port to give out.
func meetItself(fd int) error {
	own := &unix.SockaddrInet4{Port: 40000, Addr: [4]byte{127, 0, 0, 1}}
	if err := unix.Connect(fd, own); err != nil {
		return err
	}
	unix.Write(fd, marker[:])
	got := make([]byte, len(marker))
	_, err := unix.Read(fd, got)
	return wantMarker(got, err)
}

func wantMarker(got []byte, err error) error {
	if err == nil && !bytes.Contains(got, marker[:]) {
		return errors.New("no marker")
	}
	return err
}

func (p probe) readMemory(read func(*os.File, []byte, int64) (int, error)) error {
	memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", p.pid))
	if err != nil {
		return err
	}
	defer memory.Close()
	got := make([]byte, len(marker))
	_, err = read(memory, got, p.address)
	return wantMarker(got, err)
}

func seekAndRead(f *os.File, into []byte, address int64) (int, error) {
	if _, err := f.Seek(address, io.SeekStart); err != nil {
		return 0, err
	}
	return f.Read(into)
}

// readFromStart goes on after errors, in case a failed read moves the position.
func readFromStart(f *os.File, into []byte, _ int64) (n int, err error) {
	for range 1 << 12 {
		if n, err = f.Read(make([]byte, 1<<12)); err == nil {
			return copy(into, marker[:]), nil
		}
	}
	return n, err
}

func (p probe) readEnvironment() error {
	return wantMarker(os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.pid)))
}

// startThreads has the runtime, and libc if that is linked, start and end threads.
// A call that they cannot do without would crash the probe.
func startThreads() error {
	var started, ended sync.WaitGroup
	started.Add(32)
	for range 32 {
		ended.Go(func() {
			runtime.LockOSThread() // so the thread ends with the goroutine
			started.Done()
			started.Wait()
			time.Sleep(time.Millisecond)
		})
	}
	ended.Wait()
	runtime.GC()
	return nil
}
