package dumpops

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/stackdump"
)

func testdata(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../testdata", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// parseText returns the last sample in a text, with the leaks that the text lists.
func parseText(t *testing.T, text string) *stackdump.Dump {
	t.Helper()
	processes, err := stackdump.ParseAll(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	samples := WithLeaksAdopted(processes[0].Samples)
	if len(samples) != 1 {
		t.Fatalf("got %d samples, want 1", len(samples))
	}
	return samples[0]
}

// countsByStack sums the goroutines that have a label by their stack and job.
func countsByStack(d *stackdump.Dump) map[string]int {
	counts := map[string]int{}
	for _, g := range d.Goroutines {
		if job := g.Labels["job"]; job != "" {
			counts[job+"\n"+portableKey(g.Stack)] += g.Count
		}
	}
	return counts
}

func TestTheFormatsOfTheCorpusAgree(t *testing.T) {
	cases, _ := filepath.Glob("../../testdata/corpus/*/debug2.txt")
	labelled := 0
	for _, path := range cases {
		dir := "corpus/" + filepath.Base(filepath.Dir(path))
		text := testdata(t, dir+"/debug2.txt")
		traceback := parseText(t, text)
		listing := parseText(t, testdata(t, dir+"/debug1.txt"))
		proto := parseText(t, testdata(t, dir+"/profile.pb.gz"))
		if traceback.Format != stackdump.Traceback || listing.Format != stackdump.ProfileText || proto.Format != stackdump.Profile || proto.Time.IsZero() {
			t.Errorf("%s: formats are %s, %s and %s from %v", dir, traceback.Format, listing.Format, proto.Format, proto.Time)
		}
		if traceback.Partial() || listing.Partial() || proto.Partial() {
			t.Errorf("%s: losses %q, %q and %q", dir, traceback.Losses, listing.Losses, proto.Losses)
		}
		if want := strings.Count("\n"+text, "\ngoroutine "); traceback.Len() != want {
			t.Errorf("%s: read %d of %d goroutines", dir, traceback.Len(), want)
		}
		if strings.Contains(dir, "spin") || strings.Contains(dir, "busy") {
			continue // it moves between the three
		}
		want := countsByStack(proto)
		labelled += len(want)
		if got := countsByStack(listing); !maps.Equal(got, want) {
			t.Errorf("%s: debug=1 has %v, the profile %v", dir, got, want)
		}
		AdoptLabels(traceback, proto)
		for key, n := range countsByStack(traceback) {
			if n > want[key] {
				t.Errorf("%s: %d goroutines have a label that %d have in the profile: %s", dir, n, want[key], key)
			}
		}
	}
	if labelled == 0 {
		t.Error("nothing was compared")
	}
}

func TestAdoptLabelsOnlyBeyondDoubt(t *testing.T) {
	in := func(function string, count int, labels ...string) stackdump.Goroutine {
		g := stackdump.Goroutine{Count: count, Stack: &stackdump.Stack{Frames: []stackdump.Frame{NewFrame(function, "a.go", 1)}}, Labels: map[string]string{}}
		for _, label := range labels {
			key, value, _ := strings.Cut(label, "=")
			g.Labels[key] = value
		}
		return g
	}
	profile := &stackdump.Dump{Goroutines: []stackdump.Goroutine{
		in("main.alone", 1, "job=a", "slot=1"),
		in("main.twice", 1, "job=b", "slot=1"), in("main.twice", 1, "job=b", "slot=2"),
		in("main.mixed", 1, "job=c"), in("main.mixed", 1),
		in("main.grown", 1, "job=d"),
	}}
	d := &stackdump.Dump{Goroutines: []stackdump.Goroutine{
		in("main.alone", 1), in("main.twice", 1), in("main.mixed", 1), in("main.grown", 1), in("main.grown", 1), in("main.new", 1),
	}}
	AdoptLabels(d, profile)
	for i, want := range []map[string]string{{"job": "a", "slot": "1"}, {"job": "b"}, nil, nil, nil, nil} {
		if g := d.Goroutines[i]; !maps.Equal(g.Labels, want) {
			t.Errorf("%s has labels %v, want %v", g.Stack.Frames[0].Func, g.Labels, want)
		}
	}
	if len(profile.Goroutines[1].Labels) != 2 {
		t.Error("the profile was changed")
	}
}

func TestALeakProfileMarksTheDumpBesideIt(t *testing.T) {
	listing := func(profile string, count int) string {
		return fmt.Sprintf("%s profile: total %d\n%[2]d @ 0x1\n#\t0x1\tmain.send+0x1\ta.go:7\n\n", profile, count)
	}
	senders := "goroutine 1 [running]:\nmain.main()\n\ta.go:4 +0x1\n\n"
	for id := 20; id < 22; id++ {
		senders += fmt.Sprintf("goroutine %d [chan send]:\nmain.send()\n\ta.go:7 +0x1\ncreated by main.main\n\ta.go:3 +0x1\n\n", id)
	}
	for name, tc := range map[string]struct {
		text               string
		goroutines, leaked int
	}{
		"after a traceback":  {senders + listing("goroutineleak", 2), 3, 2},
		"only some of them":  {senders + listing("goroutineleak", 1), 3, 0},
		"before the profile": {listing("goroutineleak", 2) + listing("goroutine", 5), 5, 2},
	} {
		d, leaked := parseText(t, tc.text), 0
		for _, g := range d.Goroutines {
			if g.Leaked {
				leaked += g.Count
			}
		}
		if d.Len() != tc.goroutines || leaked != tc.leaked || d.Excerpt || d.Partial() {
			t.Errorf("%s: %d of %d leaked, excerpt %t, losses %q", name, leaked, d.Len(), d.Excerpt, d.Losses)
		}
	}
}
