package kernel

import (
	"debug/buildinfo"
	"errors"
	"math"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// ticksPerSecond is USER_HZ, which is the same on every architecture that Go has.
	ticksPerSecond = 100
	// maxCommand is the length at which the kernel cuts a process's name.
	maxCommand = 15
	// maxThreadStates bounds the threads that are asked for their state.
	maxThreadStates = 64
)

// A stat is the part of /proc/PID/stat that is needed here: see proc_pid_stat(5).
type stat struct {
	command         string
	state           byte
	parent, threads int
	// cpu and start are in ticks, and start runs from the boot.
	cpu, start int
}

func readStat(dir string) (stat, bool) {
	text := readText(dir + "/stat")
	open, end := strings.IndexByte(text, '('), strings.LastIndexByte(text, ')')
	rest := strings.Fields(text[end+1:])
	if open < 0 || end < open || len(rest) < 20 {
		return stat{}, false
	}
	column := func(n int) int { return lastNumber(rest[:n-2], 10) }
	return stat{text[open+1 : end], rest[0][0], column(4), column(20), column(14) + column(15), column(22)}, true
}

// Program describes process pid, but for its Go version. It returns nil if there is no such process.
func Program(pid int) *stackdump.Program {
	dir := procDir(pid)
	s, ok := readStat(dir)
	if !ok {
		return nil
	}
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // fails only for an unknown clock
	uptime := max(int(time.Duration(now.Nano())/(time.Second/ticksPerSecond))-s.start, 1)
	return &stackdump.Program{
		PID: procID(pid), Name: s.name(dir), State: s.processState(dir),
		CPUPercent:    math.Round(1000*float64(s.cpu)/float64(uptime)) / 10,
		CPUSeconds:    float64(s.cpu) / ticksPerSecond,
		UptimeSeconds: float64(uptime) / ticksPerSecond,
	}
}

// otherProgram describes a process that is waited for, with its Go version if it has one.
func otherProgram(pid int) *stackdump.Program {
	if pid <= 0 {
		return nil
	}
	p := Program(pid)
	if p != nil {
		p.GoVersion = goVersion(pid)
	}
	return p
}

// goVersion returns the release that built process pid's executable, or "" if that is not known to be Go.
func goVersion(pid int) string {
	info, err := buildinfo.ReadFile(procDir(pid) + "/exe")
	if err != nil {
		return ""
	}
	version, _, _ := strings.Cut(info.GoVersion, " ")
	return version
}

// Named lists the live processes, other than this one, whose name, or whose executable's name or path,
// is name. Where a Go program is among them, it leaves out those that are not, such as a wrapper script.
func Named(name string) ([]int, error) {
	var pids []int
	self := procID(0)
	for pid := range numbered("/proc") {
		if s, ok := readStat(procDir(pid)); ok && pid != self && !s.exited() && s.isNamed(procDir(pid), name) {
			pids = append(pids, pid)
		}
	}
	switch len(pids) {
	case 0:
		return nil, errors.New("there is no such process: check the name with ps, and from a container share the target's process namespace")
	case 1:
		return pids, nil
	}
	notGo := func(pid int) bool { return executable(procDir(pid)) != "" && goVersion(pid) == "" }
	if mayBeGo := slices.DeleteFunc(slices.Clone(pids), notGo); len(mayBeGo) > 0 {
		return mayBeGo, nil
	}
	return pids, nil
}

func (s stat) isNamed(dir, name string) bool {
	if s.command == name {
		return true
	}
	if exe := executable(dir); exe != "" {
		return exe == name || path.Base(exe) == name
	}
	// Another user's executable cannot be seen, and the kernel has cut the name.
	return len(name) > maxCommand && s.command == name[:maxCommand]
}

func executable(dir string) string {
	exe, _ := os.Readlink(dir + "/exe")
	return strings.TrimSuffix(exe, " (deleted)")
}

// name never comes from the command line, which may hold secrets.
func (s stat) name(dir string) string {
	if len(s.command) == maxCommand {
		if whole := path.Base(executable(dir)); strings.HasPrefix(whole, s.command) {
			return whole
		}
	}
	return s.command
}

// exited is false for a process whose first thread alone has ended.
func (s stat) exited() bool { return s.state == 'Z' && s.threads <= 1 }

func (s stat) processState(dir string) stackdump.ProcessState {
	switch {
	case s.exited():
		return stackdump.Zombie
	case s.state == 'T':
		return stackdump.Stopped
	}
	var states string
	for tid := range numbered(dir + "/task") {
		if thread, ok := readStat(threadDir(dir, tid)); ok {
			states += string(thread.state)
		}
		if len(states) == maxThreadStates {
			break
		}
	}
	switch {
	case strings.Contains(states, "R"):
		return stackdump.Running
	// A tracer of system calls stops one thread at a time, and a debugger all of them.
	case s.state == 't' && strings.Trim(states, "t") == "":
		return stackdump.Traced
	case frozen(dir):
		return stackdump.Frozen
	case s.state == 'D':
		return stackdump.DiskSleep
	}
	return stackdump.Sleeping
}

func threadDir(dir string, tid int) string { return dir + "/task/" + strconv.Itoa(tid) }
