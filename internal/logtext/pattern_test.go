package logtext

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/lex"
)

func TestTemplatesMatchAsThePatternDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, layout := range []string{"TIME", "TIME stderr F", "[pod/web-1/app] TIME", `","time":"TIME"}`, "TIME größe-1", "TIME ID", `{"id":"ID","msg":"`} {
		prefix := func(id string) string {
			stamp := time.Unix(1798761599+random.Int64N(3), random.Int64N(1000)*1e6).UTC()
			return strings.NewReplacer("TIME", stamp.Format(time.RFC3339Nano), "ID", id).Replace(layout)
		}
		p, quick := newPattern([]byte(prefix("xyz")), []string{"xyz"}), 0
		tails, strays := []string{"", " main.f()", "0 main.f()"}, "2x -\"\xcb"
		if !strings.Contains(layout, "ID") {
			tails, strays = append(tails, ": x"), strays+":" // which a template allows in an id
		}
		for range 5000 {
			id := "x" + strconv.FormatUint(random.Uint64(), 36)
			line := []byte(prefix(id) + tails[random.IntN(len(tails))])
			if random.IntN(3) == 0 {
				line[random.IntN(len(line))] = strays[random.IntN(len(strays))]
			}
			line = append(line, "\ngoroutine 1 [running]:"...)
			quick += lex.CountOf(p.matchTemplates(line) >= 0)
			if want, got := p.matchParts(line, nil), p.match(line); got != want {
				t.Fatalf("%q: the prefix ends at %d, want %d", line, got, want)
			}
		}
		if quick < 500 {
			t.Errorf("%s: only %d lines fitted a template", layout, quick)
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
