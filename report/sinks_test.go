package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"go.uber.org/zap/zaptest/observer"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

func zapTo(w io.Writer, enc zapcore.Encoder) Sink {
	return NewZapSink(zap.New(zapcore.NewCore(enc, zapcore.AddSync(w), zapcore.InfoLevel)))
}

// encodings are the ways in which users' loggers write an alert.
var encodings = map[string]func(io.Writer) Sink{
	"zap JSON":    func(w io.Writer) Sink { return zapTo(w, zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig())) },
	"zap console": func(w io.Writer) Sink { return zapTo(w, zapcore.NewConsoleEncoder(zap.NewDevelopmentEncoderConfig())) },
	"slog JSON":   func(w io.Writer) Sink { return NewSlogSink(slog.New(slog.NewJSONHandler(w, nil))) },
	"slog text":   func(w io.Writer) Sink { return NewSlogSink(slog.New(slog.NewTextHandler(w, nil))) },
	"slog JSON group": func(w io.Writer) Sink {
		return NewSlogSink(slog.New(slog.NewJSONHandler(w, nil)).WithGroup("watchdog"))
	},
	"slog text group": func(w io.Writer) Sink {
		return NewSlogSink(slog.New(slog.NewTextHandler(w, nil)).WithGroup("watchdog"))
	},
}

func logged(t testing.TB, encoding string, events ...Event) string {
	t.Helper()
	var out strings.Builder
	emit(t, encodings[encoding](&out), events...)
	return out.String()
}

// decodeFlat decodes one JSON object, and fails on a key that appears twice or a nested value.
func decodeFlat(t *testing.T, line string) map[string]json.Token {
	t.Helper()
	dec, fields := json.NewDecoder(strings.NewReader(line)), map[string]json.Token{}
	must(dec.Token())
	for dec.More() {
		key, value := must(dec.Token()).(string), must(dec.Token())
		if _, nested := value.(json.Delim); nested || fields[key] != nil {
			t.Fatalf("field %q is nested or repeated in %s", key, line)
		}
		fields[key] = value
	}
	return fields
}

func productionLogger(t *testing.T) (*zap.Logger, func() []string) {
	t.Helper()
	file := must(os.Create(filepath.Join(t.TempDir(), "stderr")))
	stderr := os.Stderr
	os.Stderr = file
	logger := must(zap.NewProduction())
	os.Stderr = stderr
	t.Cleanup(func() { file.Close() })
	return logger, func() []string { return slices.Collect(strings.Lines(string(must(os.ReadFile(file.Name()))))) }
}

func TestAlertFields(t *testing.T) {
	e, f := overrun(), groupFinding()
	e.Finding = &f
	logger, lines := productionLogger(t)
	emit(t, NewZapSink(logger), e)
	checkGolden(t, "alert.json", lines()[0])

	want := decodeFlat(t, string(must(json.Marshal(e))))
	delete(want, "time")
	for _, line := range []string{lines()[0], logged(t, "slog JSON", e)} {
		got := decodeFlat(t, line)
		for _, key := range []string{"level", "msg", "ts", "time"} {
			delete(got, key)
		}
		if !maps.Equal(got, want) {
			t.Errorf("a logger's fields differ from the event's JSON:\n%v\n%v", got, want)
		}
	}
}

func TestAnAllClearOnlyNamesTheWait(t *testing.T) {
	e, f := overrun(), groupFinding()
	e.Finding = &f
	alarm := decodeFlat(t, string(must(json.Marshal(e))))
	e.Type = Ended
	ended := decodeFlat(t, string(must(json.Marshal(e))))
	for key, kept := range map[string]bool{"kind": true, "site": true, "location": true, "root_site": true, "fix": false, "stack": false, "root_stack": false} {
		if _, has := ended[key]; alarm[key] == nil || has != kept {
			t.Errorf("%s is %v on the alarm and %v on the all-clear", key, alarm[key], ended[key])
		}
	}
	if ended["peer"] != alarm["peer"] || ended["likely_peer"] != alarm["likely_peer"] {
		t.Errorf("the all-clear has lost the peer: %v", ended)
	}
}

func TestLevels(t *testing.T) {
	for _, tc := range []struct {
		kind    EventType
		outcome Outcome
		level   string
	}{
		{Overrun, "", "error"}, {Slow, "", "warn"}, {Aborted, "", "error"}, {GaveUp, "", "error"},
		{Ended, OK, "info"}, {Ended, Errored, "warn"}, {Ended, Panicked, "warn"}, {Ended, Cancelled, "warn"},
		{Missed, "", "error"}, {Shedding, "", "error"}, {Resumed, "", "info"}, {Unfinished, "", "error"},
		{Failed, "", "error"}, {Misconfigured, "", "warn"}, {Dropped, "", "warn"},
	} {
		for _, encoding := range []string{"zap JSON", "slog JSON"} {
			got := decodeFlat(t, logged(t, encoding, Event{Type: tc.kind, Outcome: tc.outcome, Job: "j"}))
			if !strings.EqualFold(got["level"].(string), tc.level) || got["msg"] != messages[tc.kind] || got["event"] != string(tc.kind) {
				t.Errorf("%s, %s %s: got %v, want level %s", encoding, tc.kind, tc.outcome, got, tc.level)
			}
		}
	}
}

