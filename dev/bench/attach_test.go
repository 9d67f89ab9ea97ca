//go:build linux && (amd64 || arm64)

package bench

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
)

// BenchmarkAttach times the two commands as they list the stacks of a running process. stall-ms is
// the target's longest stall during one look, as a median; "nobody" waits as long as stuckdump took.
func BenchmarkAttach(b *testing.B) {
	dir := b.TempDir()
	binary, err := memorytest.Build{}.In(filepath.Join(dir, "target"))
	if err != nil {
		b.Fatal(err)
	}
	command := filepath.Join(dir, "stuckdump")
	build := exec.Command("go", "build", "-o", command, "./cmd/stuckdump")
	build.Dir = "../.."
	if output, err := build.CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	for _, size := range []int{1_000, 100_000} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			target := memorytest.Start(b, exec.Command(binary, "many", strconv.Itoa(size)))
			target.Collect() // lets the sleepers settle
			pid := strconv.Itoa(target.PID)
			var took time.Duration
			read := func(b *testing.B, pid string) {
				lookAt(b, target, func() {
					output, _ := exec.Command(command, "--pid", pid, "--samples", "1", "--all").CombinedOutput()
					if !bytes.Contains(output, []byte("main.recurse")) {
						b.Fatalf("no stacks in:\n%.2000s", output)
					}
				})
			}
			b.Run("stuckdump", func(b *testing.B) {
				read(b, pid)
				took = b.Elapsed() / time.Duration(b.N)
			})
			// The same work on another process shows what any neighbour on the machine costs the target.
			b.Run("reading-a-twin", func(b *testing.B) {
				twin := memorytest.Start(b, exec.Command(binary, "many", strconv.Itoa(size)))
				twin.Collect()
				read(b, strconv.Itoa(twin.PID))
				b.ReportMetric(0, "ns/op")
			})
			b.Run("nobody", func(b *testing.B) {
				lookAt(b, target, func() { time.Sleep(max(took, time.Millisecond)) })
				b.ReportMetric(0, "ns/op")
			})
			b.Run("dlv", func(b *testing.B) { lookAt(b, target, func() { listWithDelve(b, dir, pid, size) }) })
		})
	}
}

func lookAt(b *testing.B, target *memorytest.Target, look func()) {
	var stalls []time.Duration
	target.LongestStall()
	for b.Loop() {
		look()
		b.StopTimer()
		stalls = append(stalls, target.LongestStall())
		b.StartTimer()
	}
	slices.Sort(stalls)
	b.ReportMetric(stalls[len(stalls)/2].Seconds()*1000, "stall-ms")
}

func listWithDelve(b *testing.B, configDir, pid string, goroutines int) {
	dlv := exec.Command("dlv", "attach", pid, "--allow-non-terminal-interactive")
	dlv.Env = append(os.Environ(), "XDG_CONFIG_HOME="+configDir, "TERM=dumb")
	// The last line declines to kill the process.
	dlv.Stdin = strings.NewReader("goroutines -t 100\nquit\nn\n")
	output, err := dlv.CombinedOutput()
	if listed := bytes.Count(output, []byte(" in main.sleep\n")); err != nil || listed != goroutines {
		b.Fatalf("dlv, which must be on PATH, listed %d stacks: %v\n%.2000s", listed, err, output)
	}
}
