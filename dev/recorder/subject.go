package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/diagnose"
	"github.com/stuckdump/stuckdump/watchdog"
)

// subjectEnv holds the script of a process that the recorder has started to play one case.
const subjectEnv = "STUCKDUMP_RECORDER_SCRIPT"

const (
	// settleTime is how long a call must block before it is dumped.
	settleTime = 2 * decoy
	// cancelTime is how long a call gets to notice that its context was cancelled.
	cancelTime = 2 * time.Second
)

// A script tells the subject what to play.
type script struct {
	Case, Addr string
	// Timeout, if set, has the case played to its end with its fix, and not dumped.
	Timeout time.Duration
	// Watch has it played as a watchdog's run, and diagnosed from memory in place of the dumps.
	Watch bool
}

// An outcome is what the subject saw. It goes to the recorder as JSON, after any request to stall.
type outcome struct {
	// Stall asks for the peer to be frozen. The recorder answers with a byte when it is.
	Stall bool
	// Returned is set if the call ended by itself, with Err after Blocked.
	Returned bool
	Err      string
	Blocked  time.Duration

	Site               string
	Traceback, Profile []byte
	CtxFrees, HasFix   bool
	// Alert is the watchdog's finding for the run, and Findings are those of the whole process.
	Alert    *diagnose.Finding
	Findings []diagnose.Finding
}

// playIfSubject never returns in a subject.
func playIfSubject() {
	text, ok := os.LookupEnv(subjectEnv)
	if !ok {
		return
	}
	var todo script
	check(json.Unmarshal([]byte(text), &todo))
	toRecorder := json.NewEncoder(os.Stdout)
	s := &scene{addr: todo.Addr, timeout: todo.Timeout, marked: make(chan struct{}), stallPeer: func() {
		check(toRecorder.Encode(outcome{Stall: true}))
		must(os.Stdin.Read(make([]byte, 1)))
	}}
	cases := allCases()
	c := cases[slices.IndexFunc(cases, func(c hangCase) bool { return c.name == todo.Case })]
	check(toRecorder.Encode(observe(c, s, todo.Watch)))
	os.Exit(0)
}

func observe(c hangCase, s *scene, watch bool) outcome {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	returned := make(chan error, 1)
	var wd *watchdog.Watchdog
	if watch {
		wd = playInRun(ctx, c, s, returned)
	} else {
		go pprof.Do(ctx, pprof.Labels("job", c.name), func(ctx context.Context) { returned <- c.play(ctx, s) })
	}
	<-s.marked

	var settled <-chan time.Time
	if s.timeout == 0 {
		settled = time.After(settleTime)
	}
	select {
	case err := <-returned:
		return outcome{Returned: true, Err: fmt.Sprint(err), Blocked: time.Since(s.markedAt)}
	case <-settled:
	}
	seen := outcome{Site: s.site, HasFix: s.hasFix.Load()}
	if watch {
		seen.Alert, seen.Findings = alertOf(wd), readOwnMemory(ctx)
	} else {
		seen.Traceback, seen.Profile = dump(2), dump(0)
	}
	cancel()
	select {
	case err := <-returned:
		seen.CtxFrees, seen.Err = true, fmt.Sprint(err)
	case <-time.After(cancelTime):
	}
	return seen
}

func dump(debug int) []byte {
	var b bytes.Buffer
	check(pprof.Lookup("goroutine").WriteTo(&b, debug))
	return b.Bytes()
}
