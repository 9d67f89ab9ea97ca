package render

import (
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/dumpops"
)

func TestWhatIsNotStuckButWorthALook(t *testing.T) {
	waiting := func(kind diagnose.Kind, change func(*diagnose.Finding)) diagnose.Finding {
		f := diagnose.Finding{Verdict: diagnose.Waiting, Kind: kind, Count: 3, Site: dumpops.NewFrame("main.work", "app/main.go", 9)}
		change(&f)
		return f
	}
	excerpt := oneProcess(waiting(diagnose.Select, func(*diagnose.Finding) {}))
	excerpt.Sources[0].Excerpt, excerpt.Sources[0].Goroutines = true, 3
	for _, c := range []struct{ text, headline, want string }{
		{
			asText(t, oneProcess(waiting(diagnose.ChanReceive, func(f *diagnose.Finding) { f.Leak = true })), TextOptions{}),
			"Nothing is stuck", "leak     3 goroutines can never leave main.work, app/main.go:9",
		},
		{
			asText(t, oneProcess(waiting(diagnose.Subprocess, func(f *diagnose.Finding) { f.Resource, f.NextStep = "the child a (pid 7)", "stuckdump --pid 7" })), TextOptions{}),
			"Nothing is stuck", "child    waits for the child a (pid 7); stuckdump --pid 7",
		},
		{
			asText(t, oneProcess(waiting(diagnose.Unknown, func(f *diagnose.Finding) { f.PanicSite = "main.work" })), TextOptions{}),
			"A goroutine crashed the process", "panic    in main.work",
		},
		{asText(t, excerpt, TextOptions{}), "Nothing is known to be stuck", "where    main.work"},
	} {
		if !strings.HasPrefix(c.text, c.headline) || !strings.Contains(c.text, c.want) {
			t.Errorf("want %q and %q in\n%s", c.headline, c.want, c.text)
		}
	}
}
