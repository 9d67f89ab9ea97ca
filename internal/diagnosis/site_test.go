package diagnosis_test

import (
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestSiteInEveryLayout(t *testing.T) {
	const lib, own = "github.com/acme/wire.(*Client).Get", "example.com/app/store.Load"
	for _, c := range []struct{ name, goroot, module, lib, own, main string }{
		{name: "trimpath", lib: lib + " github.com/acme/wire@v1.2.0/c.go", own: own + " example.com/app/store/s.go", main: "example.com/app/main.go"},
		{name: "full paths", goroot: "/usr/lib/go/src/", lib: lib + " /h/go/pkg/mod/github.com/acme/wire@v1.2.0/c.go", own: own + " /h/app/store/s.go", main: "/h/app/main.go"},
		{name: "toolchain in the module cache", goroot: "/h/mod/golang.org/toolchain@v0.0.1-go1.27.3.linux-amd64/src/", lib: lib + " /h/mod/github.com/acme/wire@v1.2.0/c.go", own: own + " /h/app/store/s.go", main: "/h/app/main.go"},
		{name: "windows", goroot: "C:/Go/src/", lib: lib + " C:/mod/github.com/acme/wire@v1.2.0/c.go", own: own + " D:/app/store/s.go", main: "D:/app/main.go"},
		{name: "vendored", goroot: "/go/src/", lib: lib + " /app/vendor/github.com/acme/wire/c.go", own: own + " /app/store/s.go", main: "/app/main.go"},
		{name: "a package about vendors", goroot: "/go/src/", lib: lib + " /m/github.com/acme/wire@v1.0.0/c.go", own: "example.com/app/vendor/rates.Load /app/vendor/rates/s.go", main: "/app/main.go"},
		{name: "gopath", goroot: "/go/src/", lib: lib + " /p/src/github.com/acme/wire/c.go", own: own + " /p/src/example.com/app/store/s.go", main: "/p/src/example.com/app/cmd/main.go"},
		{name: "gopath, trimmed", lib: lib + " github.com/acme/wire/c.go", own: "github.com/us/app/store.Load github.com/us/app/store/s.go", main: "github.com/us/app/main.go"},
		{name: "dotless module", lib: lib + " github.com/acme/wire@v1.2.0/c.go", own: "app/store.Load app/store/s.go", main: "app/main.go"},
		{name: "module named as a standard package", goroot: "/go/src/", lib: lib + " /m/github.com/acme/wire@v1.2.0/c.go", own: "index/store.Load /h/index/store/s.go", main: "/h/index/main.go"},
		{name: "go install", goroot: "/go/src/", lib: lib + " /m/github.com/acme/wire@v1.2.0/c.go", own: own + " /m/example.com/app@v0.3.1/store/s.go", main: "/m/example.com/app@v0.3.1/cmd/app/main.go"},
		{name: "go install, known module", module: "example.com/App", lib: lib + " github.com/acme/wire@v1.2.0/c.go", own: "example.com/App/store.Load example.com/!app@v0.3.1/store/s.go"},
		{name: "replaced dependency", goroot: "/go/src/", module: "example.com/app", lib: lib + " /h/forks/wire/c.go", own: own + " /h/app/store/s.go", main: "/h/app/main.go"},
		{name: "bazel", goroot: "GOROOT/src/", lib: lib + " external/com_github_acme_wire/c.go", own: own + " store/s.go", main: "cmd/main.go"},
		{name: "a library's closure inlined", lib: "main.main.Retry.func1 github.com/acme/wire@v1.2.0/c.go", own: own + " example.com/app/store/s.go", main: "example.com/app/main.go"},
		{name: "generated stub", lib: "example.com/app/pb.(*client).Get example.com/app/pb/a_grpc.pb.go", own: own + " example.com/app/store/s.go", main: "example.com/app/main.go"},
		{name: "stuckdump's examples", lib: "github.com/stuckdump/stuckdump/watchdog.(*writer).Read", own: "github.com/stuckdump/stuckdump/examples/cron/jobs.Load"},
		{name: "stuckdump's tests", lib: "github.com/stuckdump/stuckdump/contrib/cron.read", own: "github.com/stuckdump/stuckdump/watchdog.TestX github.com/stuckdump/stuckdump/watchdog/x_test.go"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDump(stackdump.Traceback)
			d.MainModule = c.module
			g := d.add("IO wait", "internal/poll.(*FD).Read "+c.goroot+"internal/poll/fd.go", "net.(*conn).Read "+c.goroot+"net/net.go", c.lib, c.own)
			want := g.Stack.Frames[3]
			d.add("select", c.lib)
			if c.main != "" {
				d.add("select", "main.main "+c.main)
			}
			result := process(d.Dump)
			if f := result.Findings[0]; f.Site != want || f.Kind != diagnose.NetRead || result.Plumbing != 1 {
				t.Errorf("want net-read at %s and 1 of plumbing, got %d and %s", want.Func, result.Plumbing, list(result.Findings))
			}
		})
	}
}

