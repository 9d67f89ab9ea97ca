// Package symtab reads the tables that the linker leaves in every Go program, stripped or not: its
// functions, their lines, inlined calls and frame sizes. What depends on the instruction set is in arch.go.
//
// Of this module it imports only stackdump, space, layout and machine.
package symtab
