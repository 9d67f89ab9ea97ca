package main

import (
	"cmp"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump"
	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

// addedByMemory has the cases of which memory rightly says something else than the recording does: the
// root's kind, and a part of the fix. Every other case must get its recording's root and fix.
var addedByMemory = map[string]struct{ root, fix string }{
	// The call has a timeout already, in a setting that no rule names.
	"fasthttp-dial":          {fix: "shorten the timeout that is set on its connection"},
	"mongo-connect":          {fix: "shorten its timeout"},
	"nats-jetstream-publish": {fix: "shorten its timeout"},
	"other-cassandra":        {fix: "shorten its timeout"},
	"other-memcache":         {fix: "shorten the timeout that is set on its connection"},
	// It is caught in its own read, which has a deadline, or behind the pipeline's reader.
	"other-rueidis": {fix: "timeout"},
	// The program's own receive is fed by a goroutine of the library's.
	"amqp-consume-idle": {"chan-receive", "wait in a select"},
	"pq-listen-idle":    {"net-read", "wait in a select"},
	// These end by waiting on a channel that nothing else has.
	"http-clients-idle":          {fix: "have the sender send or close"},
	"mysql-idle":                 {fix: "have the sender send or close"},
	"rpc-idle":                   {fix: "have the sender send or close"},
	"grpc-graceful-stop-handler": {"chan-receive", "on every path, its errors included; or call GracefulStop on another goroutine"},

	"singleflight-follower": {"net-read", "pass the job's context down"},
}

// checkFromMemory checks that the facts of memory hide nothing that the recording gets right.
func checkFromMemory(t *testing.T, c hangCase, r *recording) {
	read, got := findingAt(t, r.Findings, r.Site), r.Alert
	if string(read.Verdict) != c.want.Verdict {
		t.Errorf("the process's verdict is %s: %s %q", read.Verdict, read.Summary, read.Evidence)
	}
	if got.Site.Func != r.Site {
		got = read // a server's handler, which is not the run's goroutine
	}
	want, added := addedByMemory[c.name]
	if !added {
		want.root, want.fix = c.want.RootKind, recordedFix(t, c.name)
	}
	root := cmp.Or(got.Root, &diagnose.Root{})
	if string(got.Kind) != c.want.Kind || string(root.Kind) != want.root || want.root == c.want.RootKind && string(got.Protocol) != c.want.Protocol {
		t.Errorf("want %s/%s behind %q, got %s/%s: %s", c.want.Kind, c.want.Protocol, want.root, got.Kind, got.Protocol, got.Summary)
	}
	if !strings.Contains(asInMain(got.Fix), want.fix) {
		t.Errorf("the fix is %q, want %q", got.Fix, want.fix)
	}
	if got.ContextReached != nil && *got.ContextReached != r.CtxFrees || got.NeverEnds || got.Advancing {
		t.Errorf("cancelling frees it: %t; got %s", r.CtxFrees, must(json.Marshal(got)))
	}
}

func recordedFix(t *testing.T, name string) string {
	file := must(os.Open(filepath.Join(recordedDir, name, "debug2.txt.gz")))
	defer file.Close()
	return findingAt(t, stuckdump.Diagnose(must(stackdump.Parse(file)), time.Minute), savedTruth(t, name).Site).Fix
}

func findingAt(t *testing.T, findings []diagnose.Finding, site string) *diagnose.Finding {
	t.Helper()
	i := slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Site.Func == site })
	if i < 0 {
		t.Fatalf("no finding at %s", site)
	}
	return &findings[i]
}

// asInMain undoes a test binary's calling package main by its import path.
func asInMain(text string) string { return strings.Replace(text, "recorder.", "main.", 1) }
