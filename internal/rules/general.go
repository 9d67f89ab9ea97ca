package rules

import "github.com/stuckdump/stuckdump/diagnose"

var (
	anyReadFix  = limit("set the client's read timeout or, if it has none, close it from a timer", "a dial timeout")
	anyWriteFix = limit("set the client's write timeout or, if it has none, close it from a timer", "a dial timeout")
	anyDialFix  = limit("set net.Dialer.Timeout, or the client's connect timeout", "read and write timeouts")
)

// generalRules have one row for each way of being parked, and hold for any library.
var generalRules = withGeneralFixes([]Rule{
	{
		On: OnRead, Kind: diagnose.NetRead, What: "waiting for data from the peer", Span: Endless, Honours: diagnose.NotKnown, Conn: AloneIfUnseen,
		Fix: anyReadFix,
	},
	{
		On: OnWrite, Kind: diagnose.NetWrite, What: "waiting for the peer to read", Span: Ends, Honours: diagnose.NotKnown, Conn: AloneIfUnseen,
		Fix: anyWriteFix,
	},
	{
		On: OnDial, Kind: diagnose.NetDial, What: "waiting for the peer to accept the connection", Span: Ends, Honours: diagnose.Yes, Conn: Shared,
		Fix: anyDialFix,
	},
	{
		On: OnAccept, Kind: diagnose.NetRead, What: "waiting for a connection to accept", Span: Plumbing, Honours: diagnose.No, Conn: Shared, Inbound: true,
		Fix: limit("close the listener, or call its SetDeadline, when no more connections are wanted", ""),
	},
	{
		On: OnLock, Kind: diagnose.Lock, What: "waiting for a mutex", Span: Ends, Honours: diagnose.No,
		Fix: repair("find the holder, and have it unlock with defer and before any call that can block"),
	},
	{
		On: OnWaitGroup, Kind: diagnose.WaitGroup, What: "waiting for goroutines to finish", Span: Endless, Honours: diagnose.NotKnown,
		Fix: repair("start each goroutine with WaitGroup.Go, so that no Done is missed, and give what it does a timeout"),
	},
	{
		On: OnCond, Kind: diagnose.Cond, What: "waiting for a signal", Span: Endless, Honours: diagnose.NotKnown,
		Fix: repair("call Broadcast on every path that changes the condition, or that means it will never hold"),
	},
	{
		On: OnSend, Kind: diagnose.ChanSend, What: "waiting for a receiver", Span: Endless, Honours: diagnose.No,
		Fix: limit("send in a select with a case that gives up, such as a context's Done or a timer", ""),
	},
	{
		On: OnReceive, Kind: diagnose.ChanReceive, What: "waiting for a sender", Span: Endless, Honours: diagnose.NotKnown,
		Fix: limit("receive in a select with a case that gives up, such as a context's Done or a timer", ""),
	},
	{
		On: OnSelect, Kind: diagnose.Select, What: "waiting for one of several channels", Span: Endless, Honours: diagnose.NotKnown,
		Fix: limit("find out why no case fires, and make sure that one gives up in time", ""),
	},
	{
		On: OnCoroutine, Kind: diagnose.ChanReceive, What: "waiting for the other side of iter.Pull", Span: Endless, Honours: diagnose.NotKnown,
		Fix: limit("have the iterator give up after a time, since nothing interrupts next", ""),
	},
	{
		On: OnNever, Kind: diagnose.Select, What: "a select with no cases, which never ends", Span: Endless, Honours: diagnose.No,
		Fix: repair("wait for something that can happen, such as a signal"),
	},
	{
		On: OnNilReceive, Kind: diagnose.ChanReceive, What: "the channel is nil, so it never ends", Span: Endless, Honours: diagnose.No,
		Fix: repair("make the channel before it is used; a context that cannot be cancelled has a nil Done channel too"),
	},
	{
		On: OnNilSend, Kind: diagnose.ChanSend, What: "the channel is nil, so it never ends", Span: Endless, Honours: diagnose.No,
		Fix: repair("make the channel before it is used"),
	},
	{
		On: OnSleep, Kind: diagnose.Sleep, What: "in time.Sleep, perhaps between the tries of a loop", Span: Endless, Honours: diagnose.No,
		Fix: repair("put a limit on the sleep, and on the tries of any loop around it"),
	},
	{
		On: OnCPU, Kind: diagnose.Busy, What: "running, not blocked", Span: Endless, Honours: diagnose.NotKnown,
		Fix: repair("check the loop's exit condition; a CPU profile shows where the time goes"),
	},
	{
		On: OnProcess, Kind: diagnose.Subprocess, What: "waiting for a child process to exit", Span: Endless, Honours: diagnose.No,
		Fix: limit("call Process.Kill from a timer", ""),
	},
	{
		On: OnFile, Kind: diagnose.FileIO, What: "waiting for a file or a pipe", Span: Endless, Honours: diagnose.No,
		Fix: limit("make the call on another goroutine and stop waiting for it after a time, since nothing interrupts it", "File.SetDeadline, on a regular file or an inherited pipe such as standard input"),
	},
	{
		On: OnCgo, Kind: diagnose.Cgo, What: "inside C code", Span: Endless, Honours: diagnose.NotKnown,
		Fix: limit("use the C library's own timeout or interrupt call; gdb or eu-stack shows where it is", ""),
	},
	{
		On: OnSyscall, Kind: diagnose.Unknown, What: "in a system call", Span: Endless, Honours: diagnose.No,
		Fix: limit("give the system call a timeout of its own, or use its non-blocking form", ""),
	},
	{
		On: OnHidden, Kind: diagnose.Unknown, What: "on a channel, in a select or running; debug=1 does not say which", Span: Endless, Honours: diagnose.NotKnown,
		Fix: repair("take the dump with debug=2, or as the binary profile"),
	},
	{
		On: OnUnknown, Kind: diagnose.Unknown, What: "not recognised", Span: Endless, Honours: diagnose.NotKnown,
		Fix: repair("read the stack: its innermost frames name the wait"),
	},
})

