package watchdog

import (
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
)

// A run is sighted halfway to each look at it, and again shortly before, within these bounds.
const lastShare, minLastStretch, maxLastStretch = 8, 150 * time.Millisecond, 30 * time.Second

// sightAt is when to sight the run next, given when its next check is due. Past the last sighting, it is that time.
func (r *run) sightAt(due, now instant) instant {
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

// sight notes how often the run's goroutine has stopped running, which takes no capture. That tells
// a run that is completing calls from one that is hung in one. It needs wd.mu or the shard's lock.
func (r *run) sight(now instant) {
	status := r.goroutine.Status()
	if !status.Alive {
		return
	}
	r.note(func(notes *runNotes) {
		latest := notes.sightings[max(len(notes.sightings)-1, 0):]
		notes.sightings = append(slices.Clip(latest), diagnosis.Sample{Parks: status.Parks, Age: now.sub(r.start)})
	})
}

// sightings are the last two, oldest first.
func (r *run) sightings() []diagnosis.Sample {
	if notes := r.notes.Load(); notes != nil {
		return notes.sightings
	}
	return nil
}
