//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "sum_amd64.h"

// The signs that bits 0, 1 and 2 give to table entries 0 to 7, and the order that undoes two packs.
DATA entrySigns<>+0(SB)/8, $0x01ff01ff01ff01ff
DATA entrySigns<>+8(SB)/8, $0x0101ffff0101ffff
DATA entrySigns<>+16(SB)/8, $0x01010101ffffffff
DATA entrySigns<>+24(SB)/8, $0x0703060205010400
DATA entrySigns<>+32(SB)/4, $0x41fc0000 // TableMiddle
GLOBL entrySigns<>(SB), RODATA|NOPTR, $36

#define SCALED_SIGNS(offset, y) \
	VPMOVSXBD entrySigns<>+offset(SB), y \
	VCVTDQ2PS y, y                       \
	VMULPS    Y11, y, y

#define ADD_SIGNED(offset, signs, from, to) \
	VBROADCASTSS offset(SI), Y2 \
	VMULPS       signs, Y2, Y2  \
	VADDPS       Y2, from, to

// TABLE leaves the 16 entries of one group in y as 16-bit integers.
#define TABLE(first, second, third, fourth, y) \
	ADD_SIGNED(first, Y8, Y12, y) \
	ADD_SIGNED(second, Y9, y, y)  \
	ADD_SIGNED(third, Y10, y, y)  \
	ADD_SIGNED(fourth, Y11, y, Y3) \
	VSUBPS    Y2, y, y \
	VCVTPS2DQ y, y     \
	VCVTPS2DQ Y3, Y3   \
	VPACKSSDW Y3, y, y

// func tablesAVX2(tables []byte, query []float32, scale float32)
TEXT ·tablesAVX2(SB), NOSPLIT, $0-52
	MOVQ         tables_base+0(FP), DI
	MOVQ         query_base+24(FP), SI
	MOVQ         query_len+32(FP), CX
	VBROADCASTSS scale+48(FP), Y11
	SCALED_SIGNS(0, Y8)
	SCALED_SIGNS(8, Y9)
	SCALED_SIGNS(16, Y10)
	VPMOVSXBD    entrySigns<>+24(SB), Y13
	VBROADCASTSS entrySigns<>+32(SB), Y12

loop:
	TABLE(0, 4, 8, 12, Y0)
	TABLE(16, 20, 24, 28, Y1)
	VPACKUSWB Y1, Y0, Y0
	VPERMD    Y0, Y13, Y0
	VMOVDQU   Y0, (DI)
	ADDQ      $32, SI
	ADDQ      $32, DI
	SUBQ      $8, CX
	JGT       loop
	VZEROUPPER
	RET

// WIDEN adds both halves of the 16-bit sums in y to the 32-bit totals.
#define WIDEN(y, x, total) \
	VEXTRACTI128 $1, y, X9         \
	VPMOVZXWD    x, Y8             \
	VPMOVZXWD    X9, Y9            \
	VPADDD       Y8, total, total  \
	VPADDD       Y9, total, total

#define BOUND(total, offset) \
	PREFETCHT0 (2*offset)(R8)             \
	VCVTDQ2PS  total, total               \
	VMULPS     Y0, total, total           \
	VADDPS     Y1, total, total           \
	VMULPS     (128+offset)(SI), total, total \
	VADDPS     offset(SI), total, total   \
	VADDPS     Y2, total, total           \
	VMULPS     (256+offset)(SI), Y3, Y8   \
	VSUBPS     Y8, total, total           \
	VMOVUPS    total, offset(DI)

// LOOK_UP leaves the entries for one byte of each code: those of rows 0 to 15 in low, and the others in high.
#define LOOK_UP(offset, low, high) \
	VMOVDQU offset(SI)(AX*1), low \
	VMOVDQU offset(DX)(AX*1), Y12 \
	VPSRLW  $4, low, high         \
	VPAND   Y14, low, low         \
	VPAND   Y14, high, high       \
	VPSHUFB low, Y12, low         \
	VPSHUFB high, Y12, high

#define ADD_ENTRIES(offset) \
	LOOK_UP(offset, Y10, Y11) \
	VPADDB Y10, Y8, Y8        \
	VPADDB Y11, Y9, Y9

// func boundsAVX2(out []float32, blocks, next, tables []byte, terms *Terms)
TEXT ·boundsAVX2(SB), NOSPLIT, $0-104
	MOVQ         out_base+0(FP), DI
	MOVQ         out_len+8(FP), CX
	MOVQ         blocks_base+24(FP), SI
	MOVQ         blocks_len+32(FP), R11
	MOVQ         next_base+48(FP), R12
	MOVQ         tables_base+72(FP), DX
	MOVQ         tables_len+80(FP), R10
	MOVQ         terms+96(FP), R9
	ADDQ         SI, R11                // the end of the blocks
	SUBQ         R11, R12               // from there to the next list
	MOVL         $0x0f, AX
	VMOVD        AX, X14
	VPBROADCASTB X14, Y14

