package gateway

import (
	"bufio"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const maxDescriptorBytes = 65536

// A descriptor is gateway.json, in which the gateway announces itself.
type descriptor struct {
	Scheme    string `json:"scheme"`
	Host      string `json:"host"`
	Port      uint16 `json:"port"`
	PID       int    `json:"pid"`
	StartedAt int64  `json:"startedAt"`
	Token     string `json:"token"`
}

func readDescriptor(root string) (d descriptor, err error) {
	file, err := openDescriptor(root)
	if err != nil {
		return d, err
	}
	defer file.Close()
	var stat unix.Stat_t
	switch err := unix.Fstat(int(file.Fd()), &stat); {
	case err != nil || stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return d, misconfigured("gateway.json is not a regular file. Restart Grok Bot to have it written again.")
	case int(stat.Uid) != os.Geteuid():
		return d, misconfigured("gateway.json belongs to another user. Run the companion as the user that runs Grok Bot.")
	case stat.Mode&0o077 != 0:
		return d, misconfigured("gateway.json is open to group or others. Run chmod 600 on it.")
	}
	data, err := io.ReadAll(io.LimitReader(file, maxDescriptorBytes+1))
	switch {
	case len(data) > maxDescriptorBytes:
		return d, misconfigured("gateway.json is over the limit of 65536 bytes. Restart Grok Bot to have it written again.")
	case err != nil || json.Unmarshal(data, &d) != nil || d.Port == 0 || d.PID <= 0 || d.StartedAt <= 0 ||
		!slices.Contains([]string{"", "http", "https"}, d.Scheme):
		return d, misconfigured("gateway.json is not JSON with a valid port, pid, startedAt and scheme. Restart Grok Bot to have it written again.")
	// The process's own start time is not compared: it drifts when the VM is paused.
	case d.StartedAt > time.Now().Add(5*time.Second).UnixMilli():
		return d, misconfigured("gateway.json has a start time in the future. Check the VM's clock, then restart Grok Bot.")
	}
	return d, nil
}

// openDescriptor opens gateway.json through the very directory that it checked.
func openDescriptor(root string) (*os.File, error) {
	const flags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_CLOEXEC | unix.O_NONBLOCK // a FIFO must not block
	dir, err := unix.Open(root, flags|unix.O_DIRECTORY, 0)
	if err != nil {
		if info, err := os.Lstat(root); err == nil && info.Mode()&fs.ModeSymlink != 0 {
			return nil, misconfigured("The gateway's data root is a symlink (DATA_ROOT_SYMLINK). Set SAND_DATA_ROOT to its real path.")
		}
		return nil, misconfigured(fmt.Sprintf("The gateway's data root cannot be opened (%v). Run this inside the Grok Bot VM, or set SAND_DATA_ROOT to an absolute path.", err))
	}
	defer unix.Close(dir)
	var stat unix.Stat_t
	switch err := unix.Fstat(dir, &stat); {
	case err != nil || int(stat.Uid) != os.Geteuid():
		return nil, misconfigured("The gateway's data root belongs to another user. Run the companion as the user that runs Grok Bot.")
	case stat.Mode&0o022 != 0:
		return nil, misconfigured("The gateway's data root is writable by group or others. Run chmod go-w on it.")
	}
	fd, err := unix.Openat(dir, "gateway.json", flags, 0)
	switch {
	case err == unix.ELOOP:
		return nil, misconfigured("gateway.json is a symlink. Set SAND_DATA_ROOT to the directory that holds the real file.")
	case err != nil:
		return nil, misconfigured(fmt.Sprintf("gateway.json cannot be opened (%v). Start Grok Bot, or set SAND_DATA_ROOT to its data directory.", err))
	}
	return os.NewFile(uintptr(fd), "gateway.json"), nil
}

// A socket is a process's open descriptor, as /proc shows it.
type socket struct{ link, target string }

// held reports whether the process still has it. Reading one link is far
// cheaper than finding the socket again.
func (s socket) held() bool {
	target, err := os.Readlink(s.link)
	return err == nil && target == s.target
}

// listener finds the socket with which process pid listens on addr, or on the
// wildcard of the same IP version.
func listener(pid int, addr netip.AddrPort) (_ socket, found bool) {
	path, wildcard := "/proc/net/tcp", netip.IPv4Unspecified()
	if addr.Addr().Is6() {
		path, wildcard = "/proc/net/tcp6", netip.IPv6Unspecified()
	}
	table, err := os.Open(path)
	if err != nil {
		return socket{}, false
	}
	defer table.Close()
	const local, state, inode, listening = 1, 3, 9, "0A"
	wanted := []string{procAddress(addr.Addr(), addr.Port()), procAddress(wildcard, addr.Port())}
	// Listeners come first, so a match is cheap however many connections follow.
	for rows := bufio.NewScanner(table); rows.Scan(); {
		row := strings.Fields(rows.Text())
		if len(row) <= inode || row[state] != listening || !slices.Contains(wanted, row[local]) {
			continue
		}
		dir := fmt.Sprintf("/proc/%d/fd/", pid)
		fds, _ := os.ReadDir(dir) // what cannot be read proves nothing
		for _, fd := range fds {
			if s := (socket{dir + fd.Name(), "socket:[" + row[inode] + "]"}); s.held() {
				return s, true
			}
		}
	}
	return socket{}, false
}

// procAddress spells an address as /proc does: in native 32-bit words.
func procAddress(addr netip.Addr, port uint16) (text string) {
	for word := range slices.Chunk(addr.AsSlice(), 4) {
		text += fmt.Sprintf("%08X", binary.NativeEndian.Uint32(word))
	}
	return fmt.Sprintf("%s:%04X", text, port)
}
