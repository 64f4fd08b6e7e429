//go:build !purego

#include "textflag.h"
#include "sum_amd64.h"

// All lengths here are positive multiples of 8. AX is the index of the current element.

#define NEXT8(loop) \
	ADDQ $8, AX \
	CMPQ AX, CX \
	JLT  loop

// func combineAVX2(dst, a, b []float32, s, t float32)
TEXT ·combineAVX2(SB), NOSPLIT, $0-80
	MOVQ         dst_base+0(FP), DX
	MOVQ         dst_len+8(FP), CX
	MOVQ         a_base+24(FP), SI
	MOVQ         b_base+48(FP), DI
	VBROADCASTSS s+72(FP), Y2
	VBROADCASTSS t+76(FP), Y3
	XORQ         AX, AX

loop:
	VMULPS  (SI)(AX*4), Y2, Y0
	VMULPS  (DI)(AX*4), Y3, Y1
	VADDPS  Y1, Y0, Y0
	VMOVUPS Y0, (DX)(AX*4)
	NEXT8(loop)
	VZEROUPPER
	RET

// func multiplyAVX2(x, factors []float32)
TEXT ·multiplyAVX2(SB), NOSPLIT, $0-48
	MOVQ x_base+0(FP), SI
	MOVQ x_len+8(FP), CX
	MOVQ factors_base+24(FP), DI
	XORQ AX, AX

loop:
	VMOVUPS (SI)(AX*4), Y0
	VMULPS  (DI)(AX*4), Y0, Y0
	VMOVUPS Y0, (SI)(AX*4)
	NEXT8(loop)
	VZEROUPPER
	RET

#define BUTTERFLY \
	VMOVUPS (SI)(AX*4), Y0 \
	VMOVUPS (DI)(AX*4), Y1 \
	VADDPS  Y1, Y0, Y2     \
	VSUBPS  Y1, Y0, Y3     \
	VMOVUPS Y2, (SI)(AX*4) \
	VMOVUPS Y3, (DI)(AX*4)

// func butterflyAVX2(a, b []float32)
TEXT ·butterflyAVX2(SB), NOSPLIT, $0-48
	MOVQ a_base+0(FP), SI
	MOVQ a_len+8(FP), CX
	MOVQ b_base+24(FP), DI
	XORQ AX, AX

loop:
	BUTTERFLY
	NEXT8(loop)
	VZEROUPPER
	RET

// WITHIN finishes a stage inside Y0, whose partners are in Y1. upper marks the lanes that take a difference.
#define WITHIN(upper) \
	VADDPS   Y0, Y1, Y2 \
	VSUBPS   Y0, Y1, Y3 \
	VBLENDPS $upper, Y3, Y2, Y0

// func hadamardAVX2(x []float32)
TEXT ·hadamardAVX2(SB), NOSPLIT, $0-24
	MOVQ x_base+0(FP), SI
	MOVQ x_len+8(FP), CX
	XORQ AX, AX

within:
	VMOVUPS    (SI)(AX*4), Y0
	VPERMILPS  $0xb1, Y0, Y1
	WITHIN(0xaa)
	VPERMILPS  $0x4e, Y0, Y1
	WITHIN(0xcc)
	VPERM2F128 $1, Y0, Y0, Y1
	WITHIN(0xf0)
	VMOVUPS    Y0, (SI)(AX*4)
	NEXT8(within)

	// BX is the distance between partners. An index with that bit set is a partner, and is skipped.
	MOVQ $8, BX

stage:
	CMPQ BX, CX
	JGE  done
	LEAQ (SI)(BX*4), DI
	XORQ AX, AX

across:
	BUTTERFLY
	ADDQ $8, AX
	MOVQ AX, DX
	ANDQ BX, DX
	ADDQ DX, AX
	CMPQ AX, CX
	JLT  across
	SHLQ $1, BX
	JMP  stage

done:
	VZEROUPPER
	RET

// func signsAVX2(code []byte, x, other []float32) (withX, withOther float32)
TEXT ·signsAVX2(SB), NOSPLIT, $0-80
	MOVQ     code_base+0(FP), DX
	MOVQ     x_base+24(FP), SI
	MOVQ     x_len+32(FP), CX
	MOVQ     other_base+48(FP), DI
	VPCMPEQD Y7, Y7, Y7
	VPSLLD   $31, Y7, Y7
	VPXOR    Y0, Y0, Y0
	VPXOR    Y1, Y1, Y1
	XORQ     AX, AX

loop:
	VMOVUPS   (SI)(AX*4), Y2
	VMOVMSKPS Y2, BX
	NOTL      BX
	MOVB      BX, (DX)
	INCQ      DX
	VANDPS    Y7, Y2, Y3
	VXORPS    Y3, Y2, Y2
	VXORPS    (DI)(AX*4), Y3, Y3
	VADDPS    Y2, Y0, Y0
	VADDPS    Y3, Y1, Y1
	NEXT8(loop)
	SUM8(Y0, X0)
	SUM8(Y1, X1)
	VMOVSS    X0, withX+72(FP)
	VMOVSS    X1, withOther+76(FP)
	VZEROUPPER
	RET
