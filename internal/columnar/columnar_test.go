package columnar

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
)

const halfInfinity = 0x7c00

func TestEveryHalfWidensExactlyAndComesBack(t *testing.T) {
	for bits := range uint16(halfInfinity) {
		exponent, fraction := int(bits>>10), float64(bits&0x3ff)
		want := math.Ldexp(1024+fraction, exponent-25)
		if exponent == 0 {
			want = math.Ldexp(fraction, -24)
		}
		require.Equal(t, float32(want), HalfToFloat(bits))
		require.Equal(t, float32(-want), HalfToFloat(bits|0x8000))
		require.Equal(t, bits|0x8000, FloatToHalf(HalfToFloat(bits|0x8000)))
	}
	require.True(t, math.IsInf(float64(HalfToFloat(halfInfinity|0x8000)), -1))
	require.True(t, math.IsNaN(float64(HalfToFloat(FloatToHalf(float32(math.NaN()))))))
}

func TestNarrowingRoundsToNearestAndTiesToEven(t *testing.T) {
	for below := range uint16(halfInfinity) {
		// The step from the largest half to infinity counts as one more of the same size.
		tie := (HalfToFloat(below) + min(HalfToFloat(below+1), 65536)) / 2
		require.Equal(t, below, FloatToHalf(math.Nextafter32(tie, 0)))
		require.Equal(t, below+below&1, FloatToHalf(tie))
		require.Equal(t, below+1, FloatToHalf(math.Nextafter32(tie, math.MaxFloat32)))
	}
	require.EqualValues(t, halfInfinity, FloatToHalf(math.MaxFloat32))
}

func parse(t *testing.T, kind arrow.DataType, rows ...string) arrow.Array {
	t.Helper()
	values, _, err := array.FromJSON(memory.DefaultAllocator, kind, strings.NewReader("["+strings.Join(rows, ",")+"]"))
	require.NoError(t, err)
	return values
}

func TestGatherAndTakeFromSlicedSources(t *testing.T) {
	text, number := arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int16
	for kind, v := range map[arrow.DataType][3]string{
		arrow.FixedWidthTypes.Boolean:    {"true", "false", "true"},
		number:                           {"1", "2", "3"},
		text:                             {`"a"`, `""`, `"ccc"`},
		arrow.ListOf(text):               {`["a"]`, `[]`, `[null,"b"]`},
		arrow.FixedSizeListOf(2, number): {`[1,2]`, `[3,null]`, `[5,6]`},
		arrow.MapOf(text, number):        {`[{"key":"a","value":1}]`, `[]`, `[{"key":"b","value":null}]`},
		arrow.StructOf(arrow.Field{Name: "s", Type: text, Nullable: true}): {`{"s":"a"}`, `{"s":null}`, `{"s":"c"}`},
	} {
		sources := []arrow.Array{array.NewSlice(parse(t, kind, v[0], v[1], "null", v[2]), 1, 4), parse(t, kind, v[0])}
		got, err := Gather(kind, sources, []Pick{{0, 2}, {1, 0}, {0, 1}, {0, 0}, {0, 2}})
		require.NoError(t, err)
		require.True(t, array.Equal(parse(t, kind, v[2], v[0], "null", v[1], v[2]), got), "%s: %s", kind, got)
		got, err = Take(sources[0], []int32{2, 1, 0, 2}, new(Arena))
		require.NoError(t, err)
		require.True(t, array.Equal(parse(t, kind, v[2], "null", v[1], v[2]), got), "%s: %s", kind, got)
	}
}

func TestVectorsOfSlicedLists(t *testing.T) {
	for _, item := range []arrow.DataType{arrow.PrimitiveTypes.Float32, arrow.FixedWidthTypes.Float16} {
		for _, kind := range []arrow.DataType{arrow.ListOf(item), arrow.FixedSizeListOf(2, item)} {
			vectors := VectorsOf(array.NewSlice(parse(t, kind, "[9,9]", "[1,0.5]", "null", "[2,null]"), 1, 4))
			require.Equal(t, []float32{1, 0.5}, vectors.At(0))
			require.Nil(t, vectors.At(1))
			require.True(t, math.IsNaN(float64(vectors.At(2)[1])))
		}
	}
}

func TestAnArenaLendsEachByteOnceUntilItIsReset(t *testing.T) {
	var (
		arena Arena
		lent  [][]int32
	)
	sizes := []int{1, 0, 17, minArenaBlock, 3, maxArenaBlock, 5}
	for i, n := range sizes {
		values := Grow(&arena, Alloc[int32](&arena, n)[:0], n+1)
		for range n + 1 {
			values = append(values, int32(i))
		}
		lent = append(lent, values)
	}
	for i, values := range lent {
		require.True(t, slices.Equal(slices.Repeat([]int32{int32(i)}, sizes[i]+1), values), "allocation %d was overwritten", i)
	}
	require.Zero(t, testing.AllocsPerRun(3, func() {
		arena.Reset()
		Alloc[int32](&arena, minArenaBlock)
	}))
}
