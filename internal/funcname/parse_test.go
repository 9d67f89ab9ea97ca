package funcname

import (
	"strings"
	"testing"
)

func TestParse(t *testing.T) {
	for symbol, want := range map[string][2]string{
		"github.com/nats-io/nats%2ego.(*Conn).Flush": {"github.com/nats-io/nats.go.(*Conn).Flush", "github.com/nats-io/nats.go"},
		"a.b/c.Map[go.shape.*a.b/d.T].func1":         {"a.b/c.Map[...].func1", "a.b/c"},
		"a.b/c++.F":                                  {"a.b/c++.F", "a.b/c++"},
		"a.%41%41%41":                                {"a.%41%41%41", "a"},
		"a%zz.F":                                     {"a%zz.F", ""},
		"read":                                       {"read", ""},
		"":                                           {"", ""},
	} {
		if name, importPath := Parse(symbol); name != want[0] || importPath != want[1] {
			t.Errorf("Parse(%q) = %q, %q, want %q", symbol, name, importPath, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("a.b/c%2ed.(*T[go.shape.int]).M")
	f.Fuzz(func(t *testing.T, symbol string) {
		if name, importPath := Parse(symbol); !strings.HasPrefix(name, importPath) {
			t.Fatalf("got %q in %q", name, importPath)
		}
	})
}
