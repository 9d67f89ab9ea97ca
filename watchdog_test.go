package stuckdump_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/hangtest"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// deadline leaves a busy machine the time to reach the hang.
const deadline = 300 * time.Millisecond

type work = func(context.Context) error

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newUpstream(t *testing.T) *hangtest.Upstream {
	upstream := hangtest.NewSilent()
	t.Cleanup(upstream.Close)
	return upstream
}

func newClient(t *testing.T) *http.Client {
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
	t.Cleanup(client.CloseIdleConnections)
	return client
}

func syncInvoices(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return err
}

// An entry is a line of zap's JSON.
type entry struct {
	Level, Event, Incident, Job, Kind, Protocol, Site, Location, Peer, Outcome, Fix, Stack, Stacktrace string
	Count                                                                                              int
}

// productionLogger is zap's production logger, and a function that reads back what it wrote.
func productionLogger(t *testing.T) (*zap.Logger, func() []entry) {
	file, err := os.CreateTemp("", "alerts")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = file.Close(), os.Remove(file.Name()) })
	config := zap.NewProductionConfig()
	config.OutputPaths = []string{filepath.ToSlash(file.Name())}
	return zap.Must(config.Build()), func() (entries []entry) {
		text, err := os.ReadFile(file.Name())
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(text) {
			entries = append(entries, entry{})
			if err := json.Unmarshal(line, &entries[len(entries)-1]); err != nil {
				t.Fatal(err)
			}
		}
		return entries
	}
}

func TestAHungJobBecomesOneAlert(t *testing.T) {
	logger, logged := productionLogger(t)
	wd, _ := watchtest.NewWith(t, watchdog.Config{Logger: logger})
	upstream, client := newUpstream(t), newClient(t)
	job := wd.Job("sync-invoices", watchdog.Spec{Deadline: deadline, Cancel: true})
	sync := func(ctx context.Context) error { return syncInvoices(ctx, client, upstream.URL+"/?token=hunter2") }

	if err := job.Run(t.Context(), sync); !errors.Is(err, watchdog.ErrStuck) || !strings.Contains(err.Error(), "syncInvoices") {
		t.Errorf("the hung run returned %v", err)
	}
	upstream.SetSilent(false)
	if err := wd.Job("sync-invoices", watchdog.Spec{Deadline: time.Minute}).Run(t.Context(), sync); err != nil {
		t.Errorf("the next run returned %v", err)
	}
	must(t, wd.Shutdown(t.Context()))

	entries := logged()
	if len(entries) != 3 || strings.Contains(fmt.Sprint(entries), "hunter2") {
		t.Fatalf("want an alarm, the run's end and the all-clear, with no request data: %+v", entries)
	}
	alarm, ended, allClear := entries[0], entries[1], entries[2]
	want := entry{
		Level: "error", Event: "overrun", Job: "sync-invoices", Kind: "net-read", Protocol: "http", Count: 1,
		Site:     "github.com/stuckdump/stuckdump_test.syncInvoices",
		Incident: allClear.Incident, Location: alarm.Location, Fix: alarm.Fix, Stack: alarm.Stack,
	}
	if runtime.GOOS == "linux" {
		want.Peer = upstream.Addr
	}
	if alarm != want || !strings.Contains(alarm.Location, "watchdog_test.go:") || alarm.Fix == "" || !strings.Contains(alarm.Stack, "roundTrip") {
		t.Errorf("alarm\n got %+v\nwant %+v", alarm, want)
	}
	if ended.Event != "ended" || ended.Outcome != "error" || ended.Level != "warn" || allClear.Event != "resumed" || allClear.Incident == "" {
		t.Errorf("end = %+v, all-clear = %+v", ended, allClear)
	}
}

func TestEachProtocolIsNamed(t *testing.T) {
	upstream := newUpstream(t)
	silent := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	silent.EnableHTTP2 = true
	silent.StartTLS()
	defer silent.Close()
	mute := listen(t)
	hangs := map[diagnose.Protocol]work{
		diagnose.HTTP:  func(ctx context.Context) error { return syncInvoices(ctx, newClient(t), upstream.URL) },
		diagnose.HTTP2: func(ctx context.Context) error { return syncInvoices(ctx, silent.Client(), silent.URL) },
		diagnose.TLS:   func(ctx context.Context) error { return syncInvoices(ctx, newClient(t), "https://"+mute) },
		"": func(ctx context.Context) error {
			return withConn(mute, func(conn net.Conn) error {
				context.AfterFunc(ctx, func() { conn.Close() })
				return readReply(conn)
			})
		},
	}
	for protocol, hang := range hangs {
		wd, events := watchtest.NewWith(t, watchdog.Config{})
		_ = wd.Job("sync", watchdog.Spec{Deadline: 2 * deadline, Cancel: true}).Run(t.Context(), hang)
		if alarm := events.AwaitCount(report.Overrun, 1); alarm.Finding.Kind != diagnose.NetRead || alarm.Finding.Protocol != protocol {
			t.Errorf("want net-read %q, got %q:\n%v", protocol, alarm.Finding.Protocol, alarm)
		}
	}
}

// listen returns the address of a peer that never accepts, which the kernel does in its place.
func listen(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener.Addr().String()
}

func withConn(addr string, use func(net.Conn) error) error {
	conn, err := net.Dial("tcp", addr)
	if err != nil {
		return err
	}
	defer conn.Close()
	return use(conn)
}

func readReply(conn net.Conn) error {
	_, err := io.ReadAll(conn) // a clean EOF would pass for success
	return err
}

func TestAmongManyGoroutinesTheProfileAloneNamesTheCause(t *testing.T) {
	var crowd sync.WaitGroup
	defer crowd.Wait()
	release := make(chan struct{})
	defer close(release)
	for range 2000 {
		crowd.Go(func() { <-release })
	}
	wd, events := watchtest.NewWith(t, watchdog.Config{PauseBudget: -1})
	upstream := newUpstream(t)
	_ = wd.Job("sync", watchdog.Spec{Deadline: deadline, Cancel: true}).Run(t.Context(), func(ctx context.Context) error {
		return syncInvoices(ctx, newClient(t), upstream.URL)
	})
	alarm := events.AwaitCount(report.Overrun, 1)
	if f := alarm.Finding; f.Kind != diagnose.NetRead || !strings.HasSuffix(f.Site.Func, ".syncInvoices") || f.Peer != "" ||
		(f.LikelyPeer != "" && f.LikelyPeer != upstream.Addr) {
		t.Errorf("got:\n%v", alarm)
	}
}

func TestZapSamplingLosesNoAlert(t *testing.T) {
	logger, logged := productionLogger(t)
	wd, _ := watchtest.NewWith(t, watchdog.Config{Logger: logger})
	const jobs = 150
	var runs sync.WaitGroup
	for i := range jobs {
		job := wd.Job(fmt.Sprint("tenant-", i), watchdog.Spec{Deadline: deadline, Cancel: true})
		runs.Go(func() {
			_ = job.Run(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		})
	}
	runs.Wait()
	must(t, wd.Shutdown(t.Context()))
	named := map[string]map[string]bool{"overrun": {}, "ended": {}}
	for _, e := range logged() {
		named[e.Event][e.Job] = true
	}
	if len(named["overrun"]) != jobs || len(named["ended"]) != jobs {
		t.Errorf("of %d jobs, %d have an alarm and %d an all-clear", jobs, len(named["overrun"]), len(named["ended"]))
	}
}
