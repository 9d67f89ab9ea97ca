package explain

import (
	"cmp"
	"fmt"
	"net"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

func program(p *stackdump.Program) string {
	return words.Program(p.Name, p.PID) + words.Around(", which ", words.Halted(string(p.State)), "")
}

// Resource names what is waited on, and the process that has it. It is empty for nil.
func Resource(r *stackdump.Resource) string {
	if r == nil {
		return ""
	}
	thing, role := "the file "+r.Path, ""
	switch r.Kind {
	case stackdump.Child:
		thing, role = "the child", " "
	case stackdump.FileLock:
		thing, role = "the lock on "+r.Path, ", held by "
	case stackdump.Pipe:
		thing, role = cmp.Or(words.Around("the pipe ", r.Path, ""), "a pipe"), ", whose writer is "
		if r.Writing {
			role = ", whose reader is "
		}
	}
	if r.Process == nil {
		return thing
	}
	return thing + role + program(r.Process)
}

// Suspended describes a process that cannot run.
func Suspended(p *stackdump.Program) (what, nextStep string) {
	return "the process " + words.Halted(string(p.State)) + ", so none of its goroutines can run", resume(p)
}

// resume is how to let a process run again, or empty if it can.
func resume(p *stackdump.Program) string {
	switch p.State {
	case stackdump.Stopped:
		return fmt.Sprintf("let it run again: kill -CONT %d", p.PID)
	case stackdump.Traced:
		return fmt.Sprintf("continue or detach the debugger, whose pid is TracerPid in /proc/%d/status", p.PID)
	case stackdump.Frozen:
		return fmt.Sprintf("unpause its container, or thaw the cgroup that /proc/%d/cgroup names", p.PID)
	}
	return ""
}

// NextStep is what an operator can do now about the chain that ends in root, or empty.
func NextStep(g *waitgraph.Graph, root *waitgraph.Wait, to waitgraph.Peer) string {
	p, r := root.OtherProcess(), root.Resource()
	if self := g.Dump.Program; p != nil && self != nil && p.PID == self.PID {
		p = nil
	}
	switch {
	case p != nil && p.State.Suspended():
		return resume(p)
	case p != nil && p.GoVersion != "":
		return fmt.Sprintf("look into %s: stuckdump --pid %d", cmp.Or(p.Name, "it"), p.PID)
	case p != nil && r != nil && r.Kind == stackdump.FileLock:
		return fmt.Sprintf("if its holder should not have the lock, end it: kill %d", p.PID)
	case p != nil:
		return fmt.Sprintf("see what %s waits for: ps -o pid,stat,wchan:24,etime,comm --pid %d --ppid %[2]d", cmp.Or(p.Name, "it"), p.PID)
	case r != nil && r.Kind == stackdump.FileLock:
		return "find the lock's holder: run lslocks on the host, as root"
	case r != nil && r.Kind == stackdump.Pipe && r.Path != "":
		return "start the program that should have the other end of " + r.Path
	case to.Proven && peer.Unreachable(to.Socket):
		host, _, _ := net.SplitHostPort(to.Socket.Peer)
		return "check that " + host + " is up, and the route and firewalls to it"
	case root.Phase.Kind == diagnose.DNS:
		return "check that the name servers in the process's /etc/resolv.conf answer"
	}
	return ""
}
