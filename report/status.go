package report

import (
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
)

// Status is what a watchdog knows at one moment. Reading it takes no capture.
type Status struct {
	Schema int       `json:"schema"`
	Time   time.Time `json:"time"`
	// Started is when the process started, by which a reader can tell a restart.
	Started time.Time `json:"started,omitzero"`
	// Healthy is false only while a Critical job has a run that nothing could free.
	Healthy bool        `json:"healthy"`
	Jobs    []JobStatus `json:"jobs"`
	// Incidents are open, oldest first, whether or not a run of theirs is under way. They count every
	// reported run, listed or not. IncidentsOmitted counts those past the cap.
	Incidents        []IncidentStatus `json:"incidents,omitempty"`
	IncidentsOmitted int              `json:"incidents_omitted,omitempty"`
	// Runs are under way, overdue ones first and then the oldest. RunsOmitted counts those past the cap.
	Runs        []RunStatus `json:"runs"`
	RunsOmitted int         `json:"runs_omitted,omitempty"`
	// Recent has the latest events, newest first.
	Recent []Event `json:"recent"`
	// Dropped counts the events that full queues and failing sinks have lost.
	Dropped uint64 `json:"dropped"`
	// Captures counts the times that the watchdog has captured the process's stacks.
	Captures uint64 `json:"captures"`
}

// JobStatus is the state of one job.
type JobStatus struct {
	Name            string    `json:"name"`
	DeadlineSeconds float64   `json:"deadline_seconds,omitempty"`
	Critical        bool      `json:"critical,omitempty"`
	Running         int       `json:"running"`
	Overdue         int       `json:"overdue"`
	Shedding        bool      `json:"shedding,omitempty"`
	LastSuccess     time.Time `json:"last_success,omitzero"`
	NextDue         time.Time `json:"next_due,omitzero"`
	// Missed counts the due runs that have not started since the last one that did.
	Missed    int    `json:"missed,omitempty"`
	BlockedBy string `json:"blocked_by,omitempty"`
	// Stuck is set while the job has an open incident of overdue runs, even if each was freed at once,
	// but not while that is open only in case a single spell of trouble comes back.
	// Failing is the same for runs that failed or panicked in time.
	Stuck   bool `json:"stuck,omitempty"`
	Failing bool `json:"failing,omitempty"`
	// Unhealthy is set on a job that makes Status.Healthy false.
	Unhealthy bool `json:"unhealthy,omitempty"`
	// Overruns and MissedTotal count since the job was declared, and are ahead of the folded events.
	Overruns    map[diagnose.Kind]int `json:"overruns,omitempty"`
	MissedTotal int                   `json:"missed_total,omitempty"`
}

// IncidentStatus is the state of one open incident.
type IncidentStatus struct {
	ID  string `json:"id"`
	Job string `json:"job"`
	// Event is its gravest alarm: Overrun, Unfinished, Failed, Missed, Shedding or Slow, in that order.
	Event EventType `json:"event"`
	// Secondary is that alarm's, which is then only a warning.
	Secondary bool `json:"secondary,omitempty"`
	// Since is the time of its first alarm, and Updated that of the latest thing that it counts.
	Since   time.Time `json:"since"`
	Updated time.Time `json:"updated"`
	// Runs counts the runs that were reported in it, and Running those of them still under way.
	Runs    int `json:"runs"`
	Running int `json:"running"`
	// Missed and Refused count the runs that never started.
	Missed  int `json:"missed,omitempty"`
	Refused int `json:"refused,omitempty"`
	// Summary is that of the latest such alarm, with no error's text.
	Summary string `json:"summary"`
	// Finding is the latest diagnosis, made at Diagnosed. A run that returned an error in time has none.
	Finding   *diagnose.Finding `json:"finding,omitempty"`
	Diagnosed time.Time         `json:"diagnosed,omitzero"`
}

// RunStatus is the state of one run under way.
type RunStatus struct {
	ID   uint64 `json:"id"`
	Job  string `json:"job"`
	Slot string `json:"slot"`
	// Parent is the id of the run that this one is nested in, or zero.
	Parent          uint64  `json:"parent,omitempty"`
	ElapsedSeconds  float64 `json:"elapsed_seconds"`
	DeadlineSeconds float64 `json:"deadline_seconds,omitempty"`
	Overdue         bool    `json:"overdue"`
	Incident        string  `json:"incident,omitempty"`
	// Finding is the latest diagnosis of a reported run, with its peer, made at Diagnosed.
	Finding   *diagnose.Finding `json:"finding,omitempty"`
	Diagnosed time.Time         `json:"diagnosed,omitzero"`
}
