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

type truth struct {
	Healthy   bool
	Job, Site string
	Goroutine uint64
	Kind      diagnose.Kind
	AlsoOK    []diagnose.Kind `json:"also_ok"`
	Protocol  diagnose.Protocol
	RootKind  diagnose.Kind `json:"root_kind"`
	RootSite  string        `json:"root_site"`
	Count     int
	CtxFrees  bool `json:"ctx_frees"`
}

// load parses the file with a name, zipped or not.
func load(t testing.TB, name string) *stackdump.Dump {
	t.Helper()
	matches, _ := filepath.Glob(name + "*")
	if len(matches) == 0 {
		t.Fatalf("no %s", name)
	}
	f, err := os.Open(matches[0])
	if err != nil {
		t.Fatal(err)
	}
	defer f.Close()
	dump, err := stackdump.Parse(f)
	if err != nil {
		t.Fatal(err)
	}
	return dump
}

func process(dumps ...*stackdump.Dump) diagnosis.Result {
	return diagnosis.Process(diagnosis.Input{Samples: dumps, MinWait: time.Minute})
}

func list(findings []diagnose.Finding) string {
	var b strings.Builder
	for _, f := range findings {
		fmt.Fprintf(&b, "\n%s %s/%s x%d job=%q %s %q", f.Verdict, f.Kind, f.Protocol, f.Count, f.Job, f.Summary, f.Evidence)
	}
	return b.String()
}

// The cases in which a format lacks the evidence for the root, or for the kind.
var (
	rootless = map[string][]string{"profile.pb": {"mutex-deadlock", "mutex-holder-in-read"}, "debug1.txt": {"mutex-deadlock", "mutex-holder-in-read"}}
	kindless = map[string][]string{"debug1.txt": {"busy-spin", "chan-nil", "chan-receive", "result-chan-read-child", "select", "select-ctx"}}
)

func TestCorpus(t *testing.T) {
	cases, err := os.ReadDir("../../testdata/corpus")
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range cases {
		dir := filepath.Join("../../testdata/corpus", c.Name())
		var want truth
		if data, err := os.ReadFile(filepath.Join(dir, "truth.json")); err != nil || json.Unmarshal(data, &want) != nil {
			t.Fatalf("%s has no readable truth.json: %v", dir, err)
		}
		for _, form := range []string{"debug2.txt", "profile.pb", "debug1.txt"} {
			t.Run(c.Name()+"/"+form, func(t *testing.T) {
				want := want
				if slices.Contains(rootless[form], c.Name()) {
					want.RootKind, want.RootSite = "", ""
				}
				if slices.Contains(kindless[form], c.Name()) {
					want.Kind, want.AlsoOK = diagnose.Unknown, nil
				}
				checkCase(t, load(t, filepath.Join(dir, form)), want)
			})
		}
	}
}

func checkCase(t *testing.T, dump *stackdump.Dump, want truth) {
	result := process(dump)
	defer func() {
		if t.Failed() {
			t.Log(list(result.Findings))
		}
	}()
	total := result.Plumbing
	for _, f := range result.Findings {
		total += f.Count
		if f.Verdict == diagnose.Stuck && want.Healthy {
			t.Errorf("false alarm: %s", f.Summary)
		}
	}
	if total != dump.Len() {
		t.Errorf("findings and plumbing count %d goroutines of %d", total, dump.Len())
	}
	if want.Healthy {
		return
	}
	at := slices.IndexFunc(result.Findings, func(f diagnose.Finding) bool { return f.Site.Func == want.Site })
	if at < 0 {
		t.Fatalf("no finding at %s", want.Site)
	}
	f := result.Findings[at]
	if f.Kind != want.Kind && !slices.Contains(want.AlsoOK, f.Kind) || f.Protocol != want.Protocol || f.Count != want.Count {
		t.Errorf("got %d × %s/%s, want %d × %s/%s", f.Count, f.Kind, f.Protocol, want.Count, want.Kind, want.Protocol)
	}
	root := diagnose.Root{}
	if f.Root != nil {
		root = *f.Root
	}
	if root.Kind != want.RootKind || root.Site.Func != want.RootSite {
		t.Errorf("root is %s at %q, want %s at %q", root.Kind, root.Site.Func, want.RootKind, want.RootSite)
	}
	if want.CtxFrees && f.HonoursContext == diagnose.No {
		t.Error("it is said to ignore its context, but cancelling freed it")
	}
	if dump.Format == stackdump.Traceback {
		if !slices.Contains(f.Goroutines, want.Goroutine) && want.Count == 1 {
			t.Errorf("goroutines are %v, want %d", f.Goroutines, want.Goroutine)
		}
	} else if f.Job != want.Job {
		t.Errorf("job is %q, want %q", f.Job, want.Job)
	}
	// Only the other party to the same hang may come before it.
	if at > 1 || at == 1 && f.Root == nil && !slices.Contains([]string{"main.netBalances", "main.(*rateBook).reprice"}, result.Findings[0].Site.Func) {
		t.Errorf("it is finding number %d", at+1)
	}
}

func TestRealPrograms(t *testing.T) {
	const dir = "../../../shared/real/"
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the dumps of real programs are not here")
	}
	for _, name := range []string{"etcd-idle/debug2.txt", "etcd-idle/profile.pb", "temporal-idle/sigquit.txt", "consul-watch/debug2.txt"} {
		result := process(load(t, dir+name))
		if len(result.Findings) == 0 || result.Findings[0].Verdict == diagnose.Stuck {
			t.Errorf("%s: want only waiting findings, got %s", name, list(result.Findings))
		}
		t.Log(name, list(result.Findings))
	}
	for name, want := range map[string]struct {
		kind diagnose.Kind
		site string
	}{
		"mc-upload-dead-peer":       {diagnose.NetWrite, "minio-go/v7.(*Client).do"},
		"kubectl-credential-plugin": {diagnose.Subprocess, "refreshCredsLocked"},
	} {
		findings := process(load(t, dir+name+"/debug2.txt")).Findings
		if f := findings[0]; f.Verdict != diagnose.Stuck || f.Kind != want.kind || !strings.HasSuffix(f.Site.Func, want.site) {
			t.Errorf("%s: %s", name, list(findings))
		}
	}
	for _, name := range []string{"debug2.txt", "profile.pb"} {
		findings := process(load(t, dir+"rclone-silent-server/"+name)).Findings
		f := findings[0]
		if f.Kind != diagnose.NetRead || f.Protocol != diagnose.HTTP || (f.Verdict == diagnose.Stuck) != (name == "debug2.txt") ||
			f.Site.Func != "github.com/rclone/rclone/backend/http.(*Fs).readDir" {
			t.Errorf("rclone %s: %s", name, list(findings))
		}
		t.Log(name, list(findings))
	}
}
