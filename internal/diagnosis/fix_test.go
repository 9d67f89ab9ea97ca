package diagnosis_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

func awaiting(address uint64) []stackdump.Object {
	return []stackdump.Object{{Kind: stackdump.Channel, Addr: address}}
}

func TestTheFixOfACallThatHasATimeout(t *testing.T) {
	const amqp = "github.com/rabbitmq/amqp091-go."
	timer, socket := stackdump.TimerDeadline, stackdump.SocketDeadline
	for _, c := range []struct {
		name     string
		stack    []string
		source   stackdump.TimeoutSource
		fix      string
		timesOut bool
	}{
		{"a request", httpRequest, timer, "shorten the timeout that it has", true},
		{"a setting that a rule names", under(dialling, "github.com/redis/go-redis/v9.NewDialer.func1"), socket, "lower Options.DialTimeout", true},
		{"a pause", []string{"runtime.selectgo", "golang.org/x/time/rate.(*Limiter).wait"}, timer, "give Wait a context with a deadline", true},
		{"a poll", []string{"runtime.selectgo", "net/http.(*Server).Shutdown"}, timer, "give Shutdown a context with a timeout", false},
		{"a deadline that heartbeats move on", []string{"runtime.selectgo", amqp + "(*Connection).Close"}, socket, "close it from a timer", false},
	} {
		d := newDump(stackdump.Traceback)
		d.add("", under(c.stack, "main.site")...).Facts = &stackdump.Facts{Timeout: &stackdump.Timeout{Source: c.source, In: time.Minute}}
		d.add("IO wait", under(socketRead, amqp+"(*Connection).reader")...)
		if f := findingAt(t, process(d.Dump).Findings, "main.site"); !strings.Contains(f.Fix, c.fix) || (f.TimesOut != nil) != c.timesOut {
			t.Errorf("%s: times out is %s, and the fix %q", c.name, yesOrNo(f.TimesOut), f.Fix)
		}
	}
}

func TestNoFixIsForALibrarysOwnGoroutine(t *testing.T) {
	const nats = "github.com/nats-io/nats.go."
	reader, writer := under(socketRead, nats+"(*Conn).readLoop"), []string{"internal/poll.(*FD).Write", "net.(*conn).Write", nats + "(*Conn).flusher"}
	request := []string{"runtime.selectgo", "github.com/gomodule/redigo/redis.(*Pool).waitVacantConn"}
	for _, c := range []struct {
		name           string
		waiter, sender []string
		hasRoot        bool
		fix            string
	}{
		{"a library's call, behind a library's idle reader", request, reader, false, "Close every connection"},
		{"a library's call, behind a library's stalled writer", request, writer, true, "Close every connection"},
		{"our receive, behind a library's idle reader", receive, reader, true, "receive in a select"},
		{"our receive, behind a library's stalled writer", receive, writer, true, "in nats.go.(*Conn).flusher, set the nats.FlusherTimeout"},
	} {
		d := newDump(stackdump.Traceback)
		d.Searched = true
		d.add("", under(c.waiter, "main.site", "main.job")...).Facts = &stackdump.Facts{Awaits: awaiting(0x500)}
		d.add("IO wait", c.sender...).Facts = &stackdump.Facts{Reaches: []stackdump.Reference{{Addr: 0x500, Use: stackdump.Sends}}}
		if f := findingAt(t, process(d.Dump).Findings, "main.site"); !strings.HasPrefix(f.Fix, c.fix) || (f.Root != nil) != c.hasRoot {
			t.Errorf("%s: %s; the fix is %q", c.name, f.Summary, f.Fix)
		}
	}
}

func TestOutputCannotHaveTakenPipes(t *testing.T) {
	for outer, want := range map[string]bool{"os/exec.(*Cmd).Output": false, "main.wait": true} {
		d := newDump(stackdump.Traceback)
		d.add("syscall", under(running, outer, "main.site")...)
		if f := process(d.Dump).Findings[0]; strings.Contains(f.Fix, "StdoutPipe") != want {
			t.Errorf("in %s: %s", outer, f.Fix)
		}
	}
}

func TestAHandlerThatShutsItsOwnServerDown(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("select", "net/http.(*Server).Shutdown", "main.quit", "net/http.serverHandler.ServeHTTP").Wait = time.Hour
	if f := expectFirst(t, samples(time.Minute, d), diagnose.Stuck, "the handler that it is in"); !strings.Contains(f.Fix, "on another goroutine") {
		t.Error(f.Fix)
	}
}
