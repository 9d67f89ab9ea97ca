package dumpops

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func TestFingerprintsChangeWithAnyWordButNotWithAMovedStack(t *testing.T) {
	const first = "0xc000010040, {0xc000123f98?, 0x2}"
	for args, same := range map[string]bool{
		first:                                true,
		"0xc000010040, {0xc000456798?, 0x2}": true,
		"0xc000010040, {0xc000123f80?, 0x2}": false,
		"0xc000010040, {0xc000123f98?, 0x3}": false,
	} {
		var text strings.Builder
		for id, args := range append([]string{first}, slices.Repeat([]string{args}, 3)...) {
			fmt.Fprintf(&text, "goroutine %d [select]:\nmain.(*client).call(%s)\n\tmain.go:9 +0x1d\n\n", id+2, args)
		}
		d, err := ParseSample(iotest.OneByteReader(strings.NewReader(text.String())))
		if err != nil {
			t.Fatal(err)
		}
		if g := d.Goroutines; (g[0].Fingerprint == g[1].Fingerprint) != same || g[1].Fingerprint != g[len(g)-1].Fingerprint {
			t.Errorf("%s: got %x, %x and %x", args, g[0].Fingerprint, g[1].Fingerprint, g[len(g)-1].Fingerprint)
		}
	}
}
