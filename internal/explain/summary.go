package explain

import (
	"cmp"
	"fmt"
	"path"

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
	wait := f.What + words.Around(", at ", located(f.Site), "")
	if f.Advancing {
		wait = "slow or looping, not hung in one call; now in " + wait
	}
	if len(f.Callers) > 0 {
		wait += ", called by " + located(f.Callers[0])
	}
	var root string
	if f.Root != nil {
		if root = "behind it"; f.Root.Inferred {
			root += ", it seems,"
		}
		root += " is " + located(f.Root.Site) + " in " + f.Root.What
	}
	return words.JoinSet("; ",
		words.Around("a panic in ", describe.ShortName(stackdump.Frame{Func: f.PanicSite}), ""),
		wait, root, f.Cause, words.Around("it waits on ", f.Resource, ""),
		words.JoinSet(" ", cmp.Or(words.Around("peer ", f.Peer, ""), words.Around("likely peer ", f.LikelyPeer, "")), f.PeerState))
}

func located(f stackdump.Frame) string {
	if f.File == "" {
		return describe.ShortName(f)
	}
	return fmt.Sprintf("%s (%s:%d)", describe.ShortName(f), path.Base(f.File), f.Line)
}
