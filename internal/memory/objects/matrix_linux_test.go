//go:build matrix

package objects_test

import (
	"go/version"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
)

// TestEveryRelease allows an old release fewer facts, and no wrong one. See matrix.sh.
func TestEveryRelease(t *testing.T) {
	for _, command := range strings.Fields(os.Getenv("STUCKDUMP_GO_COMMANDS")) {
		cmd := exec.Command(command, "version")
		cmd.Dir, cmd.Env = t.TempDir(), append(os.Environ(), "GOROOT=", "GOTOOLCHAIN=local", "GOENV=off")
		banner, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		release := regexp.MustCompile(`go1\.\d+`).FindString(string(banner))
		t.Run(release, func(t *testing.T) {
			for name, got := range readScenes(t, memorytest.Build{Go: command, Flags: []string{"-ldflags=-s -w"}}.StartScenes(t, release)) {
				switch want := scenes[name]; {
				case got == want:
				case version.Compare(release, "go1.26") < 0 && saysLess(got, want):
					t.Logf("%s: only %q", name, got)
				default:
					t.Errorf("%s:\n got %q\nwant %q", name, got, want)
				}
			}
		})
	}
}

// saysLess allows a timeout to be unknown, and a proven use to be missing or only in reach.
func saysLess(got, want truth) bool {
	for other := range strings.SplitSeq(got.others, ", ") {
		if other != "" && !strings.HasSuffix(other, " reaches") && !slices.Contains(strings.Split(want.others, ", "), other) {
			return false
		}
	}
	got.awaits, want.awaits = strings.ReplaceAll(got.awaits, " unsearched", ""), strings.ReplaceAll(want.awaits, " unsearched", "")
	for _, fact := range []string{" stopped", " unreachable"} {
		if !strings.Contains(got.awaits, fact) {
			want.awaits = strings.ReplaceAll(want.awaits, fact, "")
		}
	}
	return (got.awaits == want.awaits || got.timeout == "unknown" && got.awaits == timers.ReplaceAllString(want.awaits, "")) &&
		(got.timeout == want.timeout || got.timeout == "unknown")
}

var timers = regexp.MustCompile(`( done)? in \dh( every \dh)?`)
