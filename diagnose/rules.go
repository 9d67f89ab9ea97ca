package diagnose

// kinds has each kind's name in a sentence, and its meaning for docs/kinds.md.
var kinds = map[Kind]struct{ title, meaning string }{
	NetRead:     {"network read", "It waits for a peer's answer, even where its own state is `select` or `sync.Cond.Wait`."},
	NetWrite:    {"network write", "It waits for a peer to read what was sent."},
	NetDial:     {"network dial", "It waits for a peer to accept a connection."},
	DNS:         {"DNS lookup", "It waits for a name to resolve."},
	PoolWait:    {"pool wait", "It waits for a place in a connection pool, a semaphore or a per-host limit. The root is a likely holder; with none, the pool may have leaked."},
	Lock:        {"lock", "It waits for a mutex. A dump does not record who holds one, so the root is always inferred."},
	WaitGroup:   {"wait group", "It waits for other goroutines to finish. The root is the one that blocks."},
	Cond:        {"condition variable", "It waits for another goroutine's signal."},
	ChanSend:    {"channel send", "It waits for another goroutine to receive."},
	ChanReceive: {"channel receive", "It waits for another goroutine to send or to close."},
	Select:      {"select", "It waits for one of several channels."},
	Sleep:       {"sleep", "It waits for a timer, mostly between the tries of a loop."},
	Busy:        {"busy", "It waits for nothing: it is on a CPU, or ready for one."},
	Subprocess:  {"subprocess", "It waits for a child process."},
	FileIO:      {"file I/O", "It waits for a file, a pipe or a file lock."},
	Cgo:         {"cgo call", "It is inside C code, where a Go dump cannot see."},
	Unknown:     {"unknown wait", "It waits in a way that is not recognised, or that the dump's format hides."},
}

