package diagnosis_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A recordedTruth is the truth.json that the recorder writes; testdata/recorded/README.md explains it.
type recordedTruth struct {
	Verdict   diagnose.Verdict  `json:"verdict"`
	Kind      diagnose.Kind     `json:"kind"`
	Protocol  diagnose.Protocol `json:"protocol"`
	RootKind  diagnose.Kind     `json:"root_kind"`
	Site      string            `json:"site"`
	Shared    bool              `json:"shared"`
	CtxVaries bool              `json:"ctx_varies"`
	CtxFrees  bool              `json:"ctx_frees"`
}

func TestRecorded(t *testing.T) {
	paths, err := filepath.Glob("../../testdata/recorded/*/truth.json")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no recordings: %v", err)
	}
	for _, path := range paths {
		dir := filepath.Dir(path)
		t.Run(filepath.Base(dir), func(t *testing.T) {
			var want recordedTruth
			text, err := os.ReadFile(path)
			if err == nil {
				err = json.Unmarshal(text, &want)
			}
			if err != nil {
				t.Fatal(err)
			}
			t.Run("traceback", func(t *testing.T) { want.checkTraceback(t, load(t, filepath.Join(dir, "debug2.txt.gz"))) })
			t.Run("profile", func(t *testing.T) { want.checkWait(t, load(t, filepath.Join(dir, "profile.pb.gz"))) })
		})
	}
}

// checkWait checks what both formats must get right.
func (want recordedTruth) checkWait(t *testing.T, dump *stackdump.Dump) diagnose.Finding {
	var found *diagnose.Finding
	for _, f := range process(dump).Findings {
		if f.Site.Func == want.Site {
			found = &f
		}
		own := strings.HasPrefix(f.Site.Func, "main.")
		if f.Verdict == diagnose.Stuck && (want.Verdict != diagnose.Stuck || !own && f.Kind != diagnose.Lock) {
			t.Errorf("false alarm: %s", f.Summary)
		} else if want.Verdict != diagnose.Stuck && !own {
			t.Errorf("a healthy library's own goroutine is listed: %s", f.Summary)
		}
	}
	if found == nil {
		t.Fatalf("no finding at %s", want.Site)
	}

	var rootKind diagnose.Kind
	if found.Root != nil {
		rootKind = found.Root.Kind
	}
	if found.Kind != want.Kind || found.Protocol != want.Protocol || rootKind != want.RootKind {
		t.Errorf("kind, protocol and root are %q %q %q, want %q %q %q", found.Kind, found.Protocol, rootKind, want.Kind, want.Protocol, want.RootKind)
	}
	if honours := want.honoursContext(); found.HonoursContext != honours {
		t.Errorf("honours context: %s, want %s", found.HonoursContext, honours)
	}
	return *found
}

func (want recordedTruth) honoursContext() diagnose.Answer {
	switch {
	case want.CtxVaries:
		return diagnose.NotKnown
	case want.CtxFrees:
		return diagnose.Yes
	}
	return diagnose.No
}

// checkTraceback adds what needs wait times and arguments. A recording is seconds old and has no
// socket table, so every wait is aged by an hour, and every socket that is waited on gets a peer.
func (want recordedTruth) checkTraceback(t *testing.T, dump *stackdump.Dump) {
	polled := map[uint64]bool{}
	for i := range dump.Goroutines {
		g := &dump.Goroutines[i]
		if g.State != "running" && g.State != "runnable" {
			g.Wait = time.Hour
		}
		if poll := g.Arg(0); g.State == "IO wait" && !polled[poll] && callsNet(g) {
			polled[poll] = true
			dump.Sockets = append(dump.Sockets, stackdump.Socket{
				Poll: poll, FD: i, Network: "tcp", Peer: fmt.Sprintf("192.0.2.1:%d", g.ID),
				TCP: &stackdump.TCPInfo{State: "established", SinceSent: time.Hour, SinceReceived: time.Hour},
			})
		}
	}
	found := want.checkWait(t, dump)
	if found.Verdict != want.Verdict {
		t.Errorf("verdict %s, want %s", found.Verdict, want.Verdict)
	}
	if want.RootKind != "" || want.Protocol == "" || (want.Kind != diagnose.NetRead && want.Kind != diagnose.NetWrite) {
		return
	}
	run := diagnosis.Runs(dump, []diagnosis.Run{{Goroutine: found.Goroutines[0], Overdue: true}})[0]
	if mayReset := len(run.Owned) > 0; mayReset == want.Shared {
		t.Errorf("connection may be reset: %t, though shared is %t (%s)", mayReset, want.Shared, run.NotOwned)
	}
}

func callsNet(g *stackdump.Goroutine) bool {
	return slices.ContainsFunc(g.Stack.Frames, func(f stackdump.Frame) bool { return f.Package == "net" })
}
