package watchdog

import "sync/atomic"

// The flags of a run.
const (
	exempt   = 1 << iota // see Exempt
	detached             // see Detach
	silent               // past MaxSilence; changed under wd.mu
	trial                // let through while the job sheds

	cancelerClaimed // one goroutine is making the canceler, or has made it
	cancelerMade
	cancelerSpent // the run returned without needing one
)

// runFlags keeps them in one word.
type runFlags struct{ bits atomic.Uint32 }

func (f *runFlags) has(flag uint32) bool            { return f.bits.Load()&flag != 0 }
func (f *runFlags) set(flag uint32) (wasSet bool)   { return f.bits.Or(flag)&flag != 0 }
func (f *runFlags) clear(flag uint32) (wasSet bool) { return f.bits.And(^flag)&flag != 0 }

// setUnless sets flag, and reports true, unless any of others is set.
func (f *runFlags) setUnless(flag, others uint32) bool {
	for {
		old := f.bits.Load()
		if old&others != 0 || f.bits.CompareAndSwap(old, old|flag) {
			return old&others == 0
		}
	}
}
