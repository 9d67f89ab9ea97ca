package diagnosis_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

var (
	sending = []string{"runtime.gopark", "runtime.chansend1"}
	locking = []string{"sync.(*Mutex).lockSlow 0x500", "sync.(*Mutex).Lock"}
	joining = []string{"runtime.gopark", "sync.(*WaitGroup).Wait"}
	running = []string{"syscall.Syscall6", "os.(*Process).Wait", "os/exec.(*Cmd).Wait", "os/exec.(*Cmd).Run"}
)

func findingAt(t *testing.T, findings []diagnose.Finding, site string) diagnose.Finding {
	t.Helper()
	i := slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Site.Func == site })
	if i < 0 {
		t.Fatalf("no finding at %s: %s", site, list(findings))
	}
	return findings[i]
}

func TestWhatIsMeantToEnd(t *testing.T) {
	inRequest := []string{"main.(*auth).RoundTrip", "net/http.send", "net/http.(*Client).do", "main.list"}
	for _, c := range []struct {
		name, state string
		stack       []string
		want        diagnose.Verdict
	}{
		{"a plugin inside a request", "syscall", under(under(running, "main.site"), inRequest...), diagnose.Stuck},
		{"a command's output", "syscall", under(running, "os/exec.(*Cmd).Output", "main.site"), diagnose.Stuck},
		{"a supervised child", "syscall", under(running, "main.site", "main.main"), diagnose.Waiting},
		{"C code inside a query", "syscall", []string{"runtime.cgocall", "github.com/acme/ora._Cfunc_exec", "database/sql.ctxDriverExec", "main.site"}, diagnose.Stuck},
		{"a Close", "semacquire", under(joining, "github.com/acme/queue.(*Reader).Close", "main.site"), diagnose.Stuck},
		{"the wait for a shutdown", "chan receive", under(receive, "github.com/acme/app.(*App).Shutdown", "main.site"), diagnose.Waiting},
		{"a goroutine that stops something on a signal", "chan receive", under(receive, "github.com/acme/app.(*App).stop", "main.site.func1"), diagnose.Waiting},
		{"a query by a client with no rule", "IO wait", under(socketRead, "github.com/acme/db.(*Conn).QueryRow", "main.site"), diagnose.Stuck},
		{"a stream of that client's", "IO wait", under(socketRead, "github.com/acme/db.(*Conn).QueryStream", "main.site"), diagnose.Waiting},
		{"a test", "chan receive", under(receive, "main.site", "testing.tRunner"), diagnose.Stuck},
		{"a send in a call", "chan send", under(sending, "main.site", "main.accept"), diagnose.Stuck},
		{"a generator", "chan send", under(sending, "main.site"), diagnose.Waiting},
		{"a stream that is not read", "IO wait", []string{"internal/poll.(*FD).Write", "net.(*netFD).Write", "main.site", "main.writePump"}, diagnose.Stuck},
		{"a request in a package of watches", "select", under(httpRequest, "main.site", "main.b", "main.c", "example.com/app/watch.keyWatch"), diagnose.Waiting},
		{"a long poll far out", "select", under(httpRequest, "main.site", "main.b", "main.c", "main.longPoll"), diagnose.Waiting},
		{"a request that a watcher makes", "select", under(httpRequest, "main.site", "main.reload", "main.watchConfig"), diagnose.Stuck},
		{"a query on Go 1.7", "IO wait", []string{"net.runtime_pollWait", "net.(*netFD).Read", "net/smtp.(*Client).cmd", "main.site"}, diagnose.Stuck},
	} {
		d := newDump(stackdump.Traceback)
		d.add(c.state, c.stack...).Wait = time.Hour
		if f := process(d.Dump).Findings[0]; !strings.HasPrefix(f.Site.Func, "main.site") || f.Verdict != c.want || f.TooYoung {
			t.Errorf("%s: want %s, got %s", c.name, c.want, list([]diagnose.Finding{f}))
		}
		d.Goroutines[0].Wait = 0
		if f := process(d.Dump).Findings[0]; f.Verdict != diagnose.Waiting || f.TooYoung != (c.want == diagnose.Stuck) {
			t.Errorf("%s, with no age: too young is %t: %s", c.name, f.TooYoung, list([]diagnose.Finding{f}))
		}
	}
}

func TestASendToWorkersWithLongTasksIsNotStuck(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("chan send", under(sending, "main.submit", "main.main")...).Wait = time.Hour
	d.add("syscall", under(running, "main.transcode", "main.worker")...).Wait = time.Hour
	expectFirst(t, samples(time.Minute, d), diagnose.Waiting, "")
}

