package live

import "golang.org/x/sys/unix"

// parentOf returns a process's parent, or 0 if the process has ended, even if it is not reaped.
func parentOf(pid int) int {
	const zombie = 5 // SZOMB in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil || info.Proc.P_stat == zombie {
		return 0
	}
	return int(info.Eproc.Ppid)
}

func childrenOf(pid int) (children []int) {
	all, _ := unix.SysctlKinfoProcSlice("kern.proc.uid", unix.Geteuid())
	for _, info := range all {
		if int(info.Eproc.Ppid) == pid {
			children = append(children, int(info.Proc.P_pid))
		}
	}
	return children
}
