package logtext

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

func TestUnescape(t *testing.T) {
	for escaped, want := range map[string]string{
		`a\tb\"c\\n\/`:          "a\tb\"c\\n/",
		`\u003c\xff\U0001F600`:  "<\xff😀",
		`\ud83d\ude00`:          "😀",
		`C:\Users\xyz\u12 cut\`: `C:\Users\xyz\u12 cut\`,
	} {
		if got := string(Unescape([]byte(escaped))); got != want {
			t.Errorf("%s gives %q, want %q", escaped, got, want)
		}
	}
}

func TestASimpleStringIsUnescapedAsAnyOther(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 3))
	plain := []string{"main.f", " ", "!", "#", "é", "]", "0x1234567890abcdef", `\t`, `\"`, `\\`}
	for range 5000 {
		var start []byte
		for range random.IntN(12) {
			start = append(start, plain[random.IntN(len(plain))]...)
		}
		stop := []string{`"`, "\n", "\x00", `\u003c`, `\n`}[random.IntN(5)]
		text := append(bytes.Clone(start), stop+"and then the rest of the record"...)
		if stop == `\n` {
			start = append(start, stop...)
		}
		if got, n := appendSimpleString([]byte("before"), text); n != len(start) || string(got) != "before"+string(Unescape(start)) {
			t.Fatalf("%q gives %q for its first %d bytes", text, got, n)
		}
	}
}
