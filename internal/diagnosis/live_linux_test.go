package diagnosis_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A hang is provoked for real, and diagnosed from a traceback and from a profile.
type hang struct {
	name string
	// set returns the call that hangs and the peer that it hangs on, if there is one.
	set      func(*scene) (func(context.Context), string)
	kind     diagnose.Kind
	protocol diagnose.Protocol
	// site ends the name of the site's function, unless that is the closure that set returns.
	site, what, evidence, peerState string
	root                            diagnose.Kind
	rootSite                        string
	honours                         diagnose.Answer
	// likely allows a peer that is only inferred, as it is where the compiler keeps no receiver.
	likely, owned bool
	// profileSaysLess is set where only a traceback holds the evidence for the kind or the root.
	profileSaysLess bool
}

func (h *hang) complaint(got diagnosis.RunFinding, peer string, full bool) string {
	f := got.Finding
	if f == nil {
		return "the run was not found"
	}
	var wrong []string
	expect := func(ok bool, format string, args ...any) {
		if !ok {
			wrong = append(wrong, "want "+fmt.Sprintf(format, args...))
		}
	}
	expect(strings.HasSuffix(f.Site.Func, h.site) && (h.site != "" || strings.Contains(f.Site.File, "hangs_")), "site %q", h.site)
	root := *cmp.Or(f.Root, &diagnose.Root{})
	if full || !h.profileSaysLess {
		expect(f.Kind == h.kind && f.Protocol == h.protocol, "%s/%s", h.kind, h.protocol)
		expect(strings.Contains(f.What, h.what), "what %q", h.what)
		expect(root.Kind == h.root && strings.HasSuffix(root.Site.Func, h.rootSite), "root %s at %q", h.root, h.rootSite)
		expect(h.honours == "" || f.HonoursContext == h.honours, "honours %s, not %s", h.honours, f.HonoursContext)
	}
	if full {
		expect(f.Root == nil || root.Inferred, "a root that is only inferred")
		expect(cmp.Or(f.Peer, f.LikelyPeer) == peer && (f.LikelyPeer == "" || h.likely || root.Inferred) && (f.Peer == "" || !root.Inferred), "peer %q, likely: %v", peer, h.likely)
		expect(strings.Contains(f.PeerState, h.peerState), "peer state %q", h.peerState)
		expect(strings.Contains(strings.Join(f.Evidence, " "), h.evidence), "evidence %q", h.evidence)
	} else {
		expect(f.Peer == "" && (f.LikelyPeer == "" || f.LikelyPeer == peer), "no peer but likely %q", peer)
	}
	owned := full && h.owned
	expect((len(got.Owned) > 0) == owned && (got.NotOwned == "") == owned, "owned: %v, not %v (%s)", owned, got.Owned, got.NotOwned)
	expect(!slices.ContainsFunc(got.Owned, func(s stackdump.Socket) bool { return s.Peer != peer }), "only connections to %s", peer)
	if wrong == nil {
		return ""
	}
	return fmt.Sprintf("traceback: %v; %s; got%s", full, strings.Join(wrong, "; "), list([]diagnose.Finding{*f}))
}

func TestLiveHangs(t *testing.T) {
	for _, h := range slices.Concat(socketHangs, httpHangs, goroutineHangs, libraryHangs) {
		t.Run(h.name, func(t *testing.T) {
			s := newScene(t)
			fn, peer := h.set(s)
			run := s.start("job", fn)
			var last *diagnose.Finding
			for _, format := range []stackdump.Format{stackdump.Traceback, stackdump.Profile} {
				eventually(t, func() string {
					got := diagnosis.Runs(dumpOf(t, format), []diagnosis.Run{run.now()})[0]
					if format == stackdump.Traceback {
						last = got.Finding
					}
					return h.complaint(got, peer, format == stackdump.Traceback)
				})
			}
			t.Log(last.Summary, "\n", last.Fix, "\n", last.Evidence)
			// What the finding says of the context is put to the test.
			run.cancel()
			if last.HonoursContext == diagnose.Yes && !run.endsWithin(patience) {
				t.Error("it is said to honour its context, but cancelling did not end it")
			}
			if last.HonoursContext == diagnose.No && run.endsWithin(30*time.Millisecond) {
				t.Error("it is said to ignore its context, but cancelling ended it")
			}
		})
	}
}
