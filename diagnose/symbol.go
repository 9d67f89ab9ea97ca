package diagnose

import (
	"regexp"
	"slices"
	"strings"
)

// frames names functions. An entry is a symbol, which also stands for its closures, or a prefix
// that ends in "*". It is spelled as canonical spells it.
type frames []string

func (f frames) match(name string) bool {
	for _, pattern := range f {
		if prefix, open := strings.CutSuffix(pattern, "*"); open {
			if strings.HasPrefix(name, prefix) {
				return true
			}
		} else if rest, ok := strings.CutPrefix(name, pattern); ok && (rest == "" || rest[0] == '.' || rest[0] == '-') {
			return true
		}
	}
	return false
}

// index returns the position of the innermost symbol that f names, or -1.
func (f frames) index(symbols []*symbol) int {
	return slices.IndexFunc(symbols, func(s *symbol) bool { return f.match(s.name) })
}

func (f frames) among(symbols []*symbol) bool { return f.index(symbols) >= 0 }

// A symbol is what is known of a function, worked out once for each dump.
type symbol struct {
	name, pkg string
	file      string
	origin    origin
	// rules are the rows whose in names it, in the order in which they are tried.
	rules, blocks []*rule
	hosts         bool // the program's code inside it is a hook
	primitive     bool // it only parks the goroutine
}

const http2Package = "golang.org/x/net/http2"

// canonical spells a symbol the same in every build: without vendor directories, major versions
// and type arguments, and with net/http's copies of HTTP/2 named as the original.
func canonical(name string) string {
	if i := strings.LastIndex(name, "vendor/"); i == 0 || i > 0 && name[i-1] == '/' {
		name = name[i+len("vendor/"):]
	}
	name = strings.Replace(name, "[...]", "", 1)
	for _, bundled := range [...][2]string{
		{"net/http.(*http2", http2Package + ".(*"},
		{"net/http.http2", http2Package + "."},
		{"net/http/internal/http2.", http2Package + "."},
	} {
		if rest, ok := strings.CutPrefix(name, bundled[0]); ok {
			return bundled[1] + rest
		}
	}
	for from := 0; ; {
		i := strings.Index(name[from:], "/v")
		if i < 0 {
			return name
		}
		i += from
		rest := strings.TrimLeft(name[i+2:], "0123456789")
		if len(rest) < len(name)-i-2 && (rest == "" || rest[0] == '/' || rest[0] == '.') {
			name, from = name[:i]+rest, i
		} else {
			from = i + 2
		}
	}
}

// local is the symbol without its package, such as "(*Conn).Read.func1".
func (s *symbol) local() string {
	return strings.TrimPrefix(s.name[min(len(s.pkg), len(s.name)):], ".")
}

// receiver is the package and type of a method with a pointer receiver, or of a closure in one.
func (s *symbol) receiver() string {
	if end := strings.Index(s.name, ")."); end >= 0 && strings.HasPrefix(s.local(), "(*") {
		return s.name[:end+1]
	}
	return ""
}

// method is the name of a method, and empty for a function or a closure.
func (s *symbol) method() string {
	if _, name, ok := strings.Cut(s.local(), "."); ok && !s.closure() {
		return name
	}
	return ""
}

// mentions reports whether the symbol's own name has one of some lower-case words in it.
func (s *symbol) mentions(words ...string) bool {
	name := strings.ToLower(s.local())
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// words splits the name of the declared function or method at its capitals, in lower case.
func (s *symbol) words() []string {
	name := enclosing(s.name)
	words := camelWord.FindAllString(name[strings.LastIndexByte(name, '.')+1:], -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

var camelWord = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+$`)

func (s *symbol) closure() bool { return enclosing(s.name) != s.name }

// enclosing names the declared function that a closure is in.
func enclosing(name string) string {
	start := strings.LastIndexByte(name, '/') + 1
	end := len(name)
	for _, mark := range [...]string{".func", ".gowrap", ".deferwrap", "-range"} {
		if i := strings.Index(name[start:end], mark); i >= 0 {
			if rest := name[start+i+len(mark):]; rest != "" && '0' <= rest[0] && rest[0] <= '9' {
				end = start + i
			}
		}
	}
	return name[:end]
}

func firstElement(path string) string {
	first, _, _ := strings.Cut(path, "/")
	return first
}

func set(words string) map[string]bool {
	members := map[string]bool{}
	for word := range strings.FieldsSeq(words) {
		members[word] = true
	}
	return members
}
