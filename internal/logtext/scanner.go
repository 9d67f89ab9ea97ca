package logtext

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// A Finder reads one kind of text out of a log. The lines that it is given are valid only during the call.
type Finder interface {
	// Read takes the lines at the start of text that need nothing undone, and returns the rest.
	Read(from Source, text []byte) (rest []byte)
	// Shows reports whether text, however it is escaped, holds some of what is sought.
	Shows(text []byte) bool
	// Unfold returns the lines that are written from index start of one line, with no quotes around them, or nil.
	Unfold(line []byte) (start int, lines []byte)
	// Search takes a line that has no encoding left. If it finds what is sought in line[start:end],
	// what is around that will be taken off the lines to come.
	Search(from Source, line []byte) (start, end int, found bool)
	// Err returns what must stop the scan, or nil.
	Err() error
}

// A Router is a Finder that keeps the output of each process apart. It is given many lines at a time.
type Router interface {
	Finder
	// Process returns the source under which the lines from this one are kept, if any are.
	Process(from Source) (Source, bool)
	// Rename gives a source, and those inside it, their final name.
	Rename(from, to Source)
	// Timed returns how the lines start whose time it will ask for.
	Timed() []string
}

// maxNesting is how many encodings deep a Scanner looks. A JSON logger's field, in a container's log,
// in a log store's export, with colours and a prefix, is five.
const maxNesting = 8

// A Scanner hands the lines of a log to a Finder.
type Scanner struct {
	// Rejoin, if it is set, mends each block of lines that Scan reads. last is set for the final one.
	Rejoin func(text []byte, last bool) []byte
	// Line is the line being read, with all that the log put around it. It is nil among many lines.
	Line []byte
	// Records counts the records that have held several lines each.
	Records int

	finder      Finder
	router      Router // nil if the finder is none
	timed       []string
	timedStarts lex.Charset
	limit       Limits

	unfinished partialLine // one that is longer than a block
	outermost  layer
	queue      queue // between that layer and the next

	err     error
	stopped atomic.Bool // by err, or by the finder's
}

// NewScanner returns a Scanner at the start of a log. One with a Router is used through Scan, and any other through Lines and Close.
func NewScanner(f Finder, limit Limits) *Scanner {
	s := &Scanner{finder: f, limit: limit}
	if router, ok := f.(Router); ok {
		s.router, s.timed = router, router.Timed()
	}
	for _, start := range s.timed {
		s.timedStarts[start[0]] = true
	}
	s.outermost.Scanner = s
	s.unfinished.reader, s.queue.read = &s.outermost, s.outermost.inner().readLines
	return s
}

// Lines reads some whole lines.
func (s *Scanner) Lines(text []byte) { s.outermost.readLines("", text) }

// Close reads the split lines whose ends never came, and returns what stopped the scan, if anything did.
func (s *Scanner) Close() error {
	s.outermost.flushSplitLines()
	return cmp.Or(s.err, s.finder.Err())
}

func (s *Scanner) checkErr() {
	if s.err != nil || s.finder.Err() != nil {
		s.stopped.Store(true)
	}
}

func (s *Scanner) withinLine(n int) bool {
	if n > s.limit.Line && s.err == nil {
		s.err = TooLarge("a line is over %d MiB long", s.limit.Line>>20)
	}
	return n <= s.limit.Line
}

var timestamp = lex.Regexp(`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)`)

// Time returns the time that the log gives the current line, if it gives one with a zone.
func (s *Scanner) Time() time.Time {
	const reach = 256
	stamp := timestamp().Find(lex.FirstBytes(s.Line, reach))
	if stamp == nil {
		stamp = timestamp().Find(lex.LastBytes(s.Line, reach))
	}
	taken, _ := time.Parse(time.RFC3339, string(stamp))
	return taken
}
