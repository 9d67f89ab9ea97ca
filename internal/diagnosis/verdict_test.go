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

func expectFirst(t *testing.T, in diagnosis.Input, verdict diagnose.Verdict, evidence string) diagnose.Finding {
	t.Helper()
	findings := diagnosis.Process(in).Findings
	if len(findings) == 0 || findings[0].Verdict != verdict || !strings.Contains(strings.Join(findings[0].Evidence, " "), evidence) {
		t.Fatalf("want %s with %q first, got %s", verdict, evidence, list(findings))
	}
	return findings[0]
}

func samples(minWait time.Duration, dumps ...*builder) diagnosis.Input {
	in := diagnosis.Input{MinWait: minWait}
	for i, d := range dumps {
		if d.Time.IsZero() {
			d.Time = time.Unix(int64(i), 0)
		}
		in.Samples = append(in.Samples, d.Dump)
	}
	return in
}

func TestVerdictByAge(t *testing.T) {
	chunked := under(socketRead, "net/http/internal.(*chunkedReader).Read", "net/http.(*bodyEOFSignal).Read")
	unary := []string{"google.golang.org/grpc/internal/transport.(*ClientStream).waitOnHeader", "google.golang.org/grpc.invoke"}
	for _, c := range []struct {
		state    string
		stack    []string
		wait     time.Duration
		verdict  diagnose.Verdict
		evidence string
	}{
		{"select", under(httpRequest, "main.load"), time.Minute, diagnose.Stuck, "duration alone"},
		{"select", under(httpRequest, "main.pollInvoices"), time.Minute, diagnose.Stuck, "duration alone"},
		{"select", under(httpRequest, "main.load"), 0, diagnose.Waiting, "not known to have lasted 1m0s"},
		{"select", under(httpRequest, "main.longPollUpdates"), time.Hour, diagnose.Waiting, "long poll"},
		{"IO wait", under(chunked, "os.(*File).ReadFrom", "main.tailLogs"), time.Hour, diagnose.Waiting, "stream"},
		{"IO wait", under(chunked, "os.(*File).ReadFrom", "main.saveDetails"), time.Hour, diagnose.Stuck, "about 1h0m0s"},
		{"IO wait", under(chunked, "io.ReadAll", "main.watchPrices"), time.Hour, diagnose.Stuck, "duration alone"},
		{"select", under(unary, "main.load"), time.Minute, diagnose.Stuck, "duration alone"},
		{"select", under(unary, "main.pollQueue"), time.Hour, diagnose.Waiting, "long poll"},
		{"select", under(httpRequest, "github.com/acme/agent.refresh"), time.Hour, diagnose.Waiting, "library's own"},
		{"IO wait", under(socketRead, "main.follow"), time.Hour, diagnose.Waiting, "endless by design"},
		{"chan receive", []string{"main.work"}, time.Hour, diagnose.Waiting, "endless by design"},
		{"sync.Mutex.Lock", []string{"sync.(*Mutex).Lock", "main.work"}, time.Minute, diagnose.Stuck, "duration alone"},
	} {
		d := newDump(stackdump.Traceback)
		d.add(c.state, c.stack...).Wait = c.wait
		expectFirst(t, samples(time.Minute, d), c.verdict, c.evidence)
	}

	d := newDump(stackdump.Traceback)
	d.add("select", under(unary, "main.load")...).Wait = time.Hour
	d.add("select", under(unary, "main.pollQueue")...)
	expectFirst(t, samples(time.Minute, d), diagnose.Waiting, "long poll")
}

func TestAnUploadIsAsOldAsItsLastWrite(t *testing.T) {
	for writer, want := range map[time.Duration]diagnose.Verdict{0: diagnose.Waiting, time.Hour: diagnose.Stuck} {
		d := newDump(stackdump.Traceback)
		d.add("select", "net/http.(*persistConn).roundTrip 0x700", "main.upload").Wait = time.Hour
		d.add("IO wait", "internal/poll.(*FD).Write", "net.(*netFD).Write", "net/http.(*persistConn).writeLoop 0x700").Wait = writer
		if f := expectFirst(t, samples(time.Minute, d), want, ""); f.Kind != diagnose.NetWrite || f.WaitApproximate != (writer > 0) {
			t.Errorf("the writer has waited %v: %+v", writer, f)
		}
	}
}

