package kernel

import (
	"encoding/binary"
	"math"
)

// Products are wrapped in float32() throughout, which forbids the compiler to fuse them with an addition.

// fused is a float32 fused multiply-add: the product is exact in float64.
func fused(a, b, c float32) float32 { return float32(float64(a)*float64(b) + float64(c)) }

// laneFor returns the accumulator of element i: 32 lanes take whole groups of 32, and the first 8
// take the remaining groups of 8.
func laneFor(i, n int) int {
	if i < n&^31 {
		return i & 31
	}
	return i & 7
}

func sumLanes(lanes *[32]float32) float32 {
	var eight [8]float32
	for i := range eight {
		eight[i] = (lanes[i] + lanes[8+i]) + (lanes[16+i] + lanes[24+i])
	}
	return sumEight(&eight)
}

func sumEight(v *[8]float32) float32 {
	return ((v[0] + v[4]) + (v[2] + v[6])) + ((v[1] + v[5]) + (v[3] + v[7]))
}

func squaredL2Go(a, b []float32) float32 {
	var lanes [32]float32
	for i, x := range a[:len(a)&^7] {
		lane := &lanes[laneFor(i, len(a))]
		*lane = fused(x-b[i], x-b[i], *lane)
	}
	sum := sumLanes(&lanes)
	for i := len(a) &^ 7; i < len(a); i++ {
		sum = fused(a[i]-b[i], a[i]-b[i], sum)
	}
	return sum
}

func dotGo(a, b []float32) float32 {
	var lanes [32]float32
	for i, x := range a[:len(a)&^7] {
		lane := &lanes[laneFor(i, len(a))]
		*lane = fused(x, b[i], *lane)
	}
	sum := sumLanes(&lanes)
	for i := len(a) &^ 7; i < len(a); i++ {
		sum = fused(a[i], b[i], sum)
	}
	return sum
}

func combineGo(dst, a, b []float32, s, t float32) {
	for i := range dst {
		dst[i] = float32(s*a[i]) + float32(t*b[i])
	}
}

func multiplyGo(x, factors []float32) {
	for i := range x {
		x[i] *= factors[i]
	}
}

func butterflyGo(a, b []float32) {
	for i := range a {
		a[i], b[i] = a[i]+b[i], a[i]-b[i]
	}
}

func hadamardGo(x []float32) {
	for half := 1; half < len(x); half *= 2 {
		for start := 0; start < len(x); start += 2 * half {
			butterflyGo(x[start:start+half], x[start+half:])
		}
	}
}

func signsGo(code []byte, x, other []float32) (withX, withOther float32) {
	var own, cross [8]float32
	for i := range code {
		code[i] = 0
		for lane := range 8 {
			bits := math.Float32bits(x[8*i+lane])
			sign := bits & (1 << 31)
			code[i] |= byte(^bits>>31) << lane
			own[lane] += math.Float32frombits(bits ^ sign)
			cross[lane] += math.Float32frombits(math.Float32bits(other[8*i+lane]) ^ sign)
		}
	}
	return sumEight(&own), sumEight(&cross)
}

func tablesGo(tables []byte, query []float32, scale float32) {
	for group := range len(query) / 4 {
		for entry := range 16 {
			sum := float32(TableMiddle)
			for bit, q := range query[4*group : 4*group+4] {
				sum += float32(q * float32(scale*float32(entry>>bit&1*2-1)))
			}
			tables[16*group+entry] = byte(min(max(math.RoundToEven(float64(sum)), 0), 255))
		}
	}
}

func boundsGo(out []float32, blocks, tables []byte, terms *Terms) {
	for first := 0; first < len(out); first += BlockRows {
		var sums [BlockRows]int32
		for at := 0; at < len(tables); at += 16 {
			table, pairs := (*[16]byte)(tables[at:]), (*[16]byte)(blocks[at:])
			for position, pair := range pairs {
				row := position>>1 | position&1<<3
				sums[row] += int32(table[pair&15])
				sums[row+16] += int32(table[pair>>4])
			}
		}
		factors := blocks[len(tables):]
		factor := func(i int) float32 { return math.Float32frombits(binary.NativeEndian.Uint32(factors[4*i:])) }
		for row, sum := range sums {
			product := float32(float32(sum)*terms.Step) + terms.Bias
			estimate := float32(product*factor(BlockRows+row)) + factor(row) + terms.Base
			out[first+row] = estimate - float32(factor(2*BlockRows+row)*terms.Radius)
		}
		blocks = factors[FactorBytes:]
	}
}

func withinGo(rows []int32, bounds []float32, limit float32) (n int) {
	for row, bound := range bounds {
		if !(bound > limit) {
			rows[n] = int32(row)
			n++
		}
	}
	return n
}

// productsGo rounds each product, unlike its assembly. That can move a point between two nearly
// equidistant lists, which changes no distance, and is several times faster than fused.
func productsGo(out, points, panels []float32, dimension, columns int) {
	for column := 0; column < columns; column += 8 {
		panel := panels[column/TileColumns*TileColumns*dimension+column%TileColumns:]
		for row := range TileRows {
			var s0, s1, s2, s3, s4, s5, s6, s7 float32
			for d, x := range points[row*dimension : (row+1)*dimension] {
				c := (*[8]float32)(panel[d*TileColumns:])
				s0, s1, s2, s3 = s0+x*c[0], s1+x*c[1], s2+x*c[2], s3+x*c[3]
				s4, s5, s6, s7 = s4+x*c[4], s5+x*c[5], s6+x*c[6], s7+x*c[7]
			}
			*(*[8]float32)(out[row*columns+column:]) = [8]float32{s0, s1, s2, s3, s4, s5, s6, s7}
		}
	}
}
