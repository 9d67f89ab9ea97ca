package inspect

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

// A sampler takes one sample, and may stop the process for as long as budget. It may return a dump
// together with an error, and says whether another sample would show anything new.
type sampler func(ctx context.Context, budget time.Duration) (dump *stackdump.Dump, again bool, err error)

// allowance is how long a live process may take in all.
func (o *Options) allowance() time.Duration {
	return o.Timeout + time.Duration(o.Samples-1)*o.Interval
}

// sample reads a live process until it has enough samples or one fails, and returns those it has.
//
// The pause budget is for all samples together. Each is offered an equal share of what is left, so when
// there is not enough for all, the full dumps go to the last ones, which the findings describe.
func (o *Options) sample(ctx context.Context, take sampler) ([]*stackdump.Dump, error) {
	var samples []*stackdump.Dump
	budget := o.PauseBudget
	for left := o.Samples; ; left-- {
		sampleCtx, cancel := context.WithTimeout(ctx, o.Timeout)
		dump, again, err := take(sampleCtx, budget/time.Duration(left))
		cancel()
		if dump != nil {
			samples = append(samples, dump)
			budget -= dump.Pause
		}
		if err != nil || !again || left == 1 {
			return endOnFullDump(samples), o.explainStop(ctx, err)
		}
		select {
		case <-time.After(o.Interval):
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

// explainStop words the errors that come from Ctrl-C and from our own timeout.
func (o *Options) explainStop(ctx context.Context, err error) error {
	if err != nil && errors.Is(ctx.Err(), context.Canceled) {
		return errInterrupted
	}
	return o.ExplainTimeout(err)
}
