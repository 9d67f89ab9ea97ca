package bench

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
	"github.com/stuckdump/stuckdump/internal/watch"
	"github.com/stuckdump/stuckdump/report"
)

func startTarget(b *testing.B, goroutines int) int {
	binary, err := memorytest.Build{}.In(filepath.Join(b.TempDir(), "target"))
	if err != nil {
		b.Fatal(err)
	}
	target := memorytest.Start(b, exec.Command(binary, "many", strconv.Itoa(goroutines)))
	target.Collect() // lets the crowd settle
	return target.PID
}

// BenchmarkWatchCPU reports the share of a CPU that the command takes, from its start, to watch 10,000
// goroutines with its default flags.
func BenchmarkWatchCPU(b *testing.B) {
	const period = 40 * time.Second
	command := filepath.Join(b.TempDir(), "stuckdump")
	if output, err := exec.Command("go", "build", "-C", "../..", "-o", command, "./cmd/stuckdump").CombinedOutput(); err != nil {
		b.Fatalf("%v\n%s", err, output)
	}
	pid := startTarget(b, 10_000)
	var cpu time.Duration
	for b.Loop() {
		cmd := exec.Command(command, "--watch", "--pid", strconv.Itoa(pid))
		if err := cmd.Start(); err != nil {
			b.Fatal(err)
		}
		time.Sleep(period)
		_ = cmd.Process.Signal(syscall.SIGTERM) // Wait tells if it had ended
		if err := cmd.Wait(); err != nil {
			b.Fatal(err)
		}
		cpu += cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()
	}
	b.ReportMetric(100*cpu.Seconds()/b.Elapsed().Seconds(), "%cpu")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkWatchPoll times one poll with its diagnosis, among 10,000 goroutines.
func BenchmarkWatchPoll(b *testing.B) {
	w := newWatcher(b, startTarget(b, 10_000), time.Minute)
	b.ReportAllocs()
	for b.Loop() {
		poll(b, w)
	}
}

// BenchmarkWatchMemory reports the live heap and the open descriptors after a tenth of the polls and
// after all of them. Both processes have hangs, so that incidents are open.
func BenchmarkWatchMemory(b *testing.B) {
	b.Run("steady,goroutines=10", func(b *testing.B) { measureGrowth(b, startTarget(b, 10), 100_000) })
	b.Run("churn,goroutines=10000", func(b *testing.B) { measureGrowth(b, startChurn(b), 2000) })
}

func startChurn(b *testing.B) int {
	cmd := exec.CommandContext(b.Context(), newToolbox(b, "./testdata/churn").path("churn"))
	_, stdinErr := cmd.StdinPipe()
	stdout, stdoutErr := cmd.StdoutPipe()
	if err := cmp.Or(stdinErr, stdoutErr, cmd.Start()); err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { _ = cmd.Wait() })
	if _, err := fmt.Fscan(stdout, new(string)); err != nil {
		b.Fatal(err)
	}
	return cmd.Process.Pid
}

func measureGrowth(b *testing.B, pid, polls int) {
	for b.Loop() {
		w := newWatcher(b, pid, time.Second)
		for n := 1; n <= polls; n++ {
			poll(b, w)
			if n == polls/10 || n == polls {
				runtime.GC()
				runtime.GC() // empties the pools
				var stats runtime.MemStats
				runtime.ReadMemStats(&stats)
				open, _ := filepath.Glob("/proc/self/fd/*")
				b.ReportMetric(float64(stats.HeapAlloc)/1024, "KiB-after-"+strconv.Itoa(n))
				b.ReportMetric(float64(len(open)), "fds-after-"+strconv.Itoa(n))
			}
		}
	}
	b.ReportMetric(0, "ns/op")
}

func newWatcher(b *testing.B, pid int, minWait time.Duration) *watch.Watcher {
	w := watch.NewWatcher(watch.Config{
		Options: inspect.Options{Interval: time.Second, Timeout: time.Minute, MinWait: minWait},
		Post:    func(report.Event) {}, Note: func(string) {},
	}, watch.Process(pid))
	b.Cleanup(w.Close)
	return w
}

func poll(b *testing.B, w *watch.Watcher) {
	if !w.Poll(context.Background()) {
		b.Fatal("the process could not be read")
	}
}
