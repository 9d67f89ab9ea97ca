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
	slices.SortFunc(jobs, func(a, b *Job) int { return strings.Compare(a.name, b.name) })
	status := report.Status{
		Schema: report.Schema, Time: time.Now(), Started: processStart, Jobs: make([]report.JobStatus, len(jobs)),
		Recent: wd.outbox.Recent(), Dropped: wd.outbox.Dropped(),
	}
	runs, running := wd.runs.all(), map[*Job]int{}
	for _, r := range runs {
		running[r.job]++
	}
	var watchers []*schedule.Watcher
	for i, job := range jobs {
		status.Jobs[i].Running = running[job]
		if s := job.scheduled.Load(); s != nil {
			watchers = append(watchers, s.watcher)
		}
	}
	schedule.Refresh(watchers)
	wd.locked(func(now instant) {
		status.Healthy, status.Captures, status.Incidents = wd.givenUp == 0, wd.captures.started, wd.incidents.Status()
		for i, job := range jobs {
			job.describe(&status.Jobs[i])
		}
	})
	slices.SortFunc(status.Incidents, func(a, b report.IncidentStatus) int {
		return cmp.Or(a.Since.Compare(b.Since), strings.Compare(a.Job, b.Job), strings.Compare(a.ID, b.ID))
	})
	status.IncidentsOmitted = max(len(status.Incidents)-maxListed, 0)
	status.Incidents = status.Incidents[:min(len(status.Incidents), maxListed)]
	status.Runs = wd.describeRuns(runs)
	status.RunsOmitted = len(runs) - len(status.Runs)
	return status
}

// describeRuns lists the overdue runs first, and then the oldest.
func (wd *Watchdog) describeRuns(runs []liveRun) []report.RunStatus {
	slices.SortFunc(runs, func(a, b liveRun) int { return cmp.Compare(a.since, b.since) })
	listed := make([]report.RunStatus, 0, min(len(runs), maxListed))
	wd.locked(func(now instant) {
		for _, overdue := range []bool{true, false} {
			for _, r := range runs {
				if len(listed) == maxListed {
					return
				}
				if overdue == (r.late != nil && r.late.overdue()) {
					listed = append(listed, r.status(now))
				}
			}
		}
	})
	return listed
}

func (r *run) status(now instant) report.RunStatus {
	status := report.RunStatus{ID: r.id, Job: r.job.name, Slot: r.slotLabel(), ElapsedSeconds: now.sub(r.start).Seconds()}
	if !r.exempt.Load() {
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
	status.Overdue, status.Unhealthy = j.overdue, j.givenUp > 0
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
