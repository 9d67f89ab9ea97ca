package promwatch

import (
	"maps"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

// jobLabel is not "job", which Prometheus sets to the name of the scrape.
const jobLabel = "job_name"

var (
	runningDesc     = desc("running_runs", "Runs under way.", jobLabel)
	overdueDesc     = desc("overdue_runs", "Runs under way that are past their deadline or have gone silent.", jobLabel)
	stuckDesc       = desc("stuck", "1 while the job has an open incident of overdue runs, even if each is freed at once.", jobLabel)
	failingDesc     = desc("failing", "1 while the job has an open incident of runs that fail or panic.", jobLabel)
	behindDesc      = desc("missed_runs", "Due runs that have not started since the last one that did.", jobLabel)
	sheddingDesc    = desc("shedding", "1 while new runs are refused because too many are overdue.", jobLabel)
	lastSuccessDesc = desc("last_success_timestamp_seconds", "When a run last returned no error; absent until one has.", jobLabel)
	overrunsDesc    = desc("overruns_total", "Runs that passed their deadline or went silent, by what they waited for.", jobLabel, "kind")
	missedDesc      = desc("misses_total", "Due runs that were reported for not starting in time.", jobLabel)
	droppedDesc     = desc("dropped_events_total", "Events that full queues and failing sinks have lost.")
	healthyDesc     = desc("healthy", "0 while a critical job has a run that nothing could free.")
)

func desc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("stuckdump_"+name, help, labels, nil)
}

// Metrics is a sink that counts one watchdog's events. Put it in watchdog.Config.Sinks, and then
// register its [Metrics.Collector].
type Metrics struct {
	mu   sync.Mutex
	jobs jobTable
	// missing has what was counted of each job's open missed alarm.
	missing map[string]tally
}

type tally struct {
	incident string
	runs     int
}

// New returns Metrics with nothing counted.
func New() *Metrics { return &Metrics{jobs: jobTable{}, missing: map[string]tally{}} }

// Emit implements [report.Sink].
func (m *Metrics) Emit(e report.Event) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	counted, missing := m.missing[e.Job]
	switch {
	case e.Type == report.Overrun && !e.Reminder:
		kind := diagnose.Unknown
		if e.Finding != nil {
			kind = e.Finding.Kind
		}
		m.jobs.find(e.Job, time.Now()).overruns[kind] += e.Count
	case e.Type == report.Missed:
		m.countMissed(&e, counted)
		m.missing[e.Job] = tally{e.Incident, e.Count}
	case e.Type == report.Resumed && missing && e.Incident == counted.incident:
		m.countMissed(&e, counted)
		delete(m.missing, e.Job)
	}
	return nil
}

// countMissed adds what is new in e, whose count is that of its whole incident so far.
func (m *Metrics) countMissed(e *report.Event, counted tally) {
	if counted.incident != e.Incident {
		counted.runs = 0
	}
	m.jobs.find(e.Job, time.Now()).missed += max(e.Count-counted.runs, 0)
}

// Collector returns the collector of m's counts and of the present state of wd.
func (m *Metrics) Collector(wd *watchdog.Watchdog) prometheus.Collector { return collector{m, wd} }

type collector struct {
	metrics *Metrics
	wd      *watchdog.Watchdog
}

func (collector) Describe(ch chan<- *prometheus.Desc) {
	for _, d := range []*prometheus.Desc{
		runningDesc, overdueDesc, stuckDesc, failingDesc, behindDesc, sheddingDesc, lastSuccessDesc,
		overrunsDesc, missedDesc, droppedDesc, healthyDesc,
	} {
		ch <- d
	}
}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	status := c.wd.Status()
	ch <- prometheus.MustNewConstMetric(droppedDesc, prometheus.CounterValue, float64(status.Dropped))
	ch <- prometheus.MustNewConstMetric(healthyDesc, prometheus.GaugeValue, oneIf(status.Healthy))
	// Sent after the lock is released, so that a slow scrape does not hold up the sink.
	for _, metric := range c.metrics.ofJobs(status.Jobs) {
		ch <- metric
	}
}

func (m *Metrics) ofJobs(statuses []report.JobStatus) []prometheus.Metric {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	states := make(map[*series]report.JobStatus, len(m.jobs))
	for _, status := range statuses {
		job := m.jobs.find(status.Name, now)
		states[job] = sum(states[job], status)
	}
	m.jobs.expire(now)

	var metrics []prometheus.Metric
	add := func(d *prometheus.Desc, valueType prometheus.ValueType, value float64, labels ...string) {
		metrics = append(metrics, prometheus.MustNewConstMetric(d, valueType, value, labels...))
	}
	for label, job := range m.jobs {
		// The status is ahead of the events, which are folded, but it forgets a job that is closed.
		state, open := states[job]
		add(missedDesc, prometheus.CounterValue, float64(max(job.missed, state.MissedTotal)), label)
		overruns := maps.Clone(job.overruns)
		for kind, count := range state.Overruns {
			overruns[kind] = max(overruns[kind], count)
		}
		for kind, count := range overruns {
			add(overrunsDesc, prometheus.CounterValue, float64(count), label, string(kind))
		}
		if !open {
			continue
		}
		add(runningDesc, prometheus.GaugeValue, float64(state.Running), label)
		add(overdueDesc, prometheus.GaugeValue, float64(state.Overdue), label)
		add(stuckDesc, prometheus.GaugeValue, oneIf(state.Stuck), label)
		add(failingDesc, prometheus.GaugeValue, oneIf(state.Failing), label)
		add(behindDesc, prometheus.GaugeValue, float64(state.Missed), label)
		add(sheddingDesc, prometheus.GaugeValue, oneIf(state.Shedding), label)
		if !state.LastSuccess.IsZero() {
			add(lastSuccessDesc, prometheus.GaugeValue, float64(state.LastSuccess.UnixMilli())/1e3, label)
		}
	}
	return metrics
}

// sum combines the states of jobs that share a label.
func sum(a, b report.JobStatus) report.JobStatus {
	a.Running += b.Running
	a.Overdue += b.Overdue
	a.Missed += b.Missed
	a.MissedTotal += b.MissedTotal
	a.Stuck, a.Failing, a.Shedding = a.Stuck || b.Stuck, a.Failing || b.Failing, a.Shedding || b.Shedding
	for kind, count := range b.Overruns {
		if a.Overruns == nil {
			a.Overruns = map[diagnose.Kind]int{}
		}
		a.Overruns[kind] += count
	}
	if b.LastSuccess.After(a.LastSuccess) {
		a.LastSuccess = b.LastSuccess
	}
	return a
}

func oneIf(b bool) float64 {
	if b {
		return 1
	}
	return 0
}
