package rules

import "github.com/stuckdump/stuckdump/diagnose"

// titles has each kind's name in a sentence.
var titles = map[diagnose.Kind]string{
	diagnose.NetRead:     "network read",
	diagnose.NetWrite:    "network write",
	diagnose.NetDial:     "network dial",
	diagnose.DNS:         "DNS lookup",
	diagnose.PoolWait:    "pool wait",
	diagnose.Lock:        "lock",
	diagnose.WaitGroup:   "wait group",
	diagnose.Cond:        "condition variable",
	diagnose.ChanSend:    "channel send",
	diagnose.ChanReceive: "channel receive",
	diagnose.Select:      "select",
	diagnose.Sleep:       "sleep",
	diagnose.Busy:        "busy",
	diagnose.Subprocess:  "subprocess",
	diagnose.FileIO:      "file I/O",
	diagnose.Cgo:         "cgo call",
	diagnose.Unknown:     "unknown wait",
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
func (r *Rule) Title() string { return titles[r.Kind] }
