package values

import (
	"encoding/binary"
	"reflect"
	"strings"

	"github.com/stuckdump/stuckdump/internal/memory/space"
)

// These are offsets in internal/abi.Type, in what follows it for each kind, and in an itab.
const (
	wordSize                                        = space.WordSize
	pointerBytesAt, flagsAt, kindAt, nameAt         = 8, 20, 23, 40
	elemAt, fieldsAt, fieldCountAt, structPackageAt = 48, 56, 64, 80
	fieldSize, fieldTypeAt, fieldOffsetAt           = 24, 8, 16
	itabTypeAt, itabMethodsAt, methodCountAt        = 8, 24, 64

	extraStarFlag, kindMask = 2, 31
	// namedStructSize is the distance from a named struct's descriptor to its fields, which follow it.
	namedStructSize = 96
)

const (
	maxFields    = 512
	maxName      = 256
	maxTypeBytes = 1 << 29
	// maxTypes bounds the cache, which words that only look like descriptors also fill.
	maxTypes = 1 << 16
)

// Types are the type descriptors of a program, without those of its plugins.
type Types struct {
	mem space.Space
	// static is for the descriptors, and live for the values.
	static, live *space.View
	space.Range
	// release is the N of Go 1.N.
	release int
	byAddr  map[uint64]*Type
	byName  map[string]*Type
	// structs lists the descriptors of named structs by import path, once one has been asked for.
	structs map[string][]uint64
}

// NewTypes reads the descriptors of a program built by Go 1.release.
func NewTypes(mem space.Space, static, live *space.View, descriptors space.Range, release int) *Types {
	return &Types{mem: mem, static: static, live: live, Range: descriptors, release: release, byAddr: map[uint64]*Type{}, byName: map[string]*Type{}}
}

// A Type is a type of the program's.
type Type struct {
	// Name is as reflect's String gives it, such as "*http.Request".
	Name string
	Kind reflect.Kind
	Size uint64
	// Addr is that of its descriptor.
	Addr uint64

	types   *Types
	fields  []Field
	element *Type
}

// A Field is one of a struct's.
type Field struct {
	Name   string
	Type   *Type
	Offset uint64
}

// At returns the type whose descriptor is at addr, or nil.
func (ts *Types) At(addr uint64) *Type {
	t, ok := ts.byAddr[addr]
	if ok || !ts.Contains(addr) {
		return t
	}
	if len(ts.byAddr) >= maxTypes {
		clear(ts.byAddr)
	}
	raw := ts.static.Bytes(addr, elemAt)
	t = &Type{
		Name: ts.name(ts.Start + uint64(binary.LittleEndian.Uint32(raw[nameAt:]))),
		Kind: reflect.Kind(raw[kindAt] & kindMask), Size: binary.LittleEndian.Uint64(raw),
		types: ts, Addr: addr,
	}
	if raw[flagsAt]&extraStarFlag != 0 {
		t.Name = strings.TrimPrefix(t.Name, "*")
	}
	ts.byAddr[addr] = t
	return t
}

// name reads an internal/abi.Name: flags, a length and the text.
func (ts *Types) name(addr uint64) string {
	head := ts.static.Bytes(addr, 3)
	length, size := binary.Uvarint(head[1:])
	if ts.release < 17 {
		length, size = uint64(binary.BigEndian.Uint16(head[1:])), 2
	}
	return string(ts.static.Bytes(addr+1+uint64(size), min(length, maxName)))
}

// Struct returns the struct type with a full name such as "net/http.Request", or nil if the program has none.
func (ts *Types) Struct(fullName string) *Type {
	t, ok := ts.byName[fullName]
	if ok {
		return t
	}
	if ts.structs == nil {
		ts.findStructs()
	}
	dot := strings.LastIndexByte(fullName, '.')
	for _, addr := range ts.structs[fullName[:dot]] {
		if candidate := ts.At(addr); candidate != nil && strings.HasSuffix(candidate.Name, fullName[dot:]) && strings.Count(candidate.Name, ".") == 1 {
			t = candidate
			break
		}
	}
	ts.byName[fullName] = t
	return t
}

// findStructs tells a named struct's descriptor by the pointer to its own end. The linker's list of
// types has no named ones, and its form differs between releases.
func (ts *Types) findStructs() {
	const pieceSize = 64 << 10
	byOffset := map[uint32][]uint64{}
	buf := make([]byte, pieceSize+namedStructSize)
	for at := ts.Start; at < min(ts.End, ts.Start+maxTypeBytes); at += pieceSize {
		piece := buf[:min(uint64(len(buf)), ts.End-at)]
		if !space.Read(ts.mem, at, piece) {
			break
		}
		for i := 0; i+namedStructSize < len(piece); i += wordSize {
			addr := at + uint64(i)
			if binary.LittleEndian.Uint64(piece[i+fieldsAt:]) == addr+namedStructSize && reflect.Kind(piece[i+kindAt]&kindMask) == reflect.Struct {
				path := binary.LittleEndian.Uint32(piece[i+structPackageAt:])
				byOffset[path] = append(byOffset[path], addr)
			}
		}
	}
	ts.structs = make(map[string][]uint64, len(byOffset))
	for offset, addresses := range byOffset {
		path := ts.name(ts.Start + uint64(offset))
		ts.structs[path] = append(ts.structs[path], addresses...)
	}
}

// elem returns the type that a pointer, a slice or an array is of.
func (t *Type) elem() *Type {
	if t.element == nil {
		t.element = t.types.At(t.types.static.U64(t.Addr + elemAt))
	}
	return t.element
}

// inInterfaceWord reports whether an interface holds a value of the type itself, and not a pointer to it.
func (t *Type) inInterfaceWord() bool {
	return t.Size == wordSize && t.types.static.U64(t.Addr+pointerBytesAt) == wordSize
}

// Fields returns none unless the type is a struct.
func (t *Type) Fields() []Field {
	if t.fields != nil || t.Kind != reflect.Struct {
		return t.fields
	}
	ts := t.types
	t.fields = []Field{}
	first := ts.static.U64(t.Addr + fieldsAt)
	for i := range min(ts.static.U64(t.Addr+fieldCountAt), maxFields) {
		at := first + i*fieldSize
		f := Field{ts.name(ts.static.U64(at)), ts.At(ts.static.U64(at + fieldTypeAt)), ts.static.U64(at + fieldOffsetAt)}
		if ts.release < 19 {
			f.Offset /= 2 // the low bit was a flag
		}
		if f.Type != nil {
			t.fields = append(t.fields, f)
		}
	}
	return t.fields
}

// Offset returns that of a struct's field, or zero if there is none.
func (t *Type) Offset(name string) uint64 {
	const base = 1
	return max(t.At(base).field(name).Addr, base) - base
}
