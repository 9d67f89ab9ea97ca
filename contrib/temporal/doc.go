// Package temporalwatch watches the activities of a go.temporal.io/sdk worker.
//
// Temporal discards whatever an activity returns after its timeout, and records only that it timed
// out. So an activity that hangs is diagnosed and cancelled just before its start-to-close,
// schedule-to-close or heartbeat timeout, and fails with the diagnosis, which Temporal stores and
// shows before it retries. activity.RecordHeartbeat is the watchdog's heartbeat too.
//
// It imports only Temporal's SDK and API, and stuckdump's own packages.
package temporalwatch