block:
	// A list is too short for the processor's own prefetching, so R8 runs two blocks ahead, on into the next list.
	LEAQ    (2*const_FactorBytes)(SI)(R10*2), R8
	LEAQ    (R8)(R12*1), BX
	CMPQ    R8, R11
	CMOVQCC BX, R8
	ZERO4(Y4, Y5, Y6, Y7)
	XORQ    AX, AX

stretch:
	// A 16-bit lane holds 1,024 entries, so sums are widened after as many code bytes.
	LEAQ    (1024*32)(AX), BX
	CMPQ    BX, R10
	CMOVQGT R10, BX
	ZERO4(Y0, Y1, Y2, Y3)

lookup:
	// Y0 and Y2 add whole pairs of bytes; Y1 and Y3 add the upper ones, which are taken out below.
	PREFETCHT0 (R8)(AX*1)
	PREFETCHT0 64(R8)(AX*1)
	LOOK_UP(0, Y8, Y9)
	ADD_ENTRIES(32)
	ADD_ENTRIES(64)
	ADD_ENTRIES(96)
	VPADDW     Y8, Y0, Y0
	VPSRLW     $8, Y8, Y8
	VPADDW     Y8, Y1, Y1
	VPADDW     Y9, Y2, Y2
	VPSRLW     $8, Y9, Y9
	VPADDW     Y9, Y3, Y3
	ADDQ       $const_TableGroupBytes, AX
	CMPQ       AX, BX
	JLT        lookup

	VPSLLW $8, Y1, Y8
	VPSUBW Y8, Y0, Y0
	VPSLLW $8, Y3, Y8
	VPSUBW Y8, Y2, Y2
	WIDEN(Y0, X0, Y4)
	WIDEN(Y1, X1, Y5)
	WIDEN(Y2, X2, Y6)
	WIDEN(Y3, X3, Y7)
	CMPQ   AX, R10
	JLT    stretch

	ADDQ         R10, SI
	ADDQ         R10, R8
	VBROADCASTSS Terms_Step(R9), Y0
	VBROADCASTSS Terms_Bias(R9), Y1
	VBROADCASTSS Terms_Base(R9), Y2
	VBROADCASTSS Terms_Radius(R9), Y3
	BOUND(Y4, 0)
	BOUND(Y5, 32)
	BOUND(Y6, 64)
	BOUND(Y7, 96)
	PREFETCHT0   256(R8)
	PREFETCHT0   320(R8)
	ADDQ         $const_FactorBytes, SI
	ADDQ         $128, DI
	SUBQ         $32, CX
	JGT          block
	VZEROUPPER
	RET

#define NOT_ABOVE(offset, to) \
	VCMPPS    $5, (4*offset)(SI), Y0, Y1 \
	VMOVMSKPS Y1, to                     \
	SHLL      $offset, to

// func withinAVX2(rows []int32, bounds []float32, limit float32) int
TEXT ·withinAVX2(SB), NOSPLIT, $0-64
	MOVQ         rows_base+0(FP), DI
	MOVQ         bounds_base+24(FP), SI
	MOVQ         bounds_len+32(FP), CX
	VBROADCASTSS limit+48(FP), Y0
	XORQ         DX, DX                 // the first row of the block
	XORQ         R8, R8                 // the rows kept

block:
	NOT_ABOVE(0, AX)
	NOT_ABOVE(8, BX)
	NOT_ABOVE(16, R9)
	NOT_ABOVE(24, R10)
	ORL BX, AX
	ORL R10, R9
	ORL R9, AX
	JZ  next

keep:
	BSFL AX, BX
	ADDL DX, BX
	MOVL BX, (DI)(R8*4)
	INCQ R8
	LEAL -1(AX), BX
	ANDL BX, AX
	JNZ  keep

next:
	ADDQ $128, SI
	ADDQ $32, DX
	CMPQ DX, CX
	JLT  block
	MOVQ R8, ret+56(FP)
	VZEROUPPER
	RET

// func prefetchAVX2(x []float32)
TEXT ·prefetchAVX2(SB), NOSPLIT, $0-24
	MOVQ x_base+0(FP), SI
	MOVQ x_len+8(FP), CX

line:
	PREFETCHT0 (SI)
	ADDQ       $64, SI
	SUBQ       $16, CX
	JGE        line
	RET
