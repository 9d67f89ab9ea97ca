package stackdump

import (
	"bytes"
	"slices"
	"strings"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/internal/logtext"
)

// A crashNotice is the message that a dying process prints before its goroutines.
type crashNotice struct {
	Crash
	source logtext.Source
	line   int // the position at which it came
	// listing is set once a test's timeout has begun to list the running tests.
	listing bool
}

// crashNotices are the latest few, which await their goroutines.
type crashNotices []*crashNotice

// noticeReach is how many other lines may come between a message and its first goroutine.
const noticeReach = 100

// crashSigns start the messages. SIGQUIT asks for a dump, and is listed to set an earlier message aside.
var crashSigns = []struct {
	text string
	kind CrashKind
}{
	{"fatal error: all goroutines are asleep", Deadlock},
	{"throw: all goroutines are asleep", Deadlock},
	{testTimeoutSign, TestTimeout},
	{"fatal error: ", Fatal},
	{"panic: ", Panic},
	{"SIGSEGV: segmentation violation", Fatal},
	{"SIGBUS: bus error", Fatal},
	{"SIGQUIT: quit", 0},
}

const testTimeoutSign = "panic: test timed out after "

var (
	leadingDuration = lex.Regexp(`^([\d.]+(h|ms|m|s|µs|ns))+`)
	runningTest     = lex.Regexp(`((?:Test|Fuzz|Example)[^\s"\\]*) \((?:\d+[hm])*\d+s\)`)
)

// indexCrash finds the first of crashSigns in a line. The index is -1 if there is none.
func indexCrash(line []byte) (kind CrashKind, index int) {
	index = -1
	if !lex.Contains(line, "panic: ") && !lex.Contains(line, "fatal error: ") && !lex.Contains(line, "throw: ") && !lex.Contains(line, "SIG") {
		return 0, index
	}
	for _, sign := range crashSigns {
		if i := bytes.Index(line, []byte(sign.text)); i >= 0 && (index < 0 || i < index) {
			kind, index = sign.kind, i
		}
	}
	return kind, index
}

// read notes what a line that is no row says of a crash. The line may still be escaped.
func (notices *crashNotices) read(outer logtext.Source, line []byte, number int) {
	const kept = 64
	if sign, i := indexCrash(line); i >= 0 {
		from := outer.With(line[:i], nil)
		if text := bytes.LastIndexByte(line[:i], '"') + 1; text > 0 {
			from = outer.With(line[:text], line[logtext.ClosingQuote(line, i):]).With(line[text:i], nil)
		}
		n := &crashNotice{Crash: Crash{Kind: sign}, source: from, line: number}
		if sign == TestTimeout {
			n.After, _ = time.ParseDuration(string(leadingDuration().Find(line[i+len(testTimeoutSign):])))
		}
		*notices = append((*notices)[max(0, len(*notices)-kept):], n)
	}
	for _, n := range slices.Backward(*notices) {
		if number-n.line > noticeReach {
			break
		}
		if n.Kind == TestTimeout && n.marks(outer, line) {
			n.readTests(line, number)
			break
		}
	}
}

// marks reports whether a line has the words that the log put around the message.
func (n *crashNotice) marks(outer logtext.Source, line []byte) bool {
	return !slices.ContainsFunc(n.source.Words(), func(word string) bool {
		return !lex.Contains(line, word) && !strings.Contains(string(outer), word)
	})
}

func (n *crashNotice) readTests(line []byte, number int) {
	const maxTests = 1000
	if _, list, found := bytes.Cut(line, []byte("running tests:")); found {
		n.listing, line = true, list
	}
	if n.listing {
		for _, match := range runningTest().FindAllSubmatch(line, maxTests-len(n.Tests)) {
			n.Tests, n.line = append(n.Tests, string(match[1])), number
		}
	}
}

// take returns the crash that a header begins. A message with words before it that the header lacks,
// such as "recovered from", is the program's own or another process's.
func (notices *crashNotices) take(marked func(logtext.Source) bool, number int) (crash Crash) {
	*notices = slices.DeleteFunc(*notices, func(n *crashNotice) bool {
		if number-n.line > noticeReach {
			return true
		}
		own := marked(n.source)
		if own {
			crash = n.Crash
		}
		return own
	})
	return crash
}

// confirmedBy holds a message against the goroutines that follow it, since a program can log the same words.
func (c Crash) confirmedBy(goroutines []Goroutine) Crash {
	first := &goroutines[0]
	if first.ID == 0 && len(goroutines) > 1 {
		first = &goroutines[1]
	}
	var innermost string
	if frames := first.Stack.Frames; len(frames) > 0 {
		innermost = frames[min(len(frames)-1, lex.CountOf(frames[0].Func == "runtime.gopanic"))].Func
	}
	active := first.State == "running" || first.State == "syscall"
	switch {
	case first.State == "running" && strings.HasPrefix(innermost, "testing.(*M).startAlarm."):
		c.Kind = TestTimeout // even if the message was left out
	case innermost == "runtime/debug.Stack", strings.HasPrefix(innermost, "runtime/pprof."):
		return Crash{}
	}
	if active && c.Kind != 0 && c.Kind != Deadlock {
		c.Goroutine = first.ID
	}
	return c
}
