package space

import "math/bits"

// Mix adds a word to a hash.
func Mix(hash, word uint64) uint64 { return (bits.RotateLeft64(hash, 17) ^ word) * 0x9e3779b97f4a7c15 }

const filterBits = 16

// A WordMap is a map that is quick to say no, since it is asked about every word of every stack. The zero WordMap is empty.
type WordMap[V any] struct {
	filter  [1 << filterBits / 64]uint64
	entries map[uint64]V
}

func filterBit(word uint64) (index, bit uint64) {
	hash := Mix(0, word) >> (64 - filterBits)
	return hash / 64, 1 << (hash % 64)
}

// Set stores a word's value.
func (m *WordMap[V]) Set(word uint64, value V) {
	if m.entries == nil {
		m.entries = map[uint64]V{}
	}
	index, bit := filterBit(word)
	m.filter[index] |= bit
	m.entries[word] = value
}

// Get returns a word's value, or zero.
func (m *WordMap[V]) Get(word uint64) (value V) {
	if index, bit := filterBit(word); m.filter[index]&bit != 0 {
		value = m.entries[word]
	}
	return value
}

// Len counts the words.
func (m *WordMap[V]) Len() int { return len(m.entries) }
