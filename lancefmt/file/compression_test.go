package file_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/lancefmt/file"
)

var compressibleTypes = []arrow.DataType{
	arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Uint8,
	&arrow.Decimal128Type{Precision: 38}, arrow.BinaryTypes.Binary, arrow.PrimitiveTypes.Int16, arrow.FixedWidthTypes.Boolean,
}

// pattern makes values with the regularities that compression feeds on.
type pattern struct {
	*rand.Rand
	distinct, runLength, bits, words int
	nulls, empties                   float64
	current                          uint64
}

func (p *pattern) add(builder array.Builder) {
	if p.Float64() < p.nulls {
		builder.AppendNull()
		return
	} else if p.IntN(p.runLength) == 0 {
		p.current = uint64(1+p.IntN(p.distinct)) * 0x9e3779b97f4a7c15 >> (64 - p.bits)
	}
	switch b := builder.(type) {
	case *array.ListBuilder:
		if b.Append(true); p.Float64() >= p.empties {
			for range 1 + p.IntN(4) {
				p.add(b.ValueBuilder())
			}
		}
	case *array.Int64Builder:
		b.Append(int64(p.current))
	case *array.Int32Builder:
		b.Append(int32(p.current))
	case *array.Int16Builder:
		b.Append(int16(p.current))
	case *array.Uint8Builder:
		b.Append(uint8(p.current))
	case *array.BooleanBuilder:
		b.Append(p.current%2 == 0)
	case *array.Decimal128Builder:
		b.Append(decimal128.FromI64(int64(p.current)))
	case *array.StringBuilder:
		b.Append(p.text())
	case *array.BinaryBuilder:
		b.AppendString(p.text())
	}
}

func (p *pattern) text() string {
	return strings.Repeat(fmt.Sprint("größe ", p.current), int(p.current%uint64(p.words)))
}

func (p *pattern) column(t arrow.DataType, rows int) arrow.Array {
	builder := array.NewBuilder(memory.DefaultAllocator, t)
	for range rows {
		p.add(builder)
	}
	return builder.NewArray()
}

func TestCompressedRowsComeBack(t *testing.T) {
	s := newScratch(t)
	rapid.Check(t, func(t *rapid.T) {
		oneOf := func(name string, choices ...int) int { return rapid.SampledFrom(choices).Draw(t, name) }
		p := &pattern{
			Rand:     rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0)),
			distinct: oneOf("distinct", 1<<40, 5, 1500, 1), runLength: oneOf("run", 1, 6, 700), bits: oneOf("bits", 13, 64, 1, 41),
			nulls: float64(oneOf("nulls", 0, 30, 99)) / 100, empties: float64(oneOf("empties", 0, 500, 999)) / 1000,
		}
		kind, rows := rapid.SampledFrom(compressibleTypes).Draw(t, "type"), oneOf("rows", 9000, 1025, 130, 40_000)
		if p.words = 5; rows < 200 {
			p.words = oneOf("words", 4000, 300)
		}
		for range oneOf("lists", 0, 0, 1, 2) {
			kind = arrow.ListOf(kind)
		}
		column := p.column(kind, rows)
		s.write(t, rapid.SampledFrom([]file.Version{file.V22, file.V21, file.V20}).Draw(t, "version"), rows, column)
		reader := s.open(t)
		defer reader.Close()
		got, err := reader.Read(s.Context(), reader.Fields()[0], []file.Range{{End: rows}})
		require.NoError(t, err)
		require.True(t, array.Equal(column, got))
		s.requirePicks(t, reader, column, file.Range{Start: rows / 4, End: rows}, func() bool { return p.IntN(rows) < 20 })
	})
}

func TestOneRepeatedValueCostsAlmostNothing(t *testing.T) {
	const rows = 200_000
	s := newScratch(t)
	for _, kind := range compressibleTypes {
		p := &pattern{Rand: rand.New(rand.NewPCG(1, 1)), distinct: 1, runLength: 1, bits: 64, words: 4}
		column := p.column(kind, rows)
		require.Less(t, len(s.write(t, file.V22, rows, column)), 1000, kind.Name())
		reader := s.open(t)
		s.requireRows(t, reader, 0, column, file.Range{End: 2}, file.Range{Start: rows - 2, End: rows})
		reader.Close()
	}
}
