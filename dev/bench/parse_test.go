package bench

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/DataDog/gostackparse"
	"github.com/google/pprof/profile"
	"github.com/maruel/panicparse/v2/stack"

	"github.com/stuckdump/stuckdump/stackdump"
)

// A dumpParser returns how many goroutines it read.
type dumpParser func(io.Reader) (int, error)

func parseWithStuckdump(r io.Reader) (int, error) {
	processes, err := stackdump.ParseAll(r)
	n := 0
	for _, p := range processes {
		for _, d := range p.Samples {
			if n += d.Len(); d.Partial() {
				return n, fmt.Errorf("losses: %q", d.Losses)
			}
		}
	}
	return n, err
}

func parseWithGostackparse(r io.Reader) (int, error) {
	goroutines, errs := gostackparse.Parse(r)
	return len(goroutines), errors.Join(errs...)
}

func parseWithPanicparse(r io.Reader) (int, error) {
	snapshot, _, err := stack.ScanSnapshot(r, io.Discard, &stack.Opts{})
	if !errors.Is(err, io.EOF) || snapshot == nil {
		return 0, err
	}
	return len(snapshot.Goroutines), nil
}

func parseWithPprof(r io.Reader) (int, error) {
	p, err := profile.Parse(r)
	if err != nil {
		return 0, err
	}
	return len(p.Sample), nil
}

func timeParser(b *testing.B, name string, parse dumpParser, input []byte, goroutines int) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if n, err := parse(bytes.NewReader(input)); n != goroutines || err != nil {
				b.Fatalf("read %d of %d goroutines: %v", n, goroutines, err)
			}
		}
	})
}

func BenchmarkParse(b *testing.B) {
	for _, size := range []struct {
		name               string
		goroutines, stacks int
	}{
		{"30", 30, 15},
		{"10000", 10_000, 100},
		{"100000", 100_000, 300},
		{"10000-all-different", 10_000, 10_000},
	} {
		b.Run(size.name, func(b *testing.B) {
			text := largeDump(size.goroutines, size.stacks)
			timeParser(b, "stuckdump", parseWithStuckdump, text, size.goroutines)
			timeParser(b, "gostackparse", parseWithGostackparse, text, size.goroutines)
			timeParser(b, "panicparse", parseWithPanicparse, text, size.goroutines)
		})
	}
}

// liveDump returns the runtime's own dump of that many goroutines, at four depths. They have ended by then.
func liveDump(goroutines int) []byte {
	for _, depth := range []int{1, 4, 8, 12} {
		defer parkAtDepth(goroutines/4, depth, 1)()
	}
	text := make([]byte, 4000*goroutines)
	return bytes.Clone(text[:runtime.Stack(text, true)])
}

func BenchmarkParseLive(b *testing.B) {
	for _, goroutines := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(goroutines), func(b *testing.B) {
			text := liveDump(goroutines)
			n := 1 + bytes.Count(text, []byte("\n\ngoroutine "))
			timeParser(b, "stuckdump", parseWithStuckdump, text, n)
			timeParser(b, "gostackparse", parseWithGostackparse, text, n)
		})
	}
}

// BenchmarkParseProxy parses the dump of a reverse proxy whose backend does not answer, or the file that $DUMP names.
func BenchmarkParseProxy(b *testing.B) {
	var text []byte
	var err error
	if path := os.Getenv("DUMP"); path == "" {
		text = proxyDump(b, 10_000)
	} else if text, err = os.ReadFile(path); err != nil {
		b.Fatal(err)
	}
	n := 1 + bytes.Count(text, []byte("\n\ngoroutine "))
	timeParser(b, "stuckdump", parseWithStuckdump, text, n)
	timeParser(b, "gostackparse", parseWithGostackparse, text, n)
}

