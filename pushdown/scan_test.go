package pushdown

import (
	"context"
	"errors"
	"io"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// counting is a table of some rows, in which column c of row r holds r*(c+1).
type counting struct {
	Source
	rows int
}

type countingSplit struct{ first, rows int }

func (c counting) Splits(context.Context, []int) (splits []Split, _ error) {
	for first := 0; first < c.rows; first += 4096 {
		splits = append(splits, countingSplit{first, min(4096, c.rows-first)})
	}
	return splits, nil
}

func (counting) Fetch(context.Context, []int, []uint64) (columnar.Batch, error) {
	return columnar.Batch{}, errors.ErrUnsupported
}

func (s countingSplit) Span() (uint64, int) { return uint64(s.first), s.rows }

func (countingSplit) Live(context.Context) ([]int32, error) { return nil, nil }

func (s countingSplit) Read(_ context.Context, columns []int, _ bool) (columnar.Batch, error) {
	batch := columnar.Batch{Rows: s.rows}
	for _, column := range columns {
		values := make([]int64, s.rows)
		for row := range values {
			values[row] = int64((s.first + row) * (column + 1))
		}
		batch.Columns = append(batch.Columns, columnar.Make(arrow.PrimitiveTypes.Int64, columnar.Validity{Len: s.rows}, [][]byte{columnar.Bytes(values)}))
	}
	return batch, nil
}

var firstColumn = &expr.Node{Kind: expr.Column, Type: pgtypes.Int8}

func apply(operator string, left *expr.Node, right int) *expr.Node {
	f := expr.Resolve(expr.Overloads(operator, expr.OperatorForm), []pgtypes.Type{pgtypes.Int8, pgtypes.Int8})[0]
	return f.Apply(left, expr.Constant(pgtypes.Int8, pgtypes.Value{Int: int64(right)}))
}

func TestPartsHoldWhatTheStreamYields(t *testing.T) {
	request := &Request{Columns: []int{2, 0}, Filter: apply("=", apply("%", firstColumn, 5000), 7), Limit: NoLimit}
	stream, err := Scan(t.Context(), counting{rows: 20_000}, request)
	require.NoError(t, err)
	defer stream.Close()
	var streamed, parted []int64
	valuesOf := func(batch columnar.Batch) (values []int64) {
		for _, column := range batch.Columns {
			values = append(values, columnar.View[int64](columnar.FixedBytes(column))...)
		}
		return values
	}
	parts, ok := stream.(Parted).Parts()
	require.True(t, ok)
	for part := range parts {
		batch, err := stream.(Parted).ReadPart(t.Context(), part, new(columnar.Arena))
		require.NoError(t, err)
		parted = append(parted, valuesOf(batch)...)
		batch, err = stream.Next(t.Context())
		require.NoError(t, err)
		streamed = append(streamed, valuesOf(batch)...)
	}
	_, err = stream.Next(t.Context())
	require.ErrorIs(t, err, io.EOF)
	require.Equal(t, []int64{21, 7, 15021, 5007, 30021, 10007, 45021, 15007}, streamed)
	require.Equal(t, streamed, parted)
}

func TestSelectivity(t *testing.T) {
	estimate := func(rows int, filter *expr.Node) float64 {
		share, err := Selectivity(t.Context(), counting{rows: rows}, &Request{Filter: filter})
		require.NoError(t, err)
		return share
	}
	require.InDelta(t, 0.25, estimate(400_000, apply("<", firstColumn, 100_000)), 0.04, "rows in order")
	require.InDelta(t, 0.1, estimate(400_000, apply("=", apply("%", firstColumn, 10), 3)), 0.02, "rows in a pattern")
	require.InDelta(t, 0.04, estimate(25, apply("=", firstColumn, 3)), 1e-9, "a small table is tried whole")
	require.InDelta(t, 0.0005, estimate(400_000, apply("<", firstColumn, 0)), 0.0004, "no match in the sample")
	require.InDelta(t, 1, estimate(0, apply("<", firstColumn, 0)), 0)
	require.InDelta(t, guessedShare, estimate(25, apply("=", apply("/", firstColumn, 0), 1)), 0, "a filter that fails")

	effect := &expr.Function{Result: pgtypes.Bool, Volatile: true, Body: func(*expr.Env, []pgtypes.Value) (pgtypes.Value, error) {
		t.Error("a volatile function was run on the sample")
		return pgtypes.Null, nil
	}}
	require.InDelta(t, guessedShare, estimate(25, effect.Apply(firstColumn)), 0)
}
