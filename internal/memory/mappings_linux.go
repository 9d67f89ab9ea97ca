//go:build amd64 || arm64

package memory

import (
	"math"
	"os"
	"sort"
	"time"

	"github.com/stuckdump/stuckdump/internal/memory/proc"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

const (
	ownMaps = "/proc/self/maps"
	// rereadShare keeps stray pointers from spending more than that share of a capture on reading the mappings.
	rereadShare = 20
)

// ownMappings are the parts of this process that can be read with no fault and no side effect: its
// private memory and its code. A fault would reach any C crash handler, and a mapped file or device can hang.
type ownMappings struct {
	ranges []space.Range
	// recent is the range that the last address was in.
	recent space.Range
	// rereadAt is the earliest that an unknown address may cause them to be read again.
	rereadAt time.Duration
}

func (m *ownMappings) parse(maps string) {
	hasCode := map[string]bool{"": true}
	for mapping := range proc.Mappings(maps) {
		hasCode[mapping.Path] = hasCode[mapping.Path] || mapping.Executable
	}
	m.ranges, m.recent = m.ranges[:0], space.Range{}
	for mapping := range proc.Mappings(maps) {
		switch last := len(m.ranges) - 1; {
		case !mapping.Readable || mapping.Shared || mapping.Special || !hasCode[mapping.Path]:
		case last >= 0 && m.ranges[last].End == mapping.Start:
			m.ranges[last].End = mapping.End
		default:
			m.ranges = append(m.ranges, mapping.Range)
		}
	}
}

// expire lets the next unknown address cause the mappings to be read again.
func (m *ownMappings) expire() { m.rereadAt = 0 }

func (m *ownMappings) contain(r space.Range) bool {
	if m.recent.Start <= r.Start && r.End <= m.recent.End || m.find(r) {
		return true
	}
	// The heap may have grown.
	began := monotonic{}.Now()
	if r.Start <= math.MaxUint32 || began < m.rereadAt {
		return false
	}
	if maps, err := os.ReadFile(ownMaps); err == nil {
		m.parse(string(maps))
	}
	m.rereadAt = began + rereadShare*(monotonic{}.Now()-began)
	return m.find(r)
}

func (m *ownMappings) find(r space.Range) bool {
	i := sort.Search(len(m.ranges), func(i int) bool { return m.ranges[i].End >= r.End })
	if i == len(m.ranges) || r.Start < m.ranges[i].Start {
		return false
	}
	m.recent = m.ranges[i]
	return true
}
