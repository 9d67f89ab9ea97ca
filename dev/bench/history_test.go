package bench

import (
	"testing"
	"time"

	"github.com/stuckdump/stuckdump/internal/diagnosis"
	"github.com/stuckdump/stuckdump/stackdump"
)

// BenchmarkHistory is the diagnosis of one look of --watch.
func BenchmarkHistory(b *testing.B) {
	b.Run("10000/stuckdump", func(b *testing.B) {
		dump, _ := crowd(stackdump.Traceback, 10_000, 20)
		h := diagnosis.NewHistory(diagnosis.Input{Samples: []*stackdump.Dump{dump, dump}, MinWait: time.Minute})
		b.ReportAllocs()
		for b.Loop() {
			h.Add(dump)
			h.Diagnose()
		}
	})
}
