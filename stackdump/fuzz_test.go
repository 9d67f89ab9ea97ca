package stackdump

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
)

// checkPromises fails if the input gives anything but a refusal, or dumps that keep the model's promises.
func checkPromises(t *testing.T, input string) {
	processes, err := ParseAll(strings.NewReader(input))
	if err != nil {
		if !errors.Is(err, ErrNoDump) && !errors.Is(err, ErrTooLarge) {
			t.Fatalf("unexpected kind of error: %v", err)
		}
		return
	}
	for _, p := range processes {
		for _, d := range p.Samples {
			if d.Len() <= 0 {
				t.Fatalf("a dump has %d goroutines", d.Len())
			}
			ids := map[uint64]bool{}
			for _, g := range d.Goroutines {
				if g.Count <= 0 || g.Wait < 0 || ids[g.ID] || d.Format == Traceback && len(g.Args) != len(g.Stack.Frames) {
					t.Fatalf("impossible goroutine %s", describeGoroutine(g))
				}
				ids[g.ID] = g.ID != 0
			}
		}
	}
	if len(processes) == 0 || len(processes[0].Samples) == 0 {
		t.Fatal("no dump and no error")
	}
}

func allForms() (names []string, forms map[string]form) {
	forms = maps.Clone(lineForms)
	maps.Copy(forms, otherForms)
	return slices.Sorted(maps.Keys(forms)), forms
}

const smallProfileText = "goroutine profile: total 2\n2 @ 0x1 0x2\n# labels: {\"job\":\"a\"}\n#\t0x1\tmain.f+0x1\ta.go:1\n\n"

func FuzzParse(f *testing.F) {
	names, forms := allForms()
	text := "goroutine 5 [select, 2 minutes] {job: \"a b\"}:\n" + someFrame + "\ngoroutine 6 [sleep]:\n" + someFrame + "\ngoroutine 7 [sleep]:\n" + someFrame
	for _, name := range names {
		f.Add(forms[name](text))
	}
	f.Add(smallProfileText)
	f.Add(encoded(profileOf("goroutine", 1, 2)))
	f.Fuzz(checkPromises)
}

func FuzzLabels(f *testing.F) {
	f.Add("job", `a "b", [c]: {d}`)
	f.Add("^[[31m", "&lt;#012<br>")
	f.Fuzz(func(t *testing.T, key, value string) {
		for _, layout := range []string{"goroutine 5 [select] {%+q: %+q}:\n", "goroutine 5 [select labels:{%+q: %+q}]:\n"} {
			d := parseText(t, fmt.Sprintf(layout, key, value)+someFrame)
			if labels := d.Goroutines[0].Labels; d.Partial() || !maps.Equal(labels, map[string]string{key: value}) {
				t.Fatalf("got %q with losses %q", labels, d.Losses)
			}
		}
	})
}

// randomTraceback makes up a dump, and prints it as the runtime would.
func randomTraceback(random *rand.Rand) (want *Dump, text string) {
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	var out strings.Builder
	frame := func() Frame {
		return newFrame(pick("main.f", "main.f.func1", "net/http.(*conn).serve", "a.b/c/v2.Map[...]", "sync.(*Mutex).Lock"),
			pick("main.go", "/usr/local/go/src/net/http/server.go", "a.b/c/v2@v2.0.1/x.go"), 1+random.IntN(3)*11)
	}
	want = &Dump{Format: Traceback}
	for i := range 2 + random.IntN(96) {
		g := Goroutine{ID: uint64(2 + i*7), Parent: random.Uint64N(3) * 500, Count: 1, State: pick("select", "IO wait", "runnable"), Stack: &Stack{CreatedBy: frame()}}
		fmt.Fprintf(&out, "goroutine %d [%s", g.ID, g.State)
		if g.Wait = time.Duration(random.IntN(3)) * time.Minute; g.Wait > 0 {
			fmt.Fprintf(&out, ", %.0f minutes", g.Wait.Minutes())
		}
		out.WriteString("]:\n")
		for range 1 + random.IntN(6) {
			f, arg := frame(), random.Uint64()>>random.IntN(64)
			args := pick("0x%x", "0x%x, 0x1", "{0x%x, 0x2}, ...", "{{0x%x}}", "0x%x?, 0xabcdef")
			fmt.Fprintf(&out, "%s(%s)\n\t%s:%d +0x%x\n", f.Func, fmt.Sprintf(args, arg), f.File, f.Line, 1+random.IntN(2))
			g.Stack.Frames, g.Args = append(g.Stack.Frames, f), append(g.Args, arg*uint64(lex.CountOf(!strings.Contains(args, "?"))))
		}
		out.WriteString("created by " + g.Stack.CreatedBy.Func)
		if g.Parent != 0 {
			out.WriteString(" in goroutine " + strconv.FormatUint(g.Parent, 10))
		}
		fmt.Fprintf(&out, "\n\t%s:%d +0x25\n\n", g.Stack.CreatedBy.File, g.Stack.CreatedBy.Line)
		want.Goroutines = append(want.Goroutines, g)
	}
	return want, out.String()
}

func TestRandomDumpsAreReadBackInEveryForm(t *testing.T) {
	names, forms := allForms()
	for seed := range 3 * len(names) {
		want, text := randomTraceback(rand.New(rand.NewPCG(3, uint64(seed))))
		name := names[seed%len(names)]
		t.Run(name, func(t *testing.T) {
			wantSame(t, parseText(t, text), want)
			wantSame(t, parseText(t, forms[name](text)), want)
		})
	}
}

func TestAnyLostLineIsReported(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(4, seed))
		_, text := randomTraceback(random)
		lines := strings.Split(text, "\n")
		i := random.IntN(len(lines))
		lost := lines[i]
		if d := parseText(t, strings.Join(slices.Delete(lines, i, i+1), "\n")); d.Partial() != (lost != "") {
			t.Errorf("seed %d: without line %d, %q, the losses are %q", seed, i, lost, d.Losses)
		}
	}
}

func TestRandomDamageKeepsThePromises(t *testing.T) {
	names, forms := allForms()
	for seed := range 10 * len(names) {
		random := rand.New(rand.NewPCG(5, uint64(seed)))
		_, text := randomTraceback(random)
		text = forms[names[seed%len(names)]](text + smallProfileText)
		for range 5 {
			from, to := random.IntN(len(text)), random.IntN(len(text))
			text = text[:to] + text[from:min(len(text), from+random.IntN(60))] + text[min(len(text), to+random.IntN(60)):]
		}
		checkPromises(t, text)
	}
}