// addFacts fills in what only a process's memory can show.
func addFacts(f *diagnose.Finding, text string) {
	f.Callers = []stackdump.Frame{{Func: text, File: "my dir/" + text, Line: 1}, {Func: "main.main", File: "main.go", Line: 2}}
	f.Chain = []diagnose.Link{{Summary: text}, {Summary: "the root"}}
	f.PanicSite, f.PanicLocation, f.HeldAt, f.PeerName, f.Local, f.Resource, f.NextStep = text, text, text, text, text, text, text
	f.NeverEnds, f.Advancing, f.ContextReached, f.TimesOut, f.TimesOutInSeconds = true, true, new(false), new(true), 123456.789
}

func TestAlertStaysUnder16KiB(t *testing.T) {
	for _, unit := range []string{"a", `"`, "\x00", "<", "\xff", "é", "\u2028", "\U000e0001", hostile} {
		for _, repeat := range []int{1, 50, 17_000} {
			text := strings.Repeat(unit, repeat)
			e := hostileEvent(text)
			e.Finding.Stack = slices.Repeat(e.Finding.Stack, 100/repeat+5)
			e.Finding.Root.Stack = e.Finding.Stack
			addFacts(e.Finding, text)
			e.Error, e.Secondary, e.AwaitsRecovery, e.CountsGoroutines = text, true, true, true
			for i := range 40 {
				key := fmt.Sprint(i, text)
				e.Attrs = append(e.Attrs, slog.String(key, text), slog.Float64(key[:min(len(key), 20)]+"f", -1.2345678901234567e-9))
			}
			lines := map[string]string{"Event JSON": string(must(json.Marshal(e)))}
			for _, encoding := range []string{"zap JSON", "zap console", "slog JSON", "slog text"} {
				lines[encoding] = logged(t, encoding, e)
			}
			for encoding, line := range lines {
				// A kibibyte is left for the fields that the user gave the logger.
				if len(line) > 15<<10 {
					t.Errorf("%s, %d × %q: %d bytes", encoding, repeat, unit, len(line))
				}
			}
			decodeFlat(t, lines["zap JSON"])
		}
	}
}

func TestClippingSparesTheDiagnosis(t *testing.T) {
	e := overrun()
	e.Job = strings.Repeat("j", 1<<20)
	e.Attrs = append(e.Attrs, slog.String("body", e.Job))
	deep := slices.Repeat([]diagnose.Frame{frame("encoding/json.(*decodeState).value", "encoding/json/decode.go", 380)}, 10_000)
	e.Finding.Stack = slices.Concat(e.Finding.Stack[:5], deep, e.Finding.Stack[5:])
	got := decodeFlat(t, logged(t, "zap JSON", e))
	if got["fix"] != e.Finding.Fix || got["summary"] != e.Summary || got["tenant"] != "acme" || !strings.HasSuffix(got["job"].(string), "jj…") {
		t.Errorf("got %.200v", got)
	}
	for _, want := range []string{"(*persistConn).roundTrip\n", " frames left out\nmain.syncInvoices\n\texample.com/billing/sync.go:66\nmain.main"} {
		if !strings.Contains(got["stack"].(string), want) {
			t.Errorf("the stack lacks %q:\n%s", want, got["stack"])
		}
	}
}

type valuer func() slog.Value

func (v valuer) LogValue() slog.Value { return v() }

func TestAttrs(t *testing.T) {
	var endless valuer
	endless = func() slog.Value { return slog.GroupValue(slog.Any("again", endless)) }
	e := overrun()
	e.Attrs = []slog.Attr{
		slog.String("job", "mine"), slog.String("level", "debug"), slog.String("blocked_by", "nobody"),
		slog.Int("try", 1), slog.Int("try", 2), {},
		slog.Group("request", slog.String("id", "r1")), slog.Group("", slog.Bool("inline", true)),
		slog.Any("token", valuer(func() slog.Value { return slog.StringValue("REDACTED") })),
		slog.Any("err", errors.New("boom")), slog.Float64("ratio", math.NaN()), slog.Duration("wait", time.Second),
		slog.Any("endless", endless),
	}
	want := map[string]json.Token{
		"job": e.Job, "attr_job": "mine", "attr_level": "debug", "blocked_by": nil, "attr_blocked_by": "nobody", "try": 2.0,
		"request.id": "r1", "inline": true, "token": "REDACTED", "err": "boom", "ratio": "NaN", "wait": "1s", "attrs_omitted": 1.0,
	}
	for _, line := range []string{logged(t, "zap JSON", e), logged(t, "slog JSON", e), string(must(json.Marshal(e)))} {
		got := decodeFlat(t, line)
		for key, value := range want {
			if got[key] != value {
				t.Errorf("%s is %v, want %v", key, got[key], value)
			}
		}
	}
}

