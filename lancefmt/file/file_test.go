package file_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

// TestMain fixes the seed of the property tests. -rapid.seed=0 draws a new one.
func TestMain(m *testing.M) {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	m.Run()
}

var versions = []file.Version{file.V20, file.V21, file.V22}

var leaves = []arrow.DataType{
	arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Uint16, arrow.PrimitiveTypes.Int64,
	arrow.PrimitiveTypes.Float64, arrow.BinaryTypes.String, &arrow.Decimal128Type{Precision: 20, Scale: 2}, arrow.Null,
	arrow.FixedSizeListOf(3, arrow.PrimitiveTypes.Int16), arrow.FixedSizeListOf(70, arrow.PrimitiveTypes.Float32),
}

func drawType(t *rapid.T, version file.Version, depth int) arrow.DataType {
	inner := func() arrow.DataType { return drawType(t, version, depth-1) }
	switch kind := rapid.IntRange(0, 3).Draw(t, "kind"); {
	case depth > 0 && kind == 1:
		return arrow.ListOf(inner())
	case depth > 0 && kind == 2:
		return arrow.StructOf(arrow.Field{Name: "a", Type: inner(), Nullable: true}, arrow.Field{Name: "b", Type: inner(), Nullable: true})
	case depth > 0 && kind == 3 && version == file.V22:
		return arrow.MapOf(arrow.BinaryTypes.String, inner())
	}
	return rapid.SampledFrom(leaves).Draw(t, "leaf")
}

// filler makes seeded values. Its rates are the chances of a NULL, an empty list and a very long value.
type filler struct {
	*rand.Rand
	version              file.Version
	nulls, empties, long float64
}

func (f filler) length(usual, long int) int {
	switch {
	case f.Float64() < f.long:
		return long
	case f.Float64() < f.empties:
		return 0
	}
	return 1 + f.IntN(usual)
}

func (f filler) add(builder array.Builder) {
	_, isStruct := builder.(*array.StructBuilder)
	if f.Float64() < f.nulls && (!isStruct || f.version > file.V20) || builder.Type().ID() == arrow.NULL {
		builder.AppendNull()
		return
	}
	rare := f
	rare.long = 0
	switch b := builder.(type) {
	case *array.StructBuilder:
		b.Append(true)
		for i := range b.NumField() {
			f.add(b.FieldBuilder(i))
		}
	case *array.MapBuilder:
		b.Append(true)
		for i := range rare.length(3, 0) {
			b.KeyBuilder().(*array.StringBuilder).Append(fmt.Sprint("key", i))
			f.add(b.ItemBuilder())
		}
	case *array.ListBuilder:
		b.Append(true)
		for range f.length(3, 5000) {
			rare.add(b.ValueBuilder())
		}
	case *array.FixedSizeListBuilder:
		b.Append(true)
		for range b.Type().(*arrow.FixedSizeListType).Len() {
			f.add(b.ValueBuilder())
		}
	case *array.StringBuilder:
		b.Append(strings.Repeat(string(rune('à'+f.IntN(20))), f.length(20, 3000)))
	case *array.BooleanBuilder:
		b.Append(f.IntN(2) == 0)
	case *array.Float32Builder:
		b.Append(float32(f.IntN(100)))
	default:
		if err := b.AppendValueFromString(fmt.Sprint(f.IntN(128))); err != nil {
			panic(err)
		}
	}
}

func (f filler) column(t arrow.DataType, rows int) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	for range rows {
		f.add(builder)
	}
	return builder.NewArray()
}

func rowsOf(t require.TestingT, column arrow.Array, ranges ...file.Range) (rows []string) {
	for _, r := range ranges {
		for row := r.Start; row < r.End; row++ {
			text, err := json.Marshal(column.GetOneForMarshal(row))
			require.NoError(t, err)
			rows = append(rows, string(text))
		}
	}
	return rows
}

// scratch is a lake with room for one file.
type scratch struct {
	testing.TB
	lake store.Store
	path string
}

func newScratch(tb testing.TB) scratch {
	tb.Helper()
	folder := tb.TempDir()
	lake, err := store.OpenLocal(folder)
	require.NoError(tb, err)
	return scratch{TB: tb, lake: lake, path: filepath.Join(folder, "f.lance")}
}

// write stores columns c0, c1 and so on, in batches of some rows, and returns the file's bytes.
func (s scratch) write(t require.TestingT, version file.Version, batchRows int, columns ...arrow.Array) []byte {
	var described []arrow.Field
	for i, column := range columns {
		described = append(described, arrow.Field{Name: fmt.Sprint("c", i), Type: column.DataType(), Nullable: true})
	}
	fields, err := file.Fields(described)
	require.NoError(t, err)
	require.NoError(t, os.RemoveAll(s.path))
	writer, err := file.Create(s.Context(), s.lake, "f.lance", fields, version)
	require.NoError(t, err)
	defer writer.Abort()
	batch := columnar.Batch{Columns: columns, Rows: columns[0].Len()}
	for lo := 0; lo < batch.Rows; lo += batchRows {
		require.NoError(t, writer.Write(batch.Slice(lo, min(lo+batchRows, batch.Rows))))
	}
	size, err := writer.Finish(map[string]string{"note": "kept"})
	require.NoError(t, err)
	data, err := os.ReadFile(s.path)
	require.NoError(t, err)
	require.EqualValues(t, len(data), size)
	return data
}

func (s scratch) open(t require.TestingT) *file.Reader {
	reader, err := file.Open(s.Context(), s.lake, store.NewCache(1<<20), "f.lance")
	require.NoError(t, err)
	return reader
}

