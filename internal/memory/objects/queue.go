package objects

import "slices"

// maxQueueWork bounds the words that one search reads from the elements of channels.
const maxQueueWork = 1 << 18

// queuedIn returns the targets that the elements in a channel's buffer point to, directly or through one struct or closure.
func (s *search) queuedIn(channel uint64) []*target {
	found, ok := s.queued[channel]
	if ok {
		return found
	}
	var visit func(word uint64, steps int)
	visit = func(word uint64, steps int) {
		if t := s.targets.Get(word); t != nil && !slices.Contains(found, t) {
			found = append(found, t)
		}
		if s.queueWork++; steps == 0 || s.queueWork > maxQueueWork {
			return
		}
		for _, inner := range s.follow(word) {
			visit(inner, steps-1)
		}
	}
	if ch := s.hchan.At(channel); ch.Field("qcount").Int() > 0 && s.heap.at(channel).hasPointers {
		for _, element := range s.heap.words(ch.Field("buf").Uint()) {
			steps := 1
			// A closure has a pointer to the request, or to a variable that it shares.
			if s.heap.at(element).hasPointers && s.Table.Modules[0].Text.Contains(s.Heap.U64(element)) {
				steps++
			}
			visit(element, steps)
		}
	}
	s.queued[channel] = found
	return found
}
