package main

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestIgnorePatterns(t *testing.T) {
	const method, generic = "example.com/feed.(*Client).Poll.func1", "example.com/feed.(*Queue[...]).Take"
	for _, c := range []struct {
		pattern, function string
		want              bool
	}{
		{method, method, true},
		{"feed.(*Client).Poll", method, true},
		{"(*Client).Poll", method, true},
		{`feed\.\(\*Client\)\.(Poll|Watch)`, method, true},
		{"*Poll*", method, true},
		{generic, generic, true},
		{"feed.Map[...]", "example.com/feed.Map[...]", true},
		{"feed.(*Client).Poll$", method, false},
		{"feed.(*Server).Poll", method, false},
		{"^feed", method, false},
	} {
		var f ignoreFlags
		if err := f.add(c.pattern); err != nil || f.matcher()(c.function) != c.want {
			t.Errorf("%s on %s: want %v; error %v", c.pattern, c.function, c.want, err)
		}
	}
}

func TestAnIgnoreFileAsEditorsSaveIt(t *testing.T) {
	const text = "main.poll\n\n# news\n  main.feed$ \n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	for _, saved := range []string{text, utf16, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"), strings.ReplaceAll(text, "\n", "\r")} {
		path := filepath.Join(t.TempDir(), "ignore.txt")
		var f ignoreFlags
		if err := cmp.Or(os.WriteFile(path, []byte(saved), 0o600), f.add("@"+path)); err != nil || len(f) != 2 || !f.matcher()("main.poll") || !f.matcher()("main.feed") {
			t.Errorf("%q: got %v, %v", saved, f, err)
		}
	}
}