func TestWrappersAndCallbacks(t *testing.T) {
	const grpc = "google.golang.org/grpc"
	for name, stack := range map[string][]string{
		"round tripper adapter":     under(httpRequest[:4], "main.auth.func1", "github.com/acme/mw.RoundTripperFunc.RoundTrip", "github.com/acme/rest.Get", "main.site"),
		"a wrapper's own request":   under(httpRequest, "net/http.(*Client).PostForm", "main.site", "main.(*auth).RoundTrip", "net/http.send", "net/http.(*Client).do", "main.job"),
		"a wrapper around a client": under(httpRequest, "net/http.(*Client).Do", "main.(*retry).RoundTrip", "net/http.send", "net/http.(*Client).do", "main.site"),
		"conn":                      under(socketRead, "main.(*meter).Read", "bufio.(*Reader).fill", "github.com/acme/wire.Get", "main.site"),
		"dial function":             {"internal/poll.(*FD).WaitWrite", "net.(*netFD).connect", "net.(*Dialer).DialContext", "main.open.func1", "github.com/acme/wire.(*Pool).dial", "main.site"},
		"hook":                      under(socketRead, "github.com/acme/wire.send", "main.trace.func1", "github.com/acme/wire.runHooks", "main.site"),
		"interceptor":               {"runtime.selectgo", grpc + ".invoke", "main.retry", "github.com/acme/chain.Chain.func1", grpc + ".(*ClientConn).Invoke", "main.site"},
		"driver":                    under(socketRead, "github.com/acme/wire.Exec", "main.(*traced).ExecContext", "database/sql.ctxDriverExec", "main.site"),
		"wrapper's own lock":        {"sync.(*Mutex).Lock", "main.site", "main.(*limiter).RoundTrip", "net/http.send", "net/http.(*Client).do", "main.job"},
		"handler":                   under(httpRequest, "main.site", "net/http.HandlerFunc.ServeHTTP", "main.logging.func1", "net/http.serverHandler.ServeHTTP"),
		"transaction":               under(socketRead, "github.com/acme/orm.(*DB).Exec", "main.site", "github.com/acme/orm.(*DB).Transaction", "main.job"),
		"retry":                     under(httpRequest, "main.site", "github.com/acme/backoff.Retry", "main.job"),
		"singleflight":              under(httpRequest, "main.site", "golang.org/x/sync/singleflight.(*Group).doCall", "golang.org/x/sync/singleflight.(*Group).Do", "main.job"),
		"once":                      under(httpRequest, "main.site", "sync.(*Once).doSlow", "main.job"),
		"handler named Read":        under(socketRead, "main.site", "main.(*api).Read", "github.com/acme/web.(*Context).Next", "main.logging.func1"),
		"rpc method named Read":     under(socketRead, "main.site", "main.(*api).Read", "example.com/app/pb._Read_Handler example.com/app/pb/a_grpc.pb.go", "main.logging"),
		"job named Sync":            under(httpRequest, "main.site", "main.(*mirror).Sync", "github.com/acme/cron.call", "main.main"),
	} {
		d := newDump(stackdump.Profile)
		d.add("", stack...)
		if findings := process(d.Dump).Findings; len(findings) != 1 || findings[0].Site.Func != "main.site" {
			t.Errorf("%s: want main.site, got %s", name, list(findings))
		}
	}
}

