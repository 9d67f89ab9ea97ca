package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/peer"
	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
	"github.com/stuckdump/stuckdump/internal/words"
	"github.com/stuckdump/stuckdump/stackdump"
)

// PeerState says what was seen of a connection on which a goroutine waits, and when. An
// acknowledgement shows only that some kernel answered, so it draws no conclusion from one.
func PeerState(s *stackdump.Socket, phase *rules.Rule, advancing bool) string {
	var state string
	if s.TCP != nil {
		state = tcpState(s, phase, advancing)
	}
	if s.PeerProcess == nil {
		return state
	}
	return words.Around("", state, "; it ") + "is " + program(s.PeerProcess)
}

func tcpState(s *stackdump.Socket, phase *rules.Rule, advancing bool) string {
	t := s.TCP
	switch {
	case t.State == "syn-sent" && t.Retransmits == 0:
		return "has not answered the connect yet"
	case t.State == "syn-sent":
		return fmt.Sprintf("has not answered the connect (%s): it is unreachable, or its accept queue is full", words.Plural(t.Retransmits, "retransmission"))
	case peer.Unreachable(s):
		tries := words.Plural(t.Probes, "unanswered probe")
		if t.Retransmits > t.Probes {
			tries = words.Plural(t.Retransmits, "retransmission")
		}
		return fmt.Sprintf("last acknowledged anything %v ago (%s): it is unreachable", rounded(t.SinceAck), tries)
	case peer.NotReading(s):
		return fmt.Sprintf("has closed its window, with %s waiting and nothing sent for %v: it is not reading", words.Plural(t.Unsent, "byte"), rounded(t.SinceSent))
	case t.State != "established":
		return fmt.Sprintf("has a half-closed connection (%s); nothing received for %v", t.State, rounded(peer.Silence(s)))
	case advancing && t.BytesReceived > 0:
		return fmt.Sprintf("is answering: it last sent data %v ago", rounded(t.SinceReceived))
	case t.Unacked+t.Unsent > 0:
		return fmt.Sprintf("has yet to acknowledge what we sent (%s in flight, %s queued); last acknowledgement %v ago", words.Plural(t.Unacked, "segment"), words.Plural(t.Unsent, "byte"), rounded(t.SinceAck))
	case phase.Kind == diagnose.NetWrite:
		return fmt.Sprintf("has acknowledged all we sent, and has let us send no more for %v: it is not reading", rounded(t.SinceSent)) + lastHeard(s)
	}
	// Silence counts from the request, and not from the answer before it.
	return fmt.Sprintf("has acknowledged all we sent; nothing received for %v", rounded(peer.Silence(s))) + lastHeard(s)
}

// lastHeard says what keep-alive probes have shown since the connection fell silent.
func lastHeard(s *stackdump.Socket) string {
	const delayedAck = time.Second
	switch t := s.TCP; {
	case t.Probes > 0:
		return fmt.Sprintf(", and its host, last heard %v ago, has not answered a keep-alive probe", rounded(t.SinceAck))
	case t.SinceAck+delayedAck < peer.Silence(s):
		return fmt.Sprintf(", though its host answered a keep-alive probe %v ago", rounded(t.SinceAck))
	}
	return ""
}

func rounded(d time.Duration) time.Duration {
	switch {
	case d >= 10*time.Second:
		return d.Truncate(time.Second)
	case d >= time.Second:
		return d.Truncate(100 * time.Millisecond)
	}
	return d.Truncate(time.Millisecond)
}

// LikelyPeer says what a peer was inferred from, if it was.
func LikelyPeer(p waitgraph.Peer) string { return peerBases[p.Basis] }

var peerBases = map[waitgraph.PeerBasis]string{
	waitgraph.OnlyPeer:      "The peer is inferred: the process has connected to no other.",
	waitgraph.OnlyPeerInRun: "The peer is inferred: no connection to any other has been used since the run began.",
}

// SeveralPeers lists the peers of a finding, given the number of goroutines on each.
func SeveralPeers(counts map[string]int) string {
	peers := slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b))
	})
	for i, peer := range peers {
		peers[i] = fmt.Sprintf("%d on %s", counts[peer], peer)
	}
	return "No one peer is everyone's: " + words.Some(peers, maxListed) + "."
}
