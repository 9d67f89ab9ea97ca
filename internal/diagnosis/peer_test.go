package diagnosis_test

import (
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestLikelyPeer(t *testing.T) {
	const age = 30 * time.Second
	awaiting := func(d *builder, n int, peer string) { d.connect(n, peer, age, time.Hour) }
	for _, c := range []struct {
		name    string
		runs    int
		sockets func(*builder)
		want    string
	}{
		{"the only peer", 1000, func(d *builder) { awaiting(d, 1000, "slow:1") }, "slow:1"},
		{"the only one that the run has used", 1, func(d *builder) {
			awaiting(d, 1, "slow:1")
			d.connect(1, "older:1", time.Hour, 2*time.Hour)
		}, "slow:1"},
		{"two that it may have used", 1, func(d *builder) { awaiting(d, 1, "slow:1"); d.connect(1, "busy:1", 0, 0) }, ""},
		{"many calls on two peers", 1000, func(d *builder) { awaiting(d, 900, "a:1"); awaiting(d, 100, "b:1") }, ""},
		{"all are older than the run", 1, func(d *builder) { d.connect(1, "older:1", time.Hour, 2*time.Hour) }, ""},
	} {
		d, runs := newDump(stackdump.Profile), make([]diagnosis.Run, c.runs)
		for i := range runs {
			runs[i] = diagnosis.Run{Job: "job", Slot: strconv.Itoa(i), Elapsed: age, Overdue: true}
			d.add("", under(httpRequest, "main.load", inRun)...).Labels = slotLabels(runs[i].Slot)
		}
		c.sockets(d)
		if got := diagnosis.Runs(d.Dump, runs)[0]; got.Finding.LikelyPeer != c.want || got.Finding.Peer != "" || len(got.Owned) > 0 {
			t.Errorf("%s: want %q, got %s", c.name, c.want, got.Finding.Summary)
		}
	}
}

func TestPeerState(t *testing.T) {
	for want, info := range map[string]stackdump.TCPInfo{
		"nothing received for 4m59s, though its host answered a keep-alive probe 3s ago": {State: "established", SinceReceived: time.Hour, SinceSent: 299 * time.Second, SinceAck: 3 * time.Second},
		"last heard 20s ago, has not answered a keep-alive probe":                        {State: "established", SinceAck: 20 * time.Second, Probes: 1},
		"(5 retransmissions): it is unreachable":                                         {State: "established", Unacked: 1, Retransmits: 5},
		"(4 unanswered probes): it is unreachable":                                       {State: "established", Probes: 4, WindowClosed: true, Unsent: 9},
		"it is not reading":                          {State: "established", WindowClosed: true, Unsent: 9},
		"has yet to acknowledge":                     {State: "established", Unacked: 1},
		"(3 retransmissions): it is unreachable, or": {State: "syn-sent", Retransmits: 3},
	} {
		d := newDump(stackdump.Traceback)
		d.add("IO wait", under(socketRead, "main.site")...)
		d.Sockets = []stackdump.Socket{{Poll: 0x1000, Network: "tcp", Peer: "db:1", TCP: &info}}
		if f := process(d.Dump).Findings[0]; !strings.Contains(f.PeerState, want) || !strings.Contains(f.Summary, "db:1 "+f.PeerState) {
			t.Errorf("want %q, got %s", want, f.Summary)
		}
	}
}

func TestAFindingNamesOnlyAPeerThatIsEveryones(t *testing.T) {
	d := newDump(stackdump.Traceback)
	for i, peer := range []string{"a:1", "a:1", "b:1"} {
		d.add("IO wait", under(socketRead, "main.site")...).Args[0] = uint64(i + 1)
		d.connect(1, peer, 0, 0).Poll = uint64(i + 1)
	}
	if f := expectFirst(t, samples(0, d), diagnose.Waiting, "2 on a:1, 1 on b:1"); f.Count != 3 || f.Peer+f.LikelyPeer != "" || strings.Contains(f.Summary, "a:1") {
		t.Error(f.Summary)
	}
}
