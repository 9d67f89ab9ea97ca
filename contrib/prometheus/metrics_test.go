package promwatch_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	promwatch "github.com/stuckdump/stuckdump/contrib/prometheus"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

func setUp(tb testing.TB, sinks ...report.Sink) (*watchdog.Watchdog, *prometheus.Registry) {
	metrics, registry := promwatch.New(), prometheus.NewPedanticRegistry()
	wd, _ := watchtest.New(tb, append(sinks, metrics)...)
	registry.MustRegister(metrics.Collector(wd))
	return wd, registry
}

// scrape returns each sample by its name and label values, such as "overruns_total sync sleep".
func scrape(t *testing.T, registry *prometheus.Registry) map[string]float64 {
	t.Helper()
	synctest.Wait()
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	samples := map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			key := strings.TrimPrefix(family.GetName(), "stuckdump_")
			for _, label := range m.GetLabel() {
				key += " " + label.GetValue()
			}
			samples[key] = m.GetGauge().GetValue() + m.GetCounter().GetValue()
		}
	}
	return samples
}

func want(t *testing.T, registry *prometheus.Registry, want map[string]float64) {
	t.Helper()
	samples := scrape(t, registry)
	for key, value := range want {
		if got, ok := samples[key]; !ok || got != value {
			t.Errorf("%s = %v (present: %v), want %v", key, got, ok, value)
		}
	}
}

func sleepFor(d time.Duration) func(context.Context) error {
	return func(context.Context) error {
		time.Sleep(d)
		return nil
	}
}

func TestOverrunsAreCountedOnceDespiteReminders(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, registry := setUp(t)
		job := wd.Job("sync", watchdog.Spec{Deadline: time.Minute, MaxOverdue: 3, Critical: true})
		for range 3 {
			go job.RunAndLog(t.Context(), sleepFor(time.Hour))
		}
		time.Sleep(90 * time.Second)
		if err := job.Run(t.Context(), sleepFor(0)); !errors.Is(err, watchdog.ErrShed) {
			t.Fatalf("got %v, want the run shed", err)
		}
		want(t, registry, map[string]float64{
			"running_runs sync": 3, "overdue_runs sync": 3, "overruns_total sync sleep": 3, "shedding sync": 1, "healthy": 0,
		})
		if at, ok := scrape(t, registry)["last_success_timestamp_seconds sync"]; ok {
			t.Errorf("last success at %v before any", at)
		}

		time.Sleep(time.Hour - 90*time.Second)
		want(t, registry, map[string]float64{
			"overdue_runs sync": 0, "overruns_total sync sleep": 3, "shedding sync": 0, "healthy": 1, "dropped_events_total": 0,
			"last_success_timestamp_seconds sync": float64(time.Now().Unix()),
		})
		wantRulesToUseOnlyWhatIsExported(t, registry)
		if problems, err := testutil.GatherAndLint(registry); err != nil || len(problems) > 0 {
			t.Errorf("lint: %v %v", problems, err)
		}
	})
}

func wantRulesToUseOnlyWhatIsExported(t *testing.T, registry *prometheus.Registry) {
	rules, err := os.ReadFile("alerts.yml")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range regexp.MustCompile(`stuckdump_\w+`).FindAllString(string(rules), -1) {
		if n, err := testutil.GatherAndCount(registry, name); n == 0 {
			t.Errorf("alerts.yml uses %s, which is not exported (%v)", name, err)
		}
	}
}

func TestAJobWhoseRunsAreAllCancelledIsStuckUntilItIsWell(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, registry := setUp(t)
		job := wd.Job("sync", watchdog.Spec{Deadline: time.Second, Cancel: true})
		for runs := 1.0; runs <= 60; runs++ {
			job.RunAndLog(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
			time.Sleep(time.Minute)
			want(t, registry, map[string]float64{"stuck sync": 1, "overdue_runs sync": 0, "overruns_total sync chan-receive": runs})
		}
		for range 30 {
			job.RunAndLog(t.Context(), sleepFor(0))
			time.Sleep(time.Minute)
		}
		want(t, registry, map[string]float64{"stuck sync": 0, "failing sync": 0, "overruns_total sync chan-receive": 60})

		job.RunAndLog(t.Context(), func(context.Context) error { return errors.New("no such table") })
		want(t, registry, map[string]float64{"stuck sync": 0, "failing sync": 1})
	})
}

type every time.Duration

func (e every) Next(t time.Time) time.Time { return t.Add(time.Duration(e)) }

func TestMissedRunsAddUpAcrossIncidents(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, registry := setUp(t)
		job := wd.Job("sync", watchdog.Spec{Schedule: every(10 * time.Minute)})
		want(t, registry, map[string]float64{"misses_total sync": 0})
		for incident := 1.0; incident <= 2; incident++ {
			time.Sleep(12 * time.Minute)
			want(t, registry, map[string]float64{"missed_runs sync": 1})
			time.Sleep(88 * time.Minute)
			job.RunAndLog(t.Context(), sleepFor(0)) // the tenth that was due
			want(t, registry, map[string]float64{"missed_runs sync": 0, "misses_total sync": 9 * incident})
		}
	})
}

type failingSink struct{}

func (failingSink) Emit(report.Event) error { return errors.New("disk full") }

func TestLostEventsAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, registry := setUp(t, failingSink{})
		wd.Job("sync", watchdog.Spec{Deadline: time.Second}).RunAndLog(t.Context(), sleepFor(2*time.Second))
		if dropped := scrape(t, registry)["dropped_events_total"]; dropped < 2 {
			t.Errorf("%v events dropped, want the overrun and its end", dropped)
		}
	})
}

func TestOddNamesDoNotFailTheScrape(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, registry := setUp(t)
		long := "x" + strings.Repeat("é", 5000)
		for _, name := range []string{"a\xff", "a\xfe", long + "1", long + "2", "\"}\n", ""} {
			go wd.Job(name, watchdog.Spec{Deadline: time.Second}).RunAndLog(t.Context(), sleepFor(time.Minute))
		}
		time.Sleep(30 * time.Second)
		want(t, registry, map[string]float64{
			"overdue_runs a\uFFFD": 2, "overruns_total a\uFFFD sleep": 2, "overdue_runs " + long[:199] + "\uFFFD": 2, "overdue_runs \"}\n": 1,
		})
	})
}

func TestLabelsAreBoundedAndClosedJobsMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		wd, registry := setUp(t)
		var jobs []*watchdog.Job
		for i := range 1500 {
			jobs = append(jobs, wd.Job(fmt.Sprint("tenant-", i), watchdog.Spec{}))
			go jobs[i].RunAndLog(t.Context(), sleepFor(time.Second))
		}
		want(t, registry, map[string]float64{"running_runs (other)": 500})

		for _, job := range jobs {
			job.Close()
		}
		time.Sleep(2 * time.Hour)
		wd.Job("sync", watchdog.Spec{})
		scrape(t, registry)
		want(t, registry, map[string]float64{"running_runs sync": 0})
		if n, _ := testutil.GatherAndCount(registry, "stuckdump_misses_total"); n > 2 {
			t.Errorf("%d series are left", n)
		}
	})
}

func BenchmarkScrape(b *testing.B) {
	for _, jobs := range []int{10, 10_000} {
		b.Run(fmt.Sprint(jobs, "-jobs/stuckdump"), func(b *testing.B) {
			b.ReportAllocs()
			wd, registry := setUp(b)
			for i := range jobs {
				wd.Job(fmt.Sprint("job-", i), watchdog.Spec{})
			}
			for b.Loop() {
				if _, err := registry.Gather(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
