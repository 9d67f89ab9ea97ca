package stackdump

import (
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/internal/logtext"
)

// endless repeats some text for ever, with %d counting up.
type endless struct {
	layout  string
	n       int
	pending []byte
}

func (e *endless) Read(p []byte) (int, error) {
	for len(e.pending) < len(p) {
		e.n++
		e.pending = append(e.pending, strings.ReplaceAll(e.layout, "%d", fmt.Sprint(e.n))...)
	}
	n := copy(p, e.pending)
	e.pending = append(e.pending[:0], e.pending[n:]...)
	return n, nil
}

func allocatedBy(f func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestEveryLimitEndsAnEndlessInput(t *testing.T) {
	small := defaultLimits
	small.Limits = logtext.Limits{Bytes: 4 << 20, GzipLayers: 3, GzipRatio: 500, GzipGrace: 64 << 10, Line: 1 << 20, Processes: 100}
	small.protoBytes, small.protoRecords.most, small.protoNumbers.most = 1<<20, 1000, 10_000
	small.goroutines.most, small.depth.most, small.distinctFrames.most, small.stackFrames.most, small.labels.most = 3000, 200, 1000, 2000, 1000
	repeat := func(start, layout string) io.Reader {
		return io.MultiReader(strings.NewReader(start), &endless{layout: layout})
	}
	proto := func(field string, n int) io.Reader {
		return strings.NewReader(encoded(profileOf("goroutine", 1)) + strings.Repeat(field, n))
	}
	const header, frame = "goroutine 2 [select]:\n", "main.f()\n\ta.go:1 +0x1\n"
	for i, tc := range []struct {
		input io.Reader
		want  string
	}{
		{repeat("", strings.Repeat(" ", 999)+"\n"), "over 4 MiB"},
		{repeat("", strings.Repeat("x", 999)), "a line is over 1 MiB"},
		{repeat("", "2026 stderr P "+strings.Repeat("x", 999)+"\n"), "a line is over 1 MiB"},
		{strings.NewReader(gzipOf(strings.Repeat("\n", 2<<20))), "500 times its size"},
		{strings.NewReader(gzipOf(gzipOf(gzipOf(gzipOf(header))))), "gzipped more than 3 times"},
		{repeat("", "goroutine %d [select]:\n"+frame), "3000 goroutines"},
		{repeat("goroutine profile: total 999999\n", "1 @ 0x1\n"), "3000 goroutines"},
		{repeat(header, frame), "a stack has over 200 frames"},
		{repeat("", header+"main.f%d()\n\ta.go:1 +0x1\n"), "1000 different frames"},
		{repeat("", header+strings.Repeat(frame, 50)+"main.f()\n\ta.go:%d +0x1\n"), "2000 frames in all"},
		{repeat("", "goroutine 2 [select] {n: %d}:\n"+frame), "1000 labels"},
		{repeat("", "pod-%d "+header), "100 processes"},
		{repeat("", "pod-%d stderr P x\n"), "100 processes"},
		{repeat(encoded(profileOf("goroutine", 1)), "\x48\x01"), "the profile is over 1 MiB"},
		{proto("\x12\x00", 2000), "1000 records"},
		{proto("\x12\x08"+strings.Repeat("\x1a\x00", 4), 900), "1000 labels"},
		{proto("\x22\x08"+strings.Repeat("\x22\x00", 4), 900), "1000 different frames"},
		{proto("\x12\x66\x0a\x64"+strings.Repeat("\x01", 100), 900), "10000 bytes"},
	} {
		if _, err := parse(tc.input, newTable(small)); !errors.Is(err, ErrTooLarge) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("case %d: got %v, want %q", i, err, tc.want)
		}
	}
}

func TestAHostileProfileIsRefusedBeforeItIsDecoded(t *testing.T) {
	input := encoded(profileOf("goroutine", 1)) + strings.Repeat("\x12\x00", defaultLimits.protoRecords.most)
	var err error
	allocated := allocatedBy(func() { _, err = Parse(strings.NewReader(input)) })
	if !errors.Is(err, ErrTooLarge) || allocated > 10*uint64(len(input)) {
		t.Errorf("got %v after allocating %d bytes for %d", err, allocated, len(input))
	}
}

func TestMemoryFollowsGoroutinesAndNotText(t *testing.T) {
	const goroutines, frames = 5000, 10
	frame := "example.com/" + strings.Repeat("long/", 30) + "name.f(0xc%d)\n\t/" + strings.Repeat("long/", 30) + "a.go:1 +0x1\n"
	var text strings.Builder
	for id := range goroutines {
		fmt.Fprintf(&text, "goroutine %d [select]:\n%s\n", id+2, strings.Repeat(fmt.Sprintf(frame, id), frames))
	}
	var d *Dump
	allocated := allocatedBy(func() { d = parseText(t, text.String()) })
	if d.Len() != goroutines || allocated > uint64(text.Len())/5 {
		t.Errorf("allocated %d bytes for %d goroutines in %d bytes of text", allocated, d.Len(), text.Len())
	}
}
