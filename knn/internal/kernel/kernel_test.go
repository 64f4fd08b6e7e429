package kernel

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func floats(random *rand.Rand, n int) []float32 {
	values := make([]float32, n)
	for i := range values {
		values[i] = float32(random.NormFloat64())
	}
	return values
}

func randomBytes(random *rand.Rand, n int) []byte {
	values := make([]byte, n)
	for i := range values {
		values[i] = byte(random.Uint32())
	}
	return values
}

var lengths = []int{1, 2, 7, 8, 9, 31, 32, 33, 40, 63, 100, 784, 1536, 3072, 16000}

func TestDistancesMatchTwinsAndArithmetic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, n := range lengths {
		a, b := floats(random, n), floats(random, n)
		var squared, product float64
		for i := range a {
			squared += math.Pow(float64(a[i])-float64(b[i]), 2)
			product += float64(a[i]) * float64(b[i])
		}
		require.InEpsilon(t, squared, SquaredL2(a, b), 1e-5)
		require.InDelta(t, product, Dot(a, b), 1e-3)
		dot, square := DotAndSquare(a, b)
		require.Equal(t,
			[]float32{squaredL2Go(a, b), dotGo(a, b), dotGo(a, b), dotGo(b, b)},
			[]float32{SquaredL2(a, b), Dot(a, b), dot, square}, "length %d", n)
	}
}

func TestElementwiseKernelsMatchTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for _, n := range lengths {
		a, b := floats(random, n), floats(random, n)
		twinA, twinB := slices.Clone(a), slices.Clone(b)
		Combine(a, 0.3, a, -2, b)
		combineGo(twinA, twinA, twinB, 0.3, -2)
		Multiply(b, a)
		multiplyGo(twinB, twinA)
		Butterfly(a, b)
		butterflyGo(twinA, twinB)
		require.Equal(t, twinA, a)
		require.Equal(t, twinB, b)
	}
}

func TestHadamardMatchesTwinAndInvertsItself(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for n := 1; n <= 8192; n *= 2 {
		original := floats(random, n)
		x, twin := slices.Clone(original), slices.Clone(original)
		Hadamard(x)
		hadamardGo(twin)
		require.Equal(t, twin, x)
		Hadamard(x)
		Combine(x, 1/float32(n), x, 0, x)
		require.InDeltaSlice(t, original, x, 1e-4)
	}
}

func TestCodeKernelsMatchTwins(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	for _, n := range []int{8, 24, 784, 2048, 2056, 3072, 16000} {
		x, other := floats(random, n), floats(random, n)
		code, twinCode := make([]byte, n/8), make([]byte, n/8)
		own, cross := Signs(code, x, other)
		twinOwn, twinCross := signsGo(twinCode, x, other)
		require.Equal(t, twinCode, code)
		require.Equal(t, []float32{twinOwn, twinCross}, []float32{own, cross})

		tables, twinTables := make([]byte, 4*n), make([]byte, 4*n)
		Tables(tables, x, 20)
		tablesGo(twinTables, x, 20)
		require.Equal(t, twinTables, tables)

	}
}

func TestScanMatchesTwin(t *testing.T) {
	random := rand.New(rand.NewPCG(7, 7))
	for _, groups := range []int{1, 25, 256, 257, 500} {
		size, varied := groups*TableGroupBytes, randomBytes(random, groups*TableGroupBytes)
		for i := range varied {
			varied[i] &= 2 * TableMiddle
		}
		// The largest entries would overflow 16-bit sums.
		for _, tables := range [][]byte{varied, slices.Repeat([]byte{2 * TableMiddle}, size)} {
			blocks := randomBlocks(random, 3, size)
			out, twinOut := make([]float32, 3*BlockRows), make([]float32, 3*BlockRows)
			terms := &Terms{Step: 0.01, Bias: -3, Base: 7, Radius: 2}
			Bounds(out, blocks, nil, tables, terms)
			boundsGo(twinOut, blocks, tables, terms)
			require.Equal(t, twinOut, out, "%d groups", groups)
		}
	}
}

