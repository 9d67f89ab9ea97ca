package stackdump

import (
	"bytes"
	"testing"

	"github.com/google/pprof/profile"
)

// profileOf makes a profile with one sample for each count, all in main.f.
func profileOf(sampleType string, counts ...int64) *profile.Profile {
	f := &profile.Function{ID: 1, Name: "main.f", Filename: "a.go"}
	at := &profile.Location{ID: 1, Line: []profile.Line{{Function: f, Line: 3}}}
	p := &profile.Profile{
		SampleType: []*profile.ValueType{{Type: sampleType, Unit: "count"}},
		Function:   []*profile.Function{f},
		Location:   []*profile.Location{at},
	}
	for _, n := range counts {
		p.Sample = append(p.Sample, &profile.Sample{Value: []int64{n}, Location: p.Location})
	}
	return p
}

func encoded(p *profile.Profile) string {
	var data bytes.Buffer
	must(p.WriteUncompressed(&data))
	return data.String()
}

func TestProfileWithImpossibleCounts(t *testing.T) {
	d := parseText(t, encoded(profileOf("goroutine", 3, -2, 1<<62, 0, 4)))
	if d.Len() != 7 || len(d.Losses) != 1 || d.Goroutines[0].Stack != d.Goroutines[1].Stack {
		t.Errorf("got %d goroutines with losses %q", d.Len(), d.Losses)
	}
}

func TestOneStackCopiedOutOfAProfileWithoutItsCount(t *testing.T) {
	d := parseText(t, "it hangs here:\n#\t0x4a11c4\tsync.(*Mutex).Lock+0x84\t/go/src/sync/mutex.go:81\n#\t0x5b02a0\tmain.post+0x20\t/app/main.go:12\n")
	if g := goroutineIn(d, "main.post"); g == nil || len(g.Stack.Frames) != 2 || d.Len() != 1 || !d.Excerpt {
		t.Errorf("got %+v", d)
	}
}
