package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// ignoreFlags are the values of --ignore.
type ignoreFlags []*regexp.Regexp

// add takes a pattern, or @FILE with one on each line that is not blank or a comment.
func (f *ignoreFlags) add(arg string) error {
	path, isFile := strings.CutPrefix(arg, "@")
	if !isFile {
		return f.addPattern(arg)
	}
	lines, err := readLines(path)
	if err != nil {
		return fmt.Errorf("%w; name a file with one pattern on each line", err)
	}
	for i, line := range lines {
		if line == "" || line[0] == '#' {
			continue
		}
		if err := f.addPattern(line); err != nil {
			return fmt.Errorf("line %d: %w", i+1, err)
		}
	}
	return nil
}

// symbolSyntax matches the parts of a function's name that a regular expression would take for its own:
// a pointer receiver, and the type arguments of a generic function.
var symbolSyntax = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|\.)\(\*[\pL\pN_]+(\[\.\.\.\])?\)|\[\.\.\.\]`)
})

// addPattern takes a regular expression, in which a name that is pasted from a report stands for itself.
func (f *ignoreFlags) addPattern(pattern string) error {
	// A match may start anywhere, so a shell's leading * adds nothing.
	re, err := regexp.Compile(symbolSyntax().ReplaceAllStringFunc(strings.TrimPrefix(pattern, "*"), regexp.QuoteMeta))
	if err != nil {
		return fmt.Errorf("%w; give a function's name, or a regular expression", err)
	}
	if re.MatchString("") {
		return errors.New("it would ignore every wait; give a function's name, or a regular expression")
	}
	*f = append(*f, re)
	return nil
}

// matcher is nil if nothing is ignored.
func (f ignoreFlags) matcher() func(function string) bool {
	if len(f) == 0 {
		return nil
	}
	return func(function string) bool {
		return slices.ContainsFunc(f, func(re *regexp.Regexp) bool { return re.MatchString(function) })
	}
}
