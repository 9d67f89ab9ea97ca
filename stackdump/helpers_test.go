package stackdump

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func testdata(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("..", "testdata", path))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func parseText(t testing.TB, text string) *Dump {
	t.Helper()
	d, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatalf("Parse: %v", err)
	}
	return d
}

func parseAllText(t testing.TB, text string) []Process {
	t.Helper()
	processes, err := ParseAll(strings.NewReader(text))
	if err != nil {
		t.Fatalf("ParseAll: %v", err)
	}
	return processes
}

// must is for writes to memory.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func gzipOf(text string) string {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write([]byte(text))
	must(errors.Join(err, w.Close()))
	return zipped.String()
}

func describeGoroutine(g Goroutine) string {
	return fmt.Sprintf("%d<%d x%d %q %v %q %x %v", g.ID, g.Parent, g.Count, g.State, g.Wait, g.Labels, g.Args, *g.Stack)
}

// wantSame fails unless got is whole, and has exactly the goroutines of want.
func wantSame(t testing.TB, got, want *Dump) {
	t.Helper()
	if got.Partial() || got.Format != want.Format || len(got.Goroutines) != len(want.Goroutines) {
		t.Fatalf("got a %s of %d with losses %q, want a whole %s of %d",
			got.Format, len(got.Goroutines), got.Losses, want.Format, len(want.Goroutines))
	}
	for i := range want.Goroutines {
		if g, w := describeGoroutine(got.Goroutines[i]), describeGoroutine(want.Goroutines[i]); g != w {
			t.Fatalf("goroutine at index %d:\n got %s\nwant %s", i, g, w)
		}
	}
}

// wantSamples fails unless the process has exactly the samples that the texts give by themselves.
func wantSamples(t testing.TB, p Process, texts ...string) {
	t.Helper()
	if len(p.Samples) != len(texts) {
		t.Fatalf("process %q has %d samples, want %d", p.Name, len(p.Samples), len(texts))
	}
	for i, text := range texts {
		wantSame(t, p.Samples[i], parseText(t, text))
	}
}

func onlyProcess(t testing.TB, text string) Process {
	t.Helper()
	processes := parseAllText(t, text)
	if len(processes) != 1 {
		t.Fatalf("got %d processes, want 1; the first two are %q and %q", len(processes), processes[0].Name, processes[1].Name)
	}
	return processes[0]
}

// goroutineIn returns the first goroutine that is in a function, or nil.
func goroutineIn(d *Dump, function string) *Goroutine {
	for i := range d.Goroutines {
		for _, f := range d.Goroutines[i].Stack.Frames {
			if strings.HasSuffix(f.Func, function) {
				return &d.Goroutines[i]
			}
		}
	}
	return nil
}