func TestATransferIsAsOldAsItsYoungestWorker(t *testing.T) {
	const (
		upload  = "github.com/pkg/sftp.(*File).readFromWithConcurrency"
		copyIn  = "github.com/jackc/pgx/v5/pgconn.(*PgConn).CopyFrom"
		request = "golang.org/x/net/http2.(*ClientConn).roundTrip"
	)
	for call, start := range map[string][]string{
		upload:  {upload + ".func1", "created by " + upload},
		copyIn:  {copyIn + ".func1", "created by sync.(*WaitGroup).Go"},
		request: {"golang.org/x/net/http2.(*clientStream).doRequest", "created by " + request},
	} {
		for youngest, want := range map[time.Duration]diagnose.Verdict{0: diagnose.Waiting, time.Hour: diagnose.Stuck} {
			d := newDump(stackdump.Traceback)
			d.add("select", call, "main.upload").Wait = time.Hour
			for _, waited := range []time.Duration{time.Hour, youngest} {
				worker := d.add("syscall", under([]string{"syscall.read", "os.(*File).Read"}, start...)...)
				worker.Parent, worker.Wait = 1, waited
			}
			bystander := d.add("sleep", "time.Sleep", "main.showProgress", "created by main.upload")
			bystander.Parent = 1
			findings := diagnosis.Process(samples(time.Minute, d)).Findings
			if f := findings[slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Site.Func == "main.upload" })]; f.Verdict != want {
				t.Errorf("%s, whose youngest worker has waited %v: %s", call, youngest, list(findings))
			}
		}
	}
}

func TestSilenceIsTheAgeOfARequestThatStays(t *testing.T) {
	const http2 = "golang.org/x/net/http2.(*ClientConn)"
	for _, c := range [][2]string{
		{"net/http.(*persistConn).roundTrip 0x700", "net/http.(*persistConn).readLoop 0x700"},
		{http2 + ".roundTrip 0x700", http2 + ".readLoop 0x700"},
	} {
		// The peer spoke last, with a session ticket or its settings.
		sample := func() *builder {
			d := newDump(stackdump.Traceback)
			d.add("select", c[0], "main.load")
			d.add("IO wait", under(socketRead, c[1])...)
			d.connect(1, "api:443", time.Hour, time.Hour-time.Second).Poll = 0x1000
			return d
		}
		expectFirst(t, samples(time.Minute, sample()), diagnose.Waiting, "not known to have lasted")
		expectFirst(t, samples(time.Minute, sample(), sample()), diagnose.Stuck, "at least 59m59s")
	}
}

func TestAQueueThatMovesIsNotStuck(t *testing.T) {
	for _, waiting := range [][]string{
		{"internal/sync.(*Mutex).lockSlow 0x500", "sync.(*Mutex).Lock", "main.put main.go:10"},
		{"runtime.selectgo", "golang.org/x/sync/semaphore.(*Weighted).Acquire 0x500", "main.put main.go:10"},
	} {
		sample := func(holder int) *builder {
			d := newDump(stackdump.Traceback)
			for i := range 4 {
				if i == holder {
					d.add("sleep", "time.Sleep", "main.put main.go:12")
				} else {
					d.add("", waiting...)
				}
			}
			return d
		}
		expectFirst(t, samples(time.Second, sample(0), sample(0)), diagnose.Stuck, "at least 1s")
		findings := diagnosis.Process(samples(time.Second, sample(0), sample(1))).Findings
		if all := list(findings); findings[0].Verdict == diagnose.Stuck {
			t.Errorf("the holder has changed: %s", all)
		}
	}
}

func TestARunHasNoAgeFromSamplesAlone(t *testing.T) {
	sample := func() *builder {
		d := newDump(stackdump.Traceback)
		d.add("select", under(httpRequest, "main.load")...)
		return d
	}
	in := samples(time.Minute, sample(), sample())
	in.Runs = []diagnosis.Run{{Goroutine: 1, Elapsed: time.Minute, Deadline: time.Second, Overdue: true}}
	if f := expectFirst(t, in, diagnose.Stuck, "has taken 1m0s"); f.WaitSeconds != 0 {
		t.Errorf("it has waited %v s", f.WaitSeconds)
	}
}

func TestANamedStreamSortsAfterOtherReads(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("IO wait", under(socketRead, "main.read", "main.consumeOrders")...).Wait = time.Hour
	d.add("IO wait", under(socketRead, "main.quote")...)
	if f := expectFirst(t, samples(time.Minute, d), diagnose.Waiting, ""); f.Site.Func != "main.quote" {
		t.Errorf("first is %s", f.Summary)
	}
}

