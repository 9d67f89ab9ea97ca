//go:build unix

package report

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stuckdump/stuckdump/diagnose"
)

// A limit on file size makes the kernel fail a write part way, as a full disk does. It binds a
// whole process, so the test runs in one of its own.
func TestFullDisk(t *testing.T) {
	if os.Getenv("STUCKDUMP_TEST_FULL_DISK") == "" {
		cmd := exec.Command(os.Args[0], "-test.run=^TestFullDisk$")
		cmd.Env = append(os.Environ(), "STUCKDUMP_TEST_FULL_DISK=1")
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, out)
		}
		return
	}
	dir := t.TempDir()
	sink, path := must(NewFileSink(dir, FileLimits{})), filepath.Join(dir, fileName(overrun()))
	emit(t, sink, overrun())

	var roomy syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_FSIZE, &roomy); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 500, Max: roomy.Max}); err != nil {
		t.Fatal(err)
	}
	if err := sink.Emit(next(overrun(), Ended)); !errors.Is(err, syscall.EFBIG) || len(names(dir)) != 1 {
		t.Errorf("got error %v and files %q", err, names(dir))
	}
	checkHang(t, readFile(path), diagnose.Stuck)

	if err := syscall.Setrlimit(syscall.RLIMIT_FSIZE, &roomy); err != nil {
		t.Fatal(err)
	}
	emit(t, sink, next(overrun(), Ended))
	checkHang(t, readFile(path), Over)
}
