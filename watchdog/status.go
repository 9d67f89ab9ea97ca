package watchdog

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/render"
	"github.com/stuckdump/stuckdump/internal/schedule"
	"github.com/stuckdump/stuckdump/report"
)

// maxListed bounds Status.Runs and Status.Incidents.
const maxListed = 1000

var processStart = time.Now()

// Handler serves the status page, its JSON at status.json, and a health check at healthz, under
// any path prefix. The command looks for it at /debug/stuckdump/. Serving it takes no capture.
func (wd *Watchdog) Handler() http.Handler { return render.StatusHandler(wd.Status) }

// Status returns the jobs, the open incidents, the runs under way and the recent events.
func (wd *Watchdog) Status() report.Status {
	jobs := wd.jobs.all()
	var watchers []*schedule.Watcher
	for _, job := range jobs {
		if s := job.scheduled.Load(); s != nil {
			watchers = append(watchers, s.watcher)
		}
	}
	schedule.Refresh(watchers)

	status := report.Status{
		Schema: report.Schema, Time: time.Now(), Started: processStart, Jobs: make([]report.JobStatus, len(jobs)),
		Recent: wd.outbox.Recent(), Dropped: wd.outbox.Dropped(),
	}
	wd.locked(func(now instant) {
		status.Healthy, status.Captures, status.Incidents = wd.givenUp == 0, wd.captures.started, wd.incidents.Status()
		for _, job := range jobs {
			job.running = 0
		}
		listed, omitted := wd.listRuns()
		status.Runs, status.RunsOmitted = make([]report.RunStatus, len(listed)), omitted
		for i, r := range listed {
			status.Runs[i] = r.status(now)
		}
		for i, job := range jobs {
			job.describe(&status.Jobs[i])
		}
	})
	slices.SortFunc(status.Incidents, func(a, b report.IncidentStatus) int {
		return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.Job, b.Job), strings.Compare(a.ID, b.ID))
	})
	status.IncidentsOmitted = max(len(status.Incidents)-maxListed, 0)
	status.Incidents = status.Incidents[:min(len(status.Incidents), maxListed)]
	return status
}

// listRuns adds each run to its job's count. It lists the oldest overdue run of each job, so that no
// job hides another, then the other overdue runs, and then the rest. It needs wd.mu.
func (wd *Watchdog) listRuns() (listed []*run, omitted int) {
	var first, overdue, onTime oldestRuns
	firstOf, total := map[*Job]*run{}, 0
	wd.runs.eachShard(func(s *shard) {
		total += len(s.queue)
		for _, r := range s.queue {
			r.job.running++
			if r.late == nil || !r.late.overdue() {
				onTime.add(r)
			} else if other := firstOf[r.job]; other == nil {
				firstOf[r.job] = r
			} else if r.start < other.start {
				firstOf[r.job] = r
				overdue.add(other)
			} else {
				overdue.add(r)
			}
		}
	})
	for _, r := range firstOf {
		first.add(r)
	}
	listed = slices.Concat(first.sorted(), overdue.sorted(), onTime.sorted())
	listed = listed[:min(len(listed), maxListed)]
	return listed, total - len(listed)
}

// oldestRuns keeps the oldest maxListed of the runs that it is given, without sorting them all.
type oldestRuns struct {
	runs     []*run
	youngest instant // of those kept, once there are enough
}

func (o *oldestRuns) add(r *run) {
	if o.youngest != 0 && r.start >= o.youngest {
		return
	}
	if o.runs = append(o.runs, r); len(o.runs) == 2*maxListed {
		o.runs = o.sorted()
		o.youngest = o.runs[maxListed-1].start
	}
}

func (o *oldestRuns) sorted() []*run {
	slices.SortFunc(o.runs, func(a, b *run) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(a.id, b.id)) })
	return o.runs[:min(len(o.runs), maxListed)]
}

func (r *run) status(now instant) report.RunStatus {
	status := report.RunStatus{ID: r.id, Job: r.job.name, Slot: r.slotLabel(), ElapsedSeconds: now.sub(r.start).Seconds()}
	if !r.flags.has(exempt) {
		status.DeadlineSeconds = r.limit.length.Seconds()
	}
	if r.outer != nil {
		status.Parent = r.outer.id
	}
	if l := r.late; l != nil {
		status.Overdue = l.overdue()
		if l.incident != nil {
			status.Incident, status.Finding, status.Diagnosed = l.incident.ID(), l.finding, l.at
		}
	}
	return status
}

// describe needs wd.mu.
func (j *Job) describe(status *report.JobStatus) {
	spec := j.spec.Load()
	j.reviewShedding()
	status.Name, status.DeadlineSeconds, status.Critical = j.name, max(spec.Deadline, 0).Seconds(), spec.Critical
	status.Running, status.Overdue, status.Unhealthy = j.running, j.overdue, j.givenUp > 0
	status.Shedding = j.shed != nil || j.breaker.Tripped(spec.MaxOverdue, j.wd.lockedAt)
	status.Overruns, status.MissedTotal = maps.Clone(j.overruns), j.missedTotal
	if last := instant(j.lastSuccess.Load()); last != 0 {
		status.LastSuccess = j.wd.timeOf(last)
	}
	if s := j.scheduled.Load(); s != nil {
		status.NextDue, status.Missed = s.state.NextDue, s.state.Missed
		if s.miss != nil {
			status.BlockedBy = s.miss.blockedBy
		} else if status.Missed > 0 {
			status.BlockedBy = j.name
		}
	}
	for _, inc := range j.wd.incidents.Of(j.name) {
		status.Stuck = status.Stuck || inc.Gravest() == report.Overrun && !inc.Subsided(j.wd.lockedAt)
		status.Failing = status.Failing || inc.Gravest() == report.Failed && !inc.Subsided(j.wd.lockedAt)
	}
}
