package report

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/incidentdir"
)

func readFile(path string) *Report { return must(Read(bytes.NewReader(must(os.ReadFile(path))))) }

func fileName(e Event) string { return incidentdir.FileName(e.Job, e.Incident) }

func names(dir string) []string {
	var list []string
	for _, entry := range must(os.ReadDir(dir)) {
		list = append(list, entry.Name())
	}
	return list
}

func TestFileFollowsItsIncident(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "incidents")
	sink, path := must(NewFileSink(dir, FileLimits{})), filepath.Join(dir, fileName(overrun()))
	emit(t, sink, overrun(), Event{Type: Dropped, Count: 3})
	checkHang(t, readFile(path), diagnose.Stuck)

	// A sink keeps nothing in memory, so another can go on.
	emit(t, must(NewFileSink(dir, FileLimits{})), next(overrun(), Ended))
	checkHang(t, readFile(path), Over)
	checkGolden(t, "incident.json", string(must(os.ReadFile(path))))
	if got := names(dir); len(got) != 1 {
		t.Errorf("got files %q", got)
	}
	if file, parent := must(os.Stat(path)).Mode().Perm(), must(os.Stat(dir)).Mode().Perm(); runtime.GOOS != "windows" && (file != 0o600 || parent != 0o700) {
		t.Errorf("the file is %v in a directory that is %v", file, parent)
	}
}

// The files in testdata/v1 are never rewritten: users have files like them.
func TestVersion1AlwaysOpens(t *testing.T) {
	checkHang(t, readFile("testdata/v1/open.json"), diagnose.Stuck)
	checkHang(t, readFile("testdata/v1/ended.json"), Over)
}

func TestFileKeepsWhatAnAlertClips(t *testing.T) {
	dir, e := t.TempDir(), overrun()
	e.Finding.Stack = slices.Repeat(e.Finding.Stack, 50)
	emit(t, must(NewFileSink(dir, FileLimits{})), e, next(e, Ended))
	if got := readFile(filepath.Join(dir, fileName(e))).Findings[0].Stack; len(got) != len(e.Finding.Stack) {
		t.Errorf("got %d of %d frames", len(got), len(e.Finding.Stack))
	}
}

func TestFileNamesAreSafe(t *testing.T) {
	dir := t.TempDir()
	sink, jobs := must(NewFileSink(dir, FileLimits{})), []string{"../../up", `..\up`, "a/b", "a:b", "A:B", "", hostile, strings.Repeat("é", 1<<17)}
	for _, job := range jobs {
		emit(t, sink, Event{Type: Overrun, Job: job, Incident: "../" + job})
	}
	got, incidentName := names(dir), regexp.MustCompile(`^incident-[\w-]*-[0-9a-f]{16}\.json$`)
	if len(got) != len(jobs) || slices.ContainsFunc(got, func(name string) bool { return !incidentName.MatchString(name) || len(name) > 143 }) {
		t.Errorf("got files %q", got)
	}
}

func TestFileLimits(t *testing.T) {
	for _, limits := range []FileLimits{{MaxFiles: 3}, {MaxBytes: minFileBytes}} {
		dir := t.TempDir()
		age := func(name string, minutes int) {
			if err := os.Chtimes(filepath.Join(dir, name), time.Time{}, time.Now().Add(-time.Duration(minutes)*time.Minute)); err != nil {
				t.Fatal(err)
			}
		}
		foreign := []string{"notes.json", "incident-report.json", "incident-mine-0123456789abcdef.json"}
		for _, name := range append(foreign, ".incident-123.tmp") {
			if err := os.WriteFile(filepath.Join(dir, name), []byte("{}"), 0o600); err != nil {
				t.Fatal(err)
			}
			age(name, 1000)
		}
		sink, e := must(NewFileSink(dir, limits)), overrun()
		var written []string
		for i := range 30 {
			e.Incident = fmt.Sprint(i + 10)
			emit(t, sink, e)
			written = append(written, fileName(e))
			age(fileName(e), 30-i)
		}
		keep := limits.MaxFiles
		if keep == 0 {
			keep = int(limits.MaxBytes / must(os.Stat(filepath.Join(dir, fileName(e)))).Size())
		}
		if got, want := names(dir), slices.Sorted(slices.Values(append(written[30-keep:], foreign...))); !slices.Equal(got, want) {
			t.Errorf("%+v: got files %q, want %q", limits, got, want)
		}
	}
}

func TestLongIncidentStaysWithinItsSize(t *testing.T) {
	dir, e := t.TempDir(), overrun()
	e.Attrs = hostileEvent(strings.Repeat("x", 3000)).Attrs
	sink := must(NewFileSink(dir, FileLimits{MaxBytes: minFileBytes}))
	emit(t, sink, e)
	for range 18 {
		e = next(e, Overrun)
		emit(t, sink, e)
	}
	path := filepath.Join(dir, fileName(e))
	r := readFile(path)
	checkHang(t, r, diagnose.Stuck)
	note := fmt.Sprint(19-len(r.Events), " alerts after the first left out")
	if size := must(os.Stat(path)).Size(); size > minFileBytes || !r.Events[0].Time.Equal(noon) ||
		!r.Events[len(r.Events)-1].Time.Equal(e.Time) || !strings.HasPrefix(r.Sources[0].Notes[0], note) {
		t.Errorf("%d bytes, %d events, notes %q", size, len(r.Events), r.Sources[0].Notes)
	}

	e = hostileEvent(strings.Repeat("\x00", 100_000))
	emit(t, sink, e, next(e, Overrun), next(e, GaveUp))
	if size := must(os.Stat(filepath.Join(dir, fileName(e)))).Size(); size > minFileBytes {
		t.Errorf("an enormous diagnosis took %d bytes", size)
	}
}

func TestNewFileSinkRefuses(t *testing.T) {
	for dir, limits := range map[string]FileLimits{
		t.TempDir(): {MaxFiles: -1}, t.TempDir(): {MaxBytes: 100}, "": {}, "file.go/below": {},
	} {
		if _, err := NewFileSink(dir, limits); err == nil {
			t.Errorf("%q with %+v was accepted", dir, limits)
		}
	}
}
