package report

import (
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
)

// Status is what a watchdog knows at one moment. Reading it takes no capture.
type Status struct {
	Schema int       `json:"schema"`
	Time   time.Time `json:"time"`
	// Healthy is false only while a Critical job has a run that nothing could free.
	Healthy bool        `json:"healthy"`
	Jobs    []JobStatus `json:"jobs"`
	// Runs are under way, overdue ones first and then the oldest. RunsOmitted counts those past the cap.
	Runs        []RunStatus `json:"runs"`
	RunsOmitted int         `json:"runs_omitted,omitempty"`
	// Recent has the latest events, newest first.
	Recent []Event `json:"recent"`
	// Dropped counts the events that full queues and failing sinks have lost.
	Dropped uint64 `json:"dropped"`
	// Captures counts the times that the watchdog has looked at the process's stacks.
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
	// Finding is the latest diagnosis of a reported run, with its peer.
	Finding *diagnose.Finding `json:"finding,omitempty"`
}