func TestDumpsWithNoTimesKeepTheRuntimesFigure(t *testing.T) {
	later := newDump(stackdump.Traceback)
	later.add("select", under(httpRequest, "main.load")...).Wait = time.Hour
	expectFirst(t, diagnosis.Input{Samples: []*stackdump.Dump{newDump(stackdump.Traceback).Dump, later.Dump}, MinWait: time.Minute}, diagnose.Stuck, "about 1h")
}

func TestWhatNeverEndsIsStuckAtOnce(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("chan receive (nil chan)", under(receive, "main.main")...)
	d.add("select (no cases)", "main.parked")
	d.add("chan receive (nil chan)", under(receive, "main.ack")...)
	d.add("chan send", under(sending, "main.sender")...).Leaked = true
	d.add("chan receive", under(receive, "main.worker")...).Leaked = true
	d.add("semacquire", under(joining, "main.gather")...)
	child := d.add("chan receive", under(receive, "main.part", "created by sync.(*WaitGroup).Go")...)
	child.Parent, child.Leaked = 6, true
	findings := process(d.Dump).Findings
	for site, stuck := range map[string]bool{"main.main": false, "main.parked": false, "main.worker": false, "main.ack": true, "main.sender": true, "main.gather": true, "main.part": true} {
		if f := findingAt(t, findings, site); (f.Verdict == diagnose.Stuck) != stuck || f.Leak != (site == "main.worker") {
			t.Errorf("%s: leak is %t: %s", site, f.Leak, list([]diagnose.Finding{f}))
		}
	}
}

func TestAllGoroutinesAsleep(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.Crash.Kind = stackdump.Deadlock
	d.add("semacquire", under(joining, "main.main")...)
	for range 3 {
		d.add("chan receive", under(receive, "main.worker")...)
	}
	d.add("chan send", under(sending, "main.report")...)
	if f := expectFirst(t, samples(time.Hour, d), diagnose.Stuck, "asleep"); f.Site.Func != "main.report" || !f.NeverEnds {
		t.Error(list(process(d.Dump).Findings))
	}
}

func TestManyWaitsBehindOneCallAreFirstThoughItIsALibrarys(t *testing.T) {
	const group = "golang.org/x/sync/singleflight.(*Group)"
	d := newDump(stackdump.Traceback)
	d.add("select", under(httpRequest, group+".doCall", group+".Do 0x700", "github.com/acme/cache.get")...).Wait = time.Hour
	for range 848 {
		d.add("semacquire", under(joining, group+".Do 0x700", "github.com/acme/cache.get")...).Wait = time.Hour
	}
	d.add("semacquire", under(locking, "github.com/acme/cache.evict")...).Wait = time.Hour
	d.add("chan receive", under(receive, "github.com/acme/cache.janitor")...).Wait = time.Hour
	result := process(d.Dump)
	if f := result.Findings[0]; f.Count != 848 || f.Verdict != diagnose.Stuck || result.Plumbing != 1 ||
		findingAt(t, result.Findings, "github.com/acme/cache.evict").Verdict != diagnose.Stuck {
		t.Errorf("%d are plumbing: %s", result.Plumbing, list(result.Findings))
	}
}

func TestAnExcerptIsNoLibrarysBackgroundCall(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.Excerpt = true
	d.add("select", "google.golang.org/grpc/internal/transport.(*ClientStream).waitOnHeader", "google.golang.org/grpc.invoke").Wait = time.Hour
	expectFirst(t, samples(time.Minute, d), diagnose.Stuck, "meant to end")

	d = newDump(stackdump.ProfileText)
	d.Excerpt = true
	d.add("", "github.com/acme/rpc.(*stream).await")
	expectFirst(t, samples(time.Minute, d), diagnose.Waiting, "")
}

