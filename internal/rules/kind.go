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

// Network reports whether a kind of wait is for a peer.
func Network(k diagnose.Kind) bool {
	return k == diagnose.NetRead || k == diagnose.NetWrite || k == diagnose.NetDial || k == diagnose.DNS
}

// Signalled reports whether a kind of wait is for another goroutine's signal, as an idle worker's is.
func Signalled(k diagnose.Kind) bool {
	return k == diagnose.ChanReceive || k == diagnose.Select || k == diagnose.Cond
}

// Network is that of the rule's kind.
func (r *Rule) Network() bool { return Network(r.Kind) }

// Signalled is that of the rule's kind.
func (r *Rule) Signalled() bool { return Signalled(r.Kind) }

// Title is the name of the wait's kind in a sentence.
func (r *Rule) Title() string { return titles[r.Kind] }
