package stackdump

import (
	"errors"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"strings"
	"testing"
	"testing/iotest"

	"go.uber.org/goleak"
)

// longForms are read on several goroutines once they are long enough.
var longForms = map[string]form{
	"prefixed": lineForms["cri"],
	"nested":   then(lineForms["compose"], lineForms["docker json"]),
	"coloured": lineForms["coloured prefix"],
	"zipped":   then(lineForms["json with ids"], gzipOf),
	"with other lines": eachLine(func(i int, line string) string {
		if i%9001 == 0 || i%9001 == 20 {
			return "db-1 | checkpoint complete\nweb-1 | " + line
		}
		return "web-1 | " + line
	}),
}

// A callersReader reads odd amounts, and fails the test if any goroutine but the test's own calls it.
type callersReader struct {
	t      *testing.T
	r      io.Reader
	random *rand.Rand
}

func (c callersReader) Read(p []byte) (int, error) {
	if !strings.Contains(string(debug.Stack()), "testing.tRunner") {
		c.t.Error("Read was called on another goroutine")
	}
	return c.r.Read(p[:min(len(p), 1+c.random.IntN(100_000))])
}

func TestALongLogIsReadWholeAndLeavesNoGoroutine(t *testing.T) {
	text := manyGoroutines(250)
	for name, save := range longForms {
		t.Run(name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			log := save(text + text)
			processes, err := ParseAll(callersReader{t, strings.NewReader(log), rand.New(rand.NewPCG(9, 9))})
			if err != nil || len(processes) != 1 {
				t.Fatalf("got %d processes and %v", len(processes), err)
			}
			wantSamples(t, processes[0], text, text)

			failing := io.MultiReader(strings.NewReader(log[:len(log)*3/4]), iotest.ErrReader(iotest.ErrTimeout))
			if _, err := Parse(failing); !errors.Is(err, iotest.ErrTimeout) {
				t.Errorf("a failed read gives %v", err)
			}
			few := defaultLimits
			few.goroutines.most = 300
			if _, err := parse(strings.NewReader(log), newTable(few)); !errors.Is(err, ErrTooLarge) {
				t.Errorf("too many goroutines give %v", err)
			}
		})
	}
}

// The buffer of an earlier line goes back to the goroutine that reads the input.
func TestARowKeepsNothingOfTheLineBefore(t *testing.T) {
	var r row
	for _, line := range []string{"main.f()", "\t/app/main.go:12 +0x1d", "--- mutex:"} {
		if !r.readWhole([]byte(line)) {
			t.Fatalf("%q is no row", line)
		}
	}
	if r.name != nil || r.place != nil {
		t.Errorf("it still has %q and %q", r.name, r.place)
	}
}

type panickingReader struct{}

func (panickingReader) Read([]byte) (int, error) { panic("broken") }

func TestAReadersPanicReachesTheCallerAndLeavesNoGoroutine(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	defer func() {
		if value := recover(); value != "broken" {
			t.Errorf("recovered %v", value)
		}
	}()
	_, _ = Parse(io.MultiReader(strings.NewReader(longForms["coloured"](manyGoroutines(500))), panickingReader{}))
}

func TestInterleavedLongLogsStayApart(t *testing.T) {
	a, b := manyGoroutines(200), manyGoroutines(210)
	log := interleave(rand.New(rand.NewPCG(9, 1)), logged("{time} a {line}")(a), logged("{time} b {line}")(b))
	processes := parseAllText(t, log)
	if len(processes) != 2 {
		t.Fatalf("got %d processes", len(processes))
	}
	for _, p := range processes {
		wantSamples(t, p, map[string]string{"a": a, "b": b}[p.Name])
	}
}
