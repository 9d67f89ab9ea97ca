// Package flow is a data-flow analysis of a Go program's machine code, for packages locks and uses.
//
// A Reader splits a function's ops into blocks. A Walk follows them, and keeps registers and stack
// slots in a State, as symbolic Values. It can go on into a callee. There are two ways to walk:
// Solve finds what is true on every path to a point, and Explore what lies on some path from one.
// A Stack then gives Values the numbers that they have in one goroutine.
//
// The package trusts nothing that it reads, and bounds its work. Of this module it imports only
// stackdump and packages under internal/memory.
package flow
