package rules

import (
	"cmp"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
)

// A Rule is one row of the table: the stacks that it matches, and what is known of such a wait.
//
// Only the frames between the wait and the site are matched. Of the rows that match, the one whose
// frame is nearest the wait chooses the library, and that library's first matching row decides.
type Rule struct {
	Library string
	// In has the frames of which one must be on the stack. See Frames for their spelling.
	In Frames
	// With, if set, has frames of which one must be there too.
	With Frames
	// On is how the goroutine must be parked. Zero is any way, and for plumbing also running.
	On Park
	// Over makes the row an amendment for a library that is built on the one named here. It never
	// decides alone: when a row of that library does, the fields that this one sets replace its own.
	Over string

	// Kind, What, Honours and Fix default to those of the general rule for the way it is parked.
	Kind     diagnose.Kind
	Protocol diagnose.Protocol
	// What is the phase, such as "waiting for HTTP response headers".
	What    string
	Span    Span
	Honours diagnose.Answer
	Fix     Fix
	Conn    Sharing
	// Inbound is set if the connection is one that the process accepted, and MidAnswer if the peer has
	// begun to answer. Either keeps a peer from being inferred from who sent last.
	Inbound, MidAnswer bool

	// Helpers are the goroutines that do the I/O for this wait. The first that is found counts.
	Helpers []Helper
	// HeldBy, on a pool, has the frames of a goroutine that holds one of its places. If that
	// goroutine is plumbing, the one that started it is the holder.
	HeldBy Frames
	// Via is what HeldBy's goroutines have, for a wait that is not for a pool.
	Via diagnose.Via
	// Polls is set if the wait wakes now and then to check again, which is neither a timeout nor progress.
	Polls bool
	// Hooks are the library's calls inside which the program's own code only wraps the library, as an
	// interceptor does, and so is not the site. They apply whichever row matches.
	Hooks Frames
}

// A Span says how long a wait is meant to last.
type Span uint8

const (
	// Endless may be so by design: a stream, a subscription, a channel. It is the default.
	Endless Span = iota + 1
	// Ends is an operation that is stuck once it has lasted the minimum wait.
	Ends
	// EndsUnlessPoll is a request in a protocol where long polls look the same.
	EndsUnlessPoll
	// Plumbing is counted and not listed, unless it is a run's own goroutine.
	Plumbing
)

// Sharing says who else may be using the connection behind a wait.
type Sharing uint8

const (
	// Shared connections are never reset. It is the default.
	Shared Sharing = iota + 1
	// Exclusive connections serve only this call while it lasts.
	Exclusive
	// AloneIfUnseen connections count as exclusive unless the dump shows another goroutine using them.
	AloneIfUnseen
)

// A Helper is a goroutine that works for a waiting caller. Its socket is the caller's.
type Helper struct {
	In, With, Without Frames
	On                Park
	// Calls, if set, is the outermost of the methods Read and Write that it is in. That tells the two
	// sides of a copy apart, whatever they are made of.
	Calls string
	Tie   Tie
	// Phase, if set, amends the caller's rule when this helper is found.
	Phase *Rule
}

// Matches reports whether a goroutine with these functions, parked in this way, is such a helper.
func (h *Helper) Matches(names []string, park Park) bool {
	at := h.In.Index(names)
	return at >= 0 && (h.On == 0 || h.On.Admits(park)) && (h.With == nil || h.With.Among(names)) && !h.Without.Among(names) &&
		(h.Calls == "" || h.Calls == outermostTransfer(names[:at]))
}

func outermostTransfer(names []string) string {
	for _, name := range slices.Backward(names) {
		if method := name[strings.LastIndexByte(name, '.')+1:]; method == "Read" || method == "Write" {
			return method
		}
	}
	return ""
}

// A Tie is how a helper is known to work for one caller.
type Tie uint8

const (
	// SameReceiver means that the receiver of the helper's frame is that of one of the caller's.
	SameReceiver Tie = iota
	// Started means that the caller started the helper, itself or through other helpers.
	Started
	// AnyOne means that the caller uses one such helper, so the peer is known if all of them have the same.
	AnyOne
)

// libraryRules are tried first, then buildingBlockRules; generalRules decide when neither does.
var libraryRules = append(clientRules, httpRules, http2Rules, standardRules, lockRules)

// amended returns r with the fields that by sets.
func (r Rule) amended(by *Rule) *Rule {
	r.amend(by)
	return &r
}

func (r *Rule) amend(by *Rule) {
	r.Library = cmp.Or(by.Library, r.Library)
	r.Kind = cmp.Or(by.Kind, r.Kind)
	r.Protocol = cmp.Or(by.Protocol, r.Protocol)
	r.What = cmp.Or(by.What, r.What)
	r.Span = cmp.Or(by.Span, r.Span)
	r.Honours = cmp.Or(by.Honours, r.Honours)
	r.Fix = cmp.Or(by.Fix, r.Fix)
	r.Conn = cmp.Or(by.Conn, r.Conn)
	r.Via = cmp.Or(by.Via, r.Via)
	r.Inbound, r.MidAnswer, r.Polls = r.Inbound || by.Inbound, r.MidAnswer || by.MidAnswer, r.Polls || by.Polls
	if by.Helpers != nil {
		r.Helpers = by.Helpers
	}
	if by.HeldBy != nil {
		r.HeldBy = by.HeldBy
	}
}

// Bounded reports whether the wait is part of an operation that is meant to end.
func (r *Rule) Bounded() bool { return r.Span == Ends || r.Span == EndsUnlessPoll }