func TestEventJSONRoundTrip(t *testing.T) {
	want, f := overrun(), groupFinding()
	f.Job, f.Summary = want.Job, want.Summary
	addFacts(&f, "fact")
	want.Error, want.Secondary, want.AwaitsRecovery, want.CountsGoroutines = "refused", true, true, true
	want.Finding, want.Reminder, want.Blocks, want.BlockedBy, want.Late, want.Remaining = &f, true, "b", "c", time.Second, 3
	var got Event
	if err := json.Unmarshal(must(json.Marshal(want)), &got); err != nil {
		t.Fatal(err)
	}
	if g, w := must(json.Marshal(got.Finding)), must(json.Marshal(want.Finding)); !bytes.Equal(g, w) {
		t.Errorf("finding:\n%s\nwant:\n%s", g, w)
	}
	if !slices.EqualFunc(got.Attrs, want.Attrs, slog.Attr.Equal) {
		t.Errorf("attrs: %v", got.Attrs)
	}
	got.Finding, want.Finding, got.Attrs, want.Attrs = nil, nil, nil, nil
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %#v\nwant %#v", got, want)
	}
}

func TestProductionLoggerLosesNothingToSampling(t *testing.T) {
	// The bubble's clock stands still, so all of the entries fall in one of the sampler's seconds.
	synctest.Test(t, func(t *testing.T) {
		logger, lines := productionLogger(t)
		sink, start, e := NewZapSink(logger), time.Now(), overrun()
		for i := range 1000 {
			e.Job = fmt.Sprint("job-", i)
			emit(t, sink, e)
		}
		if got := strings.Count(strings.Join(lines(), ""), `"msg":"job is stuck",`); got != 1000 || time.Since(start) != 0 {
			t.Errorf("%d of 1000 alerts were written, in %v", got, time.Since(start))
		}
		for range 1000 {
			logger.Info("chatter")
		}
		if got := len(lines()) - 1000; got > 110 {
			t.Errorf("the program's own entries are no longer sampled: %d were written", got)
		}
	})
}

func TestZapSinkKeepsTheLoggersRouting(t *testing.T) {
	everything, sampled := observer.New(zapcore.InfoLevel)
	errorsOnly, paged := observer.New(zapcore.ErrorLevel)
	logger := zap.New(zapcore.NewTee(zapcore.NewSamplerWithOptions(everything, time.Hour, 10, 0), errorsOnly))
	sink := NewZapSink(logger.With(zap.String("service", "billing")))
	for range 300 {
		emit(t, sink, overrun(), Event{Type: Resumed})
	}
	if n := sampled.FilterField(zap.String("service", "billing")).Len(); n != 600 || paged.Len() != 300 {
		t.Errorf("the sampled core has %d of 600 entries, and the error core %d of 300", n, paged.Len())
	}
	emit(t, NewZapSink(zap.NewNop()), overrun())
}

type brokenOutput struct{ err error }

func (b brokenOutput) Write([]byte) (int, error) { return 0, b.err }
func (b brokenOutput) Sync() error               { return b.err }

func TestFailedWritesAreErrors(t *testing.T) {
	out := brokenOutput{syscall.ENOSPC}
	for name, newSink := range encodings {
		if err := newSink(out).Emit(overrun()); err == nil || !strings.Contains(err.Error(), out.err.Error()) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestFlush(t *testing.T) {
	flush := func(outputs ...zapcore.WriteSyncer) error {
		return encodings["zap JSON"](zapcore.NewMultiWriteSyncer(outputs...)).(Flusher).Flush()
	}
	r, pipe, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer pipe.Close()
	if err := flush(pipe, pipe); err != nil {
		t.Errorf("a pipe cannot be synced, which is no fault: %v", err)
	}
	if err := flush(pipe, brokenOutput{syscall.EIO}); !errors.Is(err, syscall.EIO) {
		t.Errorf("a real failure beside a harmless one: got %v", err)
	}

	var out bytes.Buffer
	buffered := &zapcore.BufferedWriteSyncer{WS: zapcore.AddSync(&out), FlushInterval: time.Hour}
	defer func() { _ = buffered.Stop() }()
	sink := encodings["zap JSON"](buffered).(Flusher)
	emit(t, sink, overrun())
	if before, err := out.Len(), sink.Flush(); before != 0 || err != nil || out.Len() == 0 {
		t.Errorf("%d bytes before Flush and %d after, error %v", before, out.Len(), err)
	}
}