// BenchmarkParseLogged sets a dump inside a log beside gostackparse on the clean text, which is all that it reads.
func BenchmarkParseLogged(b *testing.B) {
	const goroutines, pods = 10_000, 10
	clean := largeDump(goroutines, 100)
	stamp := func(i int) string {
		return time.Date(2026, 11, 3, 22, 14, 7, i*1370, time.UTC).Format(time.RFC3339Nano)
	}
	perLine := func(text []byte, wrap func(i int, line []byte) string) func() []byte {
		return func() (log []byte) {
			i := 0
			for line := range bytes.Lines(text) {
				log = append(log, wrap(i, line)...)
				i++
			}
			return log
		}
	}
	quote := func(text []byte) []byte {
		quoted, _ := json.Marshal(string(text))
		return quoted
	}
	for _, form := range []struct {
		name string
		log  func() []byte
	}{
		{"compose", perLine(clean, func(_ int, line []byte) string { return "billing-1  | " + string(line) })},
		{"cri", perLine(clean, func(i int, line []byte) string { return stamp(i) + " stderr F " + string(line) })},
		{"journald", perLine(clean, func(_ int, line []byte) string {
			return "Nov 03 22:14:07 node-a billing[812]: " + string(bytes.ReplaceAll(line, []byte("\t"), []byte("        ")))
		})},
		{"coloured", perLine(clean, func(_ int, line []byte) string { return "\x1b[36mbilling-1  |\x1b[0m " + string(line) })},
		{"ten-pods", perLine(largeDump(goroutines/pods, 100), func(i int, line []byte) (lines string) {
			for pod := range pods {
				lines += fmt.Sprintf("[pod/billing-%d/app] %s %s", pod, stamp(i), line)
			}
			return lines
		})},
		{"docker-json", perLine(clean, func(i int, line []byte) string {
			return fmt.Sprintf(`{"log":%s,"stream":"stderr","time":%q}`+"\n", quote(line), stamp(i))
		})},
		{"docker-json-of-compose", perLine(clean, func(i int, line []byte) string {
			return fmt.Sprintf(`{"log":%s,"stream":"stderr","time":%q}`+"\n", quote(append([]byte("billing-1  | "), line...)), stamp(i))
		})},
		{"json-with-ids", perLine(clean, func(i int, line []byte) string {
			return fmt.Sprintf(`{"insertId":"x%s","textPayload":%s}`+"\n", strconv.FormatUint(uint64(i+1)*0x9e3779b97f4a7c15, 36), quote(bytes.TrimSuffix(line, []byte("\n"))))
		})},
		{"json-field", func() []byte { return fmt.Appendf(nil, `{"level":"warn","stack":%s}`, quote(clean)) }},
		{"gzip", func() []byte { return gzipped(b, clean) }},
	} {
		b.Run(form.name, func(b *testing.B) {
			timeParser(b, "stuckdump", parseWithStuckdump, form.log(), goroutines)
			timeParser(b, "gostackparse-clean", parseWithGostackparse, clean, goroutines)
		})
	}
}

func gzipped(b *testing.B, text []byte) []byte {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	if _, err := w.Write(text); err != nil || w.Close() != nil {
		b.Fatal("cannot zip the dump")
	}
	return zipped.Bytes()
}

// BenchmarkParseZipped unzips real dumps, whose pointers are closer together than the random ones of BenchmarkParseLogged.
func BenchmarkParseZipped(b *testing.B) {
	const goroutines = 10_000
	run := func(name string, dump func(*testing.B) []byte) {
		b.Run(name, func(b *testing.B) {
			text := dump(b)
			n := 1 + bytes.Count(text, []byte("\n\ngoroutine "))
			timeParser(b, "stuckdump", parseWithStuckdump, gzipped(b, text), n)
			timeParser(b, "gostackparse-clean", parseWithGostackparse, text, n)
		})
	}
	run("proxy", func(b *testing.B) []byte { return proxyDump(b, goroutines) })
	run("live", func(*testing.B) []byte { return liveDump(goroutines) })
}

// BenchmarkParseProfile shows what the model costs on top of the pprof library, which it is built with.
func BenchmarkParseProfile(b *testing.B) {
	const goroutines = 100_000
	b.Run("100000", func(b *testing.B) {
		zipped := largeProfile(goroutines, 300)
		timeParser(b, "stuckdump", parseWithStuckdump, zipped, goroutines)
		timeParser(b, "pprof", parseWithPprof, zipped, goroutines)
	})
}
