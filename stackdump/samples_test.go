package stackdump

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

// interleave shuffles the lines of several logs together, keeping the order of each.
func interleave(random *rand.Rand, logs ...string) string {
	var out strings.Builder
	for logs = slices.Clone(logs); len(logs) > 0; logs = slices.DeleteFunc(logs, func(s string) bool { return s == "" }) {
		i := random.IntN(len(logs))
		line, rest, _ := strings.Cut(logs[i], "\n")
		out.WriteString(line + "\n")
		logs[i] = rest
	}
	return out.String()
}

func TestInterleavedProcessesStayApart(t *testing.T) {
	texts := []string{
		testdata(t, "forms/clean.txt"),
		testdata(t, "forms/sigquit.txt"),
		testdata(t, "corpus/chan-nil/debug1.txt"),
	}
	for layout, name := range map[string]string{
		"billing-%d  | {line}":                     "billing-%d",
		"[pod/billing-%d/app] {time} {line}":       "pod/billing-%d/app",
		"{syslog} node-a billing[81%d]: {line}":    "81%d",
		"{time} 10.0.0.%d {line}":                  "10.0.0.%d",
		"[%d] {line}":                              "%d",
		"{line} pod=web-%d":                        "web-%d",
		`{"pid":4%d,"time":"{time}","msg":{json}}`: "4%d",
		`{"log":{json+nl},"pod":"web-%d"}`:         "web-%d",
		"\x1b[33mweb-%d |\x1b[0m {line}":           "web-%d",
	} {
		for _, pods := range []int{2, 12, 50} {
			logs, want := make([]string, pods), map[string]string{}
			for i := range logs {
				logs[i] = logged(fmt.Sprintf(layout, i+1))(texts[i%len(texts)] + texts[i%len(texts)])
				want[fmt.Sprintf(name, i+1)] = texts[i%len(texts)]
			}
			t.Run(fmt.Sprint(layout, pods), func(t *testing.T) {
				processes := parseAllText(t, interleave(rand.New(rand.NewPCG(1, uint64(pods))), logs...))
				if len(processes) != pods {
					t.Fatalf("got %d processes", len(processes))
				}
				for _, p := range processes {
					if want[p.Name] == "" {
						t.Fatalf("a process is named %q", p.Name)
					}
					wantSamples(t, p, want[p.Name], want[p.Name])
				}
			})
		}
	}
}

func TestRichRecordsAreToldApartByTheirOrigin(t *testing.T) {
	first, second := testdata(t, "forms/clean.txt"), testdata(t, "forms/sigquit.txt")
	processes := parseAllText(t, interleave(rand.New(rand.NewPCG(7, 7)), journalJSON("812")(first), journalJSON("913")(second)))
	if len(processes) != 2 {
		t.Fatalf("got %d processes", len(processes))
	}
	for _, p := range processes {
		wantSamples(t, p, map[string]string{"812": first, "913": second}[p.Name])
	}
}

func TestAPodWhoseLogStartsMidDumpStaysApart(t *testing.T) {
	text := testdata(t, "forms/clean.txt")
	_, headless, _ := strings.Cut(text, "\n")
	for seed := range uint64(30) {
		log := interleave(rand.New(rand.NewPCG(2, seed)), logged("a | {line}")(text), logged("b | {line}")(headless))
		processes := parseAllText(t, log)
		slices.SortFunc(processes, func(p, q Process) int { return strings.Compare(p.Name, q.Name) })
		if len(processes) != 2 || !processes[1].Samples[0].Partial() {
			t.Fatalf("seed %d: got %+v", seed, processes)
		}
		wantSamples(t, processes[0], text)
	}
}

func TestSamplesStartWithTheGoroutineThatTookThem(t *testing.T) {
	dump := func(handler int) string {
		return fmt.Sprintf("goroutine %d [running]:\n%s\ngoroutine 1 [select]:\nmain.main()\n\ta.go:1 +0x1\n\ngoroutine 5 [select]:\n%[2]s", handler, someFrame)
	}
	sigquit := testdata(t, "forms/sigquit.txt")
	inSyscall := "SIGQUIT: quit\n" + strings.Replace(dump(60), "running", "syscall", 1)
	for _, separator := range []string{"", "\n", "-----\n", "=== 10 s later ===\n"} {
		texts := []string{dump(40), dump(41), dump(41), sigquit, sigquit, dump(7), inSyscall}
		wantSamples(t, onlyProcess(t, strings.Join(texts, separator)), texts...)
	}
}

