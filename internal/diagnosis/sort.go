package diagnosis

import (
	"cmp"
	"slices"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/classify"
	"github.com/stuckdump/stuckdump/internal/rules"
)

// firstIf are the marks of a finding that is likely to be the hang. Of two findings, the one to look
// at first has the earliest mark that the other lacks. They use only what a stored finding has, so
// that findings from any source can be sorted together.
var firstIf = [...]func(*diagnose.Finding) bool{
	isStuck,
	isOfWholeProcess,
	func(f *diagnose.Finding) bool { return f.PanicSite != "" },
	isOneOfManyOnSharedCall,
	hasWorkInHand,
	isStuckInOwnCall,
	endsOnNetwork,
	func(f *diagnose.Finding) bool { return !isStream(f) },
	func(f *diagnose.Finding) bool { return f.Job != "" },
	func(f *diagnose.Finding) bool { return !mayBeIdle(f) },
	// Of what is stuck the root comes first. Of what only waits, a job that shows its root says more.
	func(f *diagnose.Finding) bool { return (f.Root == nil) == (isStuck(f) || f.Job == "") },
	func(f *diagnose.Finding) bool { return !calls(f, rules.Frames{"main.main"}) },
	func(f *diagnose.Finding) bool { return len(f.Callers) > 0 },
	runsOwnCode,
}

// Sort orders findings by what to look at first.
func Sort(findings []diagnose.Finding) {
	type marked struct {
		*diagnose.Finding
		marks [len(firstIf)]bool
	}
	unsorted, order := slices.Clone(findings), make([]marked, len(findings))
	for i := range unsorted {
		order[i].Finding = &unsorted[i]
		for n, has := range firstIf {
			order[i].marks[n] = has(&unsorted[i])
		}
	}
	slices.SortStableFunc(order, func(a, b marked) int {
		if c := cmp.Or(slices.CompareFunc(a.marks[:], b.marks[:], trueFirst), cmp.Compare(b.Count, a.Count), cmp.Compare(b.WaitSeconds, a.WaitSeconds)); c != 0 {
			return c
		}
		return cmp.Or(cmp.Compare(a.Site.Func, b.Site.Func), cmp.Compare(a.Site.Line, b.Site.Line), cmp.Compare(a.Job, b.Job), cmp.Compare(a.Summary, b.Summary))
	})
	for i, f := range order {
		findings[i] = *f.Finding
	}
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func isStuck(f *diagnose.Finding) bool { return f.Verdict == diagnose.Stuck }

// isOfWholeProcess reports whether f is that of a process that cannot run.
func isOfWholeProcess(f *diagnose.Finding) bool {
	return isStuck(f) && f.Job == "" && len(f.Stack) == 0
}

func isOneOfManyOnSharedCall(f *diagnose.Finding) bool {
	const many = 10
	return isStuck(f) && f.Count >= many && len(f.Chain) > 0 && f.Chain[0].Via == diagnose.ViaSharedCall
}

// hasWorkInHand reports whether the wait is part of a job, a test or a call that is meant to end.
func hasWorkInHand(f *diagnose.Finding) bool {
	return isStuck(f) || f.TooYoung || f.Job != "" || calls(f, inRunOrTest)
}

var inRunOrTest = append(rules.Frames{RunFunc}, classify.TestHosts...)

// isStuckInOwnCall reports whether the wait is on the network itself, or behind a call of the same job that is.
func isStuckInOwnCall(f *diagnose.Finding) bool {
	return isStuck(f) && endsOnNetwork(f) && (f.Root == nil || f.Job != "" && f.Root.Job == f.Job)
}

func endsOnNetwork(f *diagnose.Finding) bool {
	if f.Root == nil {
		return rules.Network(f.Kind)
	}
	return rules.Network(f.Root.Kind)
}

func isStream(f *diagnose.Finding) bool {
	return !hasWorkInHand(f) && endsOnNetwork(f) && classify.NamesStream(f.Site, f.Callers)
}

// mayBeIdle reports whether the goroutines may only be waiting for work, or for each other to end.
func mayBeIdle(f *diagnose.Finding) bool {
	passive := rules.Signalled(f.Kind) || f.Kind == diagnose.WaitGroup || f.Kind == diagnose.Unknown
	return passive && !f.TooYoung && !calls(f, classify.HandlerHosts) && (!isStuck(f) || len(f.Callers) == 0)
}

func runsOwnCode(f *diagnose.Finding) bool {
	return slices.ContainsFunc(f.Stack, func(frame diagnose.Frame) bool { return frame.User })
}

func calls(f *diagnose.Finding, functions rules.Frames) bool {
	return slices.ContainsFunc(f.Stack, func(frame diagnose.Frame) bool { return functions.Match(frame.Func) })
}
