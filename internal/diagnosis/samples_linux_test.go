package diagnosis_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/smtp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestLivePileUpFromAProfile(t *testing.T) {
	s := newScene(t)
	healthy, slow := s.site(plain), s.site(plain)
	var pile []*liveRun
	for range 60 {
		pile = append(pile, s.start("quote", func(ctx context.Context) { fetch(ctx, slow.client, slow.url, nil) }))
	}
	s.start("browse", func(ctx context.Context) {
		for ctx.Err() == nil {
			fetch(ctx, healthy.client, healthy.url+"/ok", nil)
			time.Sleep(time.Millisecond)
		}
	})
	eventually(t, func() string {
		dump, runs := dumpOf(t, stackdump.Profile), make([]diagnosis.Run, len(pile))
		for i, run := range pile {
			runs[i] = run.now()
		}
		for _, got := range diagnosis.Runs(dump, runs) {
			if got.Finding == nil || got.Finding.LikelyPeer == "" {
				return fmt.Sprintf("no likely peer: %+v", got.Finding)
			}
			if got.Finding.LikelyPeer != slow.addr {
				t.Fatalf("wrong peer: %s", got.Finding.Summary)
			}
		}
		return ""
	})
}

func TestLiveSamplesTellAHangFromALoop(t *testing.T) {
	s := newScene(t)
	site := s.site(plain)
	echo := s.serve(func(c net.Conn) {
		for reply := "220 ready\r\n"; ; reply = "250 ok\r\n" {
			time.Sleep(5 * time.Millisecond)
			if _, err := io.WriteString(c, reply); err != nil {
				return
			}
		}
	})
	var calls atomic.Int64
	s.start("hang", func(ctx context.Context) { fetch(ctx, site.client, site.url, nil) })
	s.start("loop", func(context.Context) {
		for client := must(smtp.NewClient(s.dial(echo), "a.test")); client.Noop() == nil; {
			calls.Add(1)
		}
	})
	eventually(t, func() string {
		in := diagnosis.Input{Samples: []*stackdump.Dump{dumpOf(t, stackdump.Traceback)}}
		for before := calls.Load(); calls.Load() < before+20; {
			time.Sleep(time.Millisecond)
		}
		in.Samples = append(in.Samples, dumpOf(t, stackdump.Traceback))
		findings, stuck := diagnosis.Process(in).Findings, ""
		for _, f := range findings {
			if f.Verdict == diagnose.Stuck && f.Kind == diagnose.NetRead {
				stuck += string(f.Protocol)
			}
		}
		if stuck != "http" || !strings.Contains(list(findings), "loop of quick calls") {
			return list(findings)
		}
		return ""
	})
}
