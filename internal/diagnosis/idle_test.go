package diagnosis_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestAWaitForATurnToAcceptIsNotStuck(t *testing.T) {
	accepting := []string{"internal/poll.(*FD).Accept", "net.(*TCPListener).Accept"}
	acquiring := []string{"runtime.selectgo", "golang.org/x/sync/semaphore.(*Weighted).Acquire"}
	for _, c := range []struct {
		name          string
		waiter, other []string
		want          diagnose.Verdict
	}{
		{"a semaphore", under(acquiring, "main.site main.go:3"), under(accepting, "main.site main.go:5"), diagnose.Waiting},
		{"a mutex", under(locking, "main.site main.go:3"), under(accepting, "main.next", "main.site main.go:5"), diagnose.Waiting},
		{"a channel, in a helper", under(sending, "main.site", "main.loop main.go:3"), under(accepting, "main.loop main.go:5"), diagnose.Waiting},
		{"for a goroutine that accepts", under(acquiring, "main.site main.go:3"), under(accepting, "main.site.func1", "created by main.site main.go:5"), diagnose.Waiting},
		{"a listener at its limit", under(sending, "main.site", "main.(*limited).Accept", "net/http.(*Server).Serve", "main.run"), under(receive, "main.idle"), diagnose.Waiting},
		{"a semaphore beside a server", under(acquiring, "main.site", "main.spawn"), under(accepting, "main.serve", "main.spawn"), diagnose.Stuck},
		{"a semaphore after a server's start", under(acquiring, "main.site main.go:9"), under(accepting, "main.site.func1", "created by main.site main.go:5"), diagnose.Stuck},
		{"a Close behind a lock that is held across Accept", under(locking, "main.site"), under(accepting, "main.serve main.go:5"), diagnose.Stuck},
	} {
		d := newDump(stackdump.Traceback)
		d.add("", c.waiter...).Wait = time.Hour
		d.add("", c.other...).Wait = time.Hour
		if f := findingAt(t, process(d.Dump).Findings, "main.site"); f.Verdict != c.want {
			t.Errorf("%s: %s", c.name, list([]diagnose.Finding{f}))
		}
	}
}

func TestACopyOfABodyWithNoStatedLength(t *testing.T) {
	body := under(socketRead, "net/http/internal.(*chunkedReader).Read", "net/http.(*bodyEOFSignal).Read")
	copying := func(wait time.Duration, outer ...string) *builder {
		d := newDump(stackdump.Traceback)
		d.add("IO wait", under(body, outer...)...).Wait = wait
		return d
	}
	const toFile, toNowhere = "os.(*File).ReadFrom", "io.discard.ReadFrom"
	for name, c := range map[string]struct {
		samples []*builder
		want    diagnose.Verdict
	}{
		"a stalled download":            {[]*builder{copying(3*time.Minute, toFile, "main.save")}, diagnose.Stuck},
		"a stalled drain in a call":     {[]*builder{copying(time.Hour, toNowhere, "main.post", "main.run")}, diagnose.Stuck},
		"between two messages":          {[]*builder{copying(2*time.Minute, toFile, "main.save")}, diagnose.Waiting},
		"seen twice, with no wait time": {[]*builder{copying(0, toFile, "main.save"), copying(0, toFile, "main.save")}, diagnose.Waiting},
		"named for a stream":            {[]*builder{copying(time.Hour, toFile, "main.printEvents", "main.run")}, diagnose.Waiting},
		"started only to copy":          {[]*builder{copying(time.Hour, toFile, "io.Copy", "created by main.run")}, diagnose.Waiting},
		"started only to throw it away": {[]*builder{copying(time.Hour, toNowhere, "main.run.func1")}, diagnose.Waiting},
	} {
		if findings := diagnosis.Process(samples(time.Second, c.samples...)).Findings; findings[0].Verdict != c.want {
			t.Errorf("%s: %s", name, list(findings))
		}
	}
}

func TestASleeperShowsThatTheRuntimesFiguresAreFalse(t *testing.T) {
	for _, c := range []struct {
		sleep, sleeper, request time.Duration
		want                    diagnose.Verdict
	}{
		{30 * time.Second, time.Hour, time.Hour, diagnose.Waiting},
		{30 * time.Second, time.Hour, 2 * time.Hour, diagnose.Stuck}, // it was there at the collection before
		{30 * time.Second, 2 * time.Minute, 2 * time.Minute, diagnose.Stuck},
		{2 * time.Hour, time.Hour, time.Hour, diagnose.Stuck},
	} {
		d := newDump(stackdump.Traceback)
		d.add("sleep", fmt.Sprintf("time.Sleep %d", c.sleep), "main.tick").Wait = c.sleeper
		d.add("select", under(httpRequest, "main.load")...).Wait = c.request
		if f := findingAt(t, process(d.Dump).Findings, "main.load"); f.Verdict != c.want {
			t.Errorf("%+v: %s", c, list([]diagnose.Finding{f}))
		}
	}
}

func TestSendersAreStuckOnlyIfNobodyCanFindTheirChannel(t *testing.T) {
	for unreachable, want := range map[bool]diagnose.Verdict{true: diagnose.Stuck, false: diagnose.Waiting} {
		d := newDump(stackdump.Traceback)
		d.Searched = true
		for address := range uint64(3) {
			g := d.add("chan send", under(sending, "main.prefetch")...)
			g.Wait, g.Facts = time.Hour, &stackdump.Facts{Awaits: []stackdump.Object{{Kind: stackdump.Channel, Addr: address + 1, Exclusive: true, Unreachable: unreachable}}}
		}
		expectFirst(t, samples(time.Minute, d), want, "")
	}
}
