package watch

import (
	"context"
	"errors"
	"net"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/endpoint"
	"github.com/stuckdump/stuckdump/stackdump"
)

// budgetPeriod is the time for which a pause budget has to last.
const budgetPeriod = time.Minute

// An endpointSampler reads whatever process serves pprof at an address.
type endpointSampler struct {
	endpoint *endpoint.Endpoint
	pauses   pauseBudget
}

func (s *endpointSampler) dump(ctx context.Context) (*stackdump.Dump, error) {
	offered := s.pauses.available(time.Now())
	dump, err := s.endpoint.Fetch(ctx, offered)
	dial, _ := errors.AsType[*net.OpError](err)
	switch {
	case err == nil && !s.endpoint.ServesProfile():
		return nil, finalError{errors.New("it is a saved dump, or a handler whose pause cannot be foreseen; give the address that serves net/http/pprof")}
	case err == nil:
		s.pauses.spend(dump.Pause, time.Now())
		if offered < s.pauses.limit {
			dump.HeldBack = "" // Its turn for a full dump will come.
		}
		return dump, nil
	case dump != nil:
		// The full dump failed, perhaps after it had stopped the process.
		s.pauses.spend(offered, time.Now())
	case dial != nil && dial.Op == "dial" && !dial.Timeout():
		return nil, goneError{endpoint.Advise(err)}
	}
	return nil, endpoint.Advise(err)
}

// A pauseBudget keeps the pauses of any period within a limit, and spreads them evenly over it.
type pauseBudget struct {
	limit  time.Duration
	recent []pause
	// next is the earliest time for another.
	next time.Time
}

type pause struct {
	at     time.Time
	length time.Duration
}

func (b *pauseBudget) available(now time.Time) time.Duration {
	b.recent = slices.DeleteFunc(b.recent, func(p pause) bool { return now.Sub(p.at) >= budgetPeriod })
	if now.Before(b.next) {
		return 0
	}
	left := b.limit
	for _, p := range b.recent {
		left -= p.length
	}
	return left
}

func (b *pauseBudget) spend(length time.Duration, now time.Time) {
	if length > 0 {
		b.recent = append(b.recent, pause{now, length})
		b.next = now.Add(budgetPeriod / max(b.limit/length, 1))
	}
}
