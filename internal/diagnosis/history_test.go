package diagnosis_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

const sampleEvery = 5 * time.Second

// watch gives a history so many samples, and returns the first finding of each.
func watch(samples int, fill func(d *builder, sample int)) []diagnose.Finding {
	h := diagnosis.NewHistory(diagnosis.Input{MinWait: time.Minute})
	firsts := make([]diagnose.Finding, samples)
	for sample := range samples {
		d := newDump(stackdump.Traceback)
		d.Time = time.Unix(0, 0).Add(time.Duration(sample) * sampleEvery)
		fill(d, sample)
		h.Add(d.Dump)
		if findings := h.Diagnose().Findings; len(findings) > 0 {
			firsts[sample] = findings[0]
		}
	}
	return firsts
}

// expectStuckFrom checks the first sample that is stuck, or with -1 that none is. It must stay so, and its age never fall.
func expectStuckFrom(t *testing.T, name string, firsts []diagnose.Finding, want int) {
	t.Helper()
	got := slices.IndexFunc(firsts, func(f diagnose.Finding) bool { return f.Verdict == diagnose.Stuck })
	if got != want {
		t.Errorf("%s: stuck from sample %d, want %d: %s", name, got, want, list(firsts[max(got, want):][:1]))
		return
	}
	for i := got + 1; got >= 0 && i < len(firsts); i++ {
		if f := firsts[i]; f.Verdict != diagnose.Stuck || f.WaitSeconds < firsts[i-1].WaitSeconds || f.WaitApproximate {
			t.Errorf("%s: at sample %d, after %v s: %s", name, i, f.WaitSeconds, list(firsts[i:][:1]))
			return
		}
	}
}

var (
	sleeping = []string{"runtime.gopark", "time.Sleep"}
	dialling = []string{"internal/poll.runtime_pollWait", "internal/poll.(*FD).WaitWrite", "net.(*netFD).connect", "net.Dial"}
)

func parked(g *stackdump.Goroutine, parks int) *stackdump.Facts {
	g.Facts = &stackdump.Facts{Parks: uint8(parks)}
	return g.Facts
}

func TestAHistoryGivesFirmAges(t *testing.T) {
	firsts := watch(100, func(d *builder, sample int) {
		d.add("chan receive", under(receive, "main.main")...)
		if sample >= 3 {
			g := d.add("select", under(httpRequest, "main.load")...)
			g.Wait = time.Hour // as when the collector is off
			parked(g, 1)
		}
	})
	expectStuckFrom(t, "a request", firsts, 15)
	if got := firsts[99].WaitSeconds; got != 96*sampleEvery.Seconds() || !firsts[4].TooYoung || firsts[3].TooYoung {
		t.Errorf("it has waited %v s; too young at first sight %t, and at the next %t", got, firsts[3].TooYoung, firsts[4].TooYoung)
	}
}

func TestRetryLoops(t *testing.T) {
	// request is a call with a timeout of 8 s, on a new connection each time.
	request := func(d *builder, sample int, answered bool) {
		waited := time.Duration(sample%3+1) * 2 * time.Second
		facts := parked(d.add("IO wait", under(socketRead, "net/smtp.(*Client).cmd", "main.send", "main.run")...), sample)
		facts.Timeout = &stackdump.Timeout{Source: stackdump.SocketDeadline, In: 8*time.Second - waited}
		s := d.connect(1, "mail:25", waited, waited)
		s.Poll, s.Inode = 0x1000, uint64(100+sample)
		if answered {
			s = d.connect(1, "mail:25", 0, 0)
			s.Inode, s.TCP.BytesReceived = uint64(99+sample), 500
		}
	}
	pause := func(frames ...string) func(*builder, int) {
		return func(d *builder, sample int) { parked(d.add("sleep", under(sleeping, frames...)...), sample) }
	}
	dialsEvery := func(n int) func(*builder, int) {
		return func(d *builder, sample int) {
			if sample%n == 0 {
				parked(d.add("IO wait", under(dialling, "main.open", "main.run")...), sample)
			} else {
				pause("main.open", "main.run")(d, sample)
			}
		}
	}
	for _, c := range []struct {
		name string
		fill func(*builder, int)
		want int
	}{
		{"dials that time out", dialsEvery(2), 12},
		{"refused at once", pause("main.connectDB", "main.main"), 12},
		{"a library's backoff", pause("github.com/acme/backoff.Retry", "main.publish"), 12},
		{"requests that time out", func(d *builder, sample int) { request(d, sample, false) }, 14},
		{"slow requests that are answered", func(d *builder, sample int) { request(d, sample, true) }, -1},
		{"a poller that is now and then seen to dial", dialsEvery(25), -1},
		{"a poller", pause("main.poll", "main.run"), -1},
		{"a sweeper of failed work", pause("main.retryFailedOrders"), -1},
		{"a periodic helper", pause("github.com/acme/wait.BackoffUntil", "main.run"), -1},
		{"one order after another", func(d *builder, sample int) {
			pause("main.withRetry", fmt.Sprintf("main.ship %d", 16*(sample/3+1)), "main.run")(d, sample)
		}, -1},
		{"a stream inside a library's retries", func(d *builder, _ int) {
			d.add("select", "runtime.selectgo", "github.com/acme/rpc.recv", "github.com/acme/rpc.withRetry", "main.relay", "main.run")
		}, -1},
		{"a connection that is held open", func(d *builder, _ int) { d.add("select", "runtime.selectgo", "main.connect", "main.run") }, -1},
		{"a poller that is restarted if it fails", pause("main.poll", "github.com/acme/backoff.Retry", "main.run"), -1},
		{"a ticker", func(d *builder, sample int) {
			parked(d.add("chan receive", under(receive, "main.reconnect", "main.run")...), sample).Awaits = []stackdump.Object{
				{Kind: stackdump.Channel, Addr: 8, Timer: &stackdump.Timer{Period: time.Second}},
			}
		}, -1},
	} {
		firsts := watch(300, c.fill)
		expectStuckFrom(t, c.name, firsts, c.want)
		if last := firsts[299]; c.want >= 0 && (!last.Advancing || !strings.Contains(last.Fix, "limit on the tries") || !strings.Contains(last.Evidence[0], "retry loop")) {
			t.Errorf("%s: %s", c.name, list(firsts[299:]))
		}
	}
}

