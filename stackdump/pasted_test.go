package stackdump

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
)

func TestOldGo(t *testing.T) {
	const go13 = `goroutine 16 [chan receive, 6 minutes]:
runtime.park(0x80770f0, 0x189187dc)
	/go/src/pkg/runtime/proc.c:1369 +0x94 fp=0x18e15654 sp=0x18e1564c
chanrecv(0x838c340, 0x0)
	/go/src/pkg/runtime/chan.goc:268 +0x480 fp=0x18e1569c sp=0x18e15664
main.func·001()
	/shop/main.go:27 +0xc31 fp=0x18e15f9c sp=0x18e15e48
created by _rt0_go
	/go/src/pkg/runtime/asm_386.s:101 +0x102
`
	const go12 = `goroutine 1 [chan receive]:
[fp=0x7f10] runtime.park(0x80770f0, 0x189187dc)
	/go/src/pkg/runtime/proc.c:1369 +0x94
[fp=0x7f40] runtime.chanrecv(0x838c340, 0x0)
	/go/src/pkg/runtime/chan.c:268 +0x480
----- stack segment boundary -----
[fp=0x7f90] main.main()
	/shop/main.go:27 +0xc31
`
	for _, text := range []string{go12, go13} {
		for _, save := range []form{replaced(), lineForms["cri"]} {
			d := parseText(t, save("throw: all goroutines are asleep - deadlock!\n\n"+text))
			if frames := d.Goroutines[0].Stack.Frames; d.Excerpt || d.Crash.Kind != Deadlock || len(frames) != 3 || frames[2].Package != "main" {
				t.Errorf("got %+v with frames %v", d, frames)
			}
		}
	}
}

func TestAnInlinedMethodsClosureIsARow(t *testing.T) {
	const symbol = "example.com/shop.(*Server).routes.(*Logger).Wrap.func4.1"
	text := "goroutine 5 [select]:\n" + symbol + "(0x1)\n\ta.go:1 +0x1\ncreated by " + symbol + " in goroutine 1\n\ta.go:2 +0x1\n"
	for _, save := range []form{replaced(), otherForms["one line"]} {
		if s := parseText(t, save(text)).Goroutines[0].Stack; s.Frames[0].Func != symbol || s.CreatedBy.Func != symbol {
			t.Errorf("got %+v", s)
		}
	}
}

func TestWhatCannotBeReadIsRefusedByName(t *testing.T) {
	clean := testdata(t, "forms/clean.txt")
	for i, tc := range []struct{ input, want string }{
		{replaced("\n", "")(clean), "on one line"},
		{replaced("\n", "", "\t", "")(clean), "on one line"},
		{replaced("\n", "n", "\t", "t")(clean), "on one line"},
		{zapField(replaced("\n", "")(clean)), "on one line"},
		{"goroutine 5 [select]:\ngoroutine 6 [IO wait, 3 minutes]:\n", "no frames"},
		{"3: chan receive [4~9 minutes] [Created by main.main @ main.go:12]\n    main main.go:31 (*Shop).wait(#1)\n", "panicparse"},
		{"1: select\n    http transport.go:2590 (*persistConn).writeLoop(*)\n", "panicparse"},
		{"* Goroutine 1 - User: ./main.go:9 main.main (0x49a3b5) [select 1h2m]\n\t0  0x000000000043c6b6 in runtime.gopark\n\t    at /go/src/runtime/proc.go:367\n", "Delve"},
		{"(dlv) bt\n0  0x000000000043c6b6 in runtime.gopark\n   at /go/src/runtime/proc.go:367\n", "debugger"},
		{"Type: goroutine\n      flat  flat%   sum%        cum   cum%\n        41   100%   100%         41   100%  runtime.gopark\n", "go tool pprof"},
	} {
		if _, err := Parse(strings.NewReader(tc.input)); !errors.Is(err, ErrNoDump) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("case %d: got %v, want %q", i, err, tc.want)
		}
	}
}

func TestACrashOnOneLine(t *testing.T) {
	for _, name := range []string{"one line", "syslog one line", "escaped, bare", "percent breaks"} {
		d := parseText(t, otherForms[name]("fatal error: all goroutines are asleep - deadlock!\n\n"+mainGoroutine+parkedGoroutine))
		if d.Crash.Kind != Deadlock || d.Len() != 2 || d.Excerpt {
			t.Errorf("%s: got %+v", name, d)
		}
	}
}

func manyGoroutines(n int) string {
	var text strings.Builder
	text.WriteString(runningGoroutine + mainGoroutine)
	for id := range n {
		fmt.Fprintf(&text, "goroutine %d [select]:\n%s%s\n", id+10, strings.Repeat("example.com/shop.step(0xc000123456)\n\t/src/shop/step.go:1 +0x1\n", 40), someFrame)
	}
	return text.String()
}

func TestLongFieldsStayWithTheirProcess(t *testing.T) {
	long, longer := manyGoroutines(200), manyGoroutines(300)
	record := func(text, pod string) string { return fmt.Sprintf(`{"stack":%s,"pod":%q}`+"\n", jsonString(text), pod) }
	log := record(wholeProcess, "a") + record(long, "b") + record(longer, "a") + record(wholeProcess, "b") + record(long, "a")
	for _, save := range []form{replaced(), criSplitAt(16 << 10), dockerSplitAt(16 << 10)} {
		processes := parseAllText(t, save(log))
		if len(processes) != 2 || processes[0].Name != "a" || processes[1].Name != "b" {
			t.Fatalf("got %+v", processes)
		}
		wantSamples(t, processes[0], wholeProcess, longer, long)
		wantSamples(t, processes[1], long, wholeProcess)
	}
	wantSamples(t, onlyProcess(t, fmt.Sprintf(`{"log":%s,"message":%[1]s}`, jsonString(long))), long)
	wantSamples(t, onlyProcess(t, otherForms["json field twice"](long)), long)
	wantSamples(t, onlyProcess(t, lineForms["coloured prefix"](zapField(long))), long)
	wantSamples(t, onlyProcess(t, fmt.Sprintf(`[%s,%s]`, jsonString(long), jsonString(longer))), long, longer)
}

func TestADumpInOneFieldIsNotHeldWhole(t *testing.T) {
	field := zapField(manyGoroutines(8000))
	for name, text := range map[string]string{"whole": field, "cri": criSplitAt(16 << 10)(field), "docker": dockerSplitAt(16 << 10)(field)} {
		var d *Dump
		var err error
		allocated := allocatedBy(func() { d, err = Parse(struct{ io.Reader }{strings.NewReader(text)}) })
		if err != nil || d.Len() != 8002 || d.Partial() || allocated > uint64(len(text))/2 {
			t.Errorf("%s: allocated %d bytes for %d of text: %v", name, allocated, len(text), err)
		}
	}
}
