package diagnosis_test

import (
	"context"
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
