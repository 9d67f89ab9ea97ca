package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

// Each folder of testdata/released has files that a release stored, and the findings that they open as.
func TestReleasedFilesStillOpen(t *testing.T) {
	paths, _ := filepath.Glob(testdata + "/released/*/*")
	paths = slices.DeleteFunc(paths, func(path string) bool { return filepath.Base(path) == "findings.json" })
	if len(paths) == 0 {
		t.Fatal("no released files")
	}
	for _, path := range paths {
		release, name := filepath.Split(path)
		t.Run(filepath.Base(release)+"/"+name, func(t *testing.T) {
			want := releasedFindings(t, release)[name]
			r := reportOf(t, nil, path)
			var got []string
			for _, f := range r.Findings {
				var root string
				if f.Root != nil {
					root = f.Root.Site.Func
				}
				got = append(got, fmt.Sprint([]any{f.Job, f.Verdict, f.Kind, f.Site.Func, f.Count, f.Peer, root}))
			}
			if slices.Sort(got); !slices.Equal(got, want) || r.Sources[0].Truncated {
				t.Errorf("from %+v\n got %q\nwant %q", r.Sources, got, want)
			}
			for _, format := range []string{"text", "html", "pprof"} {
				if stdout, stderr, status := stuckdump(t, nil, path, "--format", format); status != exitStuck || len(stdout) == 0 {
					t.Errorf("as %s: status %d, %s", format, status, stderr)
				}
			}
		})
	}
}

func TestAReleasedReportKeepsEveryField(t *testing.T) {
	paths, _ := filepath.Glob(testdata + "/released/*/report.json")
	if len(paths) == 0 {
		t.Fatal("no released reports")
	}
	for _, path := range paths {
		stored, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		written, _, _ := stuckdump(t, nil, path, "--format", "json")
		var before, after struct{ Findings []map[string]any }
		if err := errors.Join(json.Unmarshal(stored, &before), json.Unmarshal(written, &after)); err != nil {
			t.Fatal(err)
		}
		if len(before.Findings) == 0 || !reflect.DeepEqual(before, after) {
			t.Errorf("%s has\n%v\nand opens as\n%v", path, before, after)
		}
	}
}

// releasedFindings returns each file's findings, sorted: job, verdict, kind, site, count, peer and the root's site.
func releasedFindings(t *testing.T, release string) map[string][]string {
	data, err := os.ReadFile(filepath.Join(release, "findings.json"))
	if err != nil {
		t.Fatal(err)
	}
	var files map[string][][]any
	if err := json.Unmarshal(data, &files); err != nil {
		t.Fatal(err)
	}
	findings := map[string][]string{}
	for name, rows := range files {
		for _, row := range rows {
			findings[name] = append(findings[name], fmt.Sprint(row))
		}
		slices.Sort(findings[name])
	}
	return findings
}
