package explain

import (
	"fmt"
	"path"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/describe"
	"github.com/stuckdump/stuckdump/internal/words"

	"github.com/stuckdump/stuckdump/internal/rules"
	"github.com/stuckdump/stuckdump/stackdump"
)

// What is a wait in a phrase.
func What(r *rules.Rule) string {
	if r == rules.Crashed {
		return r.What
	}
	return r.Title() + ": " + r.What
}

// Summary is one sentence with the wait, the site, the root and the peer.
func Summary(f *diagnose.Finding) string {
	var b strings.Builder
	b.WriteString(words.Around("a panic in ", describe.ShortName(stackdump.Frame{Func: f.PanicSite}), "; "))
	if f.Advancing {
		b.WriteString("slow or looping, not hung in one call; now in ")
	}
	b.WriteString(f.What)
	if f.Site.Func != "" {
		b.WriteString(", at " + located(f.Site))
	}
	if len(f.Callers) > 0 {
		b.WriteString(", called by " + located(f.Callers[0]))
	}
	if f.Root != nil {
		b.WriteString("; behind it")
		if f.Root.Inferred {
			b.WriteString(", it seems,")
		}
		b.WriteString(" is " + located(f.Root.Site) + " in " + f.Root.What)
	}
	b.WriteString(words.Around("; ", f.Cause, "") + words.Around("; it waits on ", f.Resource, ""))
	switch {
	case f.Peer != "":
		b.WriteString("; peer " + f.Peer)
	case f.LikelyPeer != "":
		b.WriteString("; likely peer " + f.LikelyPeer)
	}
	if f.PeerState != "" {
		b.WriteString(" " + f.PeerState)
	}
	return b.String()
}

func located(f stackdump.Frame) string {
	if f.File == "" {
		return describe.ShortName(f)
	}
	return fmt.Sprintf("%s (%s:%d)", describe.ShortName(f), path.Base(f.File), f.Line)
}

// Panic describes a run that panicked at a site.
func Panic(site stackdump.Frame) (what, summary, fix string) {
	at := describe.ShortLocation(site)
	return "a run panicked", describe.ShortName(site) + " panicked at " + at, "fix the panic at " + at + "; its value is in the log of whatever recovered it"
}
