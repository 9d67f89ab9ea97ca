package sourceline

import (
	"go/build"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/internal/findingtest"
)

const program = `package main

const key = "hunter2"

func (b *Book) Add(done chan int) {
	b.mu.Lock() // For the index.
	go func() { done <- 1 }()
	<-done
	resp, err := http.Get("https://user:hunter2@rates.internal/" + day)
	select {
	}
}

func Sum[T any](db *sql.DB) {
	db.Query(` + "`select\n\t\thunter2`" + `).Scan(&n)
	// Lock() is the caller's to call.
}
`

func waitIn(function, file string, line int, kind diagnose.Kind, callee string) diagnose.Finding {
	site := findingtest.Frame(function, filepath.ToSlash(file), line)
	return diagnose.Finding{Kind: kind, Site: site.Frame, Stack: []diagnose.Frame{findingtest.Frame(callee, "lib.go", 1), site}}
}

func code(t *testing.T, f diagnose.Finding) string {
	findings := []diagnose.Finding{f}
	Fill(t.Context(), findings)
	return findings[0].Code
}

func write(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOnlyALineThatMakesTheWaitIsShown(t *testing.T) {
	file := write(t, filepath.Join(t.TempDir(), "book.go"), program)
	const add, lock = "main.(*Book).Add", "sync.(*Mutex).Lock"
	for _, tc := range []struct {
		f    diagnose.Finding
		want string
	}{
		{waitIn(add, file, 6, diagnose.Lock, lock), "b.mu.Lock() // For the index."},
		{waitIn(add+".func1", file, 7, diagnose.ChanSend, "runtime.chansend1"), "go func() { done <- 1 }()"},
		{waitIn(add, file, 8, diagnose.ChanReceive, "runtime.chanrecv1"), "<-done"},
		{waitIn(add, file, 9, diagnose.NetRead, "net/http.Get"), `resp, err := http.Get("…" + day)`},
		{waitIn(add, file, 10, diagnose.Select, "runtime.block"), "select {"},
		{waitIn("main.Sum[...]", file, 15, diagnose.NetRead, "database/sql.(*DB).Query"), `db.Query("…"`},
		{waitIn("main.Sum[...]", file, 16, diagnose.NetRead, "database/sql.(*Rows).Scan"), `"…").Scan(&n)`},
		// The file has changed, or the dump is not of it.
		{waitIn(add, file, 8, diagnose.Lock, lock), ""},
		{waitIn(add, file, 7, diagnose.ChanReceive, "runtime.chanrecv1"), ""},
		{waitIn("main.Sum[...]", file, 17, diagnose.Lock, lock), ""},
		{waitIn("main.other", file, 6, diagnose.Lock, lock), ""},
		{waitIn(add, file, 3, diagnose.Lock, lock), ""},
		{waitIn(add, file, 0, diagnose.Lock, lock), ""},
		{waitIn(add, file, 1<<30, diagnose.Lock, lock), ""},
	} {
		if got := code(t, tc.f); got != tc.want {
			t.Errorf("%s at line %d: got %q, want %q", tc.f.Site.Func, tc.f.Site.Line, got, tc.want)
		}
	}
}

func TestOnlyRegularGoFilesAreRead(t *testing.T) {
	dir := t.TempDir()
	good := write(t, filepath.Join(dir, "book.go"), program)
	files := []string{
		write(t, filepath.Join(dir, "book.txt"), program),
		write(t, filepath.Join(dir, "prose.go"), strings.Replace(program, "package", "notes on", 1)),
		write(t, filepath.Join(dir, "large.go"), program+strings.Repeat("\n", maxFileBytes)),
		filepath.Dir(write(t, filepath.Join(dir, "dir.go", "x"), "")),
		dir + "/dir.go/../book.go", "/" + good, filepath.Join(dir, "missing.go"), "/a/fmt/print.go",
	}
	if link := filepath.Join(dir, "link.go"); os.Symlink(files[0], link) == nil {
		files = append(files, link)
	}
	for _, file := range files {
		if got := code(t, waitIn("main.(*Book).Add", file, 6, diagnose.Lock, "sync.(*Mutex).Lock")); got != "" {
			t.Errorf("%s gave %q", file, got)
		}
	}
}

func TestAModuleBuiltElsewhereIsFoundInTheCache(t *testing.T) {
	defer func(old string) { build.Default.GOPATH = old }(build.Default.GOPATH)
	build.Default.GOPATH = t.TempDir()
	const inCache = "/pkg/mod/example.com/ledger@v1.2.0/book.go"
	write(t, build.Default.GOPATH+inCache, program)
	if got := code(t, waitIn("example.com/ledger.(*Book).Add", "/builder/go"+inCache, 8, diagnose.ChanReceive, "runtime.chanrecv1")); got != "<-done" {
		t.Errorf("got %q", got)
	}
}
