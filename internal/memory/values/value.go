package values

import (
	"reflect"
	"slices"

	"github.com/stuckdump/stuckdump/internal/memory/space"
)

// A Value is a variable of the program's. The zero Value is one that could not be found.
type Value struct {
	Addr uint64
	Type *Type
	// itab is that of the interface that it came out of, if any.
	itab uint64
}

// At returns the variable of this type at addr. The type may be nil.
func (t *Type) At(addr uint64) Value {
	if t == nil || addr == 0 {
		return Value{}
	}
	return Value{Addr: addr, Type: t}
}

// Found reports whether there is such a variable.
func (v Value) Found() bool { return v.Type != nil }

// Is reports whether the variable's type has this Name.
func (v Value) Is(name string) bool { return v.Found() && v.Type.Name == name }

func (v Value) kind() reflect.Kind {
	if !v.Found() {
		return reflect.Invalid
	}
	return v.Type.Kind
}

func (v Value) word(i uint64) uint64 { return v.Type.types.live.U64(v.Addr + i*wordSize) }

// Field selects fields one after another, through any pointer or interface on the way.
// An embedded field has to be named.
func (v Value) Field(names ...string) Value {
	for _, name := range names {
		if v.kind() != reflect.Struct {
			v = v.Elem()
		}
		v = v.field(name)
	}
	return v
}

func (v Value) field(name string) Value {
	if v.Found() {
		fields := v.Type.Fields()
		for i := range fields {
			if f := &fields[i]; f.Name == name {
				return Value{Addr: v.Addr + f.Offset, Type: f.Type}
			}
		}
	}
	return Value{}
}

// FieldsOf returns the fields of a struct that have one of the named types.
func (v Value) FieldsOf(typeNames ...string) (found []Value) {
	if !v.Found() {
		return nil
	}
	for _, f := range v.Type.Fields() {
		if slices.Contains(typeNames, f.Type.Name) {
			found = append(found, Value{Addr: v.Addr + f.Offset, Type: f.Type})
		}
	}
	return found
}

// Elem returns what a pointer, an interface or an atomic.Value refers to. For a pointer in an
// interface, that is what the pointer refers to.
func (v Value) Elem() Value {
	switch v.kind() {
	case reflect.Pointer:
		return v.Type.elem().At(v.word(0))
	case reflect.Interface:
		ts, typ := v.Type.types, v.word(0)
		if typ != 0 && ts.static.U64(v.Type.Addr+methodCountAt) > 0 {
			if ts.live.U64(typ) != v.Type.Addr {
				return Value{}
			}
			return ts.At(ts.live.U64(typ + itabTypeAt)).inInterface(v.Addr + wordSize).through(typ)
		}
		return ts.At(typ).inInterface(v.Addr + wordSize)
	case reflect.Struct:
		if inner := v.field("v"); v.Is("atomic.Value") && inner.kind() == reflect.Interface {
			return inner.Elem()
		}
	default:
	}
	return Value{}
}

// inInterface returns the value of an interface that holds this type, and whose second word is at addr.
func (t *Type) inInterface(addr uint64) Value {
	switch {
	case t == nil:
		return Value{}
	case t.Kind == reflect.Pointer:
		return t.At(addr).Elem()
	case t.inInterfaceWord():
		return t.At(addr)
	}
	return t.At(t.types.live.U64(addr))
}

// Implements returns the interface type of an itab, if that is what is at the address.
func (ts *Types) Implements(itab uint64) *Type {
	if t := ts.At(ts.live.U64(itab)); t != nil && t.Kind == reflect.Interface {
		return t
	}
	return nil
}

// Concrete is Elem for an interface that is not in the program's memory as it is now, such as one in a copy of a stack.
func (ts *Types) Concrete(itab, data uint64) Value {
	t := ts.At(ts.live.U64(itab + itabTypeAt))
	switch {
	case t != nil && t.Kind == reflect.Pointer:
		return t.elem().At(data).through(itab)
	case t == nil || t.inInterfaceWord():
		return Value{}
	}
	return t.At(data).through(itab)
}

// Uint returns an integer, a pointer or a channel's address, or the first word of anything larger.
func (v Value) Uint() uint64 {
	if !v.Found() || v.Type.Size == 0 {
		return 0
	}
	size := min(v.Type.Size, wordSize)
	return space.Integer(v.Type.types.live.Bytes(v.Addr, size), 0, size)
}

// Int is Uint for an int or an int64.
func (v Value) Int() int64 { return int64(v.Uint()) }

// Len returns the length of a slice, a string or a map.
func (v Value) Len() int {
	switch v.kind() {
	case reflect.Slice, reflect.String:
		return max(int(v.word(1)), 0)
	case reflect.Map:
		if v.word(0) == 0 {
			return 0
		}
		return max(int(v.Type.types.live.U64(v.word(0))), 0) // every form of map starts with its count
	default:
		return 0
	}
}

// Index returns an element of a slice. The caller keeps i under Len.
func (v Value) Index(i int) Value {
	if v.kind() != reflect.Slice {
		return Value{}
	}
	elem := v.Type.elem()
	if elem == nil {
		return Value{}
	}
	return elem.At(v.word(0) + uint64(i)*elem.Size)
}

// Text returns a string, or nothing if it is longer than limit.
func (v Value) Text(limit uint64) string {
	if v.kind() != reflect.String {
		return ""
	}
	text, _ := v.Type.types.live.GoString(v.Addr, limit)
	return text
}

// Method returns the code of a method of the interface that the value came out of, by its place in alphabetical order.
func (v Value) Method(i uint64) uint64 {
	if v.itab == 0 {
		return 0
	}
	return v.Type.types.live.U64(v.itab + itabMethodsAt + i*wordSize)
}

func (v Value) through(itab uint64) Value {
	if v.Found() {
		v.itab = itab
	}
	return v
}