// generalRules have one row for each way of being parked, and hold for any library.
var generalRules = []rule{
	{
		on: onRead, kind: NetRead, what: "waiting for data from the peer", span: endless, honours: NotKnown, conn: aloneIfUnseen,
		fix: "set the client's read timeout, or pass it a context with a deadline if it takes one; failing both, close the client from context.AfterFunc. A dial timeout does not cover reads",
	},
	{
		on: onWrite, kind: NetWrite, what: "waiting for the peer to read", span: ends, honours: NotKnown, conn: aloneIfUnseen,
		fix: "set the client's write timeout, or pass it a context with a deadline if it takes one; failing both, close the client from context.AfterFunc. A dial timeout does not cover writes",
	},
	{
		on: onDial, kind: NetDial, what: "waiting for the peer to accept the connection", span: ends, honours: Yes, conn: shared,
		fix: "set net.Dialer.Timeout or the client's connect timeout, or dial with Dialer.DialContext; net.Dial waits until the kernel gives up, about two minutes on Linux",
	},
	{
		on: onAccept, kind: NetRead, what: "waiting for a connection to accept", span: plumbing, honours: No, conn: shared, inbound: true,
		fix: "close the listener when the context ends, with context.AfterFunc, or call its SetDeadline",
	},
	{
		on: onLock, kind: Lock, what: "waiting for a mutex", span: ends, honours: No,
		fix: "unlock on every path, with defer, and never hold the lock across a call that can block or that takes it again; no timeout or context covers Lock",
	},
	{
		on: onWaitGroup, kind: WaitGroup, what: "waiting for goroutines to finish", span: endless, honours: NotKnown,
		fix: "start each goroutine with WaitGroup.Go, so that no Done is missed, and give it the context; Wait itself has no timeout",
	},
	{
		on: onCond, kind: Cond, what: "waiting for a signal", span: endless, honours: NotKnown,
		fix: "Cond.Wait has no timeout: broadcast under the lock from context.AfterFunc and check ctx.Err in the loop, or use a channel",
	},
	{
		on: onSend, kind: ChanSend, what: "waiting for a receiver", span: endless, honours: No,
		fix: "send in a select with ctx.Done(), or give the channel room for every result",
	},
	{
		on: onReceive, kind: ChanReceive, what: "waiting for a sender", span: endless, honours: NotKnown,
		fix: "receive in a select with ctx.Done(), and have the sender send or close on every path; if the channel is a timer's or a ticker's, bound the loop around it",
	},
	{
		on: onSelect, kind: Select, what: "waiting for one of several channels", span: endless, honours: NotKnown,
		fix: "give the select a case for ctx.Done() and the context a deadline; if it has one, find out why the other cases never fire",
	},
	{
		on: onCoroutine, kind: ChanReceive, what: "waiting for the other side of iter.Pull", span: endless, honours: NotKnown,
		fix: "give the iterator the context, since nothing interrupts next, and call stop on every path",
	},
	{
		on: onNever, kind: Select, what: "a select with no cases, which never ends", span: endless, honours: No,
		fix: "wait on <-ctx.Done() instead",
	},
	{
		on: onNilReceive, kind: ChanReceive, what: "the channel is nil, so it never ends", span: endless, honours: No,
		fix: "make the channel before it is used; Done() is nil too for a context that cannot be cancelled",
	},
	{
		on: onNilSend, kind: ChanSend, what: "the channel is nil, so it never ends", span: endless, honours: No,
		fix: "make the channel before it is used",
	},
	{
		on: onSleep, kind: Sleep, what: "in time.Sleep, perhaps between the tries of a loop", span: endless, honours: No,
		fix: "bound the loop, and wait in a select on ctx.Done() and time.After; time.Sleep ignores the context",
	},
	{
		on: onCPU, kind: Busy, what: "running, not blocked", span: endless, honours: NotKnown,
		fix: "check the loop's exit condition, and return when ctx.Err() is not nil; a CPU profile shows where the time goes",
	},
	{
		on: onProcess, kind: Subprocess, what: "waiting for a child process to exit", span: endless, honours: No,
		fix: "start it with exec.CommandContext, or call Process.Kill when the context ends",
	},
	{
		on: onFile, kind: FileIO, what: "waiting for a file or a pipe", span: endless, honours: No,
		fix: "check the other end of the pipe, or the mount; File.SetDeadline covers a pipe, and nothing interrupts a regular file",
	},
	{
		on: onCgo, kind: Cgo, what: "inside C code", span: endless, honours: NotKnown,
		fix: "use the C library's own timeout or interrupt call; Go cannot interrupt C, and gdb or eu-stack shows where it is",
	},
	{
		on: onSyscall, kind: Unknown, what: "in a system call", span: endless, honours: No,
		fix: "give the call a timeout of its own, or use its non-blocking form; a context does not reach a system call",
	},
	{
		on: onHidden, kind: Unknown, what: "on a channel, in a select or running; debug=1 does not say which", span: endless, honours: NotKnown,
		fix: "take the dump with debug=2, or as the binary profile",
	},
	{
		on: onUnknown, kind: Unknown, what: "not recognised", span: endless, honours: NotKnown,
		fix: "read the stack: its innermost frames name the wait",
	},
}

// bareSocket amends the general rules where no library that might watch the context is involved.
var bareSocket = map[park]*rule{
	onRead: {
		honours: No,
		fix:     "call conn.SetReadDeadline before each read, or context.AfterFunc(ctx, func() { conn.Close() }); neither the dial's timeout nor its context covers reads",
	},
	onWrite: {
		honours: No,
		fix:     "call conn.SetWriteDeadline before each write, or context.AfterFunc(ctx, func() { conn.Close() }); neither the dial's timeout nor its context covers writes",
	},
}

func generalRule(p park) *rule {
	for i := range generalRules {
		if generalRules[i].on == p {
			return &generalRules[i]
		}
	}
	return generalRule(onUnknown)
}

// systemCalls names each call in both of the packages that offer it.
func systemCalls(names ...string) (calls frames) {
	for _, name := range names {
		calls = append(calls, "syscall."+name, "golang.org/x/sys/unix."+name)
	}
	return calls
}

