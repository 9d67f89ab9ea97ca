package memory

import (
	"bytes"
	"debug/buildinfo"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/memorytest"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

func TestEqualsOwnTraceback(t *testing.T) {
	for name, binary := range map[string]func() string{
		"plain":    plainBinary,
		"stripped": strippedBinary,
		"pie":      shared("pie", "-buildmode=pie", "-trimpath", "-ldflags=-s -w"),
	} {
		t.Run(name, func(t *testing.T) {
			dump := checkQuiet(t, start(t, binary(), "quiet"))
			g := goroutinesIn(dump, "main.withArguments")[0]
			if arg := g.Arg(depthOf(g, "main.withArguments")); arg != 0x5eed {
				t.Errorf("a live argument reads %#x", arg)
			}
		})
	}
}

// install writes an executable from a child process. One written from here could still be open in
// another test's half-started child, and so be too busy to run.
func install(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "a target")
	cmd := exec.Command("sh", "-c", `cat >"$0" && chmod +x "$0"`, path)
	cmd.Stdin = bytes.NewReader(content)
	must(0, cmd.Run())
	return path
}

// fromTheFuture returns a binary that claims a release which does not exist.
func fromTheFuture(binary string) []byte {
	release := layout.Release(runtime.Version())
	return bytes.ReplaceAll(must(os.ReadFile(binary)), []byte(release), []byte("go1.99"))
}

func TestBinaryDeletedOrReplaced(t *testing.T) {
	// An unknown version is the one case that needs the file.
	path := install(t, fromTheFuture(plainBinary()))
	target := start(t, path, "quiet")
	must(0, os.Remove(path))
	checkQuiet(t, target)
	must(0, os.WriteFile(path, []byte("#!/bin/sh\n"), 0o700))
	checkQuiet(t, target)
}

func TestUnknownVersionWithoutDebugInformation(t *testing.T) {
	_, err := Read(t.Context(), start(t, install(t, fromTheFuture(strippedBinary())), "quiet").PID)
	wantOneLine(t, err, `built with "go1.99`, "no debug information", "newer stuckdump")
}

func TestDebugInformationBehindADamagedSectionHeader(t *testing.T) {
	content := must(os.ReadFile(plainBinary()))
	copy(content[space.Word(content, 0x28):], bytes.Repeat([]byte{0xd0}, 64)) // e_shoff
	known, _ := layout.Known(runtime.Version())
	if facts, err := layout.FromDWARF(bytes.NewReader(content)); err != nil || facts["g.goid"] != known["g.goid"] {
		t.Errorf("got %v, %v", facts, err)
	}
}

func openProgram(t testing.TB, pid int) (*remote, *proc.Program) {
	t.Helper()
	p := must(openRemote(pid))
	t.Cleanup(p.close)
	return p, must(proc.Find(p, monotonic{}, must(p.images()), p.debugInfo))
}

// checkLayout holds the layout in use, which is the recorded one and what the program says of its
// own g, against the binary's debug information. With STUCKDUMP_RECORD set, it records that instead.
func checkLayout(t *testing.T, binary string, pid int) {
	t.Helper()
	facts := must(layout.FromDWARF(bytes.NewReader(must(os.ReadFile(binary)))))
	if os.Getenv("STUCKDUMP_RECORD") != "" {
		file := "layout/releases/" + layout.Release(must(buildinfo.ReadFile(binary)).GoVersion) + ".json"
		must(0, os.WriteFile(file, append(must(json.MarshalIndent(facts, "", "\t")), '\n'), 0o644))
		t.Skip("recorded", file)
	}
	_, program := openProgram(t, pid)
	want := must(layout.New(facts))
	if !reflect.DeepEqual(program.Layout, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", program.Version, program.Layout, want)
	}
}

func TestRecordedLayout(t *testing.T) {
	checkLayout(t, plainBinary(), start(t, plainBinary(), "quiet").PID)
}

func TestOtherNamespaces(t *testing.T) {
	if err := exec.Command("unshare", "--mount", "--net", "true").Run(); err != nil {
		t.Skip("making namespaces needs unshare and CAP_SYS_ADMIN")
	}
	// The target's root holds nothing but the target, at a path that does not exist here.
	root := filepath.Dir(install(t, fromTheFuture(plainBinary())))
	cmd := exec.Command(must(os.Executable()), root, "/a target", "quiet")
	cmd.Env = append(os.Environ(), childVariable+"=container")
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET | syscall.CLONE_NEWPID}
	checkQuiet(t, memorytest.Start(t, cmd))
}

func TestWaitTimes(t *testing.T) {
	cmd := exec.Command("unshare", "--time", "--monotonic=86400", plainBinary(), "quiet")
	if exec.Command("unshare", "--time", "true").Run() != nil {
		cmd = exec.Command(plainBinary(), "quiet")
	}
	began := time.Now()
	target := memorytest.Start(t, cmd)
	readWhileQuiet(t, target)
	target.Collect()
	p, program := openProgram(t, target.PID)
	dump := must(readProgram(t, program, p.clock()+5*time.Minute))
	if wait := goroutinesIn(dump, "main.readSocket")[0].Wait; wait < 5*time.Minute || wait > 5*time.Minute+time.Since(began) {
		t.Errorf("five minutes on, the wait is %v", wait)
	}
}

func TestStacksAreShared(t *testing.T) {
	target := start(t, plainBinary(), "many", "3000")
	var sleepers []stackdump.Goroutine
	eventually(t, "the sleepers are asleep", func() bool {
		sleepers = goroutinesIn(mustRead(t, target.PID), "main.recurse")
		return len(sleepers) == 3000 && !slices.ContainsFunc(sleepers, func(g stackdump.Goroutine) bool { return g.State != "sleep" })
	})
	stacks := map[*stackdump.Stack]bool{}
	for _, g := range sleepers {
		stacks[g.Stack] = true
	}
	if len(stacks) != 16 {
		t.Errorf("%d stacks for 16 depths", len(stacks))
	}
}

var contextSwitches = regexp.MustCompile(`(?m)^(voluntary_ctxt_switches|TracerPid|SigPnd):.*$`)

// A thread that is stopped or signalled has to be scheduled, and the kernel counts that.
func TestTargetIsNotWoken(t *testing.T) {
	target := start(t, plainBinary(), "deep", "10")
	switches := func() (all []string) {
		for _, status := range must(filepath.Glob("/proc/" + strconv.Itoa(target.PID) + "/task/*/status")) {
			all = append(all, contextSwitches.FindAllString(string(must(os.ReadFile(status))), -1)...)
		}
		return all
	}
	eventually(t, "a read leaves every thread asleep", func() bool {
		before := switches()
		mustRead(t, target.PID)
		return len(before) > 0 && slices.Equal(before, switches())
	})
}

func BenchmarkUpdate(b *testing.B) {
	target := start(b, strippedBinary(), "many", "10000")
	target.Collect()
	p := must(Open(target.PID))
	defer p.Close()
	must(p.Read(b.Context()))
	b.ReportAllocs()
	for b.Loop() {
		must(p.Update(b.Context()))
	}
}

func BenchmarkRead(b *testing.B) {
	for _, size := range []string{"1000", "100000"} {
		b.Run(size, func(b *testing.B) {
			target := start(b, strippedBinary(), "many", size)
			target.Collect() // lets the sleepers settle
			b.ReportAllocs()
			for b.Loop() {
				mustRead(b, target.PID)
			}
		})
	}
}
