package watchdog

import (
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/sockets"
	"github.com/stuckdump/stuckdump/stackdump"
)

// capture looks at the process for a batch of requests. It cannot be interrupted, so it has a
// goroutine of its own. If it fails or panics, the requests are answered with what they have.
func (in *inspector) capture(batch []*request, budget time.Duration, began instant, onlyPreviews bool) {
	var pause time.Duration
	_ = contain(func() error {
		profile, err := in.takeProfile()
		if err != nil {
			return err
		}
		// This much stands if the rest is too slow, as it may be with very many sockets.
		in.diagnose(batch, profile, began)

		dump, err := sockets.Observe(0, func() (*stackdump.Dump, error) { return stackdump.CaptureFull(profile, budget) })
		if err != nil {
			return err
		}
		pause = dump.Pause
		in.diagnose(batch, dump, began)
		return nil
	})
	in.wd.locked(func(now instant) { in.finish(began, now, pause, onlyPreviews) })
}

// diagnose fills in what the dump shows of each request's run.
func (in *inspector) diagnose(batch []*request, dump *stackdump.Dump, began instant) {
	wd := in.wd
	var subjects []diagnose.Run
	indexOf := make(map[*run]int, len(batch))
	wd.locked(func(now instant) {
		wd.blame(batch, dump, began)
		nested := nestedRuns(wd.runs.all(), began)
		for _, q := range batch {
			if _, listed := indexOf[q.run]; q.run != nil && !listed {
				indexOf[q.run] = len(subjects)
				subjects = append(subjects, q.run.subject(nested, now))
			}
		}
	})
	found := diagnose.Runs(dump, subjects)
	wd.locked(func(instant) {
		for _, q := range batch {
			// A run that has returned may have lent its slot to another before the dump was taken.
			if i, ok := indexOf[q.run]; ok && found[i].Finding != nil && q.run.shard.holds(q.run) {
				q.seen = found[i]
			}
		}
	})
}

// nestedRuns lists by outer run those that were under way for the whole of a capture.
func nestedRuns(live []*run, began instant) map[*run][]*run {
	nested := map[*run][]*run{}
	for _, r := range live {
		// Another watchdog's run may be outer, but only runs of this one are listed or read.
		if r.outer != nil && r.start <= began {
			nested[r.outer] = append(nested[r.outer], r)
		}
	}
	return nested
}

func (r *run) subject(nested map[*run][]*run, now instant) diagnose.Run {
	subject := diagnose.Run{
		ID: r.id, Job: r.job.name, Slot: r.slotLabel(),
		Elapsed: now.sub(r.start), Deadline: r.limit.length,
		Overdue: r.trouble != nil && r.trouble.overdue,
	}
	for _, inner := range nested[r] {
		subject.Nested = append(subject.Nested, inner.subject(nested, now))
	}
	return subject
}
