package memory

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/stuckdump/stuckdump/internal/kernel"
	"github.com/stuckdump/stuckdump/internal/memory/locks"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

// dump makes a dump of the entries. It shares nothing with them that a later snapshot changes.
func (s *snapshot) dump() *stackdump.Dump {
	slices.SortFunc(s.entries, func(a, b *entry) int { return cmp.Compare(a.mark.ID, b.mark.ID) })
	s.sockets.refresh(s.reader, s.entries)
	moved := s.moved(filter(s.entries, func(e *entry) bool { return e.readAt == s.Now }))
	dump := &stackdump.Dump{
		Format: stackdump.Traceback, Time: s.began, MainModule: s.MainModule, Searched: s.searched, Losses: s.losses(moved),
		Goroutines: make([]stackdump.Goroutine, len(s.entries)), Sockets: s.sockets.awaited(s.entries, moved),
	}
	if s.pid == 0 {
		dump.Program = &stackdump.Program{PID: os.Getpid()}
	}
	var waits []kernel.Wait
	for i, e := range s.entries {
		g := &dump.Goroutines[i]
		*g = e.model
		g.Facts, g.Wait = e.factsAt(s.Now), s.Waited(e.mark)
		if now, hasRun := moved[e]; hasRun {
			// What was read from the heap may have been freed, or used for another wait.
			if now.ID != g.ID || now.LabelSet != e.mark.LabelSet {
				g.Labels = nil
			}
			g.Facts = &stackdump.Facts{Holds: g.Facts.Holds, Reaches: e.facts.Reaches, Parks: e.facts.Parks, Calls: e.facts.Calls}
		}
		// A resource is asked about again, since a child or a lock's holder may have changed.
		if fd, isSocket := s.sockets.descriptor(e.poll); !isSocket && (e.readAt == s.Now || e.hasResource) && kernel.MayHaveResource(g) {
			g.Facts = new(*g.Facts)
			waits = append(waits, kernel.Wait{Goroutine: g, FD: fd, SP: e.stack.Start, StackHi: e.stack.End})
		}
	}
	kernel.Resources(s.pid, func(addr uint64, buf []byte) bool { return space.Read(s.Mem, addr, buf) }, waits)
	for i, e := range s.entries {
		e.hasResource = dump.Goroutines[i].Facts.Resource != nil
	}
	locks.DropDisputed(dump.Goroutines)
	if s.counted != nil {
		dump.Goroutines = s.counted.appendTo(dump.Goroutines)
	}
	return dump
}

// moved returns the present marks, or zero if they have ended, of the goroutines that have run since
// they were read. The waits of the others were all under way at one moment, so a cycle among them is real.
func (s *snapshot) moved(entries []*entry) map[*entry]proc.Mark {
	moved := map[*entry]proc.Mark{}
	s.Marks(addressesOf(entries), func(i int, mark proc.Mark) {
		if mark.Moved(entries[i].mark) {
			moved[entries[i]] = mark
		}
	})
	return moved
}

// factsAt returns the entry's facts, with its timers as they would read now. They are a copy unless
// they are final: those of a goroutine that was just read and searched for, and holds no lock.
func (e *entry) factsAt(now time.Duration) *stackdump.Facts {
	passed := now - e.readAt
	if passed == 0 && e.searched && len(e.facts.Holds) == 0 {
		return &e.facts
	}
	facts := new(e.facts)
	facts.Holds = copyOf(facts.Holds)
	advanced := func(t *stackdump.Timer) *stackdump.Timer {
		if t == nil || passed == 0 {
			return t
		}
		t = new(*t)
		t.FiresIn -= passed
		return t
	}
	if !e.searched || passed > 0 && slices.ContainsFunc(facts.Awaits, func(o stackdump.Object) bool { return o.Timer != nil }) {
		facts.Awaits = slices.Clone(facts.Awaits)
		for i := range facts.Awaits {
			facts.Awaits[i].Unsearched, facts.Awaits[i].Timer = facts.Awaits[i].Unsearched || !e.searched, advanced(facts.Awaits[i].Timer)
		}
	}
	if t := facts.Timeout; passed > 0 && t != nil && t.Source != stackdump.NoTimeout {
		facts.Timeout = &stackdump.Timeout{Source: t.Source, In: t.In - passed}
	}
	if facts.Context != nil && passed > 0 && facts.Context.Deadline != nil {
		c := *facts.Context
		c.Deadline, facts.Context = advanced(c.Deadline), &c
	}
	return facts
}

func (s *snapshot) losses(moved map[*entry]proc.Mark) (losses []string) {
	var broken, tooDeep, labels int
	for _, e := range s.entries {
		switch {
		case e.loss == proc.Broken:
			broken++
		case e.loss == proc.TooDeep:
			tooDeep++
		case e.lostLabels:
			// Labels that were replaced while they were read are no loss.
			if now, hasRun := moved[e]; !hasRun || now.ID == e.mark.ID && now.LabelSet == e.mark.LabelSet {
				labels++
			}
		}
	}
	note := func(count int, what string) {
		if count > 0 {
			losses = append(losses, fmt.Sprintf("%s: %d", what, count))
		}
	}
	note(s.unreadable, "goroutines that could not be read")
	note(broken, "goroutines whose stacks could not be followed to the end")
	note(tooDeep, fmt.Sprintf("goroutines with over %d MiB of stack, whose outer frames were not read", s.MaxStack>>20))
	note(labels, "goroutines whose labels were too large or in an unknown form")
	return losses
}
