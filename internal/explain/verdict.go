package explain

import (
	"fmt"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/internal/verdict"
	"github.com/stuckdump/stuckdump/internal/waitgraph"
)

// duration words the age, and warns if the runtime's error could have decided the verdict.
func duration(v verdict.Judgement, minWait time.Duration) string {
	switch {
	case !v.Stamped:
		return fmt.Sprintf("at least %v", rounded(v.Age))
	case v.Age-waitgraph.StampError < minWait:
		return fmt.Sprintf("about %v by the runtime's count, which can be %v too high", rounded(v.Age), waitgraph.StampError)
	}
	return fmt.Sprintf("about %v", rounded(v.Age))
}

// Verdict is the evidence for a verdict.
func Verdict(v verdict.Judgement, minWait time.Duration) string {
	switch v.Reason {
	case verdict.Overdue:
		if v.Run != nil && v.Run.Deadline > 0 && v.Run.Elapsed >= v.Run.Deadline {
			return fmt.Sprintf("The run has taken %v, and its deadline is %v.", rounded(v.Run.Elapsed), v.Run.Deadline)
		}
	case verdict.TestTimedOut:
		return "go test timed out while a test was waiting for this."
	case verdict.Retrying:
		return fmt.Sprintf("For %v it was only ever seen in tries that fail and in the pauses between them, so it seems to be a retry loop that gets nowhere.", rounded(v.Age))
	case verdict.Spinning:
		return fmt.Sprintf("Every sample for %v found it running in this one call.", rounded(v.Age))
	case verdict.Lasted:
		if v.Age == 0 {
			return "It is meant to end, and the minimum wait is zero; the verdict rests on duration alone."
		}
		return fmt.Sprintf("It is meant to end and has lasted %s; the verdict rests on duration alone.", duration(v, minWait))
	case verdict.Looping:
		if v.Progress == verdict.Requeued {
			return "Others have got through since an earlier sample: it is contended, not stuck."
		}
	case verdict.Young:
		return fmt.Sprintf("It is meant to end, but is not known to have lasted %v.", minWait)
	}
	return reasons[v.Reason]
}

// reasons lacks those that the finding's other fields state, such as NeverEnds.
var reasons = map[verdict.Reason]string{
	verdict.MayBeEndless:  "Such a wait may be endless by design.",
	verdict.WithinLimits:  "The watchdog knows this run, and it is within its limits.",
	verdict.ForOverdueRun: "A run that is past its limit is waiting for it.",
	verdict.BehindStuck:   "What it waits for is stuck.",
	verdict.AllAsleep:     "The runtime found every goroutine asleep, with nothing left to wake one.",
	verdict.Accumulating:  "Goroutines keep coming to this wait, and none has left it.",
	verdict.Ignored:       "It, or its root, has a function that is to be ignored.",
	verdict.Idle:          "It waits on a ticker.",
	verdict.Halted:        "The process cannot run, so the wait's age proves nothing.",
	verdict.Leak:          "Nothing waits for it, so it is a leak and not a hang.",
	verdict.MayBeLongPoll: "It may be a long poll or a stream, so its age proves nothing.",
	verdict.InLibrary:     "It is a library's own background call, which may be meant to last.",
	verdict.AgeUnknown:    "A profile has no wait times, so it cannot show this to be stuck. For a verdict, use a debug=2 dump or --pid.",
	verdict.Looping:       "It was in another call in the sample before: a loop of quick calls, not one that hangs.",
}

// Retrying is the cause of a retry loop.
const Retrying = "it keeps retrying without success"

// Sampled is what the sample before showed of a wait.
func Sampled(w *waitgraph.Wait, v verdict.Judgement) string {
	switch {
	case v.Reason.Stuck() && !slices.Contains([]verdict.Reason{verdict.BehindStuck, verdict.Accumulating, verdict.Lasted, verdict.Overdue}, v.Reason):
	case v.Progress == verdict.Stayed && w.Park == rules.OnCPU:
		return "It was running in the same call in the sample before."
	case v.Progress == verdict.Stayed && !w.Phase.Signalled():
		return "It was in the same call in the sample before."
	case v.Progress == verdict.Moved && v.Reason != verdict.Looping && w.Phase.Network():
		return "It has moved on since the sample before."
	}
	return ""
}

// Growth says how the number of goroutines has risen over the samples, if it keeps doing so.
func Growth(g verdict.Growth) string {
	if g.Samples == 0 {
		return ""
	}
	return fmt.Sprintf("Their number keeps growing: from %d to %d over %d samples.", g.From, g.To, g.Samples)
}

// PartlyStuck says of how many of a finding's goroutines the verdict is known, unless that is all or none.
func PartlyStuck(stuck, all int) string {
	if stuck == 0 || stuck == all {
		return ""
	}
	return fmt.Sprintf("That is known of %d of the %d; the others wait in the same place.", stuck, all)
}