func TestALostPeerIsStuckEvenOnAStream(t *testing.T) {
	for _, c := range []struct {
		info stackdump.TCPInfo
		want diagnose.Verdict
	}{
		{stackdump.TCPInfo{Probes: 3, SinceAck: 50 * time.Second}, diagnose.Stuck},
		{stackdump.TCPInfo{Retransmits: 6, Unacked: 1, SinceAck: 14 * time.Second}, diagnose.Stuck},
		{stackdump.TCPInfo{Retransmits: 2, Unacked: 1, SinceAck: time.Second}, diagnose.Waiting},
		{stackdump.TCPInfo{WindowClosed: true, Unsent: 9, SinceSent: time.Hour, SinceReceived: time.Hour}, diagnose.Stuck},
		{stackdump.TCPInfo{WindowClosed: true, Unsent: 9, SinceSent: time.Second, SinceReceived: time.Hour}, diagnose.Waiting},
		{stackdump.TCPInfo{SinceSent: time.Hour, SinceReceived: time.Hour}, diagnose.Waiting},
	} {
		for _, reader := range []string{"main.followFeed", "github.com/acme/feed.readLoop"} {
			d := newDump(stackdump.Traceback)
			d.add("IO wait", under(socketRead, reader)...)
			c.info.State = "established"
			d.Sockets = []stackdump.Socket{{Poll: 0x1000, Network: "tcp", Peer: "feed:1", TCP: &c.info}}
			findings := process(d.Dump).Findings
			if stuck := len(findings) > 0 && findings[0].Verdict == diagnose.Stuck; stuck != (c.want == diagnose.Stuck) {
				t.Errorf("%s with %+v: %s", reader, c.info, list(findings))
			}
			d.Sockets[0].Inbound = true
			if findings := process(d.Dump).Findings; len(findings) > 0 && findings[0].Verdict == diagnose.Stuck {
				t.Errorf("a read from a client with %+v: %s", c.info, list(findings))
			}
		}
	}
}

func TestASocketBeatsAStampThatIsHoursTooHigh(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("IO wait", under(socketRead, "net/smtp.(*Client).cmd", "main.send")...).Wait = 8 * time.Hour
	d.connect(1, "mail:25", 350*time.Millisecond, time.Hour).Poll = 0x1000
	if f := expectFirst(t, samples(time.Minute, d), diagnose.Waiting, ""); f.WaitSeconds != 0.35 || !strings.HasSuffix(f.PeerState, "nothing received for 350ms") {
		t.Errorf("after %v s: %s", f.WaitSeconds, f.Summary)
	}
}

func TestIgnoredWaitsAndThoseBehindThem(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("semacquire", under(joining, "main.gather")...).Wait = time.Hour
	child := d.add("select", under(httpRequest, "main.get", "main.feed", "created by sync.(*WaitGroup).Go")...)
	child.Parent, child.Wait = 1, time.Hour
	d.add("select", under(httpRequest, "main.get", "main.charge")...).Wait = time.Hour
	stuck := func(ignore func(string) bool) (n int) {
		for _, f := range diagnosis.Process(diagnosis.Input{Samples: []*stackdump.Dump{d.Dump}, MinWait: time.Minute, Ignore: ignore}).Findings {
			if f.Verdict == diagnose.Stuck {
				n++
			}
		}
		return n
	}
	if all, left := stuck(nil), stuck(func(function string) bool { return function == "main.feed" }); all != 3 || left != 1 {
		t.Errorf("%d findings are stuck, and %d with the feed ignored; want 3 and 1", all, left)
	}
}

func TestAnIdleLoopIsNotStuckBehindItsProducer(t *testing.T) {
	for want, stack := range map[diagnose.Verdict][]string{diagnose.Waiting: {"main.site"}, diagnose.Stuck: {"main.site", "main.handle"}} {
		d := newDump(stackdump.Traceback)
		d.add("chan receive", under(receive, stack...)...)
		child := d.add("select", under(httpRequest, "main.site.func1", "created by main.site")...)
		child.Parent, child.Wait = 1, time.Hour
		if f := findingAt(t, process(d.Dump).Findings, "main.site"); f.Verdict != want {
			t.Errorf("in %v: %s", stack, list([]diagnose.Finding{f}))
		}
	}
}

func TestCallersOfAHelperStayApart(t *testing.T) {
	d := newDump(stackdump.Traceback)
	for _, caller := range []string{"main.charge", "main.charge", "main.lookUpTax"} {
		d.add("select", under(httpRequest, "main.get", "github.com/acme/retry.Do", caller, "main.job", inRun, "main.main")...)
	}
	findings := process(d.Dump).Findings
	if len(findings) != 2 || diagnosis.KeyOf(&findings[0]) == diagnosis.KeyOf(&findings[1]) {
		t.Fatal(list(findings))
	}
	if f := findings[0]; f.Count != 2 || len(f.Callers) != 2 || f.Callers[1].Func != "main.job" || !strings.Contains(f.Summary, "called by main.charge") {
		t.Errorf("%s, called by %v", f.Summary, f.Callers)
	}
}

