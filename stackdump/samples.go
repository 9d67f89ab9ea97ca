package stackdump

import (
	"fmt"
	"slices"
	"strings"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/internal/words"
)

// maxLeaders is how many goroutines the runtime prints ahead of their turn: the thread's own
// stack, as goroutine 0, and the goroutine that asked for the dump. Goroutine 1 comes next.
const maxLeaders = 2

// samples divides the goroutines that were built into dumps. Logs also hold tracebacks of a single
// goroutine, from recovered panics and debug.Stack: those are returned apart, as lone.
func (b *tracebackBuilder) samples() (dumps, lone []*Dump) {
	b.end()
	if b.chunks != nil {
		b.goroutines = slices.Concat(append(b.chunks, b.goroutines)...)
	}
	var (
		all      = b.goroutines
		lastSeen = newIDIndex(all)
		start    = 0 // of the dump being gathered
		opening  = 0 // of the last traceback that came after other text
	)
	cutAt := func(end int) {
		if end > start {
			dumps = append(dumps, b.sample(start, end))
		}
		start = end
	}
	for i := range all {
		id := all[i].ID
		if b.opensTraceback(i) {
			opening = i
			if id != 0 && (i+1 == len(all) || b.opensTraceback(i+1)) {
				d := &Dump{Format: Traceback, Goroutines: []Goroutine{all[i]}}
				describe(d, b.crashes[i], b.marks[i:i+1])
				d.Losses = b.losses(i, i+1)
				lone = append(lone, d)
				delete(b.crashes, i)
				b.marks[i] = dropped
				continue
			}
		}
		if b.crashes[i].Kind != 0 {
			cutAt(i)
		}
		earlier := lastSeen(id, i)
		repeated := earlier >= start && id != 0
		switch {
		case repeated && b.marks[i]&ofThread != 0 && b.marks[earlier]&unavailable != 0:
			// The dump could not show this goroutine's stack, and its own thread now has.
			b.marks[earlier] = dropped
		case (repeated || id == 1) && opening > start && i-opening <= maxLeaders && (!repeated || earlier < opening):
			cutAt(opening)
		case repeated:
			cutAt(max(b.firstLeader(i), earlier+1))
		}
	}
	cutAt(len(all))
	return slices.DeleteFunc(dumps, func(d *Dump) bool { return len(d.Goroutines) == 0 }), lone
}

// newIDIndex returns a function that records an id's index, and returns the one it had before or -1.
// It keeps as many as it can in a slice, since a map would take a twentieth of all parsing.
func newIDIndex(goroutines []Goroutine) func(id uint64, index int) int {
	const maxSpread = 8
	recent := uint64(0)
	for i := range goroutines {
		recent = max(recent, goroutines[i].ID)
	}
	// Ids count up, so most are close below the highest.
	near, far := make([]int32, min(recent+1, uint64(maxSpread*len(goroutines)))), map[uint64]int32{}
	return func(id uint64, index int) int {
		var before int32
		if age := recent - id; age < uint64(len(near)) {
			before, near[age] = near[age], int32(index+1)
		} else {
			before, far[id] = far[id], int32(index+1)
		}
		return int(before) - 1
	}
}

// leads reports whether goroutine i is one that the runtime prints first.
func (b *tracebackBuilder) leads(i int) bool {
	g := &b.goroutines[i]
	signalled := g.State == "syscall" && b.marks[i]&afterText != 0 && i+1 < len(b.goroutines) && b.goroutines[i+1].ID == 1
	return (g.ID == 0 || g.State == "running" || signalled) && b.marks[i]&(unavailable|ofThread|dropped) == 0
}

func (b *tracebackBuilder) opensTraceback(i int) bool {
	if i == 0 {
		return b.leads(i)
	}
	ownThread := b.goroutines[i-1].ID == 0 && b.goroutines[i].ID != 0
	return b.marks[i]&afterText != 0 && b.leads(i) && !ownThread
}

// firstLeader returns where the dump began that goroutine i is early in.
func (b *tracebackBuilder) firstLeader(i int) int {
	if i > 0 && b.leads(i-1) && b.goroutines[i-1].ID != 0 && !b.leads(i) {
		i--
	}
	if i > 0 && b.goroutines[i-1].ID == 0 {
		i--
	}
	return i
}

// sample makes a Dump of goroutines[start:end]. It may rearrange them.
func (b *tracebackBuilder) sample(start, end int) *Dump {
	kept := start
	for i := start; i < end; i++ {
		if b.marks[i] == dropped {
			continue
		}
		if kept != i {
			b.goroutines[kept], b.marks[kept] = b.goroutines[i], b.marks[i]
		}
		kept++
	}
	d := &Dump{Format: Traceback, Goroutines: b.goroutines[start:kept:kept]}
	if kept > start {
		describe(d, b.crashes[start], b.marks[start:kept])
	}
	d.Losses = b.losses(start, kept)
	for ; len(b.times) > 0 && b.times[0].index < end; b.times = b.times[1:] {
		d.Time = b.times[0].time
	}
	return d
}

// describe says why a dump was written, and whether it is all there.
func describe(d *Dump, notice Crash, marks []mark) {
	d.Crash = notice.confirmedBy(d.Goroutines)
	d.Excerpt = isExcerpt(d) || slices.ContainsFunc(marks, func(m mark) bool { return m&besideCut != 0 })
	markCutStacks(d, marks)
}

// losses says what is wrong with goroutines[start:end].
func (b *tracebackBuilder) losses(start, end int) (losses []string) {
	const named = 5
	var ids []string
	damagedCount, headlessCount := 0, 0
	for i := start; i < end; i++ {
		m := b.marks[i]
		headlessCount += lex.CountOf(m&afterHeadless != 0) + lex.CountOf(m&beforeHeadless != 0)
		if m&damaged != 0 && i < end-1 {
			if damagedCount++; damagedCount <= named {
				ids = append(ids, fmt.Sprint(b.goroutines[i].ID))
			}
		}
	}
	if damagedCount > named {
		ids = append(ids, "…")
	}
	if damagedCount > 0 {
		losses = append(losses, fmt.Sprintf("lines are missing or damaged in %s (%s)", words.Plural(damagedCount, "goroutine"), strings.Join(ids, ", ")))
	}
	if headlessCount > 0 {
		losses = append(losses, fmt.Sprintf("at least %s could not be read for want of a first line", words.Plural(headlessCount, "goroutine")))
	}
	if end > start && b.marks[end-1]&damaged != 0 {
		losses = append(losses, fmt.Sprintf("the dump is cut off in goroutine %d, and any after it are missing", b.goroutines[end-1].ID))
	}
	return losses
}
