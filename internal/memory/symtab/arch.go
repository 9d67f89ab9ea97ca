package symtab

import (
	"github.com/stuckdump/stuckdump/internal/memory/space"
)

// An Arch is an architecture whose programs can be read, as GOARCH names it.
type Arch string

// The architectures.
const (
	AMD64 Arch = "amd64"
	ARM64 Arch = "arm64"
)

const arm64InstructionSize = 4

// HasLinkRegister reports whether a call leaves its return address in a register. The callee then
// saves it at the bottom of its frame. Otherwise the call pushes it, so it is above the frame.
func (a Arch) HasLinkRegister() bool { return a == ARM64 }

// quantum is the unit in which function tables measure code.
func (a Arch) quantum() uint64 {
	if a == ARM64 {
		return arm64InstructionSize
	}
	return 1
}

// callBefore reports whether a call can end at pc, and returns its target if it names one.
func (a Arch) callBefore(code *space.View, pc uint64) (target uint64, isCall bool) {
	if a == ARM64 {
		const branchLink, branchLinkRegister = 0b100101, 0xd63f0000
		at := pc - arm64InstructionSize
		instruction := uint32(code.U32(at))
		if instruction>>26 == branchLink {
			return at + uint64(int32(instruction<<6)>>4), true
		}
		return 0, instruction&^(31<<5) == branchLinkRegister
	}
	const direct, directSize, indirect = 0xe8, 5, 0xff
	if code.U8(pc-directSize) == direct {
		return pc + uint64(int32(code.U32(pc-directSize+1))), true
	}
	// Compiled code calls through a register: the opcode, then a byte that says so and names it.
	return 0, code.U8(pc-2) == indirect && code.U8(pc-1)&^7 == 0xd0
}
