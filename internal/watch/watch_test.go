package watch

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stuckdump/stuckdump/internal/dumpops"
	"github.com/stuckdump/stuckdump/internal/inspect"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/stackdump"
)

const interval = 5 * time.Second

// A fakeHost is the processes of one name, as a test has them behave, and what is said of them.
type fakeHost struct {
	t         *testing.T
	mu        sync.Mutex
	processes map[int]*fakeProcess
	events    []report.Event
	notes     []string
	err       error
	stop      func()
}

type fakeProcess struct {
	*fakeHost
	pid int
	// waiters has, by goroutine id, the function that waits for a mutex.
	waiters  map[uint64]string
	err      error
	searches int
}

func (p *fakeProcess) open() *target {
	return &target{pid: p.pid, dump: p.dump, findOwners: func(context.Context, *stackdump.Dump) { p.searches++ }, close: func() {}}
}

func (p *fakeProcess) dump(context.Context) (*stackdump.Dump, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.processes[p.pid] != p {
		return nil, goneError{errors.New("it has exited")}
	}
	dump := &stackdump.Dump{Format: stackdump.Traceback, Time: time.Now(), Program: &stackdump.Program{PID: p.pid, Name: "billing"}}
	for _, id := range slices.Sorted(maps.Keys(p.waiters)) {
		stack := &stackdump.Stack{CreatedBy: dumpops.NewFrame("main.main", "/src/main.go", 9), Frames: []stackdump.Frame{
			dumpops.NewFrame("sync.runtime_SemacquireMutex", "/go/src/runtime/sema.go", 77),
			dumpops.NewFrame("sync.(*Mutex).lockSlow", "/go/src/sync/mutex.go", 171),
			dumpops.NewFrame("sync.(*Mutex).Lock", "/go/src/sync/mutex.go", 90),
			dumpops.NewFrame(p.waiters[id], "/src/main.go", 20),
		}}
		g := stackdump.Goroutine{ID: id, Count: 1, State: "sync.Mutex.Lock", Stack: stack}
		// The runtime stamps a wait within a few minutes.
		if age := time.Since(stampEpoch); age >= 3*time.Minute {
			g.Wait = age.Truncate(time.Minute)
		}
		dump.Goroutines = append(dump.Goroutines, g)
	}
	return dump, p.err
}

// stampEpoch is when a synctest bubble's clock starts.
var stampEpoch = time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)

func watchFakeHost(t *testing.T, once bool, pids ...int) *fakeHost {
	s := &fakeHost{t: t, processes: map[int]*fakeProcess{}}
	for _, pid := range pids {
		s.start(pid)
	}
	source := Source{name: "billing", once: once,
		list: func() (ids []int, err error) {
			s.do(func() { ids = slices.Sorted(maps.Keys(s.processes)) })
			if ids == nil {
				err = errors.New("there is no such process")
			}
			return ids, err
		},
		open: func(id int) (t *target, _ error) {
			s.do(func() { t = s.processes[id].open() })
			return t, nil
		},
	}
	ctx, cancel := context.WithCancel(t.Context())
	s.stop = func() { cancel(); synctest.Wait() }
	go func() {
		s.err = watchAll(ctx, Config{
			Options: inspect.Options{Interval: interval, Timeout: time.Second, MinWait: time.Minute},
			Post:    func(e report.Event) { s.do(func() { s.events = append(s.events, e) }) },
			Note:    func(note string) { s.do(func() { s.notes = append(s.notes, note) }) },
		}, []Source{source})
	}()
	time.Sleep(time.Second)
	return s
}

func (s *fakeHost) do(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *fakeHost) start(pid int) {
	s.do(func() { s.processes[pid] = &fakeProcess{fakeHost: s, pid: pid, waiters: map[uint64]string{}} })
}

func (s *fakeHost) exit(pid int) { s.do(func() { delete(s.processes, pid) }) }

func (s *fakeHost) hang(pid int, id uint64, site string) {
	s.do(func() { s.processes[pid].waiters[id] = site })
}

// free ends the wait of that goroutine in every process.
func (s *fakeHost) free(id uint64) {
	s.do(func() {
		for _, p := range s.processes {
			delete(p.waiters, id)
		}
	})
}

var runWord = regexp.MustCompile(`\brun(s|ning)?\b`)

// expect lets time pass, and returns the alerts of that time, which must be those that are described.
func (s *fakeHost) expect(d time.Duration, want ...string) (events []report.Event) {
	s.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	s.do(func() { events, s.events = s.events, nil })
	var got []string
	for _, e := range events {
		if text := e.String() + "\n" + e.Summary; !e.CountsGoroutines || runWord.MatchString(text) {
			s.t.Errorf("an alert speaks of runs: %s", text)
		}
		line := string(e.Type)
		if e.Finding != nil {
			line += " " + e.Finding.Site.Func
		}
		if e.Reminder {
			line += " again"
		}
		if e.Remaining > 0 {
			line += fmt.Sprint(" remaining ", e.Remaining)
		}
		got = append(got, line)
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("got %q, want %q", got, want)
	}
	return events
}

