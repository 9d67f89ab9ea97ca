package logtext

import (
	"bytes"
	"slices"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// A format is what a log puts before and after the lines of one source. Once one line has shown it,
// it comes off the following lines without a search.
type format struct {
	prefix, suffix pattern
	// quoted is set if what they enclose is a string with escapes.
	quoted bool
	// named is set if that string is the value of a JSON or logfmt field, and so no cell of a CSV file.
	named bool
	// example is the text that prefix was made from.
	example []byte

	outer  Source // of the text that holds these lines
	source Source
	// next is the index of the format that last followed this one.
	next  int
	batch *batch // nil until the source's process is known
}

// addFormat completes f from the prefix and suffix of one line, and looks for it in the lines to come.
func (l *layer) addFormat(f *format, prefix, suffix []byte) {
	const maxFormats = 64
	if len(prefix) > maxAffix || len(suffix) > maxAffix || l.innermost() {
		return
	}
	var varying []string
	if l.router != nil {
		if process, known := l.router.Process(f.source); known {
			varying = f.source.varying(process)
		}
	}
	f.prefix, f.suffix, f.example = newPattern(prefix, varying), newPattern(suffix, varying), bytes.Clone(prefix)
	if len(l.formats) == maxFormats {
		// So many that they hardly recur: a short list is quicker to miss in.
		l.formats, l.batches = l.formats[:0], nil
	}
	// A line must have one way in, or it could overtake others of its process.
	l.formats = slices.DeleteFunc(l.formats, func(old *format) bool {
		return old.outer == f.outer && !f.quoted && f.suffix.empty() && f.prefix.match(old.example) >= 0
	})
	l.recent, f.next = len(l.formats), len(l.formats)
	l.formats = append(l.formats, f)
}

// match returns the known format that a line has, or nil, and where its content starts and ends.
func (l *layer) match(outer Source, line []byte) (f *format, start, end int) {
	for i := range l.formats {
		at := l.guess(i)
		if f = l.formats[at]; f.outer != outer {
			continue
		}
		if start = f.prefix.match(line); start < 0 {
			continue
		}
		if end = f.suffixStart(line, start); end >= start {
			l.formats[l.recent].next, l.recent = at, at
			return f, start, end
		}
	}
	return nil, 0, 0
}

// matchTemplates is a quick match that looks only at prefixes, and misses those of an unusual shape.
func (l *layer) matchTemplates(outer Source, text []byte) (f *format, start int) {
	for i := range l.formats {
		at := l.guess(i)
		if f = l.formats[at]; f.outer != outer {
			continue
		}
		if start = f.prefix.matchTemplates(text); start >= 0 {
			l.formats[l.recent].next, l.recent = at, at
			return f, start
		}
	}
	return nil, 0
}

// guess returns the index of the nth format to try on the next line. The first is the one that came next last time.
func (l *layer) guess(n int) int {
	at := min(l.formats[l.recent].next, len(l.formats)-1) + n
	if at >= len(l.formats) {
		at -= len(l.formats)
	}
	return at
}

// suffixStart returns where the suffix starts in a line whose prefix ends at start, or -1.
func (f *format) suffixStart(line []byte, start int) int {
	if !f.quoted && f.suffix.empty() {
		return len(line)
	}
	line = line[:start+len(lex.TrimRight(line[start:]))]
	if f.quoted {
		if end := ClosingQuote(line, start); end+f.suffix.match(line[end:]) == len(line) && !lex.HasAt(line, start, drained) {
			return end
		}
		return -1
	}
	start = max(start, len(line)-maxAffix)
	first := []byte(f.suffix.parts[0].text)
	for end := len(line); end > start; {
		n := bytes.LastIndex(line[start:min(len(line), end-1+len(first))], first)
		if end = start + n; n >= 0 && end+f.suffix.match(line[end:]) == len(line) {
			return end
		}
	}
	return -1
}

// appendContent appends what is between the prefix of text's first line, which ends at start, and its suffix: unquoted,
// and with a newline. It returns the line's length, or zero unless it is in this format and holds one whole line.
func (f *format) appendContent(dst, text []byte, start int, split *splitLines) (longer []byte, n int) {
	// A line this long may be a record with a time of its own inside.
	const longLine = 2 << 10
	if f.named {
		// Most JSON and logfmt records need only this one pass.
		longer, n = appendSimpleString(dst, lex.FirstBytes(text[start:], longLine))
		n += start
		if length := f.suffix.match(text[n:]); length >= 0 && n+length < len(text) && text[n+length] == '\n' {
			longer, whole := split.endLine(longer, len(dst))
			return longer, (n + length + 1) * lex.CountOf(whole)
		}
	}
	end := len(text)
	if length := bytes.IndexByte(text[start:], '\n'); length >= 0 {
		end = start + length
	}
	if n = min(end+1, len(text)); f.quoted || !f.suffix.empty() {
		end = f.suffixStart(text[:end], start)
	}
	switch {
	case end < start || end-start > longLine:
		return nil, 0
	case !f.quoted:
		return append(append(dst, text[start:end]...), '\n'), n
	}
	longer = appendUnquoted(dst, text[start:end])
	if newline := bytes.IndexByte(longer[len(dst):], '\n'); newline >= 0 && len(dst)+newline < len(longer)-1 {
		return nil, 0
	}
	longer, whole := split.endLine(longer, len(dst))
	return longer, n * lex.CountOf(whole)
}
