package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

var errTimedOut = errors.New("timed out")

// A look takes one sample, and may stop the process for as long as budget. It may return a dump
// together with an error, and says whether another look would show anything new.
type look func(ctx context.Context, budget time.Duration) (dump *stackdump.Dump, again bool, err error)

// allowance is how long a live process may take in all.
func (o *options) allowance() time.Duration {
	return o.timeout + time.Duration(o.samples-1)*o.interval
}

// sample looks at a live process until it has enough samples or a look fails, and returns those it has.
//
// The pause budget is for all samples together. Each is offered an equal share of what is left, so when
// there is not enough for all, the full dumps go to the last ones, which the findings describe.
func (o *options) sample(ctx context.Context, take look) ([]*stackdump.Dump, error) {
	var samples []*stackdump.Dump
	budget := o.pauseBudget
	for left := o.samples; ; left-- {
		lookCtx, cancel := context.WithTimeout(ctx, o.timeout)
		dump, again, err := take(lookCtx, budget/time.Duration(left))
		cancel()
		if dump != nil {
			samples = append(samples, dump)
			budget -= dump.Pause
		}
		if err != nil || !again || left == 1 {
			return endOnFullDump(samples), o.explainStop(ctx, err)
		}
		select {
		case <-time.After(o.interval):
		case <-ctx.Done():
			return endOnFullDump(samples), o.explainStop(ctx, ctx.Err())
		}
	}
}

// endOnFullDump drops the profiles that follow the last full dump, as when a growing process outgrows the
// budget. Findings describe the last sample, and only a full dump shows how long a wait has lasted.
func endOnFullDump(samples []*stackdump.Dump) []*stackdump.Dump {
	for i, dump := range slices.Backward(samples) {
		if dump.Format == stackdump.Traceback {
			return samples[:i+1]
		}
	}
	return samples
}

// explainStop words the errors that come from our own timeout and from Ctrl-C.
func (o *options) explainStop(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(ctx.Err(), context.Canceled):
		return errInterrupted
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w with no complete answer in %v; check that it is up and reachable, or raise --timeout", errTimedOut, o.timeout)
	}
	return err
}
