package stackdump

import (
	"bytes"
	"errors"
	"io"
	"net/http/httptest"
	httppprof "net/http/pprof"
	"runtime/pprof"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
)

func ownProfile(name string, debug int) string {
	var out bytes.Buffer
	must(pprof.Lookup(name).WriteTo(&out, debug))
	return out.String()
}

func TestRefusalsSayWhatTheInputIs(t *testing.T) {
	index := httptest.NewRecorder()
	httppprof.Index(index, httptest.NewRequest("GET", "/debug/pprof/", nil))
	reversed := strings.Split(testdata(t, "forms/cri.log"), "\n")
	slices.Reverse(reversed)
	unnamed := profileOf("goroutine", 1)
	unnamed.Location[0].Line = nil
	zipped := testdata(t, "corpus/chan-nil/profile.pb.gz")

	for i, tc := range []struct{ input, want string }{
		{testdata(t, "forms/refuse/empty.txt"), "it is empty"},
		{testdata(t, "forms/refuse/heap-profile.txt"), "heap profile"},
		{testdata(t, "forms/refuse/jvm-threads.txt"), "JVM"},
		{testdata(t, "forms/refuse/login-page.html"), "login page"},
		{gzipOf(" \n\n"), "it is empty"},
		{ownProfile("heap", 0), "heap profile"},
		{ownProfile("allocs", 1), "heap profile"},
		{ownProfile("mutex", 0), "mutex profile"},
		{ownProfile("mutex", 1), "mutex profile"},
		{ownProfile("block", 1), "block profile"},
		{ownProfile("threadcreate", 0), "threadcreate"},
		{ownProfile("threadcreate", 1), "threadcreate"},
		{encoded(profileOf("cpu", 1)), "CPU profile"},
		{encoded(profileOf("goroutine")), "no goroutines"},
		{encoded(unnamed), "no function names"},
		{zipped[:len(zipped)/2], "cut or corrupt"},
		{encoded(profileOf("goroutine", 1))[:20], "cut or damaged"},
		{strings.ToValidUTF8(zipped, "\ufffd"), "saved as text"},
		{index.Body.String(), "index page"},
		{"<!DOCTYPE html><title>502</title>", "HTML page"},
		{"404 page not found\n", "404"},
		{"Traceback (most recent call last):\n  File \"a.py\", line 3, in <module>\n", "Python"},
		{"PK\x03\x04\x14\x00", "zip archive"},
		{"\x28\xb5\x2f\xfd\x04\x00", "zstd"},
		{"\x00\x01\x02\xff\xfe", "binary data"},
		{`{"level":"info","caller":"a/b.go:12"}`, "JSON"},
		{"2026/12/31 main.go:12: called db.Ping()\n", `no "goroutine N [state]:" line in it`},
		{someFrame, "copy the dump from its start"},
		{strings.Join(reversed, "\n"), "reverse order"},
	} {
		_, err := Parse(strings.NewReader(tc.input))
		if !errors.Is(err, ErrNoDump) || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("case %d: got %v, want one line with %q", i, err, tc.want)
		}
	}
}

func TestReadErrors(t *testing.T) {
	text := testdata(t, "forms/clean.txt")
	failing := func(err error) io.Reader { return io.MultiReader(strings.NewReader(text), iotest.ErrReader(err)) }
	if _, err := Parse(failing(iotest.ErrTimeout)); !errors.Is(err, iotest.ErrTimeout) || errors.Is(err, ErrNoDump) {
		t.Errorf("a failed read gives %v", err)
	}
	if d, err := Parse(failing(io.ErrUnexpectedEOF)); err != nil || !d.Partial() {
		t.Errorf("a short body gives %+v, %v", d, err)
	}
	d, err := Parse(iotest.OneByteReader(strings.NewReader(text)))
	if err != nil {
		t.Fatal(err)
	}
	wantSame(t, d, parseText(t, text))
}
