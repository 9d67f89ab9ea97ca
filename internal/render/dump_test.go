package render

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/maruel/panicparse/v2/stack"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/stackdump"
)

// readBack writes d, and reads that with both parsers, which must find the same calls in it.
func readBack(t *testing.T, d *stackdump.Dump) (*stackdump.Dump, string) {
	t.Helper()
	var out strings.Builder
	if err := Dump(&out, d); err != nil {
		t.Fatal(err)
	}
	ours := must(stackdump.Parse(strings.NewReader(out.String())))
	theirs, rest, err := stack.ScanSnapshot(strings.NewReader(out.String()), io.Discard, &stack.Opts{})
	if err != io.EOF || len(rest) > 0 || len(theirs.Goroutines) != d.Len() || ours.Len() != d.Len() { //nolint:errorlint // It is never wrapped.
		t.Fatalf("of %d goroutines, we read %d; panicparse stopped with %v at %.200q", d.Len(), ours.Len(), err, rest)
	}
	for i, g := range theirs.Goroutines {
		for j, f := range ours.Goroutines[i].Stack.Frames {
			if call := g.Stack.Calls[j]; call.Func.Complete != f.Func || call.Line != f.Line || len(call.Args.Values) > 0 {
				t.Fatalf("panicparse read %v as %+v", f, call)
			}
		}
	}
	return ours, out.String()
}

func TestRecordedDumpsReadBack(t *testing.T) {
	paths := slices.Concat(must(filepath.Glob("../../testdata/corpus/*/debug2.txt*")), must(filepath.Glob("../../testdata/corpus/*/profile.pb.gz")))
	if len(paths) == 0 {
		t.Fatal("the recorded dumps are missing")
	}
	for _, path := range paths {
		want := must(stackdump.Parse(bytes.NewReader(must(os.ReadFile(path)))))
		got, text := readBack(t, want)
		if strings.Contains(text, "(0x") || strings.Contains(text, "{0x") {
			t.Errorf("%s has argument words", path)
		}
		at := 0
		for _, w := range want.Goroutines {
			g := got.Goroutines[at]
			at += w.Count
			if !slices.Equal(g.Stack.Frames, w.Stack.Frames) {
				t.Fatalf("%s: got %v, want %v", path, g.Stack.Frames, w.Stack.Frames)
			}
			header := func(g stackdump.Goroutine) string {
				return fmt.Sprint(g.ID, g.Parent, g.State, g.Wait, g.Stack.CreatedBy)
			}
			if want.Format == stackdump.Traceback && header(g) != header(w) {
				t.Fatalf("%s: got %s, want %s", path, header(g), header(w))
			}
		}
	}
}

func TestDumpKeepsVerdictsAndNoData(t *testing.T) {
	frames := []stackdump.Frame{
		dumpops.NewFrame("github.com/nats-io/nats%2ego.(*Conn).Flush", "/mod/nats.go", 5),
		dumpops.NewFrame("main.parse", "grammar.y", 7), dumpops.NewFrame("main.main", "/src/a\x1b[2J\n.go", 9),
	}
	d := &stackdump.Dump{Crash: stackdump.Crash{Kind: stackdump.Deadlock}, Goroutines: []stackdump.Goroutine{
		{ID: 1, Count: 1, State: "chan receive", Wait: 3 * time.Minute, Stack: &stackdump.Stack{Frames: frames}, Args: []uint64{0xc0ffee}, Labels: map[string]string{"user": "c0ffee"}},
		{ID: 7, Parent: 1, Count: 1, State: "select", Leaked: true, Stack: &stackdump.Stack{Frames: frames[:1], CreatedBy: frames[2], Elided: true}},
		{ID: 8, Count: 1, State: "running", Stack: &stackdump.Stack{}},
	}}
	got, text := readBack(t, d)
	first, second := got.Goroutines[0], got.Goroutines[1]
	if got.Crash.Kind != stackdump.Deadlock || first.Wait != 3*time.Minute || first.Stack.Frames[0] != frames[0] || !second.Leaked || !second.Stack.Elided {
		t.Errorf("got %+v from:\n%s", got, text)
	}
	if strings.Contains(text, "c0ffee") || strings.Contains(text, "\x1b") {
		t.Errorf("got %q", text)
	}
}