func TestSilenceIsAge(t *testing.T) {
	for _, c := range []struct {
		sent, received time.Duration
		want           diagnose.Verdict
	}{{2 * time.Minute, time.Hour, diagnose.Stuck}, {time.Second, time.Hour, diagnose.Waiting}, {time.Hour, time.Hour - time.Second, diagnose.Waiting}} {
		d := newDump(stackdump.Traceback)
		d.add("IO wait", under(socketRead, "net/smtp.(*Client).cmd", "main.send")...)
		d.connect(1, "mail:25", c.sent, c.received).Poll = 0x1000
		if f := expectFirst(t, samples(time.Minute, d), c.want, ""); f.Peer != "mail:25" {
			t.Errorf("peer is %q", f.Peer)
		}
	}
}

// The runtime may stamp a call that began a moment ago as two minutes old.
func TestFirmEvidenceOverrulesTheRuntimesFigure(t *testing.T) {
	stamped := func(wait time.Duration) *builder {
		d := newDump(stackdump.Traceback)
		d.add("IO wait", under(socketRead, "net/smtp.(*Client).cmd", "main.send")...).Wait = wait
		return d
	}
	expectFirst(t, samples(time.Minute, stamped(2*time.Minute)), diagnose.Stuck, "can be 2m0s too high")
	expectFirst(t, samples(time.Minute, stamped(3*time.Minute)), diagnose.Stuck, "about 3m0s")
	expectFirst(t, samples(time.Minute, newDump(stackdump.Traceback), stamped(2*time.Minute)), diagnose.Waiting, "")
	d := stamped(2 * time.Minute)
	d.connect(1, "mail:25", time.Second, 2*time.Second).Poll = 0x1000
	expectFirst(t, samples(time.Minute, d), diagnose.Waiting, "")
}

func TestGoroutinesFromBeforeARunAreNotItsOwn(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("select", "main.job", inRun+" 1", "main.main")
	d.add("chan receive", "main.worker", "created by main.main").Parent = 1
	in := samples(time.Minute, d)
	in.Runs = []diagnosis.Run{{ID: 1, Job: "job", Overdue: true, Elapsed: 9 * time.Second, Deadline: time.Second}}
	expectFirst(t, in, diagnose.Stuck, "has taken 9s")
	if worker := diagnosis.Process(in).Findings[1]; worker.Job != "" || worker.Verdict != diagnose.Waiting {
		t.Error(list([]diagnose.Finding{worker}))
	}
}

func TestKnownRunsDecide(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("select", under(httpRequest, "main.load", inRun+" 7")...).Wait = time.Hour
	d.add("sync.WaitGroup.Wait", "sync.(*WaitGroup).Wait", "main.gather", inRun+" 8")
	child := d.add("select", under(httpRequest, "main.part", "created by sync.(*WaitGroup).Go")...)
	child.Parent, child.Wait = 2, time.Hour
	d.add("chan receive", "main.idle", inRun+" 9")
	in := samples(time.Minute, d)
	in.Runs = []diagnosis.Run{{ID: 7, Job: "a", Elapsed: 2 * time.Hour}, {ID: 8, Job: "b", Elapsed: 2 * time.Hour}, {ID: 9, Job: "c", Overdue: true}}
	check := func(want map[string]string) {
		t.Helper()
		findings := diagnosis.Process(in).Findings
		for _, f := range findings {
			if got := f.Job + " " + string(f.Verdict); got != want[f.Site.Func] || len(findings) != len(want) {
				t.Errorf("%s is %q, want %q", f.Site.Func, got, want[f.Site.Func])
			}
		}
	}
	check(map[string]string{"main.load": "a waiting", "main.gather": "b waiting", "main.part": "b waiting", "main.idle": "c stuck"})
	in.Runs[1].Overdue, in.MinWait = true, 24*time.Hour
	check(map[string]string{"main.load": "a waiting", "main.gather": "b stuck", "main.part": "b stuck", "main.idle": "c stuck"})
}

