package report

import (
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/diagnose"
)

const (
	// stackLines is the most that a finding's folded stacks take.
	stackLines = 8
	// maxNameWidth keeps one long name from pushing every location off the screen.
	maxNameWidth = 60
)

// A stackLine is a frame, or a fold of several library frames.
type stackLine struct {
	name, location string
	user           bool
}

// stack writes frames, innermost first, folded to about limit lines.
func (t *textWriter) stack(label string, frames []diagnose.Frame, limit int) {
	var lines []stackLine
	if t.all {
		for _, f := range frames {
			lines = append(lines, stackLine{name: f.Func, location: location(f.Frame), user: f.User})
		}
	} else {
		lines = foldStack(frames, limit)
	}
	width := 0
	for _, l := range lines {
		if l.location != "" && len(l.name) <= maxNameWidth {
			width = max(width, len(l.name))
		}
	}
	for _, l := range lines {
		name, at := span{faint, "  " + l.name}, span{faint, around("  ", l.location, "")}
		if l.user {
			name, at.style = span{cyan, "> " + l.name}, plain
		}
		if l.location != "" {
			name.text = pad(name.text, width+2)
		}
		t.row(label, name, at)
		label = ""
	}
}

// foldStack keeps the user's frames, and gives each run of library frames one line: that of the
// call into it, with a count of the frames below.
func foldStack(frames []diagnose.Frame, limit int) []stackLine {
	var lines []stackLine
	for rest := frames; len(rest) > 0; {
		if len(lines) == limit-1 && len(rest) > 1 {
			return append(lines, stackLine{name: ellipsis + " " + plural(len(rest), "outer frame")})
		}
		n := 1
		for !rest[0].User && n < len(rest) && !rest[n].User {
			n++
		}
		line := frameLine(rest[n-1])
		if n > 1 {
			line.location = "+ " + plural(n-1, "frame") + " in " + some(packages(rest[:n-1]), shownNames)
		}
		lines, rest = append(lines, line), rest[n:]
	}
	return lines
}

func frameLine(f diagnose.Frame) stackLine {
	return stackLine{name: shortName(packageOf(f.Frame), f.Func), location: shortLocation(f.Frame), user: f.User}
}

// packages names the packages that frames pass through, outermost first.
func packages(frames []diagnose.Frame) []string {
	var names []string
	for _, f := range slices.Backward(frames) {
		pkg := packageOf(f.Frame)
		if name := shortName(pkg, pkg); len(names) <= shownNames && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// shortName drops the directories of pkg from symbol, outside the standard library. A major
// version is no name, so the directory before it stays.
func shortName(pkg, symbol string) string {
	host, _, _ := strings.Cut(pkg, "/")
	dir := strings.LastIndexByte(pkg, '/')
	if dir < 0 || !strings.Contains(host, ".") {
		return symbol
	}
	if strings.TrimRight(pkg[dir:], "0123456789") == "/v" {
		dir = strings.LastIndexByte(pkg[:dir], '/')
	}
	return strings.TrimPrefix(symbol, pkg[:dir+1])
}
