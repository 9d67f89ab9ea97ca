package diagnose

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "write docs/kinds.md")

const kindsPage = "../docs/kinds.md"

var kindOrder = []Kind{NetRead, NetWrite, NetDial, DNS, PoolWait, Lock, WaitGroup, Cond, ChanSend, ChanReceive, Select, Sleep, Busy, Subprocess, FileIO, Cgo, Unknown}

// completedRules are the rows as findings can have them: in each way of being parked, and in each phase.
func completedRules() (all []*rule) {
	for i := range generalRules {
		all = append(all, generalRules[i].amended(&rule{library: "any"}))
		if bare := bareSocket[generalRules[i].on]; bare != nil {
			all = append(all, generalRules[i].amended(bare).amended(&rule{library: "a bare `net.Conn`"}))
		}
	}
	all = append(all, multiplexerRule("a client with no rule", onRead))
	rows := slices.Concat(buildingBlockRules, standardRules, httpRules, http2Rules, clientRules)
	for _, row := range rows {
		if row.span == plumbing || row.over != "" {
			continue
		}
		for _, general := range generalRules {
			if row.on&general.on == 0 && (row.on != 0 || general.on != onRead) {
				continue
			}
			r := general.amended(&describedDefaults).amended(&row)
			all = append(all, r)
			for _, h := range row.helpers {
				if h.phase != nil {
					all = append(all, r.amended(h.phase))
				}
			}
			if row.kind != "" {
				break
			}
		}
	}
	return all
}

func renderKinds() string {
	var b strings.Builder
	b.WriteString(`# Kinds of wait

<!-- Generated from the rule table by: go test ./diagnose -run TestKindsPage -update -->

Each finding has a ` + "`kind`" + `. This page says what each means, and lists the waits of that kind that
stuckdump recognises, with the fix that it gives for each.

- **Cancel** is ` + "`honours_context`" + `: whether cancelling ends the wait, provided that the context reached the call.
- **By age** says whether the wait is called ` + "`stuck`" + ` once it has lasted ` + "`--min-wait`" + `. The others may be endless by
  design, and are stuck only when a watchdog's limit or a test's timeout has passed.
  A request is not stuck by age if the functions that make it are named for a long poll, nor is a body of no stated length
  that a function named for a stream (tail, follow, watch, subscribe and the like) copies out.

`)
	for _, kind := range kindOrder {
		fmt.Fprintf(&b, "[%s](#%[1]s) ", kind)
	}
	b.WriteString("\n")
	cell := strings.NewReplacer("|", `\|`, "<", "&lt;", "*", `\*`).Replace
	byAge := map[span]string{endless: "no", plumbing: "no", ends: "yes", endsUnlessPoll: "unless it seems a long poll"}
	all := completedRules()
	for _, kind := range kindOrder {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n| Library | Wait | Cancel | By age | Fix |\n| --- | --- | --- | --- | --- |\n", kind, kinds[kind].meaning)
		seen := map[string]bool{}
		for _, r := range all {
			line := fmt.Sprintf("| %s | %s | %s | %s | %s |\n", r.library, cell(r.what), r.honours, byAge[r.span], cell(r.fix))
			if r.kind == kind && !seen[line] {
				seen[line] = true
				b.WriteString(line)
			}
		}
	}
	b.WriteString("\n## Libraries that are built on others\n\nTheir waits are those of the library beneath, with a fix of their own.\n\n| Library | Over | Fix |\n| --- | --- | --- |\n")
	for _, r := range libraryRules {
		if r.over != "" {
			fmt.Fprintf(&b, "| %s | %s | %s |\n", r.library, r.over, cell(cmp.Or(r.fix, "the same")))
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
		t.Errorf("%s is stale (%v); run: go test ./diagnose -run TestKindsPage -update", kindsPage, err)
	}
}

func TestEveryRowIsComplete(t *testing.T) {
	const fitsAReport = 260
	for _, r := range completedRules() {
		if !slices.Contains(kindOrder, r.kind) || r.what == "" || r.honours == "" || r.span == 0 || r.fix == "" || len(r.fix) > fitsAReport {
			t.Errorf("incomplete, or its fix is too long: %+v", *r)
		}
	}
	libraries := map[string]bool{}
	rows := slices.Concat(libraryRules, buildingBlockRules)
	for _, r := range rows {
		libraries[r.library] = true
	}
	for _, r := range rows {
		if r.library == "" || len(r.in) == 0 || r.over != "" && !libraries[r.over] {
			t.Errorf("it can never apply: %+v", r)
		}
		patterns := slices.Concat(r.in, r.with, r.heldBy, r.hooks)
		for _, h := range r.helpers {
			patterns = slices.Concat(patterns, h.in, h.with)
		}
		for _, pattern := range patterns {
			if canonical(pattern) != pattern {
				t.Errorf("%s can never match: spell it %s", pattern, canonical(pattern))
			}
		}
	}
}

func TestStandardRootsAreThoseOfThisGo(t *testing.T) {
	pc, _, _, _ := runtime.Caller(1)
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	dirs, err := os.ReadDir(filepath.Dir(filepath.Dir(file)))
	if err != nil || !filepath.IsAbs(file) {
		t.Skip("the standard library's source is not at hand")
	}
	for _, dir := range dirs {
		if name := dir.Name(); dir.IsDir() && !standardRoots[name] && name != "cmd" && name != "testdata" {
			t.Errorf("standardRoots lacks %s", name)
		}
	}
}