func TestOnlyANumberThatKeepsGrowingIsStuck(t *testing.T) {
	waiters := func(state string, frames []string, ids func(sample int) (from, to int)) func(*builder, int) {
		return func(d *builder, sample int) {
			for id, to := ids(sample); id < to; id++ {
				g := d.add(state, frames...)
				g.ID = uint64(id + 1)
				parked(g, 0)
			}
		}
	}
	leak := []string{"runtime.chansend1", "main.fetch.func1"}
	growing := func(sample int) (int, int) { return 0, 2 + 2*min(sample, 20) }
	firsts := watch(40, waiters("chan send", leak, growing))
	expectStuckFrom(t, "a leak", firsts, 12)
	if !slices.Contains(firsts[12].Evidence, "Their number keeps growing: from 2 to 26 over 13 samples.") {
		t.Error(firsts[12].Evidence)
	}
	for name, fill := range map[string]func(*builder, int){
		"a queue that moves": waiters("chan send", leak, func(sample int) (int, int) { return sample, 2 + 3*sample }),
		"a burst":            waiters("chan send", leak, func(sample int) (int, int) { return 0, 2 + 50*min(sample, 2) }),
		"a slow trickle":     waiters("chan send", leak, func(sample int) (int, int) { return 0, 2 + sample/3 }),
		"clients that come":  waiters("IO wait", under(socketRead, "main.serve"), growing),
		"subscribers":        waiters("chan receive", under(receive, "main.(*client).writePump"), growing),
	} {
		expectStuckFrom(t, name, watch(40, fill), -1)
	}
}

func TestBusyIsStuckOnlyInOneCall(t *testing.T) {
	running := func(digests func(sample int) []uint32, frames ...string) func(*builder, int) {
		return func(d *builder, sample int) {
			calls := digests(sample)
			state := []string{"running", "runnable", "semacquire"}[sample%3]
			parked(d.add(state, frames[len(frames)-len(calls):]...), sample).Calls = calls
		}
	}
	expectStuckFrom(t, "a spin that calls a library", watch(30, running(func(sample int) []uint32 {
		return []uint32{uint32(sample), 2, 1}[sample%2:]
	}, "strings.Index", "main.scan", "main.work")), 12)
	expectStuckFrom(t, "a worker that is never idle", watch(30, running(func(sample int) []uint32 {
		return []uint32{uint32(sample + 9), 2, 1}
	}, "main.compress", "main.work", "main.main")), -1)
	expectStuckFrom(t, "the same from stacks alone", watch(30, func(d *builder, _ int) { d.add("running", "main.compress", "main.work") }), -1)
}

func TestAPolledFileLockIsOneWait(t *testing.T) {
	firsts := watch(20, func(d *builder, sample int) {
		facts := parked(d.add("sleep", under(sleeping, "main.openStore")...), sample)
		facts.Timeout = &stackdump.Timeout{Source: stackdump.TimerDeadline, In: time.Millisecond}
		facts.Resource = &stackdump.Resource{Kind: stackdump.FileLock, Path: "/data/db", Polled: true, Process: &stackdump.Program{PID: 7, Name: "old"}}
	})
	expectStuckFrom(t, "a polled lock", firsts, 12)
	if f := firsts[19]; f.Kind != diagnose.FileIO || f.Resource != "the lock on /data/db, held by old (pid 7)" || f.TimesOut != nil {
		t.Errorf("%+v", f)
	}
}

func TestNoWaitAgesWhileTheProcessIsStopped(t *testing.T) {
	firsts := watch(40, func(d *builder, sample int) {
		d.Program = &stackdump.Program{PID: 42, State: stackdump.Sleeping}
		if sample >= 2 && sample < 30 {
			d.Program.State = stackdump.Stopped
		}
		parked(d.add("select", under(httpRequest, "main.load")...), 1)
	})
	expectStuckFrom(t, "stopped", firsts[:30], 2)
	expectStuckFrom(t, "continued", firsts[30:], -1)
	if f := firsts[29]; !strings.HasSuffix(f.NextStep, "kill -CONT 42") || !strings.Contains(f.Summary, "stopped by a signal") || f.WaitSeconds != 135 {
		t.Errorf("%+v", f)
	}
}

func TestAHistoryDoesNotGrow(t *testing.T) {
	h := diagnosis.NewHistory(diagnosis.Input{MinWait: time.Minute})
	heapAfter := func(from, to int) int64 {
		for sample := from; sample < to; sample++ {
			d := newDump(stackdump.Traceback)
			d.Time = time.Unix(int64(sample), 0)
			d.add("select", under(httpRequest, "main.load")...)
			d.add("chan receive", fmt.Sprint("main.task", sample)).ID = uint64(sample + 2)
			h.Add(d.Dump)
		}
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	before := heapAfter(0, 10)
	if grown := heapAfter(10, 3000) - before; grown > 1<<20 {
		t.Errorf("the heap grew by %d bytes", grown)
	}
	runtime.KeepAlive(h)
}