// buildingBlockRules describe what libraries are made of, so they yield to any library's own row.
var buildingBlockRules = []rule{
	{
		library: "io", in: frames{"io.(*pipe).write"}, on: onChannel, kind: ChanSend, what: "writing to an io.Pipe that nobody reads", honours: No,
		fix: "read the pipe on another goroutine, and have the reader call CloseWithError when it stops early",
	},
	{
		library: "io", in: frames{"io.(*pipe).read"}, on: onChannel, kind: ChanReceive, what: "reading an io.Pipe that nobody writes to", honours: No,
		fix: "have the writer call Close or CloseWithError on every path",
	},
	{
		library: "net", in: frames{"net.(*pipe).read"}, on: onChannel, kind: ChanReceive, what: "reading a net.Pipe that nobody writes to", honours: No,
		fix: "close the other end when it is done, or call SetReadDeadline",
	},
	{
		library: "net", in: frames{"net.(*pipe).write"}, on: onChannel, kind: ChanSend, what: "writing to a net.Pipe that nobody reads", honours: No,
		fix: "read the other end on another goroutine, since the pipe has no buffer, or call SetWriteDeadline",
	},
	{
		library: "sync", in: frames{"sync.(*Once).doSlow"}, on: onLock, what: "waiting for a sync.Once that is still running",
		fix: "give the function in Once.Do a timeout of its own, and never call Do from inside it",
	},
	{
		library: "x/sync", in: frames{"golang.org/x/sync/semaphore.(*Weighted).Acquire"}, on: onChannel,
		kind: PoolWait, what: "waiting for a semaphore", span: ends, honours: Yes,
		fix: "defer Release after every Acquire that succeeds, never ask for more than the semaphore's size, and give Acquire a context with a deadline",
	},
	{
		library: "x/sync", in: frames{"golang.org/x/sync/errgroup.(*Group).Go"}, on: onSend,
		kind: PoolWait, what: "waiting for a place under the errgroup's limit", honours: No,
		fix: "give the group's functions the context and a timeout, and never call Go from inside one; Go ignores the context, and TryGo does not wait",
	},
	{
		library: "x/sync", in: frames{"golang.org/x/sync/errgroup.(*Group).Wait"}, on: onWaitGroup, what: "waiting for an errgroup's goroutines",
		fix: "pass the context from errgroup.WithContext to every call that the goroutines make; Wait returns only when all of them have",
	},
	{
		library: "x/sync", in: frames{"golang.org/x/sync/singleflight.(*Group).Do"}, on: onWaitGroup,
		what: "waiting for another goroutine's call in a singleflight", honours: No,
		fix:    "give the shared call a timeout of its own, and wait with DoChan in a select with ctx.Done()",
		heldBy: frames{"golang.org/x/sync/singleflight.(*Group).doCall"},
	},
	{
		library: "x/time", in: frames{"golang.org/x/time/rate.(*Limiter).wait", "golang.org/x/time/rate.(*Limiter).WaitN"}, on: onChannel,
		kind: Sleep, what: "waiting for a rate limiter", honours: Yes,
		fix: "give Wait a context with a deadline, and it fails at once when the turn would come too late",
	},
	{
		library: "os", in: append(systemCalls("Flock", "FcntlFlock"), "golang.org/x/sys/windows.LockFileEx"),
		on: onFile, what: "waiting for a file lock", span: ends,
		fix: "find the holder with lslocks, and try the lock without blocking (LOCK_NB) in a loop that checks the context",
	},
	{
		library: "syscall", in: systemCalls("Recvfrom", "Recvmsg"), on: onSyscall, kind: NetRead, what: "waiting for data on a blocking socket",
		fix: "set SO_RCVTIMEO on the socket; no context or deadline reaches the call, and closing the descriptor does not wake it",
	},
	{
		library: "syscall", in: systemCalls("Sendto", "Sendmsg", "SendmsgN"), on: onSyscall, kind: NetWrite, what: "waiting for the peer of a blocking socket to read", span: ends,
		fix: "set SO_SNDTIMEO on the socket; no context or deadline reaches the call, and closing the descriptor does not wake it",
	},
	{
		library: "os", in: frames{"os.OpenFile", "os.openFileNolog"}, on: onFile, what: "opening a file: a FIFO with nobody at its other end, or a stalled mount", span: ends,
		fix: "open a FIFO with syscall.O_NONBLOCK, or check the mount; no deadline or context covers an open",
	},
	{
		library: "os", in: frames{"os.(*File).Write", "os.(*File).WriteAt", "os.(*File).Sync"}, on: onFile, what: "writing to a full pipe or a stalled disk", span: ends,
		fix: "make sure that the pipe is read (for standard output, by the log collector); File.SetWriteDeadline covers a pipe from os.Pipe, and nothing covers a regular file",
	},
}