func TestOtherSystemsAndVersions(t *testing.T) {
	windowsIO := []string{"internal/poll.runtime_pollWait", "internal/poll.(*pollDesc).wait", "internal/poll.(*FD).waitIO", "internal/poll.(*FD).execIO"}
	windowsCall := []string{"runtime.cgocall", "syscall.syscalln", "syscall.SyscallN"}
	for _, c := range []struct {
		state    string
		stack    []string
		kind     diagnose.Kind
		protocol diagnose.Protocol
	}{
		{"IO wait", under(windowsIO, "internal/poll.(*FD).Read", "net.(*netFD).Read"), diagnose.NetRead, ""},
		{"IO wait", under(windowsIO, "internal/poll.(*FD).Write", "net.(*netFD).Write"), diagnose.NetWrite, ""},
		{"IO wait", under(windowsIO, "internal/poll.(*FD).ConnectEx", "net.(*netFD).connect"), diagnose.NetDial, ""},
		{"syscall", under(windowsCall, "syscall.WaitForSingleObject", "os.(*Process).wait", "os/exec.(*Cmd).Wait"), diagnose.Subprocess, ""},
		{"syscall", under(windowsCall, "syscall.ReadFile", "internal/poll.(*FD).Read", "os.(*File).read"), diagnose.FileIO, ""},
		{"select", []string{"runtime.selectgo", "net.(*Resolver).lookupAddr"}, diagnose.DNS, ""},
		{"syscall", []string{"syscall.syscall6", "syscall.wait4", "syscall.Wait4", "os.(*Process).pidWait.func1"}, diagnose.Subprocess, ""},
		{"syscall", []string{"syscall.syscall", "syscall.Open", "os.open"}, diagnose.FileIO, ""},
		{"syscall", []string{"runtime.cgocall", "net._C2func_getaddrinfo _cgo_gotypes.go", "net.cgoLookupHostIP", "net.doBlockingWithCtx[...]", "net.cgoLookupHost"}, diagnose.DNS, ""},
		{"syscall", []string{"runtime.cgocall", "main._Cfunc_solve _cgo_gotypes.go"}, diagnose.Cgo, ""},
		{"syscall", []string{"github.com/acme/lite._Cfunc_step _cgo_gotypes.go", "github.com/acme/lite.Next", "database/sql.(*Rows).Next"}, diagnose.Cgo, ""},
		{"syscall", []string{"golang.org/x/sys/unix.Syscall6", "golang.org/x/sys/unix.EpollWait"}, diagnose.Unknown, ""},
		{"semacquire", []string{"sync.runtime_SemacquireMutex", "sync.(*Mutex).lockSlow", "sync.(*Mutex).Lock"}, diagnose.Lock, ""},
		{"semacquire", []string{"sync.runtime_Semacquire", "sync.(*WaitGroup).Wait"}, diagnose.WaitGroup, ""},
		{"semacquire", []string{"internal/poll.runtime_Semacquire", "internal/poll.(*fdMutex).rwlock", "internal/poll.(*FD).Write", "net.(*netFD).Write"}, diagnose.NetWrite, ""},
		{"select", []string{"runtime.selectgo", "golang.org/x/net/http2.(*ClientConn).RoundTrip"}, diagnose.NetRead, diagnose.HTTP2},
		{"select", []string{"runtime.selectgo", "net/http/internal/http2.(*ClientConn).roundTrip"}, diagnose.NetRead, diagnose.HTTP2},
		{"sync.Cond.Wait", []string{"sync.(*Cond).Wait", "net/http.(*http2pipe).Read", "net/http.http2transportResponseBody.Read"}, diagnose.NetRead, diagnose.HTTP2},
		{"select", []string{"runtime.selectgo", "example.com/app/vendor/golang.org/x/sync/semaphore.(*Weighted).Acquire"}, diagnose.PoolWait, ""},
	} {
		for _, format := range []stackdump.Format{stackdump.Traceback, stackdump.Profile} {
			d := newDump(format)
			d.add(c.state, under(c.stack, "main.site")...)
			if got := process(d.Dump).Findings; len(got) != 1 || got[0].Kind != c.kind || got[0].Protocol != c.protocol || got[0].Site.Func != "main.site" {
				t.Errorf("%s of %v: want %s/%s, got %s", format, c.stack, c.kind, c.protocol, list(got))
			}
		}
	}
}

func TestPlumbing(t *testing.T) {
	d := newDump(stackdump.Traceback)
	d.add("IO wait", under(socketRead, "github.com/acme/wire.(*Client).readLoop", "created by github.com/acme/wire.Dial")...)
	d.add("IO wait", under(socketRead, "main.(*meter).Read", "net/http.(*persistConn).Read", "net/http.(*persistConn).readLoop")...)
	d.add("chan receive", "github.com/acme/mux.listener.Accept", "main.serve")
	d.add("select", "github.com/acme/cron.(*Cron).Run", "created by main.main")
	d.add("select", "github.com/stuckdump/stuckdump/watchdog.(*Job).Every", "main.main")
	d.add("running", "runtime/pprof.writeGoroutineStacks", "net/http/pprof.Index", "main.auth.func1", "net/http.serverHandler.ServeHTTP")
	d.add("chan receive", "testing.(*T).Run", "example.com/app.TestAll example.com/app/a_test.go", "testing.tRunner")
	d.add("running", "created by runtime.gcBgMarkStartWorkers")
	if got := process(d.Dump); len(got.Findings) > 0 || got.Plumbing != d.Len() {
		t.Errorf("want only plumbing, got %s", list(got.Findings))
	}

	d = newDump(stackdump.Traceback)
	d.add("select", under(httpRequest[:4], "net/http/httputil.(*ReverseProxy).ServeHTTP", "net/http.serverHandler.ServeHTTP")...)
	d.add("IO wait", under(socketRead, "io.Copy", "created by main.relay")...)
	d.add("running", "created by main.solve")
	got := process(d.Dump).Findings
	for i, want := range []string{"net/http/httputil.(*ReverseProxy).ServeHTTP", "main.relay", "main.solve"} {
		if len(got) != 3 || got[i].Site.Func != want {
			t.Fatalf("want %s, got %s", want, list(got))
		}
	}
}

func TestALookupHasTheProtocolAndTheFixOfItsDial(t *testing.T) {
	d := newDump(stackdump.Profile)
	d.add("", "runtime.selectgo", "net.(*Resolver).lookupIPAddr", "net.Dial", "net/smtp.Dial", "main.send")
	if f := process(d.Dump).Findings[0]; f.Kind != diagnose.DNS || f.Protocol != diagnose.SMTP || f.HonoursContext != diagnose.No || !strings.Contains(f.Fix, "smtp.NewClient") {
		t.Errorf("%+v", f)
	}
}
