//go:build !purego

#include "textflag.h"
#include "sum_amd64.h"

// POINT multiplies one element of a point with the 16 centroid elements in Y12 and Y13.
#define POINT(element, t, low, high) \
	VBROADCASTSS element, t    \
	VFMADD231PS  Y12, t, low   \
	VFMADD231PS  Y13, t, high

#define STORE(low, high) \
	VMOVUPS low, (AX)    \
	VMOVUPS high, 32(AX) \
	ADDQ    R10, AX

// func productsAVX2(out, points, panels []float32, dimension, columns int)
TEXT ·productsAVX2(SB), NOSPLIT, $0-88
	MOVQ out_base+0(FP), DI
	MOVQ panels_base+48(FP), DX
	MOVQ dimension+72(FP), R8
	MOVQ columns+80(FP), CX
	LEAQ (R8*4), R9  // bytes in a point
	LEAQ (CX*4), R10 // bytes in a row of out

panel:
	ZERO4(Y0, Y1, Y2, Y3)
	ZERO4(Y4, Y5, Y6, Y7)
	ZERO4(Y8, Y9, Y10, Y11)
	MOVQ points_base+24(FP), SI
	LEAQ (SI)(R9*2), BX
	ADDQ R9, BX // the fourth point
	MOVQ R8, AX

element:
	VMOVUPS (DX), Y12
	VMOVUPS 32(DX), Y13
	POINT((SI), Y14, Y0, Y1)
	POINT((SI)(R9*1), Y15, Y2, Y3)
	POINT((SI)(R9*2), Y14, Y4, Y5)
	POINT((BX), Y15, Y6, Y7)
	POINT((BX)(R9*1), Y14, Y8, Y9)
	POINT((BX)(R9*2), Y15, Y10, Y11)
	ADDQ    $64, DX
	ADDQ    $4, SI
	ADDQ    $4, BX
	DECQ    AX
	JNZ     element

	MOVQ DI, AX
	STORE(Y0, Y1)
	STORE(Y2, Y3)
	STORE(Y4, Y5)
	STORE(Y6, Y7)
	STORE(Y8, Y9)
	STORE(Y10, Y11)
	ADDQ $64, DI
	SUBQ $16, CX
	JGT  panel
	VZEROUPPER
	RET
