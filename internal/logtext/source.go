package logtext

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// A Source is the words that a log puts around a line to say who wrote it, each followed by a space.
// It leaves out what changes from one line of a process to the next: times, counters and levels.
type Source string

// Words splits the source.
func (s Source) Words() []string {
	return strings.FieldsFunc(string(s), func(r rune) bool { return r == ' ' })
}

// Within reports whether every word of s is in other.
func (s Source) Within(other Source) bool {
	for _, word := range s.Words() {
		if !strings.Contains(" "+string(other), " "+word+" ") {
			return false
		}
	}
	return true
}

// SameBut reports whether s has the words of other, apart from the one given.
func (s Source) SameBut(other Source, word string) bool {
	return slices.Equal(s.Words(), slices.DeleteFunc(other.Words(), func(w string) bool { return w == word }))
}

// AnyWord stands in a source for a word that differs on every line.
const AnyWord = "*"

// varying returns the words of s in whose place its process has AnyWord.
func (s Source) varying(process Source) (words []string) {
	own, general := s.Words(), process.Words()
	for i := range min(len(own), len(general)) {
		if general[i] == AnyWord {
			words = append(words, own[i])
		}
	}
	return words
}

// maxAffix is how much of a prefix or a suffix is looked at.
const maxAffix = 2 << 10

var (
	numberChars = lex.NewCharset(lex.DigitChars + ".-+/_TZ")

	changingWords = wordSet(`jan feb mar apr may jun jul aug sep oct nov dec mon tue wed thu fri sat sun am pm
		trace debug info notice warn warning error err fatal panic critical default`)
	units = wordSet("ns us µs ms s m h")
	// A number after one of these names a process, where any other counts or measures something.
	numberedNames = wordSet("pid _pid proc process replica worker instance node pod shard rank")
	// The value of one of these fields is about the event, not about who logged it.
	eventFields = wordSet("msg message caller reason error err test")
)

func wordSet(words string) map[string]bool {
	set := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		set[word] = true
	}
	return set
}

func inSet(set map[string]bool, word []byte) bool {
	var lower [8]byte
	if len(word) > len(lower) {
		return false
	}
	for i, c := range word {
		if lower[i] = c; lex.Letters[c] {
			lower[i] |= 'a' - 'A'
		}
	}
	return set[string(lower[:len(word)])]
}

// A word is text[start:end] of a prefix or a suffix.
type word struct {
	start, end int
	// number is set if it is a time or a counter, and naming if it may name a process.
	number, naming bool
}

func splitWords(text []byte) iter.Seq[word] {
	return func(yield func(word) bool) {
		var previous []byte
		eventEnd := 0
		for i := 0; i < len(text); i++ {
			if !lex.WordChars[text[i]] {
				continue
			}
			w := word{start: i, end: lex.WordChars.Skip(text, i)}
			spelling := text[w.start:w.end]
			i = w.end
			if from, to, ok := numberIn(text, w, previous); ok {
				w = word{start: from, end: to, number: true}
			} else {
				w.naming = w.start >= eventEnd && !inSet(changingWords, spelling) && !isEventID(spelling)
			}
			if i > eventEnd && inSet(eventFields, spelling) {
				eventEnd = fieldValueEnd(text, i)
			}
			if previous = spelling; !yield(w) {
				return
			}
		}
	}
}

// numberIn finds the part of a word that is a time or a counter: "12.5" in "12.5ms", "1103" in glog's "I1103".
func numberIn(text []byte, w word, previous []byte) (from, to int, ok bool) {
	from = w.start
	if w.end-from == len("I1103") && strings.IndexByte("IWEF", text[from]) >= 0 || text[from] == '+' {
		from++
	}
	to = numberChars.Skip(text, from)
	if !lex.Digits.At(text, from) || to < w.end && !inSet(units, text[to:w.end]) {
		return 0, 0, false
	}
	whole := lex.Digits.Skip(text, w.start) == w.end
	bracketed := w.start > 0 && text[w.start-1] == '[' && lex.HasAt(text, w.end, "]") && (text[from] != '0' || w.end == from+1)
	pid := whole && (bracketed || inSet(numberedNames, previous))
	address := bytes.Count(text[from:to], []byte(".")) == 3
	return from, to, !pid && !address
}

var idChars = lex.NewCharset(lex.DigitChars + "abcdef-")

// isEventID reports whether a word is a UUID, or the id of a trace or a span.
func isEventID(word []byte) bool {
	return (len(word) == 16 || len(word) == 32 || len(word) == 36) && idChars.Skip(word, 0) == len(word)
}

// fieldValueEnd returns where the value ends of the JSON or logfmt field whose name ends at index i.
func fieldValueEnd(text []byte, i int) int {
	switch {
	case lex.HasAt(text, i, `":`):
		i = lex.SkipIndent(text, i+len(`":`))
	case lex.HasAt(text, i, "="):
		i++
	default:
		return i
	}
	if lex.HasAt(text, i, `"`) {
		return ClosingQuote(text, i+1)
	}
	return lex.WordChars.Skip(text, i)
}

// With adds the words of a line's prefix and suffix to the source of the text that holds the line.
func (s Source) With(prefix, suffix []byte) Source {
	// A record this rich has cursors and ids that no rule could tell from names, and may order
	// its fields anew on each line. But it also calls its origin by one of the usual names.
	const richRecord = 10 // fields
	affixes := [][]byte{lex.LastBytes(prefix, maxAffix), lex.FirstBytes(suffix, maxAffix)}
	rich := bytes.Count(affixes[0], []byte(`":`))+bytes.Count(affixes[1], []byte(`":`)) >= richRecord
	var words []string
	var field []byte
	for _, affix := range affixes {
		for w := range splitWords(affix) {
			spelling, isKey := affix[w.start:w.end], lex.HasAt(affix, w.end, `":`)
			switch {
			case rich && isKey:
				field = spelling
			case w.naming && (field == nil || namesOrigin(field)):
				words = append(words, string(spelling)+" ")
			}
		}
	}
	if rich {
		slices.Sort(words)
	}
	return s + Source(strings.Join(words, ""))
}

var originFields = strings.Fields("pod container host instance node replica task stream pid package service unit app process")

func namesOrigin(field []byte) bool {
	field = bytes.ToLower(field)
	return slices.ContainsFunc(originFields, func(name string) bool { return lex.Contains(field, name) })
}

// ProcessNames names each source by the words that set it apart from the others.
func ProcessNames(sources []Source) []string {
	uses := map[string]int{}
	for _, s := range sources {
		for _, word := range slices.Compact(slices.Sorted(slices.Values(s.Words()))) {
			uses[word]++
		}
	}
	const maxWords = 4
	names := make([]string, len(sources))
	for i, s := range sources {
		var own []string
		for _, word := range s.Words() {
			if word != AnyWord && uses[word] < len(sources) && len(own) < maxWords && !slices.Contains(own, word) {
				own = append(own, word)
			}
		}
		names[i] = strings.Join(own, " ")
	}
	return names
}
