package stackdump

import "time"

// Facts are what memory and the kernel show of a goroutine, beyond its stack. A zero field is not
// known. Addresses link goroutines to each other, and never go into a report.
type Facts struct {
	// Awaits is what the goroutine is parked on: one object, or each case of a select whose channel is not nil.
	Awaits []Object
	// Holds are the locks that it has taken and not yet given up.
	Holds []HeldLock
	// Reaches are the objects that others await and that it will use or has within reach. Locks are
	// left out, and so is what it awaits itself.
	Reaches []Reference
	// Timeout is the wait's own deadline.
	Timeout *Timeout
	// Context is the one that the wait listens to, or that the library call was given.
	Context *Context
	// Cancel is what cancelling its run sets off. It is not read for a lock, or if Context is the run's.
	Cancel *Cancel
	// Connection is the one that the call is made on.
	Connection *Connection
	// Parks counts, from a random start and wrapping round, the times that the goroutine has stopped
	// running. If two dumps differ in it, the goroutine ran between them. Preemptions count too.
	Parks uint8
	// Calls is for a goroutine that is running or runnable. It has, for each of Stack.Frames, a digest
	// of the stack outside that call, which stays the same while the goroutine stays in the call.
	Calls []uint32
	// Resource is the file, pipe, file lock or child that it waits on.
	Resource *Resource
}

// An ObjectKind is a type of thing that goroutines park on.
type ObjectKind uint8

// The kinds of object.
const (
	Channel ObjectKind = iota + 1
	// Mutex is also a sync.Once, by the address of the Mutex inside it.
	Mutex
	RWMutex
	WaitGroup
	Cond
	// Semaphore is a Weighted of golang.org/x/sync/semaphore.
	Semaphore
	// Pool is a database/sql DB that has no connection to spare.
	Pool
)

// An Object is something that a goroutine is parked on.
type Object struct {
	Kind ObjectKind
	// Exclusive is set for a send on a channel, and for a lock that is wanted for writing.
	Exclusive bool
	// Locked is a lock's own word that it is taken for writing. An RWMutex has it from when a
	// writer starts to wait for the readers, so that writer holds it only once Len is zero.
	Locked bool
	// ContextDone is set for the Done channel of a context.
	ContextDone bool
	// Unsearched is set if the dump's search did not cover the object, so that nothing follows from
	// nobody holding or reaching it.
	Unsearched bool
	// StoppedTimer is set for the channel of a timer or ticker that has been stopped or has fired. No goroutine sends on it.
	StoppedTimer bool
	// Unreachable is set for a channel that is awaited for sending, if all that is within reach of the
	// program's global variables, and of the goroutines that may use anything, was searched in vain.
	// Without it a goroutine that has yet to start may find the channel. Only a read by PID sets it.
	Unreachable bool
	// Addr is the object's own address. It is zero for a nil channel.
	Addr uint64
	// Len and Cap are how much of a channel, Semaphore or Pool is taken, and its size. Len is also a
	// WaitGroup's counter, and an RWMutex's active readers.
	Len, Cap int
	// Timer is set for a channel that a timer, a ticker or a context's deadline will make ready.
	Timer *Timer
}

// A Timer is a running timer or, with a Period, a ticker.
type Timer struct{ FiresIn, Period time.Duration }

// A Use is what a goroutine's code does with an object once its present wait ends.
type Use uint8

// The uses of an object. All but InReach are proven: the operation is ahead of the goroutine in its
// machine code, on some path, with this very object as its operand.
const (
	// InReach means that pointers lead to the object, and that the code may use it in a way that could not be followed.
	InReach Use = iota
	Sends
	Receives
	Closes
	// Signals is a Cond's Signal or Broadcast.
	Signals
	// Releases is a WaitGroup's Done that is owed, or a share of a Semaphore or Pool that is held.
	Releases
	// Acquires is an Add or Acquire that comes before any release: the goroutine holds nothing yet.
	Acquires
	// Dequeues means that the object is part of a request in a channel's buffer, and that the
	// goroutine receives from that channel.
	Dequeues
)

// A Reference is a goroutine's path to an object that another awaits.
type Reference struct {
	// Addr is the object's.
	Addr uint64
	// Use is the first that it will make of the object, so one that has yet to take its place in a
	// channel used as a semaphore Sends, and one that has it Receives.
	Use Use
	// Frame indexes the frame that has the word, or whose code makes the use.
	Frame int
}

// A TimeoutSource is where a wait's deadline is kept.
type TimeoutSource uint8

// The sources of a timeout.
const (
	// NoTimeout means that every source was read, and none has a deadline.
	NoTimeout TimeoutSource = iota
	SocketDeadline
	TimerDeadline
	// ContextDeadline is that of a context whose Done channel the goroutine awaits.
	ContextDeadline
)

// A Timeout is the first deadline that will end a wait. A ticker is not one, nor is a timer after which the code can come back to the wait.
type Timeout struct {
	Source TimeoutSource
	In     time.Duration
}

// A Context is a context.Context whose ancestors were all read.
type Context struct {
	// Runs has the ids of the watchdog's runs that it derives from, innermost first. It is empty if
	// cancelling a run cannot reach it.
	Runs []uint64
	// Awaited is set if the goroutine is parked on its Done channel. If not, it was passed to the
	// call, and cancelling it or its Deadline ends the wait only if the library honours contexts.
	Awaited bool
	// Cancellable is set if it or an ancestor has a cancel function.
	Cancellable bool
	// Deadline is nil if it has none. FiresIn is negative once that has passed.
	Deadline *Timer
}

// A Cancel is what the cancelling of a run's context sets off.
type Cancel struct {
	// Closes has the addresses of the Done channels of that context and of those derived from it.
	Closes []uint64
	// Calls is set if it calls a function, as context.AfterFunc has it do.
	Calls bool
}

// A Connection is the network connection of a call, which need not be the goroutine that reads it.
type Connection struct {
	// Poll is as in Socket.
	Poll uint64
	// PeerName is the host name that was dialled.
	PeerName string
	// Streams counts the calls under way on an HTTP/2 connection.
	Streams int
}
