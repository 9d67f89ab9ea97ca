package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/pprof/profile"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/report"
)

// stuckdump runs the command, which TestMain has put on the PATH.
func stuckdump(t *testing.T, stdin []byte, args ...string) (stdout []byte, stderr string, status int) {
	t.Helper()
	cmd := exec.Command("stuckdump", args...)
	var complaints strings.Builder
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &complaints
	stdout, err := cmd.Output()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return stdout, complaints.String(), cmd.ProcessState.ExitCode()
}

func reportOf(t *testing.T, stdin []byte, args ...string) (r report.Report) {
	t.Helper()
	stdout, stderr, _ := stuckdump(t, stdin, append(args, "--format", "json")...)
	if err := json.Unmarshal(stdout, &r); err != nil || len(r.Findings) == 0 {
		t.Fatalf("no findings: %v\n%s", err, stderr)
	}
	return r
}

func readForm(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(testdata, "forms", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryFormGivesTheSameFinding(t *testing.T) {
	paths, _ := filepath.Glob(testdata + "/forms/*.*")
	if len(paths) == 0 {
		t.Fatal("no forms")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			r := reportOf(t, nil, path)
			f := r.Findings[0]
			if f.Kind != diagnose.NetRead || f.Protocol != diagnose.HTTP || !strings.HasSuffix(f.Site.Func, ".syncInvoices") || f.Count != 1 {
				t.Errorf("first finding: %d of %s, %s, at %s", f.Count, f.Kind, f.Protocol, f.Site.Func)
			}
		})
	}
}

func TestWhatIsNoDumpIsNamed(t *testing.T) {
	for name, what := range map[string]string{
		"empty.txt": "empty", "heap-profile.txt": "heap", "jvm-threads.txt": "JVM", "login-page.html": "HTML",
	} {
		_, stderr, status := stuckdump(t, readForm(t, "refuse/"+name), "-")
		if status != exitError || !strings.Contains(stderr, what) || strings.Count(stderr, "\n") != 1 {
			t.Errorf("%s: status %d, %q; want one line with %q", name, status, stderr, what)
		}
	}
}

func TestDumpsInOneFileAreSamples(t *testing.T) {
	clean := readForm(t, "clean.txt")
	one := reportOf(t, clean, "-")
	three := reportOf(t, bytes.Repeat(append(clean, '\n'), 3), "-")
	if s := three.Sources; len(s) != 1 || s[0].Samples != 3 || s[0].Goroutines != one.Sources[0].Goroutines {
		t.Errorf("sources are %+v, want three samples of %+v", s, one.Sources[0])
	}
}

func TestPodsInOneFileStayApart(t *testing.T) {
	var log bytes.Buffer
	for line := range bytes.Lines(readForm(t, "clean.txt")) {
		for _, pod := range []string{"[pod/billing-a/app] ", "[pod/billing-b/app] "} {
			log.WriteString(pod)
			log.Write(line)
		}
	}
	r := reportOf(t, log.Bytes(), "-")
	if in := r.Findings[0].Sources; len(in) != 2 || !strings.Contains(in[0], "billing-a") || !strings.Contains(in[1], "billing-b") {
		t.Errorf("the hang is in %q, want both pods", in)
	}
}

func TestPprofOutputIsAProfile(t *testing.T) {
	stdout, _, status := stuckdump(t, readForm(t, "clean.txt"), "-", "--format", "pprof", "--min-wait", "0")
	p, err := profile.ParseData(stdout)
	if err != nil || status != exitStuck {
		t.Fatalf("status %d, %v", status, err)
	}
	if !slices.ContainsFunc(p.Sample, func(s *profile.Sample) bool { return s.HasLabel("kind", "net-read") }) {
		t.Error("no sample is tagged kind=net-read")
	}
}

func TestAnAlertAndADumpInOneLogAreOneHang(t *testing.T) {
	const alert = `{"level":"error","msg":"job is stuck","event":"overrun","incident":"a1","job":"sync-invoices","run":7,` +
		`"kind":"net-read","protocol":"http","site":"main.syncInvoices","location":"billing/main.go:14","count":1,"summary":"it waits"}` + "\n"
	r := reportOf(t, append([]byte(alert), readForm(t, "clean.txt")...), "-")
	if f := r.Findings[0]; len(r.Sources) != 1 || len(r.Events) != 1 || len(r.Findings) != 1 || f.Verdict != diagnose.Stuck || f.Job != "sync-invoices" {
		t.Errorf("got %d sources, %d events and findings %+v", len(r.Sources), len(r.Events), r.Findings)
	}
}
