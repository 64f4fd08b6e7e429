package parquet

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/damagetest"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func encode(tb testing.TB, groupRows int64, column arrow.Array) []byte {
	tb.Helper()
	var data bytes.Buffer
	table := array.NewTableFromSlice(arrow.NewSchema([]arrow.Field{{Name: "a", Type: column.DataType(), Nullable: true}}, nil), [][]arrow.Array{{column}})
	require.NoError(tb, pqarrow.WriteTable(table, &data, groupRows, parquet.NewWriterProperties(parquet.WithDataPageSize(20_000)), pqarrow.DefaultWriterProps()))
	return data.Bytes()
}

func fromJSON(tb testing.TB, t arrow.DataType, text string) arrow.Array {
	tb.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(text))
	require.NoError(tb, err)
	return column
}

func TestChunksCanBeReadInAnyOrder(t *testing.T) {
	numbers := array.NewInt32Builder(memory.DefaultAllocator)
	for n := range int32(20 * maxChunkRows) {
		numbers.Append(n - 5)
	}
	want := numbers.NewArray()
	f, err := Parse(t.Context(), "f", encode(t, 9*maxChunkRows+1, want))
	require.NoError(t, err)
	reader, random := f.NewReader(), rand.New(rand.NewPCG(1, 2))
	for range 60 {
		at := random.IntN(len(f.Chunks))
		got, err := reader.Read(t.Context(), at, 0)
		require.NoError(t, err)
		require.True(t, array.SliceEqual(want, int64(f.Chunks[at].First), int64(f.Chunks[at].First+f.Chunks[at].Rows), got, 0, int64(got.Len())), "chunk %d", at)
	}
	bounds := f.Bounds(0, 0, pgtypes.Int8)
	assert.Equal(t, []int64{-5, 9*maxChunkRows - 5}, []int64{bounds.Min.Int, bounds.Max.Int})
	assert.True(t, bounds.NoNulls)
	assert.Nil(t, f.Bounds(0, 0, pgtypes.Text).Min, "numbers do not order as their texts do")
}

func TestFlatColumnsComeBack(t *testing.T) {
	for seed := range uint64(12) {
		random, nulls := rand.New(rand.NewPCG(seed, 0)), []float64{0, 0.3, 1}[seed%3]
		builder := array.NewBuilder(memory.DefaultAllocator, []arrow.DataType{arrow.BinaryTypes.String, arrow.PrimitiveTypes.Float64}[seed%2])
		for range maxChunkRows + 9000 {
			if random.Float64() < nulls {
				builder.AppendNull()
			} else {
				require.NoError(t, builder.AppendValueFromString(strconv.FormatUint(random.Uint64N(1<<(5*seed+1)), 10)))
			}
		}
		want := builder.NewArray()
		f, err := Parse(t.Context(), "f", encode(t, 1<<20, want))
		require.NoError(t, err)
		reader := f.NewReader()
		for at, chunk := range f.Chunks {
			got, err := reader.Read(t.Context(), at, 0)
			require.NoError(t, err)
			require.True(t, array.SliceEqual(want, int64(chunk.First), int64(chunk.First+chunk.Rows), got, 0, int64(got.Len())), "seed %d", seed)
		}
	}
}

func TestConform(t *testing.T) {
	small, large, text := arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	member := func(name string, t arrow.DataType) arrow.Field {
		return arrow.Field{Name: name, Type: t, Nullable: true}
	}
	for _, c := range []struct {
		from, to    arrow.DataType
		given, want string
	}{
		{small, large, `[0, 1, null]`, `[1, null]`},
		{text, large, `["0", "17"]`, `[17]`},
		{&arrow.Decimal128Type{Precision: 4, Scale: 1}, &arrow.Decimal128Type{Precision: 9, Scale: 3}, `["0", "1.5"]`, `["1.500"]`},
		{arrow.FixedWidthTypes.Timestamp_ms, &arrow.TimestampType{Unit: arrow.Microsecond}, `[0, 2]`, `[2000]`},
		{arrow.ListOf(small), arrow.FixedSizeListOf(2, large), `[[9], [1, 2], null, [3, 4]]`, `[[1, 2], null, [3, 4]]`},
		{arrow.MapOf(text, small), arrow.MapOf(text, large), `[null, [{"key": "k", "value": 1}]]`, `[[{"key": "k", "value": 1}]]`},
		{
			arrow.StructOf(member("gone", text), member("N", small)), arrow.StructOf(member("n", large), member("added", text)),
			`[null, {"gone": "x", "N": 1}, null]`, `[{"n": 1, "added": null}, null]`,
		},
	} {
		given := fromJSON(t, c.from, c.given)
		got, err := Conform(t.Context(), array.NewSlice(given, 1, int64(given.Len())), c.to)
		require.NoError(t, err, c.given)
		assert.True(t, array.Equal(fromJSON(t, c.to, c.want), got), "%s gives %s", c.given, got)
	}
	_, err := Conform(t.Context(), fromJSON(t, large, `[9000000000]`), small)
	assert.True(t, sqlerr.Is(err, sqlerr.FeatureNotSupported))
}

func sample(tb testing.TB) []byte {
	tb.Helper()
	return encode(tb, 2, fromJSON(tb, arrow.ListOf(arrow.BinaryTypes.String), `[["a", null], null, ["b"]]`))
}

func readDamaged(t *testing.T, data []byte) {
	t.Helper()
	_ = damagetest.Survives(t, "a Parquet file", func() error {
		f, err := Parse(t.Context(), "f", data)
		for chunk := 0; err == nil && chunk < min(len(f.Chunks), 4) && len(f.Fields) > 0; chunk++ {
			f.Bounds(f.Chunks[chunk].Group, 0, pgtypes.Text)
			_, err = f.NewReader().Read(t.Context(), chunk, 0)
		}
		return err
	})
}

func TestDamageIsReported(t *testing.T) {
	for _, whole := range [][]byte{sample(t), encode(t, 9, fromJSON(t, arrow.BinaryTypes.String, `["a", null, "b"]`))} {
		for at := range whole {
			damaged := slices.Clone(whole)
			damaged[at] ^= 0x55
			readDamaged(t, damaged)
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add(sample(f))
	f.Fuzz(readDamaged)
}
