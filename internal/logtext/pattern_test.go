package logtext

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

func TestTheQuickMatchOfAMarginAgreesWithTheSlowOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, layout := range []string{"%s", "%s stderr F", "[pod/web-1/app] %s", `","time":"%s"}`, "%s web-1"} {
		margin := func() string {
			stamp := time.Unix(1798761599+random.Int64N(3), random.Int64N(1000)*1e6).UTC()
			return fmt.Sprintf(layout, stamp.Format(time.RFC3339Nano))
		}
		p := newPattern([]byte(margin()), nil)
		for range 5000 {
			line := []byte(margin() + []string{"", " main.f()", "0 main.f()", ": x"}[random.IntN(4)] + "\ngoroutine 1 [running]:")
			if random.IntN(3) == 0 {
				line[random.IntN(len(line))] = "2x -"[random.IntN(4)]
			}
			if want, got := p.matchParts(line, nil), p.match(line); got != want {
				t.Fatalf("%q: the margin ends at %d, want %d", line, got, want)
			}
		}
		if len(p.templates) == 0 {
			t.Errorf("%s: the quick match was never used", layout)
		}
	}
}

func TestTailKeepsStringsPaired(t *testing.T) {
	const line = `["a \"b\" c","d\\","last"]`
	for n := len(`,"last"]`); n <= len(line); n++ {
		tail := Tail([]byte(line), n)
		var last string
		for start, end := range quotedStrings(tail) {
			last = string(tail[start:end])
		}
		if last != "last" {
			t.Errorf("the last string of %s is %q", tail, last)
		}
	}
}