func randomBlocks(random *rand.Rand, n, tableBytes int) (blocks []byte) {
	for range n {
		blocks = append(blocks, randomBytes(random, tableBytes)...)
		for _, factor := range floats(random, FactorBytes/4) {
			blocks = binary.NativeEndian.AppendUint32(blocks, math.Float32bits(factor))
		}
	}
	return blocks
}

func TestWithinMatchesTwinAndKeepsNaN(t *testing.T) {
	bounds := floats(rand.New(rand.NewPCG(8, 8)), 5*BlockRows)
	bounds[40] = float32(math.NaN())
	rows, twin := make([]int32, len(bounds)), make([]int32, len(bounds))
	for _, limit := range []float32{-9, -2, 0, bounds[len(bounds)-1], float32(math.Inf(1)), bounds[40]} {
		require.Equal(t, twin[:withinGo(twin, bounds, limit)], Within(rows, bounds, limit))
	}
	require.Equal(t, []int32{40}, Within(rows, bounds, -9))
}

func TestProductsMatchTwinAndDot(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	const columns = 3 * TileColumns
	for _, n := range []int{1, 5, 64, 300} {
		points, panels := floats(random, TileRows*n), floats(random, columns*n)
		out, twin := make([]float32, TileRows*columns), make([]float32, TileRows*columns)
		Products(out, points, panels)
		productsGo(twin, points, panels, n, columns)
		require.InDeltaSlice(t, twin, out, 1e-3)
		last := make([]float32, n)
		for d := range last {
			last[d] = panels[(2*n+d)*TileColumns+TileColumns-1]
		}
		require.InDelta(t, Dot(points[(TileRows-1)*n:], last), out[len(out)-1], 1e-3)
	}
}

// BenchmarkKernels measures each kernel beside its twin, on 784 dimensions.
func BenchmarkKernels(b *testing.B) {
	const n = 784
	random := rand.New(rand.NewPCG(6, 6))
	x, y, z, ones := floats(random, n), floats(random, n), make([]float32, n), slices.Repeat([]float32{1}, n)
	code, tables, blocks := make([]byte, n/8), make([]byte, 25*TableGroupBytes), randomBlocks(random, 1, 25*TableGroupBytes)
	points, panels, out, terms := floats(random, TileRows*n), floats(random, 32*n), make([]float32, TileRows*32), &Terms{}
	zeros, rows := make([]float32, n), make([]int32, n)
	for _, kernel := range []struct {
		name       string
		fast, twin func()
	}{
		{"SquaredL2", func() { SquaredL2(x, y) }, func() { squaredL2Go(x, y) }},
		{"Dot", func() { Dot(x, y) }, func() { dotGo(x, y) }},
		{"DotAndSquare", func() { DotAndSquare(x, y) }, func() { dotGo(x, y); dotGo(y, y) }},
		{"Combine", func() { Combine(z, 1, x, -1, y) }, func() { combineGo(z, x, y, 1, -1) }},
		{"Multiply", func() { Multiply(x, ones) }, func() { multiplyGo(x, ones) }},
		{"Butterfly", func() { Butterfly(zeros[:n/2], zeros[n/2:]) }, func() { butterflyGo(zeros[:n/2], zeros[n/2:]) }},
		{"Hadamard", func() { Hadamard(zeros[:512]) }, func() { hadamardGo(zeros[:512]) }},
		{"Signs", func() { Signs(code, x, y) }, func() { signsGo(code, x, y) }},
		{"Tables", func() { Tables(tables, x, 20) }, func() { tablesGo(tables, x, 20) }},
		{"Bounds", func() { Bounds(out[:BlockRows], blocks, nil, tables, terms) }, func() { boundsGo(out[:BlockRows], blocks, tables, terms) }},
		{"Within", func() { Within(rows, x[:768], -2) }, func() { withinGo(rows, x[:768], -2) }},
		{"Products", func() { Products(out, points, panels) }, func() { productsGo(out, points, panels, n, 32) }},
	} {
		for i, run := range []func(){kernel.fast, kernel.twin} {
			b.Run(kernel.name+[]string{"/chosen", "/twin"}[i], func(b *testing.B) {
				for b.Loop() {
					run()
				}
			})
		}
	}
}
