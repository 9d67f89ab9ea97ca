package browsertest

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestRecordedHangs(t *testing.T) {
	paths, _ := filepath.Glob("../../testdata/corpus/*/debug2.txt*")
	if len(paths) == 0 {
		t.Fatal("the recorded dumps are missing")
	}
	for _, path := range paths {
		name := filepath.Base(filepath.Dir(path))
		t.Run(name, func(t *testing.T) {
			file, err := os.Open(path)
			if err != nil {
				t.Fatal(err)
			}
			defer file.Close()
			dump, err := stackdump.Parse(file)
			if err != nil {
				t.Fatal(err)
			}
			result := diagnosis.Process(diagnosis.Input{Samples: []*stackdump.Dump{dump}, MinWait: time.Minute})
			source := report.Source{Name: "debug2.txt", Goroutines: dump.Len(), Plumbing: result.Plumbing}
			page := openReport(t, &report.Report{Sources: []report.Source{source}, Findings: result.Findings})
			if first := slices.IndexFunc(result.Findings, func(f diagnose.Finding) bool { return f.Verdict == diagnose.Stuck || f.TooYoung }); first < 0 {
				contains(t, page.text("h1"), "Nothing is")
			} else {
				f := result.Findings[first]
				contains(t, page.text(".finding"), f.Site.Func, f.What, f.Fix)
				if page.count("#waits .arrow") == 0 {
					t.Error("the picture has no arrow")
				}
			}
			page.checkPictureFits()
			page.screenshot(name)
		})
	}
}
