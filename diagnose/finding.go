package diagnose

import (
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Verdict says whether a wait is a fault.
type Verdict string

const (
	// Stuck is given only on evidence.
	Stuck Verdict = "stuck"
	// Waiting is a wait that is young, or may be endless by design.
	Waiting Verdict = "waiting"
)

// A Finding is a group of goroutines that wait in the same way, and why.
// It holds no argument words, so it is safe to log and to store.
type Finding struct {
	Verdict Verdict `json:"verdict"`
	Kind    Kind    `json:"kind"`
	// Protocol is the root's when there is a root.
	Protocol Protocol `json:"protocol"`
	Count    int      `json:"count"`
	Job      string   `json:"job"`
	// Site is the frame of the user's own code that started the wait.
	Site stackdump.Frame `json:"site"`
	// Code is the site's line of source, where the command could read it.
	Code string `json:"code,omitempty"`
	// Callers are the user's frames outward from the site, up to the job's function.
	Callers []stackdump.Frame `json:"callers,omitempty"`
	// PanicSite is the user's function that panicked, and PanicLocation its file:line.
	PanicSite     string `json:"panic_site,omitempty"`
	PanicLocation string `json:"panic_location,omitempty"`
	Root          *Root  `json:"root,omitempty"`
	// Chain has each link from the wait to its root, which is the last.
	Chain []Link `json:"chain,omitempty"`
	// HeldAt is the file:line where the holder took the lock that this wait is for.
	HeldAt string `json:"held_at,omitempty"`
	// Cause is what memory shows of the thing waited on and of how the chain ends, such as that a
	// channel is full and its other end has gone.
	Cause string `json:"cause,omitempty"`
	// NeverEnds is set when that is proven.
	NeverEnds bool `json:"never_ends,omitempty"`
	// Peer is proven, and LikelyPeer only inferred. Both are the root's when there is a root.
	Peer       string `json:"peer"`
	LikelyPeer string `json:"likely_peer,omitempty"`
	// PeerState follows the address in a sentence: what TCP knows, and what that means.
	PeerState string `json:"peer_state,omitempty"`
	// PeerName is the host name that was dialled, and Local our own host:port.
	PeerName string `json:"peer_name,omitempty"`
	Local    string `json:"local,omitempty"`
	// Resource is the file, pipe, file lock or child that is waited on, with the holder's or the child's pid.
	Resource string `json:"resource,omitempty"`
	// ContextReached says whether this very call is listening to the run's context.
	ContextReached *bool `json:"context_reached,omitempty"`
	// TimesOut says whether the wait has a deadline or timer of its own.
	TimesOut          *bool   `json:"times_out,omitempty"`
	TimesOutInSeconds float64 `json:"times_out_in_seconds,omitempty"`
	// Advancing is set if calls are completing: it is slow or looping, and not hung in one.
	Advancing bool `json:"advancing,omitempty"`
	// HonoursContext says whether cancelling ends the wait, provided that the context reached the call.
	HonoursContext Answer `json:"honours_context"`
	// What is the wait in a phrase, such as "network read: waiting for HTTP response headers".
	What string `json:"what"`
	// Summary is one sentence with the wait, the site, the root and the peer.
	Summary string `json:"summary"`
	// NextStep is what an operator can do now, and Fix the change to the source.
	NextStep string `json:"next_step,omitempty"`
	Fix      string `json:"fix"`
	// Priority is only in findings that older releases saved, where it gave their order.
	Priority int `json:"priority,omitempty"`
	// Evidence has a sentence for each reason for the verdict, and for what was inferred.
	Evidence []string `json:"evidence"`
	// WaitSeconds is how long the longest wait in the group has lasted. It is a lower bound, unless
	// WaitApproximate marks it as the runtime's figure: whole minutes, and up to two too high.
	WaitSeconds     float64 `json:"wait_seconds,omitempty"`
	WaitApproximate bool    `json:"wait_approximate,omitempty"`
	// TooYoung marks a waiting finding that would be stuck if it went on for the minimum wait.
	TooYoung bool `json:"too_young,omitempty"`
	// Leak marks a waiting finding that never ends, but is an idle receive that nothing waits for.
	Leak bool `json:"leak,omitempty"`
	// Goroutines has the ids of the first few members, where the dump has ids.
	Goroutines []uint64 `json:"goroutines,omitempty"`
	// Sources names the processes that have this finding, when several were merged.
	Sources []string `json:"sources,omitempty"`
	Stack   []Frame  `json:"stack"`
}

// A Root is the wait behind a wait: the child of a WaitGroup, the holder of a lock or a pool.
type Root struct {
	Kind Kind            `json:"kind"`
	Site stackdump.Frame `json:"site"`
	Job  string          `json:"job,omitempty"`
	What string          `json:"what,omitempty"`
	// Inferred is set when the link to the root is likely and not proven.
	Inferred bool    `json:"inferred,omitempty"`
	Stack    []Frame `json:"stack,omitempty"`
}

// A Link is one step from a wait towards its cause: the goroutine that the one before it waits for.
type Link struct {
	Via Via `json:"via"`
	// Goroutine is the id, where the dump has ids.
	Goroutine uint64 `json:"goroutine,omitempty"`
	Job       string `json:"job,omitempty"`
	// HeldAt is the file:line where it took the lock.
	HeldAt string `json:"held_at,omitempty"`
	// Kind, What and Site say what it is doing now.
	Kind Kind            `json:"kind"`
	What string          `json:"what,omitempty"`
	Site stackdump.Frame `json:"site"`
	// Inferred is set when the link is likely and not proven.
	Inferred bool `json:"inferred,omitempty"`
	// Cycle is set on a last link that leads back to a goroutine earlier in the chain, or to the first.
	Cycle bool `json:"cycle,omitempty"`
	// Summary is the link in one line.
	Summary string `json:"summary"`
}

// A Via is what one goroutine waits on for another.
type Via string

// The things that goroutines wait on for each other.
const (
	ViaLock       Via = "lock"
	ViaChannel    Via = "channel"
	ViaWaitGroup  Via = "waitgroup"
	ViaCond       Via = "cond"
	ViaPool       Via = "pool"
	ViaSharedCall Via = "singleflight"
	ViaConnection Via = "connection"
	// ViaHandler is from a server that is shutting down to a request that it is still serving.
	ViaHandler Via = "handler"
)

// A Frame is a call in a finding's stack.
type Frame struct {
	stackdump.Frame
	// User is set for the program's own code.
	User bool `json:"user,omitempty"`
}