func TestPanics(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("select", under(httpRequest, "main.load")...).Wait = time.Hour
	d.add("semacquire", under(joining, "main.flush", "runtime.gopanic", "runtime.panicmem", "main.prepare main.go:36", "main.build")...).Wait = time.Hour
	f := expectFirst(t, samples(time.Minute, d), diagnose.Stuck, "")
	if f.PanicSite != "main.prepare" || f.PanicLocation != "main.go:36" || len(f.Callers) > 0 ||
		!strings.HasPrefix(f.Summary, "a panic in main.prepare;") || !strings.Contains(f.Fix, "panic at main.go:36") {
		t.Errorf("%+v", f)
	}

	d = newDump(stackdump.Traceback)
	d.Crash = stackdump.Crash{Kind: stackdump.Panic, Goroutine: 2}
	d.add("select", under(httpRequest, "main.load")...)
	d.add("running", "main.divide", "main.main")
	if f := expectFirst(t, samples(time.Minute, d), diagnose.Waiting, ""); f.Kind == diagnose.Busy || f.PanicSite != "main.divide" {
		t.Errorf("%+v", f)
	}
}

func TestResourcesAndNextSteps(t *testing.T) {
	goProgram, other := &stackdump.Program{PID: 7, Name: "app.test", GoVersion: "go1.26"}, &stackdump.Program{PID: 8, Name: "git"}
	stopped := &stackdump.Program{PID: 9, Name: "tar", State: stackdump.Stopped}
	for _, c := range []struct {
		resource   stackdump.Resource
		text, next string
		verdict    diagnose.Verdict
	}{
		{stackdump.Resource{Kind: stackdump.Child, Process: goProgram}, "the child app.test (pid 7)", "stuckdump --pid 7", diagnose.Waiting},
		{stackdump.Resource{Kind: stackdump.Child, Process: stopped}, "the child tar (pid 9), which is stopped by a signal", "kill -CONT 9", diagnose.Stuck},
		{stackdump.Resource{Kind: stackdump.Pipe, Writing: true, Process: other}, "a pipe, whose reader is git (pid 8)", "--ppid 8", diagnose.Waiting},
		{stackdump.Resource{Kind: stackdump.FileLock, Path: "/run/a.lock"}, "the lock on /run/a.lock", "lslocks", diagnose.Waiting},
	} {
		d := newDump(stackdump.Traceback)
		d.add("syscall", under(running, "main.site")...).Facts = &stackdump.Facts{Resource: &c.resource}
		if f := expectFirst(t, samples(time.Minute, d), c.verdict, ""); f.Resource != c.text || !strings.Contains(f.NextStep, c.next) || !strings.Contains(f.Summary, c.text) {
			t.Errorf("resource %q and next step %q, want %q and %q", f.Resource, f.NextStep, c.text, c.next)
		}
	}
}

func TestARunIsAdvancingIfItKeepsWaking(t *testing.T) {
	for _, c := range []struct {
		name    string
		earlier []uint8
		want    bool
	}{
		{"call after call", []uint8{1, 5}, true},
		{"hung since before the last sample", []uint8{1, 9}, false},
		{"one long wait, and then this one", []uint8{5, 5}, false},
		{"never seen before", nil, false},
	} {
		d := newDump(stackdump.Traceback)
		parked(d.add("IO wait", under(socketRead, "main.query", inRun+" 1")...), 9)
		run := diagnosis.Run{ID: 1, Job: "job", Elapsed: time.Minute, Overdue: true}
		for i, parks := range c.earlier {
			run.Earlier = append(run.Earlier, diagnosis.Sample{Parks: parks, Age: time.Duration(30+20*i) * time.Second})
		}
		if f := diagnosis.Runs(d.Dump, []diagnosis.Run{run})[0].Finding; f.Advancing != c.want || len(f.Evidence) > 0 {
			t.Errorf("%s: advancing is %t, with evidence %q", c.name, f.Advancing, f.Evidence)
		}
	}
}

func TestALeakInAProfileThatHidesTheRuntimeIsOnAChannel(t *testing.T) {
	d := newDump(stackdump.ProfileText)
	d.add("", "main.fetch.func1").Leaked = true
	if f := expectFirst(t, samples(time.Minute, d), diagnose.Stuck, ""); f.Kind != diagnose.Select || !f.NeverEnds || strings.Contains(f.What, "running") {
		t.Error(f.Summary)
	}
}