func TestSamples(t *testing.T) {
	requesting := func(format stackdump.Format, requests ...string) *builder {
		d := newDump(format)
		for _, request := range requests {
			d.add("select", under(httpRequest[:4], "net/http.send "+request, "main.load")...)
		}
		return d
	}
	full := func(requests ...string) *builder { return requesting(stackdump.Traceback, requests...) }
	expectFirst(t, samples(time.Second, full("0x10"), full("0x10")), diagnose.Stuck, "same call")
	expectFirst(t, samples(2*time.Second, full("0x10"), full("0x10")), diagnose.Waiting, "same call")
	expectFirst(t, samples(2*time.Second, full("0x10"), full("0x10"), full("0x10")), diagnose.Stuck, "at least 2s")
	expectFirst(t, samples(2*time.Second, full("0x20"), full("0x10"), full("0x10")), diagnose.Waiting, "same call")
	expectFirst(t, samples(0, full("0x10")), diagnose.Stuck, "duration alone")
	expectFirst(t, samples(0, full("0x10"), full("0x20")), diagnose.Waiting, "loop of quick calls")
	expectFirst(t, samples(0, full(), full("0x20")), diagnose.Waiting, "")
	expectFirst(t, samples(0, requesting(stackdump.Profile, "0"), full("0x20")), diagnose.Stuck, "")
	expectFirst(t, samples(time.Second, requesting(stackdump.Profile, "0"), requesting(stackdump.Profile, "0")), diagnose.Waiting, "no wait times")

	// A goroutine that had been blocked for an hour would have a wait time.
	later := full("0x10")
	later.Time = time.Unix(3600, 0)
	expectFirst(t, samples(time.Minute, full("0x10"), later), diagnose.Waiting, "loop")

	talking := func(received uint64) *builder {
		d := newDump(stackdump.Traceback)
		d.add("IO wait", under(socketRead, "net/smtp.(*Client).cmd", "main.send")...)
		s := d.connect(1, "mail:25", 0, 0)
		s.Poll, s.TCP.BytesReceived = 0x1000, received
		return d
	}
	expectFirst(t, samples(time.Second, talking(5), talking(5)), diagnose.Stuck, "same call")
	expectFirst(t, samples(time.Second, talking(5), talking(9)), diagnose.Waiting, "loop of quick calls")
}

func TestTimedOutTest(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("running", "testing.(*M).startAlarm.func1", "created by time.goFunc")
	d.add("IO wait", under(socketRead, "example.com/app.serveFixture")...)
	d.add("chan receive", "testing.(*T).Parallel", "example.com/app.TestOther", "testing.tRunner")
	d.add("chan receive", "example.com/app.await", "example.com/app.TestSync", "testing.tRunner")
	in := samples(time.Minute, d)
	if f := expectFirst(t, in, diagnose.Stuck, "go test timed out"); f.Site.Func != "example.com/app.await" || diagnosis.Process(in).Findings[1].Verdict == diagnose.Stuck {
		t.Error(list(diagnosis.Process(in).Findings))
	}
}

func TestWorkInHandSortsFirst(t *testing.T) {
	for name, add := range map[string]func(*builder){
		"job":     func(d *builder) { d.add("select", "main.hang").Labels = slotLabels("") },
		"run":     func(d *builder) { d.add("select", "main.hang", inRun) },
		"request": func(d *builder) { d.add("select", under(httpRequest, "main.hang")...) },
		"test":    func(d *builder) { d.add("select", "main.hang", "testing.tRunner") },
	} {
		d := newDump(stackdump.Traceback)
		d.add("chan receive", "main.main").Wait = time.Hour
		d.add("IO wait", under(socketRead, "main.follow")...).Wait = time.Hour
		for range 50 {
			d.add("chan receive", "main.worker").Wait = time.Hour
		}
		add(d)
		if findings := process(d.Dump).Findings; findings[0].Site.Func != "main.hang" {
			t.Errorf("%s: %s", name, list(findings))
		}
	}
}

func TestAStalledUploadIsNotBlamedOnItsBody(t *testing.T) {
	const http2 = "golang.org/x/net/http2."
	sending := []string{http2 + "(*clientStream).writeRequestBody", http2 + "(*clientStream).writeRequest", http2 + "(*clientStream).doRequest"}
	d := newDump(stackdump.Profile)
	d.add("", "runtime.gopark", "runtime.selectgo", http2+"(*ClientConn).roundTrip", "main.toStalledServer")
	d.add("", "runtime.gopark", "runtime.selectgo", http2+"(*ClientConn).roundTrip", "main.fromSlowPipe")
	d.add("", under([]string{"runtime.gopark", "sync.(*Cond).Wait", http2 + "(*clientStream).awaitFlowControl"}, sending...)...)
	d.add("", under([]string{"runtime.gopark", "runtime.selectgo", "io.(*pipe).read"}, sending...)...)
	findings := process(d.Dump).Findings
	f := findings[slices.IndexFunc(findings, func(f diagnose.Finding) bool { return f.Site.Func == "main.toStalledServer" })]
	if strings.Contains(f.What, "own Body") || !strings.Contains(strings.Join(f.Evidence, " "), "another phase") {
		t.Errorf("a profile does not say whose writer is whose, but got %s", list(findings))
	}
}
