package stuckdump_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"runtime"
	"runtime/pprof"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/watchtest"
	"github.com/stuckdump/stuckdump/report"
	"github.com/stuckdump/stuckdump/watchdog"
)

// inOwnProcess reports whether this is the test's own process. If not, it has run that process.
func inOwnProcess(t *testing.T, meanwhile func(*os.Process)) bool {
	const marker = "STUCKDUMP_TEST_CHILD"
	if os.Getenv(marker) != "" {
		return true
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), marker+"=1", "GORACE=atexit_sleep_ms=0")
	var output strings.Builder
	child.Stdout, child.Stderr = &output, &output
	must(t, child.Start())
	meanwhile(child.Process)
	if err := child.Wait(); err != nil || !strings.Contains(output.String(), "--- PASS") {
		t.Errorf("%v\n%s", err, &output)
	} else if strings.Contains(output.String(), "--- SKIP") {
		t.Skip(output.String())
	}
	return false
}

func spin(t *testing.T, goroutines int) {
	var stop atomic.Bool
	var spinners sync.WaitGroup
	for range goroutines {
		spinners.Go(func() {
			for !stop.Load() {
				continue
			}
		})
	}
	t.Cleanup(func() { stop.Store(true); spinners.Wait() })
}

var troubles = map[string]func(*testing.T, *watchdog.Config){
	"every_cpu_spinning": func(t *testing.T, _ *watchdog.Config) { spin(t, 4*runtime.GOMAXPROCS(0)) },
	"one_cpu_spinning": func(t *testing.T, _ *watchdog.Config) {
		runtime.GOMAXPROCS(1)
		spin(t, 1)
	},
	"no_descriptors": func(t *testing.T, _ *watchdog.Config) {
		var limit syscall.Rlimit
		must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit))
		must(t, syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Max: limit.Max}))
	},
	"full_disk": func(t *testing.T, config *watchdog.Config) {
		full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
		must(t, err)
		config.Logger = zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), full, zap.InfoLevel))
		files, err := report.NewFileSink(t.TempDir(), report.FileLimits{})
		must(t, err)
		config.Sinks = []report.Sink{files}
		must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{}))
	},
	"no_proc": func(t *testing.T, _ *watchdog.Config) {
		if err := syscall.Chroot("/dev"); err != nil {
			t.Skip("hiding /proc needs root: ", err)
		}
	},
	"cpu_profile": func(t *testing.T, _ *watchdog.Config) {
		must(t, pprof.StartCPUProfile(io.Discard))
		t.Cleanup(pprof.StopCPUProfile)
	},
}

func TestAHostInTroubleStillGetsTheAlertAndTheCancel(t *testing.T) {
	for name, afflict := range troubles {
		t.Run(name, func(t *testing.T) {
			if !inOwnProcess(t, func(*os.Process) {}) {
				return
			}
			conn, err := net.Dial("tcp", listen(t))
			must(t, err)
			var config watchdog.Config
			afflict(t, &config)
			wd, events := watchtest.NewWith(t, config)
			err = wd.Job("sync", watchdog.Spec{Deadline: deadline, Cancel: true}).Run(t.Context(), func(ctx context.Context) error {
				context.AfterFunc(ctx, func() { conn.Close() })
				return readReply(conn)
			})
			alarm := events.AwaitCount(report.Overrun, 1)
			// A starved capture may run out of time, but must not be wrong.
			starved := strings.HasSuffix(name, "spinning") && alarm.Finding.Kind == diagnose.Unknown
			if !errors.Is(err, watchdog.ErrStuck) || (alarm.Finding.Kind != diagnose.NetRead && !starved) {
				t.Errorf("error %v after:\n%v", err, alarm)
			}
		})
	}
}

type everyHalfSecond struct{}

func (everyHalfSecond) Next(t time.Time) time.Time { return t.Add(500 * time.Millisecond) }

// A stopped process, like a paused VM, sees its monotonic clock jump.
func TestAFrozenProcessRaisesNoAlarm(t *testing.T) {
	thaw := func(child *os.Process) {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(child.Pid, &status, syscall.WUNTRACED, nil)
		must(t, err)
		time.Sleep(3 * time.Second)
		must(t, child.Signal(syscall.SIGCONT))
	}
	if !inOwnProcess(t, thaw) {
		return
	}
	wd, events := watchtest.NewWith(t, watchdog.Config{})
	spec := watchdog.Spec{Deadline: 2 * time.Second, MaxSilence: 2 * time.Second, Cancel: true}
	wd.Job("report", watchdog.Spec{Schedule: everyHalfSecond{}, MaxLate: time.Second})
	must(t, wd.Job("sync", spec).Run(t.Context(), func(ctx context.Context) error {
		watchdog.Heartbeat(ctx)
		must(t, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
		time.Sleep(50 * time.Millisecond)
		time.Sleep(200 * time.Millisecond) // the first may have spanned the freeze
		return ctx.Err()
	}))
	events.WantNone()
}
