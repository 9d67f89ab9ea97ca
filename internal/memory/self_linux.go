//go:build amd64 || arm64

package memory

import (
	"context"
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

// maxOwnStack is the deepest stack of this process that is read whole, since a copy takes its memory.
const maxOwnStack = 8 << 20

// self is the reader of this process.
var self struct {
	once sync.Once
	err  error
	// idOffset is where a g has its id. It is zero until that has been checked.
	idOffset atomic.Uint64
	// mu lets one capture at a time use the reader.
	mu       sync.Mutex
	reader   *reader
	mappings ownMappings
}

// currentG returns the address of the caller's g, and a word of it.
func currentG(idOffset uint64) (addr, id uint64)

// Current returns the calling goroutine, or zero unless CheckSelf has succeeded.
func Current() Goroutine {
	offset := self.idOffset.Load()
	if offset == 0 {
		return Goroutine{}
	}
	addr, id := currentG(offset)
	return Goroutine{ID: id, addr: addr}
}

// Status reads the goroutine's status. It never waits, not even for a capture.
func (g Goroutine) Status() Status {
	if g.addr == 0 {
		return Status{}
	}
	// The runtime never frees a g.
	anywhere := space.Self{Readable: func(space.Range) bool { return true }}
	now, exists := self.reader.ReadG(anywhere, g.addr)
	if !exists || now.ID != g.ID {
		return Status{}
	}
	return Status{Alive: true, Parks: self.reader.Mark(&now).Parks, Entry: now.StartPC}
}

// CheckSelf returns why this process cannot read its own memory, or nil if it can. Only the first call does any work.
func CheckSelf() error {
	self.once.Do(func() {
		defer func() {
			if p := recover(); p != nil {
				self.err = fmt.Errorf("checking the runtime's layout: %v", p)
			}
		}()
		if self.reader, self.err = openSelf(&self.mappings, runtime.Version()); self.err == nil {
			self.err = verifyLayout(self.reader, parkWait)
		}
		if self.err == nil {
			self.reader.Table.Release() // a healthy process keeps no copy of its tables
			stackReader.mappings.ranges = slices.Clone(self.mappings.ranges)
			stackReader.program = self.reader.Clone(space.Self{Readable: stackReader.mappings.contain})
			stackReader.program.Remap = stackReader.mappings.expire
			self.idOffset.Store(self.reader.Layout.G.ID)
		}
	})
	return self.err
}

func openSelf(mappings *ownMappings, version string) (*reader, error) {
	if _, known := layout.Known(version); !known {
		return nil, fmt.Errorf("this stuckdump does not know the runtime of %s: upgrade it", version)
	}
	maps, err := os.ReadFile(ownMaps)
	if err != nil {
		return nil, fmt.Errorf("%w: mount /proc", err)
	}
	// A C program may have loaded several Go runtimes.
	inRuntime := uint64(reflect.ValueOf(runtime.Gosched).Pointer())
	images := slices.DeleteFunc(proc.ParseImages(string(maps), ""), func(img *proc.Image) bool { return !img.Extent.Contains(inRuntime) })
	mappings.parse(string(maps))
	noDebugInfo := func(*proc.Image) (layout.Facts, error) { return nil, errors.ErrUnsupported }
	program, err := proc.Find(space.Self{Readable: mappings.contain}, monotonic{}, images, noDebugInfo)
	if err != nil {
		cause, _, _ := strings.Cut(err.Error(), ": ") // the remedy is for the command
		return nil, fmt.Errorf("this program cannot be read, since %s", cause)
	}
	program.MaxStack, program.Remap = maxOwnStack, mappings.expire
	return newReader(program, 0), nil
}

// ReadSelf dumps the wanted goroutines of this process, and those that they wait for, without
// stopping it. If answer returns false and there are others, it calls it again with every stack.
// In a large process that dump has the goroutines that are much alike as counts, with no ids.
func ReadSelf(ctx context.Context, wanted []Goroutine, scope Scope, answer func(*stackdump.Dump) bool) error {
	if err := CheckSelf(); err != nil {
		return err
	}
	self.mu.Lock()
	defer self.mu.Unlock()
	defer self.reader.end()
	self.mappings.expire()
	self.reader.WorthWaiting = func(addr uint64) bool {
		return slices.ContainsFunc(wanted, func(g Goroutine) bool { return g.addr == addr })
	}
	s, err := self.reader.begin(monotonic{}.Now())
	if err != nil {
		return err
	}
	// The reader's own stack is full of the addresses that it is searching for.
	own := Current().addr
	s.addresses = slices.DeleteFunc(s.addresses, func(addr uint64) bool { return addr == own })
	return s.follow(ctx, wanted, scope, answer)
}