func TestRecoveredPanicsAreNotSamples(t *testing.T) {
	text := testdata(t, "forms/clean.txt")
	recovered := "2026/12/31 23:59:59 http: panic serving 10.0.0.9:4000: oops\ngoroutine 24 [running]:\n" + someFrame
	inField := zapField("goroutine 99 [running]:\n" + someFrame)
	p := onlyProcess(t, recovered+inField+"SIGUSR1: dumping\n"+text+recovered+recovered)
	wantSamples(t, p, text)
	if notes := p.Samples[0].Notes; len(notes) != 1 || !strings.Contains(notes[0], "4 tracebacks") {
		t.Errorf("notes are %q", notes)
	}
	if d := parseText(t, recovered); d.Len() != 1 || d.Partial() {
		t.Errorf("a panic by itself gives %+v", d)
	}
}

func TestCrashOutputOfEveryThreadIsOneDump(t *testing.T) {
	const signal = "SIGQUIT: quit\nPC=0x48ed81 m=0 sigcode=0\n\n"
	const idle = "goroutine 0 gp=0x9e m=0 mp=0x9f [idle]:\nruntime.futex(0x9e)\n\truntime/sys.s:5 +0x21 fp=0x1 sp=0x2 pc=0x3\n\n"
	const next = "rax    0xca\nrip    0x48ed81\n\n-----\n\n" + signal
	crash := signal + idle + "goroutine 1 [select]:\nmain.main()\n\ta.go:1 +0x1\n\n" +
		"goroutine 6 [running]:\n\tgoroutine running on other thread; stack unavailable\ncreated by main.main\n\ta.go:3 +0x25\n" +
		next + idle + next + "goroutine 6 [running]:\n" + someFrame + next + idle
	p := onlyProcess(t, crash+crash)
	if len(p.Samples) != 2 {
		t.Fatalf("got %d samples", len(p.Samples))
	}
	for _, d := range p.Samples {
		if g := goroutineIn(d, "main.wait"); d.Len() != 5 || d.Partial() || g == nil || g.ID != 6 {
			t.Errorf("got %d goroutines, losses %q, and the running one is %+v", d.Len(), d.Losses, g)
		}
	}
}

func TestOtherReportsBesideADumpArePassedOver(t *testing.T) {
	others := []string{
		testdata(t, "forms/refuse/heap-profile.txt"),
		"--- mutex:\ncycles/second=1\n120 3 @ 0x1 0x2\n#\t0x1\tmain.f+0x1\ta.go:1\n",
		"threadcreate profile: total 7\n7 @ 0x0\n#\t0x0\n",
		"WARNING: DATA RACE\nRead at 0x00c0 by goroutine 7:\n  main.f()\n      /a/b.go:3 +0x3c\n",
		"fatal error: oops\n\nruntime stack:\nruntime.throw({0x1, 0x2})\n\truntime/panic.go:1 +0x1\n",
	}
	for _, text := range []string{testdata(t, "forms/clean.txt"), testdata(t, "corpus/chan-nil/debug1.txt")} {
		for _, other := range others {
			wantSamples(t, onlyProcess(t, other+text+other), text)
		}
	}
}

func TestASampleHasItsLogsTime(t *testing.T) {
	text := testdata(t, "forms/clean.txt")
	for _, form := range []string{"rfc3339", "docker json"} {
		p := onlyProcess(t, lineForms[form](text+text))
		for i, d := range p.Samples {
			if want := stampOf(i * strings.Count(text, "\n")); d.Time.Sub(want).Abs() > 100*time.Millisecond {
				t.Errorf("%s: sample %d is from %v, want %v", form, i, d.Time, want)
			}
		}
	}
	if d := parseText(t, lineForms["journald"](text)); !d.Time.IsZero() {
		t.Errorf("a time with no year or zone gives %v", d.Time)
	}
}
