package capture

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A Goroutine identifies a goroutine of this process. It is zero where memory cannot be read.
type Goroutine = memory.Goroutine

// Current returns the calling goroutine. It takes nanoseconds, once Check has been called.
func Current() Goroutine { return memory.Current() }

// Check returns why this process cannot read its own memory, or nil if it can. Only the first call does any work.
func Check() error { return memory.CheckSelf() }

// Stacks dumps the stacks of some goroutines, with no facts. It takes a fraction of a millisecond,
// and does not wait for a Take that is under way. It needs Check to succeed.
func Stacks(goroutines []Goroutine) (*stackdump.Dump, error) { return memory.Stacks(goroutines) }

// DigestStacks returns, by id, a number for each of the goroutines that is not on a CPU. It is the same
// for those that are in the same calls and state, and costs far less than a dump.
func DigestStacks(ctx context.Context, goroutines []Goroutine) (map[uint64]uint64, error) {
	return memory.DigestStacks(ctx, goroutines)
}

// A Request says what a capture is for.
type Request struct {
	// Goroutines are those in question. The dump has at least these and what they wait for.
	Goroutines []Goroutine
	// PauseBudget is how long a traceback may stop the process. If it is negative, only the profile is taken.
	PauseBudget time.Duration
	// NoReset promises that no connection will be reset on the word of the dump, which can then be made sooner.
	NoReset bool
	// Answer is given each dump as it is made, each fuller than the last, and reports whether it
	// answers the question. If so, no more is read. It may be nil.
	Answer func(*stackdump.Dump) bool
}

// A Result is what a capture found and spent.
type Result struct {
	// Dump is the last that was given to Answer, or nil if there was none.
	Dump *stackdump.Dump
	// CPU includes that of Answer. Pause is how long the process was stopped.
	CPU, Pause time.Duration
	// Err is what failed or panicked, in Answer too. There may be a Dump all the same.
	Err error
}

// Take dumps this process: through its memory if it can, and else through the runtime's profile and traceback.
func Take(ctx context.Context, request Request) (result Result) {
	answer := func(dump *stackdump.Dump) bool {
		result.Dump, result.Pause = dump, result.Pause+dump.Pause
		return request.Answer != nil && request.Answer(dump)
	}
	result.CPU = CPUTime(func() {
		defer func() {
			if p := recover(); p != nil {
				result.Err = fmt.Errorf("panic: %v", p)
			}
		}()
		if request.PauseBudget >= 0 && Check() == nil {
			scope := memory.CausesAndDependents
			if request.NoReset {
				scope = memory.Causes
			}
			if result.Err = memory.ReadSelf(ctx, request.Goroutines, scope, answer); result.Err == nil || result.Dump != nil || ctx.Err() != nil {
				return
			}
		}
		result.Err = cmp.Or(askRuntime(ctx, request.PauseBudget, answer), result.Err)
	})
	return result
}

// askRuntime takes the profile and then, within the budget, a traceback and the sockets.
func askRuntime(ctx context.Context, budget time.Duration, answer func(*stackdump.Dump) bool) error {
	profile, err := Profile()
	if err != nil {
		return err
	}
	// This much stands if the rest is too slow, as it may be with very many sockets.
	answer(profile)
	if err := context.Cause(ctx); err != nil {
		return err
	}
	dump, err := kernel.Observe(func() (*stackdump.Dump, error) { return Traceback(profile, budget) })
	if err == nil {
		answer(dump)
	}
	return err
}
