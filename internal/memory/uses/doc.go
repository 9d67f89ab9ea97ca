// Package uses finds what a goroutine will do with channels, WaitGroups, Conds and semaphores once
// its wait ends. Being able to reach a channel says little: its consumer, a fellow producer and main
// all can. The machine code that lies ahead of each frame tells them apart.
//
// plan.go has package flow explore that code, a few calls deep, down to the runtime's operations.
// ahead.go gives their operands the values that they have in one goroutine, and so also follows calls
// of closures and interfaces. Only that is repeated for each goroutine.
//
// A use is on some path through the code, and its operand is taken to stay what it is now.
//
// Of this module it imports only stackdump, dumpops and packages under internal/memory.
package uses
