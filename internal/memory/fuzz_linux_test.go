package memory

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
	"github.com/stuckdump/stuckdump/stackdump"
)

// A pageCopy is the pages of a process that a read has needed, which a test can then damage.
type pageCopy struct {
	// live is nil once the copy is complete.
	live   space.Space
	images []*proc.Image
	pages  map[uint64][]byte
	// order lists the pages as they were first read, which is much the same from run to run.
	order []uint64
}

func (s *pageCopy) Gather(spans []space.Span) {
	for i := range spans {
		spans[i].OK = true
		for addr, buf := spans[i].Addr, spans[i].Buf; len(buf) > 0 && spans[i].OK; {
			start := addr &^ (space.PageSize - 1)
			if s.live != nil && s.pages[start] == nil {
				if page := make([]byte, space.PageSize); space.Read(s.live, start, page) {
					s.pages[start], s.order = page, append(s.order, start)
				}
			}
			if spans[i].OK = s.pages[start] != nil; spans[i].OK {
				n := copy(buf, s.pages[start][addr-start:])
				addr, buf = addr+uint64(n), buf[n:]
			}
		}
	}
}

// write overwrites memory up to the end of a page, and returns a function that puts it back.
func (s *pageCopy) write(addr uint64, data []byte) (undo func()) {
	page := s.pages[addr&^(space.PageSize-1)][addr%space.PageSize:]
	original := slices.Clone(page[:min(len(data), len(page))])
	copy(page, data)
	return func() { copy(page, original) }
}

func noDebugInfo(*proc.Image) (layout.Facts, error) {
	return nil, errors.New("it has no debug information")
}

func (s *pageCopy) read(tb testing.TB) (*stackdump.Dump, error) {
	program, err := proc.Find(s, monotonic{}, s.images, noDebugInfo)
	if err != nil {
		return nil, err
	}
	return readProgram(tb, program, 0)
}

func copyPages(tb testing.TB) *pageCopy {
	target := start(tb, strippedBinary(), "quiet")
	readWhileQuiet(tb, target)
	p := must(openRemote(target.PID))
	defer p.close()
	s := &pageCopy{live: p, images: must(p.images())}
	// A page is copied once, so a goroutine that moves between two copies stays broken.
	eventually(tb, "a copy is whole", func() bool {
		s.pages, s.order = map[uint64][]byte{}, nil
		return !must(s.read(tb)).Partial()
	})
	s.live = nil
	return s
}

func checkWellFormed(t *testing.T, dump *stackdump.Dump, err error) {
	t.Helper()
	if err != nil {
		if strings.ContainsAny(err.Error(), "\n\x1b") {
			t.Fatalf("not one plain line: %q", err)
		}
		return
	}
	for _, g := range dump.Goroutines {
		if g.ID == 0 || g.Count != 1 || g.Wait < 0 || len(g.Args) != len(g.Stack.Frames) || len(g.Args) > 2*proc.ShownFrames {
			t.Fatalf("malformed: %+v", g)
		}
	}
}

// FuzzDamagedProcess reads a real process's memory with parts overwritten.
func FuzzDamagedProcess(f *testing.F) {
	// A patch is a page number, an offset, a length and up to a word to write there.
	const patchSize = 2 + 2 + 1 + space.WordSize
	s := copyPages(f)
	random := rand.NewChaCha8([32]byte{})
	for i := range 40 {
		patches := make([]byte, patchSize<<(i%13))
		must(random.Read(patches))
		f.Add(patches)
	}
	f.Fuzz(func(t *testing.T, patches []byte) {
		for ; len(patches) >= patchSize; patches = patches[patchSize:] {
			page := s.order[space.Integer(patches, 0, 2)%uint64(len(s.order))]
			t.Cleanup(s.write(page+space.Integer(patches, 2, 2)%space.PageSize, patches[5:][:patches[4]%space.WordSize+1]))
		}
		dump, err := s.read(t)
		checkWellFormed(t, dump, err)
	})
}

func TestLiesAreReported(t *testing.T) {
	s := copyPages(t)
	p := must(proc.Find(s, monotonic{}, s.images, noDebugInfo))
	l, whole := p.Layout, must(s.read(t)).Len()
	var labelled uint64
	for _, addr := range must(p.List()) {
		if p.Heap.U64(addr+l.G.Labels) != 0 {
			labelled = addr
		}
	}
	field := func(offset uint64) uint64 { return p.Heap.U64(labelled + offset) }
	for name, lie := range map[string]struct {
		addr  uint64
		words []uint64
		want  string
	}{
		"endless list":         {p.AllGs + space.WordSize, []uint64{1 << 40, 1 << 40}, "the limit is"},
		"list past its array":  {p.AllGs + space.WordSize, []uint64{1 << 20, 1}, "would not hold still"},
		"wild g":               {p.Heap.U64(p.AllGs) + space.WordSize, []uint64{1 << 62}, "could not be read: 1"},
		"wild pc":              {labelled + l.G.Sched + l.Sched.PC, []uint64{1}, "could not be followed to the end: 1"},
		"sp outside the stack": {labelled + l.G.Sched + l.Sched.SP, []uint64{8}, "could not be followed to the end: 1"},
		"endless stack":        {labelled + l.G.Stack + l.Stack.Hi, []uint64{1 << 62}, "could not be followed to the end: 1"},
		"endless labels":       {field(l.G.Labels) + space.WordSize, []uint64{1 << 40}, "labels were too large"},
	} {
		undo := s.write(lie.addr, words(lie.words...))
		dump, err := s.read(t)
		undo()
		if checkWellFormed(t, dump, err); err == nil {
			if err = errors.New(strings.Join(dump.Losses, "; ")); dump.Len() < whole-1 {
				t.Errorf("%s: cost %d goroutines", name, whole-dump.Len())
			}
		}
		if !strings.Contains(err.Error(), lie.want) {
			t.Errorf("%s: got %q, want %q", name, err, lie.want)
		}
	}
}

func words(values ...uint64) []byte {
	return must(binary.Append(nil, binary.LittleEndian, values))
}
