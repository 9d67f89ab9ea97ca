package stackdump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/pprof/profile"
)

// ErrNoDump is matched by the error for input that holds no goroutine dump.
var ErrNoDump = errors.New("not a goroutine dump")

// Parse reads a dump in any form. Of several, it returns the last sample of the first process.
func Parse(r io.Reader) (*Dump, error) {
	processes, err := ParseAll(r)
	if err != nil {
		return nil, err
	}
	samples := processes[0].Samples
	return samples[len(samples)-1], nil
}

var (
	headerLine = regexp.MustCompile(`^goroutine (\d+) [^\[]*\[([^,\]]*?)(?:, (\d+) minutes)?(?:, [^\]{]*?)?(?: labels:(\{.*\}))?\](?: (\{.*\}))?:$`)
	fileLine   = regexp.MustCompile(`^\t(.*):(\d+)`)
)

// ParseAll reads every process and sample in the input.
func ParseAll(r io.Reader) ([]Process, error) {
	data, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	d := &Dump{Format: Traceback}
	if bytes.HasPrefix(data, []byte{0x1f, 0x8b}) {
		p, err := profile.ParseData(data)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoDump, err)
		}
		d.Format, d.Time = Profile, time.Unix(0, p.TimeNanos)
		for _, s := range p.Sample {
			g := Goroutine{Count: int(s.Value[0]), Stack: &Stack{}, Labels: map[string]string{}}
			for k, v := range s.Label {
				g.Labels[k] = v[0]
			}
			for _, loc := range s.Location {
				for _, l := range loc.Line {
					g.Stack.Frames = append(g.Stack.Frames, NewFrame(l.Function.Name, l.Function.Filename, int(l.Line)))
				}
			}
			g.Stack.Elided = len(g.Stack.Frames) >= profileDepth
			d.Goroutines = append(d.Goroutines, g)
		}
		data = nil
	}
	g, call := &Goroutine{Stack: &Stack{}}, ""
	start := func(next Goroutine) {
		next.Stack = &Stack{}
		d.Goroutines = append(d.Goroutines, next)
		g = &d.Goroutines[len(d.Goroutines)-1]
	}
	for line := range strings.SplitSeq(string(data), "\n") {
		if strings.HasPrefix(line, "goroutine profile:") {
			d.Format = ProfileText
		} else if count, _, ok := strings.Cut(line, " @ 0x"); ok && d.Format == ProfileText {
			n, _ := strconv.Atoi(count)
			start(Goroutine{Count: n})
		} else if labels, ok := strings.CutPrefix(line, "# labels: "); ok {
			g.Labels, _, _ = parseLabels(labels)
		} else if f := strings.Fields(line); len(f) == 4 && f[0] == "#" {
			if m := fileLine.FindStringSubmatch("\t" + f[3]); m != nil {
				n, _ := strconv.Atoi(m[2])
				symbol, _, _ := strings.Cut(f[2], "+0x")
				g.Stack.Frames = append(g.Stack.Frames, NewFrame(symbol, m[1], n))
			}
		} else if m := headerLine.FindStringSubmatch(line); m != nil {
			id, _ := strconv.ParseUint(m[1], 10, 64)
			minutes, _ := strconv.Atoi(m[3])
			labels, _, _ := parseLabels(m[4] + m[5])
			start(Goroutine{ID: id, Count: 1, State: m[2], Wait: time.Duration(minutes) * time.Minute, Labels: labels})
		} else if strings.HasSuffix(line, "elided...") {
			g.Stack.Elided = true
		} else if m := fileLine.FindStringSubmatch(line); m == nil {
			call = line
		} else if n, _ := strconv.Atoi(m[2]); strings.HasPrefix(call, "created by ") {
			symbol, parent, _ := strings.Cut(call[len("created by "):], " in goroutine ")
			g.Parent, _ = strconv.ParseUint(parent, 10, 64)
			g.Stack.CreatedBy = NewFrame(symbol, m[1], n)
		} else if open := strings.LastIndexByte(call, '('); open > 0 {
			word := strings.TrimLeft(call[open+1:], "{")
			arg, _ := strconv.ParseUint(word[:max(0, strings.IndexAny(word, ",})"))], 0, 64)
			g.Args = append(g.Args, arg)
			g.Stack.Frames = append(g.Stack.Frames, NewFrame(call[:open], m[1], n))
		}
	}
	if len(d.Goroutines) == 0 {
		return nil, ErrNoDump
	}
	shared := map[string]*Stack{}
	for i := range d.Goroutines {
		g := &d.Goroutines[i]
		key := fmt.Sprint(*g.Stack)
		if shared[key] == nil {
			shared[key] = g.Stack
		}
		g.Stack = shared[key]
	}
	return []Process{{Samples: []*Dump{d}}}, nil
}
