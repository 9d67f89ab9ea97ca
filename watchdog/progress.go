package watchdog

import (
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
)

// A run's progress is noted halfway to each check, and again shortly before it, within these bounds.
const lastShare, minLastStretch, maxLastStretch = 8, 150 * time.Millisecond, 30 * time.Second

// wakeFor is when the monitor is next to attend to a run whose check is due at the given time:
// to note its progress, or else for that check.
func (r *run) wakeFor(due, now instant) instant {
	if due == never {
		return never
	}
	span := due.sub(r.lastSign())
	if l := r.late; l != nil && l.stepAtAge > 0 {
		span = min(span, r.spec.Grace)
	}
	if half := due.add(-span / 2); half > now {
		return half
	}
	if last := due.add(-min(max(span/lastShare, minLastStretch), maxLastStretch, span/4)); last > now {
		return last
	}
	return due
}

// noteProgress notes how often the run's goroutine has stopped running, which takes no capture. That tells
// a run that is completing calls from one that is hung in one. It needs wd.mu or the shard's lock.
func (r *run) noteProgress(now instant) {
	status := r.goroutine.Status()
	if !status.Alive {
		return
	}
	r.note(func(notes *runNotes) {
		latest := notes.progress[max(len(notes.progress)-1, 0):]
		notes.progress = append(slices.Clip(latest), diagnosis.Sample{Parks: status.Parks, Age: now.sub(r.start)})
	})
}
