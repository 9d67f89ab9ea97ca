package rules

import "github.com/stuckdump/stuckdump/diagnose"

// systemCalls names each call in both of the packages that offer it.
func systemCalls(names ...string) (calls Frames) {
	for _, name := range names {
		calls = append(calls, "syscall."+name, "golang.org/x/sys/unix."+name)
	}
	return calls
}

// buildingBlockRules describe what libraries are made of, so they yield to any library's own row.
var buildingBlockRules = []Rule{
	{
		Library: "io", In: Frames{"io.(*pipe).write"}, On: OnChannel, Kind: diagnose.ChanSend, What: "writing to an io.Pipe that nobody reads", Honours: diagnose.No,
		Fix: repair("read the pipe on another goroutine, which calls CloseWithError if it stops early"),
	},
	{
		Library: "io", In: Frames{"io.(*pipe).read"}, On: OnChannel, Kind: diagnose.ChanReceive, What: "reading an io.Pipe that nobody writes to", Honours: diagnose.No,
		Fix: repair("have the writer call Close or CloseWithError on every path"),
	},
	{
		Library: "net", In: Frames{"net.(*pipe).read"}, On: OnChannel, Kind: diagnose.ChanReceive, What: "reading a net.Pipe that nobody writes to", Honours: diagnose.No,
		Fix: limit("call SetReadDeadline before each read", ""),
	},
	{
		Library: "net", In: Frames{"net.(*pipe).write"}, On: OnChannel, Kind: diagnose.ChanSend, What: "writing to a net.Pipe that nobody reads", Honours: diagnose.No,
		Fix: repair("read the other end on another goroutine, since the pipe has no buffer"),
	},
	{
		Library: "sync", In: Frames{"sync.(*Once).doSlow"}, On: OnLock, What: "waiting for a sync.Once that is still running",
		Fix: repair("give the function in Once.Do a timeout of its own, and never call Do from inside it"),
	},
	{
		Library: "x/sync", In: Frames{"golang.org/x/sync/semaphore.(*Weighted).Acquire"}, On: OnChannel,
		Kind: diagnose.PoolWait, What: "waiting for a semaphore", Span: Ends, Honours: diagnose.Yes,
		Fix: repair("defer Release after every Acquire that succeeds, and never ask for more than the semaphore's size"),
	},
	{
		Library: "x/sync", In: Frames{"golang.org/x/sync/errgroup.(*Group).Go"}, On: OnSend,
		Kind: diagnose.PoolWait, What: "waiting for a place under the errgroup's limit", Honours: diagnose.No,
		Fix: repair("give the group's functions a timeout, and never call Go from inside one"),
	},
	{
		Library: "x/sync", In: Frames{"golang.org/x/sync/errgroup.(*Group).Wait"}, On: OnWaitGroup, What: "waiting for an errgroup's goroutines",
		Fix: repair("give every call in the group's goroutines the context from errgroup.WithContext, and that a deadline"),
	},
	{
		Library: "x/sync", In: Frames{"golang.org/x/sync/singleflight.(*Group).Do"}, On: OnWaitGroup,
		What: "waiting for another goroutine's call in a singleflight", Honours: diagnose.No,
		Fix:    repair("give the shared call a timeout of its own"),
		HeldBy: Frames{"golang.org/x/sync/singleflight.(*Group).doCall"}, Via: diagnose.ViaSharedCall,
	},
	{
		Library: "x/time", In: Frames{"golang.org/x/time/rate.(*Limiter).wait", "golang.org/x/time/rate.(*Limiter).WaitN"}, On: OnChannel,
		Kind: diagnose.Sleep, What: "waiting for a rate limiter", Honours: diagnose.Yes,
		Fix: limit("give Wait a context with a deadline, so that it fails at once when its turn would come too late", ""),
	},
	{
		Library: "os", In: append(systemCalls("Flock", "FcntlFlock"), "golang.org/x/sys/windows.LockFileEx"),
		On: OnFile, What: "waiting for a file lock", Span: Ends,
		Fix: limit("try the lock without blocking (LOCK_NB), in a loop that gives up", ""),
	},
	{
		Library: "syscall", In: systemCalls("Recvfrom", "Recvmsg"), On: OnSyscall, Kind: diagnose.NetRead, What: "waiting for data on a blocking socket",
		Fix: limit("set SO_RCVTIMEO on the socket", "closing the descriptor"),
	},
	{
		Library: "syscall", In: systemCalls("Sendto", "Sendmsg", "SendmsgN"), On: OnSyscall, Kind: diagnose.NetWrite, What: "waiting for the peer of a blocking socket to read", Span: Ends,
		Fix: limit("set SO_SNDTIMEO on the socket", "closing the descriptor"),
	},
	{
		Library: "os", In: Frames{"os.OpenFile", "os.openFileNolog"}, On: OnFile, What: "opening a file: a FIFO with nobody at its other end, or a stalled mount", Span: Ends,
		Fix: repair("if it is a FIFO, open it with syscall.O_NONBLOCK; otherwise check the mount"),
	},
	{
		Library: "os", In: Frames{"os.(*File).Read"}, With: Frames{"internal/poll.runtime_pollWait"}, On: OnFile, What: "waiting for a pipe or a terminal",
		Fix: limit("call File.SetReadDeadline before each read", ""),
	},
	{
		Library: "os", In: Frames{"os.(*File).Write", "os.(*File).WriteAt", "os.(*File).Sync"}, On: OnFile, What: "writing to a full pipe or a stalled disk", Span: Ends,
		Fix: repair("make sure that the pipe is read (for standard output, by the log collector), or check the disk"),
	},
}
