package incidentdir

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	tempPattern = ".incident-*.tmp"
	// abandonedAfter is when a temporary file is taken for one that a crash left.
	abandonedAfter = time.Hour
)

var namePattern = "incident-*-" + strings.Repeat("[0-9a-f]", 16) + ".json"

// A Dir keeps its state in the files alone, so its memory does not grow with incidents.
// It is safe for concurrent use.
type Dir struct {
	path     string
	maxFiles int
	maxBytes int64
	mu       sync.Mutex
}

// Open creates the directory if need be, and checks that it can be written to.
func Open(path string, maxFiles int, maxBytes int64) (*Dir, error) {
	f, err := createTemp(path)
	if err != nil {
		return nil, err
	}
	// The program may change its working directory later.
	abs, err := filepath.Abs(path)
	return &Dir{path: abs, maxFiles: maxFiles, maxBytes: maxBytes}, cmp.Or(err, f.Close(), os.Remove(f.Name()))
}

// createTemp makes the directory each time, since a cleaner of temporary files may have taken it.
func createTemp(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(dir, tempPattern)
}

// FileName is readable, safe on any file system whatever the job is called, and unique by its hash.
func FileName(job, incident string) string {
	safe := func(s string) string {
		return strings.Map(func(r rune) rune {
			if r == '-' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' {
				return r
			}
			return '_'
		}, s[:min(len(s), 48)])
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", job, incident))
	return fmt.Sprintf("incident-%s-%s-%x.json", safe(job), safe(incident), sum[:8])
}

// Update replaces an incident's file with what change makes of it. A new file is empty.
func (d *Dir) Update(job, incident string, change func(old []byte) ([]byte, error)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	name := FileName(job, incident)
	path := filepath.Join(d.path, name)
	data, err := os.ReadFile(path)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		data, err = change(data)
	}
	if err == nil {
		err = writeAtomically(path, data)
	}
	if err != nil {
		return fmt.Errorf("keeping incident %s in %s: %w", incident, d.path, err)
	}
	if err := d.prune(name); err != nil {
		return fmt.Errorf("removing old incidents from %s: %w", d.path, err)
	}
	return nil
}

// writeAtomically leaves path as it was unless all of data reaches the disk.
func writeAtomically(path string, data []byte) error {
	f, err := createTemp(filepath.Dir(path))
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err = cmp.Or(err, f.Sync(), f.Close()); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return err
}

// prune deletes the incident files that are past the limits, never the one just written.
func (d *Dir) prune(latest string) error {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return err
	}
	var files []fs.FileInfo
	var size int64
	for _, entry := range entries {
		temp, _ := filepath.Match(tempPattern, entry.Name())
		named, _ := filepath.Match(namePattern, entry.Name())
		if !entry.Type().IsRegular() || !temp && !named {
			continue
		}
		switch info, err := entry.Info(); {
		case err != nil: // Another process that shares the directory has pruned it.
		case !temp:
			files, size = append(files, info), size+info.Size()
		case time.Since(info.ModTime()) > abandonedAfter:
			os.Remove(filepath.Join(d.path, entry.Name()))
		}
	}
	slices.SortStableFunc(files, func(a, b fs.FileInfo) int { return a.ModTime().Compare(b.ModTime()) })
	count := len(files)
	for _, info := range files {
		if count <= d.maxFiles && size <= d.maxBytes {
			break
		}
		if info.Name() == latest {
			continue
		}
		if path := filepath.Join(d.path, info.Name()); isIncidentFile(path) {
			if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		count, size = count-1, size-info.Size()
	}
	return nil
}

// isIncidentFile reports whether a file that is named like one of ours also starts like one.
func isIncidentFile(path string) bool {
	const start = "{\n  \"incident_format\":"
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	head := make([]byte, len(start))
	_, err = io.ReadFull(f, head)
	return err == nil && string(head) == start
}