func withGeneralFixes(rows []Rule) []Rule {
	for i := range rows {
		rows[i].Fix.General = true
	}
	return rows
}

// bareSocket amends the general rules where no library that might watch the context is involved.
var bareSocket = map[Park]*Rule{
	OnRead: {
		Honours: diagnose.No,
		Fix:     limit("call conn.SetReadDeadline before each read", "the dial's timeout and context"),
	},
	OnWrite: {
		Honours: diagnose.No,
		Fix:     limit("call conn.SetWriteDeadline before each write", "the dial's timeout and context"),
	},
}

// General is the rule for a way of being parked, whatever the library.
func General(p Park) *Rule {
	for i := range generalRules {
		if generalRules[i].On == p {
			return &generalRules[i]
		}
	}
	return General(OnUnknown)
}

// Multiplexer is for a client with no row, whose own goroutines are parked on a socket in these ways.
func Multiplexer(pkg string, ways Park) *Rule {
	r := &Rule{Library: pkg, Kind: diagnose.NetRead, What: "waiting for the peer, inside a client that shares its connection", Span: Endless, Honours: diagnose.NotKnown, Conn: Shared, Fix: anyReadFix}
	write := &Rule{Kind: diagnose.NetWrite, What: "waiting for the peer to read, inside a client that shares its connection", Fix: anyWriteFix}
	if ways == OnWrite {
		r = r.amended(write)
	}
	own := Frames{pkg + ".*"}
	r.Helpers = []Helper{
		{In: own, On: OnWrite, Tie: SameReceiver, Phase: write},
		{In: own, On: OnRead, Tie: SameReceiver},
		{In: own, On: OnSocket, Tie: AnyOne},
	}
	return r
}

// The phases that no stack shows.
var (
	// Crashed is that of the goroutine that ended the process.
	Crashed = &Rule{
		Kind: diagnose.Unknown, What: "it crashed the process, and waits for nothing", Span: Endless, Honours: diagnose.NotKnown,
		Fix: repair("fix the fault that the message above the dump names"),
	}
	// LeakedOnChannel is that of a leaked goroutine whose profile does not show the operation.
	LeakedOnChannel = &Rule{
		Kind: diagnose.Select, What: "waiting on a channel, alone or in a select; debug=1 does not say which", Span: Endless, Honours: diagnose.No,
		Fix: repair("have the other end send, receive or close on every path, or wait in a select with a case that gives up"),
	}
	// PollingLock is that of a goroutine that sleeps between tries at a file lock.
	PollingLock = &Rule{
		Kind: diagnose.FileIO, What: "waiting for a file lock, which it seems to retry between sleeps", Span: Ends, Honours: diagnose.NotKnown, Polls: true,
		Fix: repair("put a limit on the wait for the lock, such as the library's open timeout"),
	}
)
