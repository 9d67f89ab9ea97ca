package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/google/pprof/profile"
)

// playLimit ends a subject that never gets to its hang, or that its fix does not free.
const playLimit = 90 * time.Second

// A truth is the content of truth.json.
type truth struct {
	label
	Site string `json:"site"`
	// CtxFrees is measured, by cancelling.
	CtxFrees bool   `json:"ctx_frees"`
	Note     string `json:"note"`
}

// A recording is what was seen of a blocked client.
type recording struct {
	Truth truth
	outcome
}

func record(ctx context.Context, c hangCase, todo script) (*recording, error) {
	seen, err := runSubject(ctx, c, todo)
	if err != nil {
		return nil, err
	}
	if seen.Returned {
		return nil, fmt.Errorf("the call did not hang: it returned %s after %v", seen.Err, seen.Blocked)
	}
	return &recording{truth{label: c.want, Site: seen.Site, CtxFrees: seen.CtxFrees, Note: c.note}, seen}, nil
}

// runSubject plays a case in a new process, against a peer of its own.
func runSubject(ctx context.Context, c hangCase, todo script) (outcome, error) {
	peer, err := c.server()
	if err != nil {
		return outcome{}, err
	}
	defer peer.Close()
	self, err := os.Executable()
	if err != nil {
		return outcome{}, err
	}
	todo.Case, todo.Addr = c.name, peer.Addr
	text, err := json.Marshal(todo)
	if err != nil {
		return outcome{}, err
	}
	ctx, cancel := context.WithTimeout(ctx, playLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, self)
	// With no proxy settings or credentials in its environment, a client reaches only its peer.
	cmd.Env = []string{subjectEnv + "=" + string(text), "PATH=" + os.Getenv("PATH"), "AWS_EC2_METADATA_DISABLED=true"}
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	toSubject, inErr := cmd.StdinPipe()
	fromSubject, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return outcome{}, err
	}
	seen, err := converse(fromSubject, toSubject, peer.Stall)
	if err := errors.Join(err, cmd.Wait(), ctx.Err()); err != nil {
		return outcome{}, fmt.Errorf("%w\n%s", err, &stderr)
	}
	return seen, nil
}

func converse(fromSubject io.Reader, toSubject io.Writer, stall func()) (outcome, error) {
	for decoder := json.NewDecoder(fromSubject); ; {
		var seen outcome
		if err := decoder.Decode(&seen); err != nil || !seen.Stall {
			return seen, err
		}
		stall()
		if _, err := toSubject.Write([]byte{0}); err != nil {
			return seen, err
		}
	}
}

func (r *recording) save(dir string) error {
	truthJSON, err := json.MarshalIndent(r.Truth, "", "  ")
	if err != nil {
		return err
	}
	// A profile names the files that its process had mapped, by their paths on this machine.
	parsed, err := profile.ParseData(r.Profile)
	if err != nil {
		return err
	}
	for _, mapping := range parsed.Mapping {
		mapping.File = filepath.Base(mapping.File)
	}
	var zippedProfile, zippedTraceback bytes.Buffer
	zipper := gzip.NewWriter(&zippedTraceback)
	if err := errors.Join(parsed.Write(&zippedProfile), errOf(zipper.Write(r.Traceback)), zipper.Close(), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "debug2.txt.gz"), zippedTraceback.Bytes(), 0o644),
		os.WriteFile(filepath.Join(dir, "profile.pb.gz"), zippedProfile.Bytes(), 0o644),
		os.WriteFile(filepath.Join(dir, "truth.json"), append(truthJSON, '\n'), 0o644))
}
