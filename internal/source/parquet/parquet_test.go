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
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/columnar"
	"lancegate/internal/damagetest"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

func encode(tb testing.TB, groupRows int64, column arrow.Array, options ...parquet.WriterProperty) []byte {
	tb.Helper()
	var data bytes.Buffer
	table := array.NewTableFromSlice(arrow.NewSchema([]arrow.Field{{Name: "a", Type: column.DataType(), Nullable: column.NullN() > 0 || column.Len()%2 == 1}}, nil), [][]arrow.Array{{column}})
	options = append([]parquet.WriterProperty{parquet.WithDataPageSize(20_000)}, options...)
	require.NoError(tb, pqarrow.WriteTable(table, &data, groupRows, parquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps()))
	return data.Bytes()
}

func fromJSON(tb testing.TB, t arrow.DataType, text string) arrow.Array {
	tb.Helper()
	column, _, err := array.FromJSON(memory.DefaultAllocator, t, strings.NewReader(text))
	require.NoError(tb, err)
	return column
}

func TestChunksCanBeReadInAnyOrder(t *testing.T) {
	numbers, groupRows := array.NewInt32Builder(memory.DefaultAllocator), int64(9*forScans.maxRows+1)
	for n := range int32(20 * forScans.maxRows) {
		numbers.Append(n - 5)
	}
	want := numbers.NewArray()
	f, err := Parse(t.Context(), "f", encode(t, groupRows, want))
	require.NoError(t, err)
	reader, random := f.NewReader(), rand.New(rand.NewPCG(1, 2))
	for range 60 {
		at := random.IntN(len(f.Chunks))
		got, err := reader.Read(t.Context(), at, 0)
		require.NoError(t, err)
		require.True(t, array.SliceEqual(want, int64(f.Chunks[at].First), int64(f.Chunks[at].First+f.Chunks[at].Rows), got, 0, int64(got.Len())), "chunk %d", at)
	}
	bounds := f.Bounds(0, 0, pgtypes.Int8)
	assert.Equal(t, []int64{-5, groupRows - 6}, []int64{bounds.Min.Int, bounds.Max.Int})
	assert.True(t, bounds.NoNulls)
	assert.Nil(t, f.Bounds(0, 0, pgtypes.Text).Min, "numbers do not order as their texts do")
}

func TestChunksOfNullVectorsStaySmall(t *testing.T) {
	const dimensions, rows = 16000, 600
	kind := arrow.FixedSizeListOf(dimensions, arrow.PrimitiveTypes.Float32)
	table := array.NewTableFromSlice(arrow.NewSchema([]arrow.Field{{Name: "a", Type: kind, Nullable: true}}, nil), [][]arrow.Array{{columnar.Nulls(kind, rows)}})
	var data bytes.Buffer
	require.NoError(t, pqarrow.WriteTable(table, &data, rows, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	f, err := Parse(t.Context(), "f", data.Bytes())
	require.NoError(t, err)
	require.Equal(t, dimensions, FixedLength(f.Fields[0].Type))
	assert.LessOrEqual(t, 4*dimensions*f.Chunks[0].Rows, chunkBytes)
}

func TestFlatColumnsComeBack(t *testing.T) {
	lake, err := store.OpenLocal(t.TempDir())
	require.NoError(t, err)
	codecs := []compress.Compression{compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Zstd, compress.Codecs.Gzip, compress.Codecs.Lz4Raw}
	for seed := range uint64(90) {
		random, nulls := rand.New(rand.NewPCG(seed, 0)), []float64{0, 0.3, 1, 0.001}[seed%4]
		kind := []arrow.DataType{arrow.BinaryTypes.String, arrow.PrimitiveTypes.Float64, arrow.PrimitiveTypes.Int32}[seed%3]
		builder, distinct, padding := array.NewBuilder(memory.DefaultAllocator, kind), uint64(1)<<random.IntN(20), strings.Repeat("0", random.IntN(80))
		for range 1 + random.IntN([]int{20, 5000, 2 * forScans.maxRows}[random.IntN(3)]) {
			if random.Float64() < nulls {
				builder.AppendNull()
			} else {
				require.NoError(t, builder.AppendValueFromString(padding+strconv.FormatUint(random.Uint64N(distinct), 10)))
			}
		}
		want, key := builder.NewArray(), strconv.FormatUint(seed, 10)
		require.NoError(t, lake.PutIfAbsent(t.Context(), key, encode(t, 1<<20, want, parquet.WithCompression(codecs[seed%5]), parquet.WithDictionaryDefault(random.IntN(3) > 0),
			parquet.WithDictionaryPageSizeLimit(30_000), parquet.WithDataPageVersion(parquet.DataPageVersion(random.IntN(2))))))
		f, err := Open(t.Context(), lake, nil, key)
		require.NoError(t, err)
		require.Positive(t, f.flat[0].Size)
		reader := f.NewReader()
		for at, chunk := range f.Chunks {
			got, err := reader.Read(t.Context(), at, 0)
			require.NoError(t, err, "seed %d", seed)
			require.True(t, array.SliceEqual(want, int64(chunk.First), int64(chunk.First+chunk.Rows), got, 0, int64(got.Len())), "seed %d", seed)
		}
		arena := new(columnar.Arena)
		copy(columnar.Alloc[byte](arena, 1<<20), bytes.Repeat([]byte{0xff}, 1<<20))
		arena.Reset()
		lent, err := f.Lend(t.Context(), 0, []int{0}, arena)
		require.NoError(t, err)
		require.True(t, len(f.Chunks) > 1 && lent == nil || array.Equal(want, lent[0]), "seed %d", seed)
	}
}

func TestOtherEncodingsAreLeftToTheLibrary(t *testing.T) {
	want := fromJSON(t, arrow.PrimitiveTypes.Int64, `[5, null, 9]`)
	f, err := Parse(t.Context(), "f", encode(t, 9, want, parquet.WithDictionaryDefault(false), parquet.WithEncoding(parquet.Encodings.DeltaBinaryPacked)))
	require.NoError(t, err)
	got, err := f.NewReader().Read(t.Context(), 0, 0)
	require.NoError(t, err)
	assert.True(t, array.Equal(want, got))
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

func samples(tb testing.TB) [][]byte {
	tb.Helper()
	texts, numbers := fromJSON(tb, arrow.BinaryTypes.String, `["a", null, "b"]`), fromJSON(tb, arrow.PrimitiveTypes.Int64, `[1, null, 2]`)
	plain, second := parquet.WithDictionaryDefault(false), parquet.WithDataPageVersion(parquet.DataPageV2)
	return [][]byte{
		encode(tb, 2, fromJSON(tb, arrow.ListOf(arrow.BinaryTypes.String), `[["a", null], null, ["b"]]`)),
		encode(tb, 9, texts), encode(tb, 9, texts, plain, second), encode(tb, 9, numbers, plain),
		encode(tb, 9, numbers, second, parquet.WithCompression(compress.Codecs.Snappy)),
	}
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
	for _, whole := range samples(t) {
		for at := range whole {
			damaged := slices.Clone(whole)
			damaged[at] ^= 0x55
			readDamaged(t, damaged)
		}
	}
}

func FuzzRead(f *testing.F) {
	for _, whole := range samples(f) {
		f.Add(whole)
	}
	f.Fuzz(readDamaged)
}
