//go:build !purego

#include "textflag.h"

// DI is the rows, of which R8 are kept. Y4 holds the group's first row, and Y5 the size of a group.
#define START \
	VPBROADCASTD (DI), Y4 \
	MOVL         $8, AX   \
	VMOVD        AX, X5   \
	VPBROADCASTD X5, Y5   \
	XORQ         R8, R8

// KEEP writes a whole group, in which the rows that AX marks come first.
#define KEEP \
	VPMOVZXBD (DX)(AX*8), Y2 \
	VPADDD    Y4, Y2, Y2     \
	VMOVDQU   Y2, (DI)(R8*4) \
	VPADDD    Y5, Y4, Y4     \
	POPCNTL   AX, AX         \
	ADDQ      AX, R8

// func keepShortAVX2(rows, keys []int32, lo, span int32, positions *[256][groupRows]byte) int
TEXT ·keepShortAVX2(SB), NOSPLIT, $0-72
	MOVQ         rows_base+0(FP), DI
	MOVQ         keys_base+24(FP), SI
	MOVQ         keys_len+32(FP), CX
	VBROADCASTSS lo+48(FP), Y0
	VBROADCASTSS span+52(FP), Y1
	MOVQ         positions+56(FP), DX
	START

group:
	VMOVDQU   (SI), Y2
	VPSUBD    Y0, Y2, Y2
	VPMINUD   Y1, Y2, Y3
	VPCMPEQD  Y2, Y3, Y3
	VMOVMSKPS Y3, AX
	KEEP
	ADDQ      $32, SI
	SUBQ      $8, CX
	JGT       group
	MOVQ      R8, ret+64(FP)
	VZEROUPPER
	RET

#define OUTSIDE(offset, to) \
	VMOVDQU   offset(SI), Y2 \
	VPSUBQ    Y0, Y2, Y2     \
	VPCMPGTQ  Y1, Y2, Y2     \
	VMOVMSKPD Y2, to

// func keepLongAVX2(rows []int32, keys []int64, lo, span int64, positions *[256][groupRows]byte) int
TEXT ·keepLongAVX2(SB), NOSPLIT, $0-80
	MOVQ rows_base+0(FP), DI
	MOVQ keys_base+24(FP), SI
	MOVQ keys_len+32(FP), CX
	MOVQ positions+64(FP), DX
	START

	// The only comparison is signed, so both of its sides get their signs flipped.
	MOVQ         lo+48(FP), AX
	MOVQ         span+56(FP), BX
	BTCQ         $63, AX
	BTCQ         $63, BX
	VMOVQ        AX, X0
	VMOVQ        BX, X1
	VPBROADCASTQ X0, Y0
	VPBROADCASTQ X1, Y1

group:
	OUTSIDE(0, AX)
	OUTSIDE(32, BX)
	SHLL $4, BX
	ORL  BX, AX
	XORL $0xff, AX
	KEEP
	ADDQ $64, SI
	SUBQ $8, CX
	JGT  group
	MOVQ R8, ret+72(FP)
	VZEROUPPER
	RET