func TestOneAlarmRemindersAndOneAllClear(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watchFakeHost(t, true, 7)
		s.hang(7, 20, "main.post")
		s.expect(time.Minute)
		alarm := s.expect(interval, "overrun main.post")[0]
		if alarm.Job != "billing" || alarm.Elapsed != time.Minute || !strings.HasPrefix(alarm.Summary, "billing (pid 7) is stuck") {
			t.Errorf("the alarm is %+v", alarm)
		}
		s.hang(7, 21, "main.post")
		reminders := s.expect(8*time.Minute, "overrun main.post again", "overrun main.post again", "overrun main.post again")
		if last := reminders[2]; last.Count != 2 || last.Incident != alarm.Incident {
			t.Errorf("the last reminder is %+v", last)
		}
		if searches := s.processes[7].searches; searches != 4 {
			t.Errorf("other processes were searched %d times, want once for each alert", searches)
		}
		s.free(20)
		s.free(21)
		if end := s.expect(2*interval, "ended main.post")[0]; end.Incident != alarm.Incident || end.Outcome != report.OK || end.Count != alarm.Count {
			t.Errorf("the all-clear is %+v", end)
		}
		s.expect(time.Hour)
		if s.stop(); s.err != nil {
			t.Error(s.err)
		}
	})
}

func TestWaitsThatEndInTimeRaiseNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watchFakeHost(t, true, 7)
		for id := range uint64(3) {
			s.hang(7, 20+id, "main.post")
			s.expect(50 * time.Second)
			s.free(20 + id)
		}
	})
}

func TestHangsOfTwoKindsAndOfTwoReplicas(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watchFakeHost(t, false, 7, 8)
		s.hang(7, 20, "main.post")
		s.hang(8, 20, "main.post")
		s.expect(interval)
		s.hang(7, 21, "main.audit")
		alarms := s.expect(time.Minute+interval, "overrun main.post", "overrun main.audit")
		if alarms[0].Count != 2 || alarms[0].Incident == alarms[1].Incident {
			t.Errorf("got %+v", alarms)
		}
		s.exit(8)
		s.expect(interval, "ended main.post remaining 1")
	})
}

func TestARestartIsFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watchFakeHost(t, false, 7)
		s.hang(7, 20, "main.post")
		s.expect(time.Minute+interval, "overrun main.post")
		s.exit(7)
		s.start(8)
		s.hang(8, 20, "main.post")
		events := s.expect(interval, "ended main.post", "failed", "resumed")
		if events[0].Outcome == report.OK || !strings.Contains(events[1].Summary, "(pid 7) has gone") || !strings.Contains(events[2].Summary, "(pid 8)") {
			t.Errorf("got %+v", events)
		}
		// The same goroutine id in the same wait has none of the old process's age.
		s.expect(time.Minute - interval)
		s.expect(interval, "overrun main.post")
	})
}

func TestAnIDThatHasGoneEndsTheWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watchFakeHost(t, true, 7)
		s.exit(7)
		if s.expect(interval, "failed"); !errors.Is(s.err, errNothingLeft) {
			t.Errorf("got %v", s.err)
		}
	})
}

func TestAProgramThatStartsLateOrNever(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		late, never := watchFakeHost(t, false), watchFakeHost(t, false)
		late.expect(30 * time.Second)
		late.start(7)
		late.expect(35 * time.Second)
		never.expect(0, "failed")
		if len(never.notes) != 1 {
			t.Errorf("the notes are %q, want one", never.notes)
		}
	})
}

func TestPollsThatFailEndNoHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watchFakeHost(t, true, 7)
		s.hang(7, 20, "main.post")
		s.expect(time.Minute+interval, "overrun main.post")
		fail := func(err error) { s.do(func() { s.processes[7].err = err }) }
		fail(context.DeadlineExceeded)
		s.expect(interval)
		fail(nil)
		s.expect(interval)
		fail(context.DeadlineExceeded)
		s.expect(4*interval, "failed")
		fail(nil)
		s.expect(2*interval, "resumed")
	})
}

func TestASourceThatStaysUnreadableIsRepeated(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watchFakeHost(t, false, 7)
		s.exit(7)
		s.expect(interval, "failed")
		if e := s.expect(time.Minute+interval, "failed again")[0]; e.Elapsed != time.Minute {
			t.Errorf("the reminder is %+v", e)
		}
	})
}

func TestAHangThatKeepsComingBackIsHeldOpen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := watchFakeHost(t, true, 7)
		for id := range uint64(3) {
			s.hang(7, 20+id, "main.post")
			time.Sleep(time.Minute + 2*interval)
			s.free(20 + id)
			time.Sleep(3 * interval)
		}
		const alarm, end = "overrun main.post", "ended main.post"
		s.expect(time.Hour, alarm, end, alarm, end+" remaining 1", alarm, end+" remaining 1", "resumed main.post")
	})
}
