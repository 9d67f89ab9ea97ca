package browsertest

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

// A service is a real watchdog with its page served. Its runs end with the test.
type service struct {
	*watchdog.Watchdog
	url  string
	runs sync.WaitGroup
}

func newService(t *testing.T) *service {
	s := &service{Watchdog: watchdog.New(watchdog.Config{Logger: zap.NewNop()})}
	server := httptest.NewServer(s.Handler())
	s.url = server.URL
	t.Cleanup(func() {
		server.Close()
		s.runs.Wait()
		if err := s.Shutdown(context.Background()); err != nil {
			t.Error(err)
		}
	})
	return s
}

func awaitRates(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

func failAtOnce(context.Context) error { return errors.New("the password is hunter2") }

func TestAJobThatIsNeverWellIsNeverGreen(t *testing.T) {
	s := newService(t)
	rates := s.Job("rates", watchdog.Spec{Deadline: 50 * time.Millisecond, Cancel: true})
	export := s.Job("export", watchdog.Spec{Deadline: time.Minute})
	for range 5 {
		rates.RunAndLog(t.Context(), awaitRates)
		export.RunAndLog(t.Context(), failAtOnce)
	}
	page := open(t, s.url)
	page.waitForText("h1.bad", "1 job stuck, 1 job failing")
	contains(t, page.text(".finding"), "rates", "awaitRates", "5 runs ended")
	contains(t, page.text(".finding + .finding"), "FAILING", "export")
	if strings.Contains(page.eval("document.documentElement.outerHTML"), "hunter2") {
		t.Error("the page has an error's text")
	}
	page.screenshot("never-well")
}

func TestManyRunsHideNoOtherJob(t *testing.T) {
	s := newService(t)
	many, other := s.Job("many", watchdog.Spec{Deadline: 50 * time.Millisecond}), s.Job("other", watchdog.Spec{Deadline: time.Second})
	for range 1500 {
		s.runs.Go(func() { _ = many.Run(t.Context(), awaitRates) })
	}
	s.runs.Go(func() { _ = other.Run(t.Context(), awaitRates) })
	page := open(t, s.url)
	page.waitForText("h1.bad", "1,501 runs overdue")
	page.waitForText("#findings", "1,500 runs")
	page.waitForText("#findings", "other")
}

func TestMissedRunsAreCountedAsTheyAreMissed(t *testing.T) {
	s := newService(t)
	s.runs.Go(func() {
		_ = s.Job("poll", watchdog.Spec{Deadline: 50 * time.Millisecond}).Every(t.Context(), 100*time.Millisecond, awaitRates)
	})
	page := open(t, s.url)
	page.waitFor(`/(\d+) runs missed/.exec(document.querySelector("#jobs").innerText)?.[1] >= 20`)
	page.screenshot("missed")
}

func TestASavedStatusKeepsAHangAmongManyFailures(t *testing.T) {
	s := newService(t)
	s.runs.Go(func() {
		_ = s.Job("rates", watchdog.Spec{Deadline: 50 * time.Millisecond}).Run(t.Context(), awaitRates)
	})
	open(t, s.url).waitForText("#findings", "awaitRates")
	for i := range 200 {
		s.Job(fmt.Sprint("export-", i), watchdog.Spec{Deadline: time.Minute}).RunAndLog(t.Context(), failAtOnce)
	}
	response, err := http.Get(s.url + "/status.json")
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	r, err := report.Read(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	page := openReport(t, r)
	contains(t, page.text("h1.bad"), "stuck")
	contains(t, page.text(".finding"), "awaitRates")
}
