package inspect

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/stackdump"
)

func TestOnePassReadsAlertsAndDumps(t *testing.T) {
	dump, alerts := readForm(t, "clean.txt"), readForm(t, "../released/54e416d/alerts.log")
	for name, tc := range map[string]struct {
		input        []byte
		report, dump bool
	}{
		"dump":     {dump, false, true},
		"profile":  {readForm(t, "../corpus/tcp-read/profile.pb.gz"), false, true},
		"alerts":   {alerts, true, false},
		"incident": {readForm(t, "../released/54e416d/incident.json"), true, false},
		"both":     {slices.Concat(dump, []byte("\n"), alerts), true, true},
	} {
		r, processes, err := readBoth(bytes.NewReader(tc.input))
		if err != nil || (r != nil) != tc.report || (len(processes) == 1) != tc.dump {
			t.Errorf("%s: got %v, %d processes, error %v", name, r, len(processes), err)
		}
	}
	if _, _, err := readBoth(strings.NewReader("served\n")); !errors.Is(err, stackdump.ErrNoDump) {
		t.Errorf("neither: got %v", err)
	}
	if _, _, err := readBoth(strings.NewReader(`{"schema":1,"sources":[],"findings":[{`)); err == nil || !strings.Contains(err.Error(), "damaged or cut short") {
		t.Errorf("a cut report: got %v", err)
	}
}

func readForm(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("../../testdata/forms", name))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestALogWithTooManyAlertsIsRefusedBeforeItsEnd(t *testing.T) {
	var log bytes.Buffer
	for i := range 200_000 {
		fmt.Fprintf(&log, "event=slow incident=%d job=j\n", i)
	}
	if _, _, err := readBoth(&log); err == nil || !strings.Contains(err.Error(), "over 100,000 alerts") || log.Len() == 0 {
		t.Errorf("got %v, with %d bytes unread", err, log.Len())
	}
}
