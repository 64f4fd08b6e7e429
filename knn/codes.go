package knn

import (
	"math"
	"unsafe"

	"lancegate/knn/internal/kernel"
)

// storedSigmas is the confidence, in standard deviations, that the Error factors are stored for.
const storedSigmas = 1.9

// Codes is the quantised form of one list's vectors, laid out as Lance stores it.
//
// With rotation R, centroid c, residual r and b the signs of Rr as ±½, the squared L2 distance from
// a query q is about |q-c|² + Add + Scale·(Rq·b), within Error·|q-c|. Cosine is L2 on unit vectors.
// The negated inner product is about -q·c + Add-1 + Scale·(Rq·b), within the same.
type Codes struct {
	// Packed holds whole blocks of 32 codes interleaved for FastScan, then the remaining codes transposed.
	Packed            []byte
	Add, Scale, Error []float32
	// Spread is the mean of the squared residuals. Only Encode sets it.
	Spread float32
}

// Encode quantises the Regular vectors of one list.
func (m *Model) Encode(list int, vectors [][]float32) Codes {
	return m.encode(m.metric, vectors, m.centroid(list))
}

func (m *Model) encode(space Metric, vectors [][]float32, centroid []float32) Codes {
	n, size := len(vectors), m.CodeBytes()
	codes := Codes{Packed: make([]byte, n*size), Add: make([]float32, n), Scale: make([]float32, n), Error: make([]float32, n)}
	rotatedCentroid, residual, code := m.rotated(centroid), make([]float32, 8*size), make([]byte, size)
	inBlocks := n - n%kernel.BlockRows
	for row, vector := range vectors {
		space.place(residual[:m.dimension], vector, centroid)
		alongCentroid, square := kernel.DotAndSquare(centroid, residual)
		codes.Spread += square / float32(n)
		m.rotation.apply(residual, m.dimension)
		withResidual, withCentroid := kernel.Signs(code, residual, rotatedCentroid)
		var scale, spread float64
		if withResidual > 0 {
			scale = -2 * float64(square) / float64(withResidual)
			secantSquared := float64(square) * float64(len(residual)) / (float64(withResidual) * float64(withResidual))
			spread = storedSigmas * math.Sqrt(float64(square)*max(secantSquared-1, 0)/float64(len(residual)-1))
		}
		add := 1 - float64(alongCentroid)
		if m.metric != InnerProduct {
			add, scale, spread = float64(square), 2*scale, 2*spread
		}
		codes.Add[row], codes.Scale[row], codes.Error[row] = float32(add-scale*float64(withCentroid)/2), float32(scale), float32(spread)
		if row < inBlocks {
			interleave(codes.Packed[row/kernel.BlockRows*kernel.BlockRows*size:], row, code, 1)
			continue
		}
		for i, b := range code {
			codes.Packed[inBlocks*size+i*(n-inBlocks)+row-inBlocks] = b
		}
	}
	return codes
}

// interleave puts a row's code, whose bytes are stride apart, into its zeroed block. See kernel.Bounds for the layout.
func interleave(block []byte, row int, code []byte, stride int) {
	at, shift := row&7<<1+row>>3&1, row>>4&1*4
	for i := 0; i < len(code); i, at = i+stride, at+32 {
		block[at] |= code[i] & 15 << shift
		block[at+16] |= code[i] >> 4 << shift
	}
}

// List is one list's codes, ready to scan.
type List struct {
	rows   int
	blocks []byte
}

// Size returns the list's memory in bytes.
func (l *List) Size() int { return len(l.blocks) }

// tableBytes is the size of a query's tables, and of the codes in a block.
func (m *Model) tableBytes() int {
	return (4*m.rotation.size() + kernel.TableGroupBytes - 1) / kernel.TableGroupBytes * kernel.TableGroupBytes
}

// Load pads codes to whole blocks and refers their factors to the model's mean.
// All parts of codes must have the same number of rows.
func (m *Model) Load(codes Codes) *List {
	const rows = kernel.BlockRows
	n, size, stride := len(codes.Add), m.CodeBytes(), m.tableBytes()+kernel.FactorBytes
	l := &List{rows: n, blocks: make([]byte, (n+rows-1)/rows*stride)}
	for first := 0; first < n; first += rows {
		block := l.blocks[first/rows*stride:][:stride]
		if n-first >= rows {
			copy(block, codes.Packed[first*size:][:rows*size])
		} else {
			for row := range n - first {
				interleave(block, row, codes.Packed[first*size+row:n*size], n-first)
			}
		}
		withMean, factors := m.productsWithMean(block[:rows*size]), (*[3 * rows]float32)(unsafe.Pointer(&block[m.tableBytes()]))
		for row := first; row < min(first+rows, n); row++ {
			add := float64(codes.Add[row]) + float64(codes.Scale[row])*withMean[row-first]
			if m.metric == InnerProduct {
				add -= 1 + 0x1p-23 // and what storing it next to 1 may have rounded away
			}
			factors[row-first], factors[rows+row-first], factors[2*rows+row-first] = float32(add), codes.Scale[row], codes.Error[row]
		}
	}
	return l
}

func (m *Model) productsWithMean(block []byte) (sums [kernel.BlockRows]float64) {
	for at := 0; at < len(block); at += 16 {
		table := (*[16]float64)(m.meanTables[at:])
		for position, pair := range (*[16]byte)(block[at:]) {
			row := position>>1 | position&1<<3
			sums[row] += table[pair&15]
			sums[row+16] += table[pair>>4]
		}
	}
	return sums
}
