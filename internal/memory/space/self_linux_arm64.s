#include "textflag.h"

// func copyFrom(to *byte, from uint64, size int)
TEXT ·copyFrom(SB), NOSPLIT, $0-24
	MOVD to+0(FP), R0
	MOVD from+8(FP), R1
	MOVD size+16(FP), R2

words:
	CMP    $8, R2
	BLT    bytes
	MOVD.P 8(R1), R3
	MOVD.P R3, 8(R0)
	SUB    $8, R2
	B      words

bytes:
	CBZ     R2, done
	MOVBU.P 1(R1), R3
	MOVB.P  R3, 1(R0)
	SUB     $1, R2
	B       bytes

done:
	// Readers compare a copy with a later one, so loads must not pass from one into the next.
	DMB $0x9 // ISHLD
	RET

// func prefetch(from uint64, size int)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVD from+0(FP), R0
	MOVD size+8(FP), R1

line:
	PRFM (R0), PLDL1KEEP
	ADD  $64, R0
	SUBS $64, R1
	BGT  line
	RET
