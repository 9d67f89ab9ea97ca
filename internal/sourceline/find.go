package sourceline

import (
	"cmp"
	"context"
	"fmt"
	"go/build"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/maruel/panicparse/v2/stack"

	"github.com/stuckdump/stuckdump/diagnose"
)

const (
	maxFindings  = 50
	maxFileBytes = 2 << 20
)

// Fill sets the Code of the first findings. It gives up when ctx ends, since a path may lead to a
// file system that does not answer.
func Fill(ctx context.Context, findings []diagnose.Finding) {
	for i := range findings[:min(len(findings), maxFindings)] {
		f, read := findings[i], make(chan string, 1)
		go func() { read <- lineOf(&f) }()
		select {
		case code := <-read:
			findings[i].Code = cmp.Or(f.Code, code)
		case <-ctx.Done():
			return
		}
	}
}

func lineOf(f *diagnose.Finding) string {
	file := f.Site.File
	// A path that is not clean may climb out of a root, or name another machine's share.
	if path.Ext(file) != ".go" || path.Clean(file) != file || strings.Contains(file, `\`) || !path.IsAbs(file) && !filepath.IsAbs(file) {
		return ""
	}
	if line := checkedLine(readRegular(file), f); line != "" {
		return line
	}
	return checkedLine(readRegular(localPath(file)), f)
}

// localPath has panicparse find a file that was built elsewhere in this machine's GOROOT or module cache.
func localPath(file string) string {
	// panicparse slices out of range for a root that is shorter than "/src" or "/pkg/mod".
	defer func() { _ = recover() }()
	opts := &stack.Opts{GuessPaths: true, LocalGOROOT: filepath.ToSlash(build.Default.GOROOT)}
	for _, dir := range filepath.SplitList(build.Default.GOPATH) {
		opts.LocalGOPATHs = append(opts.LocalGOPATHs, filepath.ToSlash(dir))
	}
	traceback := fmt.Sprintf("goroutine 1 [running]:\nmain.main()\n\t%s:1\n", file)
	snapshot, _, _ := stack.ScanSnapshot(strings.NewReader(traceback), io.Discard, opts)
	if snapshot == nil || len(snapshot.Goroutines[0].Stack.Calls) == 0 {
		return ""
	}
	return snapshot.Goroutines[0].Stack.Calls[0].LocalSrcPath
}

// readRegular opens no link, device or FIFO, and no file of the kernel's, which has no size.
func readRegular(name string) []byte {
	info, err := os.Lstat(name)
	if err != nil || !info.Mode().IsRegular() || info.Size() == 0 || info.Size() > maxFileBytes {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil
	}
	defer file.Close()
	source, _ := io.ReadAll(io.LimitReader(file, maxFileBytes)) // A part does not parse.
	return source
}
