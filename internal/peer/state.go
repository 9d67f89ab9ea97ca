package peer

import (
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

const (
	// unanswered is how many retransmissions or probes in a row mean more than a lost packet.
	unanswered = 2
	// outage is how many retransmissions take longer than a route or a link does to recover: the
	// gap doubles from at least 200 ms.
	outage = 6
)

// Unreachable reports whether the peer's host has stopped acknowledging what it is sent.
func Unreachable(s *stackdump.Socket) bool {
	return s.TCP != nil && (s.TCP.Retransmits >= unanswered || s.TCP.Probes >= unanswered)
}

// NotReading reports whether the peer's host has no room for what is waiting to be sent.
func NotReading(s *stackdump.Socket) bool {
	return s.TCP != nil && s.TCP.WindowClosed && s.TCP.Unsent+s.TCP.Unacked > 0 && !Unreachable(s)
}

// Lost reports whether the peer is unreachable, or has not read for minWait.
func Lost(s *stackdump.Socket, minWait time.Duration) bool {
	if Unreachable(s) {
		return s.TCP.SinceAck >= minWait || s.TCP.Retransmits >= outage || s.TCP.Probes > unanswered
	}
	return NotReading(s) && minWait > 0 && Silence(s) >= minWait
}

// Silence is how long no data has moved either way.
func Silence(s *stackdump.Socket) time.Duration {
	if s == nil || s.TCP == nil {
		return 0
	}
	return min(s.TCP.SinceSent, s.TCP.SinceReceived)
}
