#include "textflag.h"

// func copyFrom(to *byte, from uint64, size int)
TEXT ·copyFrom(SB), NOSPLIT, $0-24
	MOVQ to+0(FP), DI
	MOVQ from+8(FP), SI
	MOVQ size+16(FP), CX

pairs:
	CMPQ  CX, $16
	JLT   word
	MOVOU (SI), X0
	MOVOU X0, (DI)
	ADDQ  $16, SI
	ADDQ  $16, DI
	SUBQ  $16, CX
	JMP   pairs

word:
	CMPQ CX, $8
	JLT  bytes
	MOVQ (SI), AX
	MOVQ AX, (DI)
	ADDQ $8, SI
	ADDQ $8, DI
	SUBQ $8, CX

bytes:
	TESTQ CX, CX
	JEQ   done
	MOVB  (SI), AX
	MOVB  AX, (DI)
	INCQ  SI
	INCQ  DI
	DECQ  CX
	JMP   bytes

done:
	RET

// func prefetch(from uint64, size int)
TEXT ·prefetch(SB), NOSPLIT, $0-16
	MOVQ from+0(FP), SI
	MOVQ size+8(FP), CX

line:
	PREFETCHT0 (SI)
	ADDQ       $64, SI
	SUBQ       $64, CX
	JGT        line
	RET
