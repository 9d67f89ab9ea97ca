package inspect

import (
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/stuckdump/stuckdump/stackdump"
)

func TestCtrlCKeepsWhatAPipeHasGiven(t *testing.T) {
	dump := readForm(t, "clean.txt")
	var unfinished bytes.Buffer
	zipper := gzip.NewWriter(&unfinished)
	if _, err := zipper.Write(dump); err != nil || zipper.Flush() != nil {
		t.Fatal("cannot zip the dump")
	}
	for name, text := range map[string][]byte{
		"dump":          dump,
		"dump in a log": append(readForm(t, "docker-json-file.log"), strings.Repeat("served\n", 50_000)...),
		"gzip":          unfinished.Bytes(),
		"profile":       readForm(t, "../corpus/http1-headers/profile.pb.gz"),
		"alerts":        readForm(t, "../released/54e416d/alerts.log"),
		"report":        readForm(t, "../released/54e416d/report.json"),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			pipe, writer, err := os.Pipe()
			if err != nil {
				t.Fatal(err)
			}
			defer writer.Close()
			path := fmt.Sprint("/proc/self/fd/", pipe.Fd())
			defer pipe.Close()
			ctx, interrupt := context.WithCancel(t.Context())
			go func() {
				_, _ = writer.Write(text)
				waitUntilDrained(pipe)
				interrupt()
			}()
			r := &reader{Options: &Options{}, keep: func(*stackdump.Dump) {}}
			part := newSource("pipe", path, r.readFile).reports(ctx)[0]
			if len(part.Findings) == 0 || part.Sources[0].Error != errInterrupted.Error() {
				t.Errorf("got %d findings from %+v", len(part.Findings), part.Sources)
			}
		})
	}
}

func waitUntilDrained(pipe *os.File) {
	conn, _ := pipe.SyscallConn()
	for unread := 1; unread > 0; time.Sleep(time.Millisecond) {
		if conn.Control(func(fd uintptr) { unread, _ = unix.IoctlGetInt(int(fd), unix.TIOCINQ) }) != nil {
			return
		}
	}
}
