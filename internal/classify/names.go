package classify

import (
	"path"
	"slices"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// NamedLongPoll reports whether the functions on the stack of a request say that it is meant to wait.
func (k *Class) NamedLongPoll() bool {
	return slices.ContainsFunc(k.Symbols, func(s *Symbol) bool {
		return s.Origin != Standard && s.Origin != Own && (s.mentions("longpoll", "long_poll", "blockingquery", "getupdates") ||
			pollPackages[path.Base(s.Pkg)] && s.mentions("watch", "poll") || s.Origin == Dependency && s.Method() == "Watch")
	}) || k.Rule.Span == rules.EndsUnlessPoll && k.named(func(s *Symbol) bool {
		return s.mentions("poll", "watch", "subscribe", "listen", "campaign")
	}) || k.relaysStream()
}

var pollPackages = set("watch longpoll")

// CopiesUnsizedBody reports whether a body that is not seen to have a stated length is being copied out.
func (k *Class) CopiesUnsizedBody() bool {
	return k.Rule.MidAnswer && rules.CopyOut.Among(k.Names[:k.Reach]) && !rules.SizedBody.Among(k.Names[:k.Reach])
}

// relaysStream reports whether such a copy is made by a function that is named for a stream, or by a
// goroutine that was started only to copy it or to throw it away.
func (k *Class) relaysStream() bool {
	return k.CopiesUnsizedBody() && (k.Foreign || rules.Discard.Among(k.Names) && !k.CalledByProgram() ||
		k.NamedStream() || k.named(func(s *Symbol) bool { return hasAny(wordsOf(s.Name), relayWords) }))
}

var relayWords = set("stream events logs feed")

// NamedStream reports whether the functions around a read say that it is meant to go on for ever.
func (k *Class) NamedStream() bool {
	return k.named(func(s *Symbol) bool { return hasAny(wordsOf(s.Name), streamWords) })
}

// NamesStream is NamedStream for a finding's site and its callers.
func NamesStream(site stackdump.Frame, callers []stackdump.Frame) bool {
	says := func(f stackdump.Frame) bool { return hasAny(wordsOf(f.Func), streamWords) }
	return says(site) || slices.ContainsFunc(callers[:min(len(callers), nearestCallers)], says)
}

// nearestCallers is how many callers of a site may say by their names what it does.
const nearestCallers = 2

var streamWords = set("subscribe subscriber subscription consume consumer watch watcher tail follow listen listener pump sse")

// named reports whether the site, one of its nearest callers, or a library that it calls has such a name.
func (k *Class) named(says func(*Symbol) bool) bool {
	return slices.ContainsFunc(k.Symbols[:min(k.Reach+1+nearestCallers, len(k.Symbols))], func(s *Symbol) bool {
		return s.Origin != Standard && s.Origin != Own && says(s)
	})
}

// namedRetry reports whether the function that waits is named for the tries of one call. A goroutine's
// own function with such a name, or a loop, is one that sweeps up for ever.
func (k *Class) namedRetry() bool {
	if k.Foreign || k.Described || k.Inner > k.Reach {
		return false
	}
	at := k.Inner
	if at < k.Entry() && hasAny(wordsOf(k.Symbols[at].Name), pauseWords) && !hasAny(wordsOf(k.Symbols[at].Name), retryWords) {
		at++
	}
	words := wordsOf(k.Symbols[at].Name)
	// A select in a function that connects is mostly the wait for the connection to end.
	return (hasAny(words, retryWords) || k.Park == rules.OnSleep && hasAny(words, connectWords)) &&
		(at < k.Reach || k.CalledByProgram() && at < k.Entry()) && !hasAny(words, loopWords)
}

var (
	retryWords   = set("retry retries backoff")
	connectWords = set("connect reconnect dial redial")
	pauseWords   = set("sleep wait pause delay")
	loopWords    = set("loop worker forever until")
)

func hasAny(words []string, among map[string]bool) bool {
	return slices.ContainsFunc(words, func(word string) bool { return among[word] })
}
