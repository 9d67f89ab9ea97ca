package proc

import (
	"encoding/binary"

	"github.com/stuckdump/stuckdump/internal/memory/layout"
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

const (
	maxLabels    = 1 << 10
	maxLabelSets = 1 << 12
	maxLabelText = 64 << 10
	stringSize   = 2 * space.WordSize
)

// A labelReader reads pprof label sets, which never change while a goroutine points to them.
type labelReader struct {
	heap   *space.View
	layout *layout.Layout
	// byAddress holds only until refresh, since the collector reuses addresses.
	byAddress map[uint64]map[string]string
	byContent map[string]map[string]string
}

func newLabelReader(heap *space.View, l *layout.Layout) *labelReader {
	return &labelReader{
		heap: heap, layout: l,
		byAddress: map[uint64]map[string]string{}, byContent: map[string]map[string]string{},
	}
}

func (r *labelReader) refresh() {
	clear(r.byAddress)
	if len(r.byContent) > maxLabelSets {
		clear(r.byContent)
	}
}

// A labelAt is the addresses of two string headers.
type labelAt struct{ key, value uint64 }

// read returns the label set at addr, and whether it was in a known form and within the limits.
func (r *labelReader) read(addr uint64) (map[string]string, bool) {
	if labels, ok := r.byAddress[addr]; ok || addr == 0 {
		return labels, true
	}
	var entries []labelAt
	var ok bool
	switch {
	case r.layout.Labels.List == 3*space.WordSize:
		entries, ok = r.listEntries(addr)
	case r.layout.Labels.Map != layout.Absent:
		entries, ok = r.mapEntries(r.heap.U64(addr))
	}
	if !ok || len(entries) == 0 {
		return nil, ok
	}
	texts := make([]string, 0, 2*len(entries))
	var content []byte
	for _, entry := range entries {
		for _, header := range [...]uint64{entry.key, entry.value} {
			text, ok := r.heap.GoString(header, maxLabelText)
			if !ok || r.heap.Exhausted() {
				return nil, false
			}
			texts = append(texts, text)
			content = append(binary.AppendUvarint(content, uint64(len(text))), text...)
		}
	}
	labels := r.byContent[string(content)]
	if labels == nil {
		labels = make(map[string]string, len(entries))
		for i := 0; i < len(texts); i += 2 {
			labels[texts[i]] = texts[i+1]
		}
		r.byContent[string(content)] = labels
	}
	r.byAddress[addr] = labels
	return labels, true
}

// listEntries reads the slice of pairs that holds labels from Go 1.24 on.
func (r *labelReader) listEntries(slice uint64) ([]labelAt, bool) {
	array, count := r.heap.U64(slice), r.heap.U64(slice+space.WordSize)
	if count > maxLabels {
		return nil, false
	}
	entries := make([]labelAt, count)
	for i := range count {
		entries[i] = labelAt{array + 2*i*stringSize, array + (2*i+1)*stringSize}
	}
	return entries, true
}

// mapEntries reads the map[string]string that held labels up to Go 1.23. The layout of that kind
// of map, runtime.hmap, was the same in every release that had it and that this package reads.
func (r *labelReader) mapEntries(hmap uint64) ([]labelAt, bool) {
	const (
		flagsAt, logSizeAt, bucketsAt, oldBucketsAt = 8, 9, 16, 24
		sameSizeGrow, slots, firstLiveHash          = 8, 8, 5
		keysAt                                      = slots
		valuesAt                                    = keysAt + slots*stringSize
		overflowAt                                  = valuesAt + slots*stringSize
		bucketSize                                  = overflowAt + space.WordSize
	)
	size := uint64(1) << r.heap.U8(hmap+logSizeAt)
	if size > maxLabels {
		return nil, false
	}
	var buckets []uint64
	addBuckets := func(array, count uint64) {
		for i := uint64(0); array != 0 && i < count; i++ {
			buckets = append(buckets, array+i*bucketSize)
		}
	}
	addBuckets(r.heap.U64(hmap+bucketsAt), size)
	// A map that was left in the middle of growing has some entries in its old buckets.
	if r.heap.U8(hmap+flagsAt)&sameSizeGrow == 0 {
		size /= 2
	}
	addBuckets(r.heap.U64(hmap+oldBucketsAt), size)
	var entries []labelAt
	for i := 0; i < len(buckets) && i < maxLabels; i++ {
		for slot := range uint64(slots) {
			if r.heap.U8(buckets[i]+slot) >= firstLiveHash {
				entries = append(entries, labelAt{buckets[i] + keysAt + slot*stringSize, buckets[i] + valuesAt + slot*stringSize})
			}
		}
		addBuckets(r.heap.U64(buckets[i]+overflowAt), 1)
	}
	return entries, len(entries) <= maxLabels && uint64(len(entries)) == r.heap.U64(hmap)
}
