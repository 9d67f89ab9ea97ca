package diagnose

import (
	"cmp"
	"slices"
)

// A rule is one row of the table: the stacks that it matches, and what is known of such a wait.
//
// Only the frames between the wait and the site are matched. Of the rows that match, the one whose
// frame is nearest the wait chooses the library, and that library's first matching row decides.
type rule struct {
	library string
	// in has the frames of which one must be on the stack. See frames for their spelling.
	in frames
	// with, if set, has frames of which one must be there too.
	with frames
	// on is how the goroutine must be parked. Zero is any way, and for plumbing also running.
	on park
	// over makes the row an amendment for a library that is built on the one named here. It never
	// decides alone: when a row of that library does, the fields that this one sets replace its own.
	over string

	// kind, what, honours and fix default to those of the general rule for the way it is parked.
	kind     Kind
	protocol Protocol
	// what is the phase, such as "waiting for HTTP response headers".
	what    string
	span    span
	honours Answer
	fix     string
	conn    sharing
	// inbound is set if the connection is one that the process accepted, and midAnswer if the peer has
	// begun to answer. Either keeps a peer from being inferred from who sent last.
	inbound, midAnswer bool

	// helpers are the goroutines that do the I/O for this wait. The first that is found counts.
	helpers []helper
	// heldBy, on a pool, has the frames of a goroutine that holds one of its places. If that
	// goroutine is plumbing, the one that started it is the holder.
	heldBy frames
	// hooks are the library's calls inside which the program's own code only wraps the library, as an
	// interceptor does, and so is not the site. They apply whichever row matches.
	hooks frames
}

// A span says how long a wait is meant to last.
type span uint8

const (
	// endless may be so by design: a stream, a subscription, a channel. It is the default.
	endless span = iota + 1
	// ends is an operation that is stuck once it has lasted Input.MinWait.
	ends
	// endsUnlessPoll is a request in a protocol where long polls look the same.
	endsUnlessPoll
	// plumbing is counted and not listed, unless it is a run's own goroutine.
	plumbing
)

// sharing says who else may be using the connection behind a wait.
type sharing uint8

const (
	// shared connections are never reset. It is the default.
	shared sharing = iota + 1
	// exclusive connections serve only this call while it lasts.
	exclusive
	// aloneIfUnseen connections count as exclusive unless the dump shows another goroutine using them.
	aloneIfUnseen
)

// A helper is a goroutine that works for a waiting caller. Its socket is the caller's.
type helper struct {
	in, with, without frames
	on                park
	link              link
	// phase, if set, amends the caller's rule when this helper is found.
	phase *rule
}

// A link is how a helper is known to work for one caller.
type link uint8

const (
	// sameReceiver: the receiver of the helper's frame is that of one of the caller's.
	sameReceiver link = iota
	// started: the caller started the helper, itself or through other helpers.
	started
	// anyOne: the caller uses one such helper, so the peer is known if all of them have the same.
	anyOne
)

// libraryRules are tried first, then buildingBlockRules; generalRules decide when neither does.
var libraryRules = slices.Concat(clientRules, httpRules, http2Rules, standardRules)

// amended returns r with the fields that by sets.
func (r rule) amended(by *rule) *rule {
	r.library = cmp.Or(by.library, r.library)
	r.kind = cmp.Or(by.kind, r.kind)
	r.protocol = cmp.Or(by.protocol, r.protocol)
	r.what = cmp.Or(by.what, r.what)
	r.span = cmp.Or(by.span, r.span)
	r.honours = cmp.Or(by.honours, r.honours)
	r.fix = cmp.Or(by.fix, r.fix)
	r.conn = cmp.Or(by.conn, r.conn)
	r.inbound, r.midAnswer = r.inbound || by.inbound, r.midAnswer || by.midAnswer
	if by.helpers != nil {
		r.helpers = by.helpers
	}
	if by.heldBy != nil {
		r.heldBy = by.heldBy
	}
	return &r
}

// bounded reports whether the wait is part of an operation that is meant to end.
func (r *rule) bounded() bool { return r.span == ends || r.span == endsUnlessPoll }

func (k Kind) network() bool { return k == NetRead || k == NetWrite || k == NetDial || k == DNS }

// signalled reports whether the kind is a wait for another goroutine's signal, as an idle worker's is.
func (k Kind) signalled() bool { return k == ChanReceive || k == Select || k == Cond }
