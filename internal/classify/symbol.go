package classify

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// A Symbol is what is known of a function, worked out once for each dump.
type Symbol struct {
	Name, Pkg string
	File      string
	Origin    Origin
	Hosts     bool // the program's code inside it is a hook
	Primitive bool // it only parks the goroutine
}

// Local is the symbol without its package, such as "(*Conn).Read.func1".
func (s *Symbol) Local() string {
	return strings.TrimPrefix(s.Name[min(len(s.Pkg), len(s.Name)):], ".")
}

// Receiver is the package and type of a method with a pointer receiver, or of a closure in one.
func (s *Symbol) Receiver() string {
	if end := strings.Index(s.Name, ")."); end >= 0 && strings.HasPrefix(s.Local(), "(*") {
		return s.Name[:end+1]
	}
	return ""
}

// Method is the name of a method, and empty for a function or a closure.
func (s *Symbol) Method() string {
	if _, name, ok := strings.Cut(s.Local(), "."); ok && !s.Closure() {
		return name
	}
	return ""
}

// mentions reports whether the symbol's own name has one of some lower-case words in it.
func (s *Symbol) mentions(words ...string) bool {
	name := strings.ToLower(s.Local())
	return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
}

// wordsOf splits the name of the declared function or method at its capitals, in lower case.
func wordsOf(function string) []string {
	name := Enclosing(function)
	words := camelWord().FindAllString(name[strings.LastIndexByte(name, '.')+1:], -1)
	for i := range words {
		words[i] = strings.ToLower(words[i])
	}
	return words
}

var camelWord = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+$`) })

// Closure reports whether the function is written inside another.
func (s *Symbol) Closure() bool { return Enclosing(s.Name) != s.Name }

// wrapsStatement reports whether the compiler made the function for a go or defer statement. Only some formats show those.
func (s *Symbol) wrapsStatement() bool {
	last := s.Name[strings.LastIndexByte(s.Name, '.')+1:]
	return strings.HasPrefix(last, "gowrap") || strings.HasPrefix(last, "deferwrap")
}

// Enclosing names the declared function that a closure is in.
func Enclosing(name string) string {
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
