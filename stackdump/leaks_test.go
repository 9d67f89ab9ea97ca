package stackdump

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func leakedCount(d *Dump) (n int) {
	for _, g := range d.Goroutines {
		if g.Leaked {
			n += g.Count
		}
	}
	return n
}

const twoLeaks = "goroutineleak profile: total 2\n2 @ 0x1\n#\t0x1\tmain.send+0x1\ta.go:7\n\n"

func TestLeaksInEachForm(t *testing.T) {
	sender := func(id int, mark string) string {
		return fmt.Sprintf("goroutine %d [chan send%s]:\nmain.send()\n\ta.go:7 +0x1\ncreated by main.main\n\ta.go:3 +0x1\n\n", id, mark)
	}
	senders := wholeProcess + sender(20, "") + sender(21, "")
	for name, tc := range map[string]struct {
		text               string
		goroutines, leaked int
		excerpt            bool
	}{
		"traceback":         {wholeProcess + sender(20, " (leaked)") + sender(21, ""), 5, 1, false},
		"text":              {twoLeaks, 2, 2, true},
		"text in a log":     {lineForms["docker json"](twoLeaks), 2, 2, true},
		"text in a field":   {zapField(twoLeaks), 2, 2, true},
		"proto":             {encoded(profileOf("goroutineleak", 3)), 3, 3, true},
		"after a traceback": {senders + twoLeaks, 5, 0, false},
	} {
		d := parseText(t, tc.text)
		if d.Len() != tc.goroutines || leakedCount(d) != tc.leaked || d.Excerpt != tc.excerpt || d.Partial() {
			t.Errorf("%s: %d of %d leaked, excerpt %t, losses %q", name, leakedCount(d), d.Len(), d.Excerpt, d.Losses)
		}
	}
}

func TestALeakProfileWithNoLeakSaysSo(t *testing.T) {
	for _, text := range []string{"goroutineleak profile: total 0\n", encoded(profileOf("goroutineleak"))} {
		if _, err := Parse(strings.NewReader(text)); !errors.Is(err, ErrNoDump) || !strings.Contains(err.Error(), "found no leak") {
			t.Errorf("got %v", err)
		}
	}
}
