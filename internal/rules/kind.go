package rules

import "github.com/stuckdump/stuckdump/diagnose"

// kinds has each kind's name in a sentence, and its meaning for docs/kinds.md.
var kinds = map[diagnose.Kind]struct{ title, meaning string }{
	diagnose.NetRead:     {"network read", "It waits for a peer's answer, even where its own state is `select` or `sync.Cond.Wait`."},
	diagnose.NetWrite:    {"network write", "It waits for a peer to read what was sent."},
	diagnose.NetDial:     {"network dial", "It waits for a peer to accept a connection."},
	diagnose.DNS:         {"DNS lookup", "It waits for a name to resolve."},
	diagnose.PoolWait:    {"pool wait", "It waits for a place in a connection pool, a semaphore or a per-host limit. The root is a likely holder; with none, the pool may have leaked."},
	diagnose.Lock:        {"lock", "It waits for a mutex. A dump does not record who holds one, so the root is always inferred."},
	diagnose.WaitGroup:   {"wait group", "It waits for other goroutines to finish. The root is the one that blocks."},
	diagnose.Cond:        {"condition variable", "It waits for another goroutine's signal."},
	diagnose.ChanSend:    {"channel send", "It waits for another goroutine to receive."},
	diagnose.ChanReceive: {"channel receive", "It waits for another goroutine to send or to close."},
	diagnose.Select:      {"select", "It waits for one of several channels."},
	diagnose.Sleep:       {"sleep", "It waits for a timer, mostly between the tries of a loop."},
	diagnose.Busy:        {"busy", "It waits for nothing: it is on a CPU, or ready for one."},
	diagnose.Subprocess:  {"subprocess", "It waits for a child process."},
	diagnose.FileIO:      {"file I/O", "It waits for a file, a pipe or a file lock."},
	diagnose.Cgo:         {"cgo call", "It is inside C code, where a Go dump cannot see."},
	diagnose.Unknown:     {"unknown wait", "It waits in a way that is not recognised, or that the dump's format hides."},
}

// Network reports whether the wait is for a peer.
func (r *Rule) Network() bool {
	return r.Kind == diagnose.NetRead || r.Kind == diagnose.NetWrite || r.Kind == diagnose.NetDial || r.Kind == diagnose.DNS
}

// Signalled reports whether the wait is for another goroutine's signal, as an idle worker's is.
func (r *Rule) Signalled() bool {
	return r.Kind == diagnose.ChanReceive || r.Kind == diagnose.Select || r.Kind == diagnose.Cond
}

// Title is the name of the wait's kind in a sentence.
func (r *Rule) Title() string { return kinds[r.Kind].title }
