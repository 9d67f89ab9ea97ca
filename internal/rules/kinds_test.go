package rules

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
)

var update = flag.Bool("update", false, "write docs/kinds.md")

const kindsPage = "../../docs/kinds.md"

var kinds = []struct {
	kind    diagnose.Kind
	meaning string
}{
	{diagnose.NetRead, "It waits for a peer's answer, even where its own state is `select` or `sync.Cond.Wait`."},
	{diagnose.NetWrite, "It waits for a peer to read what was sent."},
	{diagnose.NetDial, "It waits for a peer to accept a connection."},
	{diagnose.DNS, "It waits for a name to resolve."},
	{diagnose.PoolWait, "It waits for a place in a connection pool, a semaphore or a per-host limit. The root is a holder; with none, the pool may have leaked."},
	{diagnose.Lock, "It waits for a mutex. The root is its holder: proven from memory, and at most inferred from a dump."},
	{diagnose.WaitGroup, "It waits for other goroutines to finish. The root is the one that blocks."},
	{diagnose.Cond, "It waits for another goroutine's signal."},
	{diagnose.ChanSend, "It waits for another goroutine to receive."},
	{diagnose.ChanReceive, "It waits for another goroutine to send or to close."},
	{diagnose.Select, "It waits for one of several channels, or is known to have leaked on a channel in a way that the profile does not show."},
	{diagnose.Sleep, "It waits for a timer, mostly between the tries of a loop."},
	{diagnose.Busy, "It waits for nothing: it is on a CPU, or ready for one."},
	{diagnose.Subprocess, "It waits for a child process."},
	{diagnose.FileIO, "It waits for a file, a pipe or a file lock."},
	{diagnose.Cgo, "It is inside C code, where a Go dump cannot see."},
	{diagnose.Unknown, "It waits in a way that is not recognised, or that the dump's format hides."},
}

// completedRules are the rows as findings can have them: in each way of being parked, and in each phase.
func completedRules() (all []*Rule) {
	for i := range generalRules {
		all = append(all, generalRules[i].amended(&Rule{Library: "any"}))
		if bare := bareSocket[generalRules[i].On]; bare != nil {
			all = append(all, generalRules[i].amended(bare).amended(&Rule{Library: "a bare `net.Conn`"}))
		}
	}
	all = append(all, Multiplexer("a client with no rule", OnRead))
	rows := slices.Concat(buildingBlockRules, standardRules, lockRules, httpRules, http2Rules, slices.Concat(clientRules...))
	for _, row := range rows {
		if row.Span == Plumbing || row.Over != "" {
			continue
		}
		for _, general := range generalRules {
			if row.On&general.On == 0 && (row.On != 0 || general.On != OnRead) {
				continue
			}
			r := general.amended(&describedDefaults).amended(&row)
			all = append(all, r)
			for _, h := range row.Helpers {
				if h.Phase != nil {
					all = append(all, r.amended(h.Phase))
				}
			}
			if row.Kind != "" {
				break
			}
		}
	}
	return all
}

func renderKinds() string {
	var b strings.Builder
	b.WriteString(`# Kinds of wait

<!-- Generated from the rule table by: go test ./internal/rules -run TestKindsPage -update -->

Each finding has a ` + "`kind`" + `. This page says what each means, and lists the waits of that kind that
stuckdump recognises, with the fix that it gives for each. What memory shows of the very call comes first: one that has a
timeout is not told to set one, and one that lost its job's context is told to pass it down.

- **No help** lists the settings that look as if they would end the wait, and do not.
- **Cancel** is ` + "`honours_context`" + `: whether cancelling ends the wait, provided that the context reached the call.
- **By age** says whether the wait is called ` + "`stuck`" + ` once it has lasted ` + "`--min-wait`" + `. The others may be endless by
  design, and are stuck only when a watchdog's limit or a test's timeout has passed.
  A request is not stuck by age if the functions that make it are named for a long poll, nor is a body of no stated length
  that a function named for a stream (tail, follow, watch, subscribe and the like) copies out, or that a goroutine was started only to copy.

`)
	for _, k := range kinds {
		fmt.Fprintf(&b, "[%s](#%[1]s) ", k.kind)
	}
	b.WriteString("\n")
	cell := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`).Replace
	byAge := map[Span]string{Endless: "no", Plumbing: "no", Ends: "yes", EndsUnlessPoll: "unless it seems a long poll"}
	all := completedRules()
	for _, k := range kinds {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n| Library | Wait | Cancel | By age | Fix | No help |\n| --- | --- | --- | --- | --- | --- |\n", k.kind, k.meaning)
		seen := map[string]bool{}
		for _, r := range all {
			line := fmt.Sprintf("| %s | %s | %s | %s | %s | %s |\n", r.Library, cell(r.What), r.Honours, byAge[r.Span], cell(r.Fix.Change), cell(r.Fix.Ignores))
			if r.Kind == k.kind && !seen[line] {
				seen[line] = true
				b.WriteString(line)
			}
		}
	}
	b.WriteString("\n## Libraries that are built on others\n\nTheir waits are those of the library beneath, with a fix of their own.\n\n| Library | Over | Fix | No help |\n| --- | --- | --- | --- |\n")
	for _, r := range slices.Concat(libraryRules...) {
		if r.Over != "" {
			fmt.Fprintf(&b, "| %s | %s | %s | %s |\n", r.Library, r.Over, cell(cmp.Or(r.Fix.Change, "the same")), cell(r.Fix.Ignores))
		}
	}
	return strings.ReplaceAll(b.String(), " \n", "\n")
}

func TestKindsPage(t *testing.T) {
	want := renderKinds()
	if *update {
		if err := os.WriteFile(kindsPage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(kindsPage); err != nil || string(got) != want {
		t.Errorf("%s is stale (%v); run: go test ./internal/rules -run TestKindsPage -update", kindsPage, err)
	}
}

func TestEveryRowIsComplete(t *testing.T) {
	const fitsAReport = 160
	for _, r := range completedRules() {
		if r.Title() == "" || r.What == "" || r.Honours == "" || r.Span == 0 || r.Fix.Change == "" || len(r.Fix.Change) > fitsAReport {
			t.Errorf("incomplete, or its fix is too long: %+v", *r)
		}
	}
	libraries := map[string]bool{}
	rows := slices.Concat(slices.Concat(libraryRules...), buildingBlockRules)
	for _, r := range rows {
		libraries[r.Library] = true
	}
	for _, r := range rows {
		if r.Library == "" || len(r.In) == 0 || r.Over != "" && !libraries[r.Over] {
			t.Errorf("it can never apply: %+v", r)
		}
		patterns := slices.Concat(r.In, r.With, r.HeldBy, r.Hooks)
		for _, h := range r.Helpers {
			patterns = slices.Concat(patterns, h.In, h.With)
		}
		for _, pattern := range patterns {
			if Canonical(pattern) != pattern {
				t.Errorf("%s can never match: spell it %s", pattern, Canonical(pattern))
			}
		}
	}
}
