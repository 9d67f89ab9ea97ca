package stackdump

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strconv"
	"time"

	"github.com/google/pprof/profile"

	"github.com/stuckdump/stuckdump/internal/lex"
	"github.com/stuckdump/stuckdump/internal/logtext"
	"github.com/stuckdump/stuckdump/internal/words"
)

func readProfile(r io.Reader, t *table) (*Dump, error) {
	data, err := io.ReadAll(io.LimitReader(r, t.limit.protoBytes+1))
	if err != nil {
		return nil, readError(err)
	}
	if int64(len(data)) > t.limit.protoBytes {
		return nil, logtext.TooLarge("the profile is over %d MiB", int(t.limit.protoBytes>>20))
	}
	if t.countProto(data); t.err != nil {
		return nil, t.err
	}
	p, err := profile.ParseUncompressed(data)
	if err == nil {
		err = p.CheckValid()
	}
	if err != nil {
		// The library's message can quote the profile at any length.
		return nil, noDump(fmt.Sprintf("a cut or damaged pprof profile (%.80q)", err), "download it again, as binary")
	}
	if what := otherProfile(p); what != "" {
		return nil, noDump(what, getADump)
	}
	return t.profileDump(p)
}

// otherProfile says what p is, unless it is a goroutine profile.
func otherProfile(p *profile.Profile) string {
	has := func(names ...string) bool {
		return slices.ContainsFunc(p.SampleType, func(t *profile.ValueType) bool { return slices.Contains(names, t.Type) })
	}
	switch {
	case len(p.SampleType) == 1 && has("goroutine", "goroutines", leakProfile):
		return ""
	case has("inuse_space", "alloc_space"):
		return "a heap profile"
	case has("cpu"):
		return "a CPU profile"
	case has("contentions"):
		return "a block or mutex profile"
	case len(p.SampleType) == 0:
		return "a pprof profile with no samples"
	}
	return fmt.Sprintf("a pprof profile of %.40q", p.SampleType[0].Type)
}

func (t *table) profileDump(p *profile.Profile) (*Dump, error) {
	d := &Dump{Format: Profile, Goroutines: make([]Goroutine, 0, len(p.Sample))}
	if p.TimeNanos != 0 {
		d.Time = time.Unix(0, p.TimeNanos)
	}
	stacks := profileStacks{table: t, byLocations: map[string]*Stack{}, frames: map[*profile.Location][]frameID{}}
	total, uncounted := int64(0), 0
	for i, sample := range p.Sample {
		count := sample.Value[0]
		if count <= 0 || count > maxCount-total {
			uncounted += lex.CountOf(count != 0)
			continue
		}
		total += count
		g := Goroutine{Count: int(count), Stack: stacks.of(sample.Location)}
		if len(sample.Label) > 0 {
			g.Labels = make(map[string]string, len(sample.Label))
			for key, values := range sample.Label {
				g.Labels[key] = values[0]
			}
		}
		d.Goroutines = append(d.Goroutines, g)
		p.Sample[i] = nil // or every label is in memory twice
		if t.count(&t.limit.goroutines, 1); t.err != nil {
			return nil, t.err
		}
	}
	leaks := p.SampleType[0].Type == leakProfile
	if leaks {
		d.markAllLeaked()
	}
	d.Excerpt = d.Excerpt || uncounted > 0
	switch {
	case total == 0 && leaks:
		return nil, noDump(noLeaks, getADump)
	case total == 0:
		return nil, noDump("a goroutine profile with no goroutines in it", "ask for it without ?seconds=, which gives only the change")
	case !stacks.named:
		return nil, noDump("a goroutine profile with no function names in it", "add them with go tool pprof -proto BINARY FILE")
	case uncounted > 0:
		d.Losses = append(d.Losses, fmt.Sprintf("left out %s with a negative or impossible count, as in the difference of two profiles", words.Plural(uncounted, "stack")))
	}
	return d, nil
}

// profileStacks makes the Stacks of a profile's samples.
type profileStacks struct {
	table       *table
	byLocations map[string]*Stack
	frames      map[*profile.Location][]frameID
	named       bool
	key         []byte
}

func (ps *profileStacks) of(locations []*profile.Location) *Stack {
	ps.key = ps.key[:0]
	for _, location := range locations {
		ps.key = binary.AppendUvarint(ps.key, location.ID)
	}
	if s := ps.byLocations[string(ps.key)]; s != nil {
		return s
	}
	t := ps.table
	var ids []frameID
	for _, location := range locations {
		if ids = append(ids, ps.framesAt(location)...); !t.within(&t.limit.depth, len(ids)) {
			return nil
		}
	}
	distinct := len(t.stacks)
	s := t.stack(ids, 0, len(ids) >= profileDepth)
	if len(t.stacks) == distinct {
		t.count(&t.limit.stackFrames, len(ids)) // other locations gave the same frames, but gathering them took as long
	}
	ps.byLocations[string(ps.key)] = s
	return s
}

// framesAt returns the ids of a location's frames: more than one where calls were inlined.
func (ps *profileStacks) framesAt(location *profile.Location) []frameID {
	ids, known := ps.frames[location]
	if known {
		return ids
	}
	for _, line := range location.Line {
		if f := line.Function; f != nil && f.Name != "" && ps.table.within(&ps.table.limit.depth, len(location.Line)) {
			// A name is stored once however often it is used, so its length is not paid for by the input.
			const longestName = 4 << 10
			name, file := f.Name[:min(len(f.Name), longestName)], f.Filename[:min(len(f.Filename), longestName)]
			place := strconv.AppendInt([]byte(file+":"), line.Line, 10)
			ids = append(ids, ps.table.frame([]byte(name), place))
			ps.named = true
		}
	}
	if ids == nil {
		ids = []frameID{ps.table.frame(nativeSymbol, nil)}
	}
	ps.frames[location] = ids
	return ids
}
