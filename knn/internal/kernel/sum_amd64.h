// SUM8 adds the eight floats of y into the lowest one of x, its lower half. It clobbers X15.
#define SUM8(y, x) \
	VEXTRACTF128 $1, y, X15 \
	VADDPS       X15, x, x  \
	VMOVHLPS     x, x, X15  \
	VADDPS       X15, x, x  \
	VMOVSHDUP    x, X15     \
	VADDSS       X15, x, x

// SUM32 adds the floats of four registers into the lowest one of x, the lower half of the first.
#define SUM32(y0, y1, y2, y3, x) \
	VADDPS y1, y0, y0 \
	VADDPS y3, y2, y2 \
	VADDPS y2, y0, y0 \
	SUM8(y0, x)

#define ZERO4(a, b, c, d) \
	VPXOR a, a, a \
	VPXOR b, b, b \
	VPXOR c, c, c \
	VPXOR d, d, d
