// Package kernel holds the inner loops of vector search, each as AVX2 assembly and as a Go twin.
//
// A twin adds in the same order as its assembly, so both give the same distances and a query has
// one answer on every processor. The purego build tag turns the assembly off.
package kernel

const (
	// BlockRows is the number of codes that Bounds handles at a time.
	BlockRows = 32
	// FactorBytes is the size of a block's 32 adds, 32 scales and 32 errors.
	FactorBytes = 3 * BlockRows * 4
	// TableMiddle is half of a table's largest entry. Entries have 6 bits so that four add up within a byte,
	// which spares a third of a scan's instructions. Their rounding is still small beside that of the codes.
	TableMiddle = 31.5
	// TableGroupBytes is the size of the tables that are added in this way. Zeros pad the last group.
	TableGroupBytes = 128
	// TileRows is the number of points that Products handles at a time.
	TileRows = 6
	// TileColumns is the number of centroids that it compares them with at a time.
	// 6 x 16 floats fill 12 of the 16 vector registers, which leaves enough for the operands.
	TileColumns = 16
)

// SquaredL2 returns the squared distance between vectors of one length.
func SquaredL2(a, b []float32) float32 {
	if b = b[:len(a)]; useAVX2 {
		return squaredL2AVX2(a, b)
	}
	return squaredL2Go(a, b)
}

// Dot returns the inner product of vectors of one length.
func Dot(a, b []float32) float32 {
	if b = b[:len(a)]; useAVX2 {
		return dotAVX2(a, b)
	}
	return dotGo(a, b)
}

// DotAndSquare returns Dot(a, b) and Dot(b, b) in one pass.
func DotAndSquare(a, b []float32) (dot, square float32) {
	if b = b[:len(a)]; useAVX2 {
		return dotAndSquareAVX2(a, b)
	}
	return dotGo(a, b), dotGo(b, b)
}

// whole returns how many leading elements the assembly takes; the twin does the rest.
func whole(n int) int {
	if useAVX2 {
		return n &^ 7
	}
	return 0
}

// Combine sets dst to s*a + t*b. dst may be a or b.
func Combine(dst []float32, s float32, a []float32, t float32, b []float32) {
	n := whole(len(dst))
	if a, b = a[:len(dst)], b[:len(dst)]; n > 0 {
		combineAVX2(dst[:n], a, b, s, t)
	}
	combineGo(dst[n:], a[n:], b[n:], s, t)
}

// Multiply scales each element of x by its factor.
func Multiply(x, factors []float32) {
	n := whole(len(x))
	if factors = factors[:len(x)]; n > 0 {
		multiplyAVX2(x[:n], factors)
	}
	multiplyGo(x[n:], factors[n:])
}

// Butterfly replaces a and b with their sum and their difference.
func Butterfly(a, b []float32) {
	n := whole(len(a))
	if b = b[:len(a)]; n > 0 {
		butterflyAVX2(a[:n], b)
	}
	butterflyGo(a[n:], b[n:])
}

// Hadamard applies the unscaled Walsh-Hadamard transform. The length is a power of two.
func Hadamard(x []float32) {
	if useAVX2 && len(x) >= 8 {
		hadamardAVX2(x)
		return
	}
	hadamardGo(x)
}

// Signs sets a bit of code, lowest first, for each element of x that is not negative. It returns
// the inner products of those signs, as ±1, with x and with other. x has 8 elements for each byte.
func Signs(code []byte, x, other []float32) (withX, withOther float32) {
	if x, other = x[:8*len(code)], other[:8*len(code)]; useAVX2 && len(code) > 0 {
		return signsAVX2(code, x, other)
	}
	return signsGo(code, x, other)
}

// Tables writes 16 bytes for every 4 elements of query. Entry e is TableMiddle plus scale times the sum of
// those elements, each signed by its bit in e, rounded. The query's length is a multiple of 8.
func Tables(tables []byte, query []float32, scale float32) {
	if tables = tables[:4*len(query)]; useAVX2 && len(query) > 0 {
		tablesAVX2(tables, query, scale)
		return
	}
	tablesGo(tables, query, scale)
}

// Terms holds what turns a code's table sum into a bound:
//
//	Base + add + scale*(sum*Step + Bias) - error*Radius
type Terms struct {
	Step, Bias, Base, Radius float32
}

// Bounds is FastScan: it computes a bound for each of len(out) codes, a multiple of BlockRows.
//
// A block has 32 bytes for each byte of a code, as the tables do, and then its factors. The first 16 are for that
// byte's low nibble. Within 16, position 2j+h pairs row 8h+j (low half) with row 8h+j+16.
// next is the blocks that are likely to be scanned after these, or nil.
func Bounds(out []float32, blocks, next, tables []byte, terms *Terms) {
	blocks = blocks[:len(out)/BlockRows*(len(tables)+FactorBytes)]
	if next == nil {
		next = blocks
	}
	if useAVX2 && len(blocks) > 0 && len(tables)%TableGroupBytes == 0 {
		boundsAVX2(out, blocks, next, tables, terms)
		return
	}
	boundsGo(out, blocks, tables, terms)
}

// Within writes the positions of the bounds that are not above a limit, NaN among them, and returns those.
// There is a multiple of BlockRows bounds, and room for as many rows.
func Within(rows []int32, bounds []float32, limit float32) []int32 {
	if rows = rows[:len(bounds)]; useAVX2 && len(bounds) > 0 && len(bounds)%BlockRows == 0 {
		return rows[:withinAVX2(rows, bounds, limit)]
	}
	return rows[:withinGo(rows, bounds, limit)]
}

// Prefetch asks the processor to bring a vector into its cache. Its twin is to do nothing.
func Prefetch(x []float32) {
	if useAVX2 {
		prefetchAVX2(x)
	}
}

// Products writes the inner products of TileRows points, end to end, with every centroid, into a
// row of out for each point. Centroids come in panels of TileColumns, stored dimension by dimension.
func Products(out, points, panels []float32) {
	dimension := len(points) / TileRows
	if out = out[:len(panels)/dimension*TileRows]; useAVX2 && len(out) > 0 {
		productsAVX2(out, points, panels, dimension, len(out)/TileRows)
		return
	}
	productsGo(out, points, panels, dimension, len(out)/TileRows)
}
