//go:build amd64 || arm64

package memory

import (
	"context"
	"hash/maphash"
	"sync"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/stackdump"
)

// stackReader reads stacks and nothing else, so that nobody who wants only those waits for a whole capture.
var stackReader struct {
	mu       sync.Mutex
	program  *proc.Program
	mappings ownMappings
}

// Stacks dumps the stacks, states and labels of the wanted goroutines alone. It does not wait for ReadSelf.
func Stacks(wanted []Goroutine) (*stackdump.Dump, error) {
	dump := &stackdump.Dump{Format: stackdump.Traceback, Time: time.Now(), Excerpt: true}
	err := visitStacks(context.Background(), wanted, func(g *proc.Goroutine) {
		model, _ := stackReader.program.Model(g)
		dump.Goroutines, dump.MainModule = append(dump.Goroutines, model), stackReader.program.MainModule
	})
	return dump, err
}

// DigestStacks returns, by id, a number for each of the wanted goroutines that is not on a CPU. It is the
// same for those that are in the same calls and state, and costs far less than a dump.
func DigestStacks(ctx context.Context, wanted []Goroutine) (map[uint64]uint64, error) {
	digests := make(map[uint64]uint64, len(wanted))
	err := visitStacks(ctx, wanted, func(g *proc.Goroutine) {
		if g.Trace.Whole && !g.OnCPU {
			digests[g.ID] = g.Trace.Digest ^ maphash.String(stateSeed, g.State)
		}
	})
	return digests, err
}

var stateSeed = maphash.MakeSeed()

func visitStacks(ctx context.Context, wanted []Goroutine, visit func(*proc.Goroutine)) error {
	if err := CheckSelf(); err != nil {
		return err
	}
	addresses, ids := locate(wanted)
	stackReader.mu.Lock()
	defer stackReader.mu.Unlock()
	defer stackReader.program.End()
	stackReader.mappings.expire()
	stackReader.program.Begin(monotonic{}.Now())
	return stackReader.program.Visit(ctx, addresses, func(g *proc.Goroutine) {
		if ids[g.ID] {
			visit(g)
		}
	})
}