func (s scratch) requireRows(t require.TestingT, reader *file.Reader, field int, want arrow.Array, ranges ...file.Range) {
	got, err := reader.Read(s.Context(), reader.Fields()[field], ranges)
	require.NoError(t, err)
	require.Equal(t, rowsOf(t, want, ranges...), rowsOf(t, got, file.Range{End: got.Len()}))
}

// requirePicks reads a share of the rows in a range, into an arena that holds rubbish.
func (s scratch) requirePicks(t require.TestingT, reader *file.Reader, want arrow.Array, span file.Range, picked func() bool) {
	rows := file.Rows{Ranges: []file.Range{span}, Picks: []int32{}, Arena: new(columnar.Arena)}
	for i, rubbish := 0, columnar.Alloc[byte](rows.Arena, 1<<16); i < len(rubbish); i++ {
		rubbish[i] = 0xa5
	}
	rows.Arena.Reset()
	var ranges []file.Range
	for row := span.Start; row < span.End; row++ {
		if picked() {
			rows.Picks, ranges = append(rows.Picks, int32(row-span.Start)), append(ranges, file.Range{Start: row, End: row + 1})
		}
	}
	got, err := reader.ReadRows(s.Context(), reader.Fields()[0], rows)
	require.NoError(t, err)
	require.Equal(t, rowsOf(t, want, ranges...), rowsOf(t, got, file.Range{End: got.Len()}))
}

func TestAnyRowsOfAnyTypeComeBack(t *testing.T) {
	s := newScratch(t)
	rates := rapid.SampledFrom([]float64{0, 0.2, 0.999, 1})
	rapid.Check(t, func(t *rapid.T) {
		version := rapid.SampledFrom(versions).Draw(t, "version")
		rows := rapid.SampledFrom([]int{0, 1, 2, 9, 300, 4097}).Draw(t, "rows")
		f := filler{
			Rand: rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)), version: version,
			nulls: rates.Draw(t, "nulls"), empties: rates.Draw(t, "empties"), long: float64(rapid.IntRange(0, 1).Draw(t, "long")) / float64(rows+1),
		}
		// A slice makes every buffer start at an offset.
		column := array.NewSlice(f.column(drawType(t, version, 3), rows+3), 3, int64(rows+3))
		s.write(t, version, rapid.IntRange(rows/5+1, rows+1).Draw(t, "batch"), column)
		reader := s.open(t)
		defer reader.Close()
		require.Equal(t, rows, reader.Rows())
		require.Equal(t, "kept", reader.Metadata("note"))
		s.requireRows(t, reader, 0, column, file.Range{End: rows})
		var ranges []file.Range
		for start := f.IntN(3); start < rows; {
			end := min(start+1+f.IntN(rows/20+1), rows)
			ranges, start = append(ranges, file.Range{Start: start, End: end}), end+f.IntN(rows/4+2)
		}
		s.requireRows(t, reader, 0, column, ranges...)
		share := rapid.SampledFrom([]float64{0.5, 0.02, 0.98, 1}).Draw(t, "share")
		s.requirePicks(t, reader, column, file.Range{Start: rows / 4, End: rows}, func() bool { return f.Float64() < share })
	})
}

func TestRowsSpanPages(t *testing.T) {
	s, rows := newScratch(t), 3000
	kind := arrow.StructOf(
		arrow.Field{Name: "text", Type: arrow.BinaryTypes.String, Nullable: true},
		arrow.Field{Name: "items", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
	)
	builder := array.NewStructBuilder(memory.DefaultAllocator, kind)
	for row := range rows {
		builder.Append(true)
		builder.FieldBuilder(0).(*array.StringBuilder).Append(fmt.Sprintf("%09000d", row))
		// Only the middle page has items.
		f := filler{Rand: rand.New(rand.NewPCG(uint64(row), 0)), empties: 1}
		if row/100 == 15 {
			f.empties = 0
		}
		f.add(builder.FieldBuilder(1))
	}
	column := builder.NewArray()
	for _, version := range versions {
		s.write(t, version, rows, column)
		reader := s.open(t)
		s.requireRows(t, reader, 0, column, file.Range{End: 1}, file.Range{Start: 990, End: 1010}, file.Range{Start: 1490, End: 1510}, file.Range{Start: 1990, End: 2010})
		reader.Close()
	}
}

func TestValuesThatAVersionCannotHoldAreRefused(t *testing.T) {
	s := newScratch(t)
	fields, err := file.Fields([]arrow.Field{
		{Name: "attributes", Type: arrow.MapOf(arrow.BinaryTypes.String, arrow.BinaryTypes.String)},
		{Name: "point", Type: arrow.StructOf(arrow.Field{Name: "x", Type: arrow.PrimitiveTypes.Int8, Nullable: true}), Nullable: true},
	})
	require.NoError(t, err)
	_, err = file.Create(t.Context(), s.lake, "f.lance", fields, file.V21)
	require.ErrorContains(t, err, `"attributes"`)
	require.Equal(t, sqlerr.FeatureNotSupported, sqlerr.From(err).Code)

	writer, err := file.Create(t.Context(), s.lake, "f.lance", fields[1:], file.V20)
	require.NoError(t, err)
	require.NoError(t, writer.Write(columnar.Batch{Columns: []arrow.Array{columnar.Nulls(fields[1].Type, 1)}, Rows: 1}))
	_, err = writer.Finish(nil)
	require.ErrorContains(t, err, `"point"`)
	writer.Abort()
	require.NoFileExists(t, s.path)
}
