package stackdump

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/internal/logtext"
	"github.com/stuckdump/stuckdump/internal/words"
)

// Text is read in one pass, through these stages:
//
//	logtext  undoes a log's prefixes, strings, escapes and splits
//	finder   finds the row in each line, and decides which process wrote it
//	stream   builds that process's goroutines, and divides them into dumps

func readText(input logtext.Text, t *table) ([]Process, error) {
	head, _ := input.Peek(sniffSize)
	head = bytes.Clone(head)
	f := &finder{table: t, router: router{bySource: map[logtext.Source]*stream{}, varying: map[int][]bool{}}}
	f.scanner = logtext.NewScanner(f, t.limit.Limits)
	f.scanner.Rejoin = new(rejoiner).join
	size, midLine, readErr := f.scanner.Scan(input)
	cutShort := readErr != nil
	if cutShort && !logtext.EndedEarly(readErr) {
		return nil, readError(readErr)
	}
	processes, err := f.processes(midLine)
	switch {
	case err != nil:
		return nil, err
	case len(processes) == 0 && cutShort:
		return nil, readError(readErr)
	case len(processes) > 0 && !slices.ContainsFunc(processes, hasFrames) && f.folded == 0:
		return nil, noDump("the first lines of goroutines, with no frames that can be read", "copy the whole dump, with its line breaks")
	case !slices.ContainsFunc(processes, hasFrames) && f.folded > 0:
		return nil, noDump("a dump on one line, with no sure sign of where its lines ended", "save it again with its line breaks")
	case len(processes) == 0:
		return nil, refusal(head, f.sawFrames())
	}
	for _, p := range processes {
		last := p.Samples[len(p.Samples)-1]
		if cutShort {
			last.Losses = append(last.Losses, fmt.Sprintf("the input is cut or corrupt after %d bytes of text (%v)", size, readErr))
		} else if size == pprofCut && last.Format == Traceback {
			last.Losses = append(last.Losses, "the dump is cut at 64 MiB, where Go's debug=2 handler stops; the profile (debug=0) has every goroutine")
		}
		for _, d := range p.Samples {
			d.Excerpt = d.Excerpt || d.Partial()
		}
	}
	return processes, nil
}

func hasFrames(p Process) bool {
	return slices.ContainsFunc(p.Samples, func(d *Dump) bool {
		return slices.ContainsFunc(d.Goroutines, func(g Goroutine) bool { return len(g.Stack.Frames) > 0 })
	})
}

// processes finishes the streams. Tracebacks of a single goroutine count as dumps only if there are no others.
func (f *finder) processes(midLine bool) ([]Process, error) {
	var whole, loneOnly []*stream
	lone := 0
	for _, s := range f.streams {
		if len(f.streams) == 1 {
			s.release()
		}
		s.finish(midLine && s == f.latest)
		if s.reversed {
			return nil, fmt.Errorf("%w: %w", ErrNoDump, logtext.ErrReversed)
		}
		lone += len(s.lone) + lex.CountOf(s.held != nil && s.held.kind == headerRow)
		if len(s.dumps) > 0 {
			whole = append(whole, s)
		} else if len(s.lone) > 0 {
			s.dumps = s.lone
			loneOnly = append(loneOnly, s)
		}
	}
	if len(whole) == 0 {
		whole, lone = loneOnly, 0
	}
	sources := make([]logtext.Source, len(whole))
	for i, s := range whole {
		sources[i] = s.source
	}
	var processes []Process
	for i, name := range logtext.ProcessNames(sources) {
		processes = append(processes, Process{Name: name, Samples: leakProfilesFirst(whole[i].dumps)})
	}
	if len(processes) > 0 {
		last := processes[0].Samples[len(processes[0].Samples)-1]
		if lone > 0 {
			last.Notes = append(last.Notes, fmt.Sprintf("left out %s of a single goroutine, as a recovered panic prints", words.Plural(lone, "traceback")))
		}
		if f.folded > 0 {
			last.Notes = append(last.Notes, fmt.Sprintf("left out %s on one line, with no sure sign of where its lines ended", words.Plural(f.folded, "dump")))
		}
		if f.sawFrames() {
			last.Notes = append(last.Notes, "left out frames that follow no goroutine's first line")
		}
	}
	return processes, f.table.err
}

func (f *finder) sawFrames() bool { return slices.ContainsFunc(f.streams, (*stream).onlyFrames) }

// onlyFrames reports whether a finished stream had frames, but no goroutine to put them in.
func (s *stream) onlyFrames() bool { return len(s.dumps) == 0 && s.lostFrames }
