//go:build amd64 || arm64

package memory

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/stackdump"
)

// parkWait is how long the probes may take to park, on a machine that is very busy.
const parkWait = 5 * time.Second

// A probe is a goroutine that says what the runtime knows of it, and then waits.
type probe struct {
	addr uint64
	// own is from its own traceback.
	own stackdump.Goroutine
}

// verifyLayout reads two goroutines of its own, one parked on a channel and one on a pipe, and
// compares what it finds with what the runtime tells them.
func verifyLayout(r *reader, wait time.Duration) error {
	pipe, feed, err := os.Pipe()
	if err != nil {
		return fmt.Errorf("checking the runtime's layout: %w", err)
	}
	var ended sync.WaitGroup
	release, started := make(chan struct{}), make(chan probe)
	defer func() {
		close(release)
		feed.Close()
		ended.Wait()
		pipe.Close()
	}()
	ended.Go(func() { runProbe(started, func() { <-release }) })
	onChannel := <-started
	ended.Go(func() { runProbe(started, func() { _, _ = pipe.Read(make([]byte, 1)) }) })
	onPipe := <-started

	defer r.end()
	for end := (monotonic{}).Now() + wait; ; runtime.Gosched() {
		s, err := r.begin(monotonic{}.Now())
		if err == nil {
			err = cmp.Or(onChannel.verify(s, "chan receive"), onPipe.verify(s, "IO wait"))
		}
		if err == nil {
			err = verifyWaits(s, s.byAddress[onChannel.addr], release, s.byAddress[onPipe.addr], pipe)
		}
		if err == nil {
			return nil
		}
		if !errors.Is(err, errNotParked) || (monotonic{}).Now() > end {
			return fmt.Errorf("the runtime of %s is not laid out as this stuckdump expects (%w): upgrade it", r.Version, err)
		}
	}
}

//go:noinline
func runProbe(started chan<- probe, wait func()) {
	var p probe
	p.addr, _ = currentG(0)
	if own, err := stackdump.Parse(bytes.NewReader(debug.Stack())); err == nil {
		p.own = own.Goroutines[0]
	}
	started <- p
	wait()
}

var errNotParked = errors.New("a goroutine's state is misread")

func (p probe) verify(s *snapshot, state string) error {
	if !slices.Contains(s.addresses, p.addr) {
		return errors.New("the list of goroutines is misread")
	}
	if err := s.read(context.Background(), []uint64{p.addr}, nil, nil); err != nil {
		return err
	}
	e := s.byAddress[p.addr]
	switch {
	case e == nil || e.mark.ID != p.own.ID:
		return errors.New("a goroutine's id is misread")
	case e.model.State != state:
		return errNotParked
	case e.model.Parent != p.own.Parent:
		return errors.New("a goroutine's parent is misread")
	}
	got, want := e.model.Stack, p.own.Stack
	if e.loss != 0 || got.CreatedBy != want.CreatedBy || !slices.Contains(want.Frames, got.Frames[len(got.Frames)-1]) {
		return errors.New("a goroutine's stack is misread")
	}
	return nil
}

func verifyWaits(s *snapshot, onChannel *entry, channel chan struct{}, onPipe *entry, pipe *os.File) error {
	if awaits := onChannel.facts.Awaits; len(awaits) > 0 && awaits[0].Addr != uint64(reflect.ValueOf(channel).Pointer()) {
		return errors.New("a goroutine's channel is misread")
	}
	poll := s.Polls([]uint64{onPipe.poll})[0]
	if poll.Reader == 0 && poll.FD > 0 {
		return errNotParked // it says so only after its state
	}
	raw, err := pipe.SyscallConn()
	if err != nil {
		return err
	}
	var fd int
	if err := raw.Control(func(own uintptr) { fd = int(own) }); err != nil || poll.FD != fd || poll.Reader != onPipe.addr {
		return errors.New("a goroutine's descriptor is misread")
	}
	return nil
}
