//go:build !purego

#include "textflag.h"
#include "sum_amd64.h"

// Each distance takes 32 elements at a time, then 8, then 1. SI and DI walk the vectors; CX counts down.

#define ADVANCE(n) \
	ADDQ $(4*n), SI \
	ADDQ $(4*n), DI \
	SUBQ $n, CX

#define SQUARED_DIFFERENCE(offset, t, sum) \
	VMOVUPS     offset(SI), t    \
	VSUBPS      offset(DI), t, t \
	VFMADD231PS t, t, sum

// func squaredL2AVX2(a, b []float32) float32
TEXT ·squaredL2AVX2(SB), NOSPLIT, $0-52
	MOVQ a_base+0(FP), SI
	MOVQ a_len+8(FP), CX
	MOVQ b_base+24(FP), DI
	ZERO4(Y0, Y1, Y2, Y3)

by32:
	CMPQ CX, $32
	JLT  by8
	SQUARED_DIFFERENCE(0, Y4, Y0)
	SQUARED_DIFFERENCE(32, Y5, Y1)
	SQUARED_DIFFERENCE(64, Y6, Y2)
	SQUARED_DIFFERENCE(96, Y7, Y3)
	ADVANCE(32)
	JMP  by32

by8:
	CMPQ CX, $8
	JLT  sum
	SQUARED_DIFFERENCE(0, Y4, Y0)
	ADVANCE(8)
	JMP  by8

sum:
	SUM32(Y0, Y1, Y2, Y3, X0)

by1:
	TESTQ       CX, CX
	JZ          done
	VMOVSS      (SI), X4
	VSUBSS      (DI), X4, X4
	VFMADD231SS X4, X4, X0
	ADVANCE(1)
	JMP         by1

done:
	VMOVSS X0, ret+48(FP)
	VZEROUPPER
	RET

#define PRODUCT(offset, t, sum) \
	VMOVUPS     offset(DI), t \
	VFMADD231PS offset(SI), t, sum

// func dotAVX2(a, b []float32) float32
TEXT ·dotAVX2(SB), NOSPLIT, $0-52
	MOVQ a_base+0(FP), SI
	MOVQ a_len+8(FP), CX
	MOVQ b_base+24(FP), DI
	ZERO4(Y0, Y1, Y2, Y3)

by32:
	CMPQ CX, $32
	JLT  by8
	PRODUCT(0, Y4, Y0)
	PRODUCT(32, Y5, Y1)
	PRODUCT(64, Y6, Y2)
	PRODUCT(96, Y7, Y3)
	ADVANCE(32)
	JMP  by32

by8:
	CMPQ CX, $8
	JLT  sum
	PRODUCT(0, Y4, Y0)
	ADVANCE(8)
	JMP  by8

sum:
	SUM32(Y0, Y1, Y2, Y3, X0)

by1:
	TESTQ       CX, CX
	JZ          done
	VMOVSS      (DI), X4
	VFMADD231SS (SI), X4, X0
	ADVANCE(1)
	JMP         by1

done:
	VMOVSS X0, ret+48(FP)
	VZEROUPPER
	RET

#define PRODUCT_AND_SQUARE(offset, t, sum, squares) \
	PRODUCT(offset, t, sum) \
	VFMADD231PS t, t, squares

// func dotAndSquareAVX2(a, b []float32) (dot, square float32)
TEXT ·dotAndSquareAVX2(SB), NOSPLIT, $0-56
	MOVQ a_base+0(FP), SI
	MOVQ a_len+8(FP), CX
	MOVQ b_base+24(FP), DI
	ZERO4(Y0, Y1, Y2, Y3)
	ZERO4(Y8, Y9, Y10, Y11)

by32:
	CMPQ CX, $32
	JLT  by8
	PRODUCT_AND_SQUARE(0, Y4, Y0, Y8)
	PRODUCT_AND_SQUARE(32, Y5, Y1, Y9)
	PRODUCT_AND_SQUARE(64, Y6, Y2, Y10)
	PRODUCT_AND_SQUARE(96, Y7, Y3, Y11)
	ADVANCE(32)
	JMP  by32

by8:
	CMPQ CX, $8
	JLT  sum
	PRODUCT_AND_SQUARE(0, Y4, Y0, Y8)
	ADVANCE(8)
	JMP  by8

sum:
	SUM32(Y0, Y1, Y2, Y3, X0)
	SUM32(Y8, Y9, Y10, Y11, X8)

by1:
	TESTQ       CX, CX
	JZ          done
	VMOVSS      (DI), X4
	VFMADD231SS (SI), X4, X0
	VFMADD231SS X4, X4, X8
	ADVANCE(1)
	JMP         by1

done:
	VMOVSS X0, dot+48(FP)
	VMOVSS X8, square+52(FP)
	VZEROUPPER
	RET
