package lance

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// Addressed is a version of a table with the column of plan.WithAddress. It serves scans only.
type Addressed struct {
	*Source
	definition *tabledef.Table
}

// Addressed returns the table with the address of each row.
func (s *Source) Addressed() *Addressed {
	return &Addressed{Source: s, definition: plan.WithAddress(s.definition)}
}

// Definition implements pushdown.Source.
func (a *Addressed) Definition() *tabledef.Table { return a.definition }

// Plan implements pushdown.Source.
func (a *Addressed) Plan(ctx context.Context, request *pushdown.Request) (pushdown.Access, error) {
	return a.planScan(ctx, request, func(narrowed *Source) pushdown.Storage { return &Addressed{Source: narrowed, definition: a.definition} })
}

// stored returns some columns without the address, and the place of that among them or -1.
func (a *Addressed) stored(columns []int) (_ []int, at int) {
	if at = slices.Index(columns, len(a.snapshot.Fields)); at >= 0 {
		columns = slices.Delete(slices.Clone(columns), at, at+1)
	}
	return columns, at
}

// Splits implements pushdown.Storage.
func (a *Addressed) Splits(ctx context.Context, columns []int) ([]pushdown.Split, error) {
	columns, _ = a.stored(columns)
	splits, err := a.Source.Splits(ctx, columns)
	for i, inner := range splits {
		splits[i] = addressedSplit{split: inner.(*split), of: a}
	}
	return splits, err
}

type addressedSplit struct {
	*split
	of *Addressed
}

func (s addressedSplit) Read(ctx context.Context, columns []int, _ bool) (columnar.Batch, error) {
	return s.Pick(ctx, columns, nil, nil)
}

func (s addressedSplit) Pick(ctx context.Context, columns []int, rows []int32, arena *columnar.Arena) (columnar.Batch, error) {
	columns, at := s.of.stored(columns)
	batch, err := s.split.Pick(ctx, columns, rows, arena)
	if err != nil || at < 0 {
		return batch, err
	}
	first, size := s.Span()
	addresses := make([]uint64, 0, batch.Rows)
	for row := range columnar.Each(rows, size) {
		addresses = append(addresses, first+uint64(row))
	}
	batch.Columns = slices.Insert(batch.Columns, at, columnar.Make(arrow.PrimitiveTypes.Int64, columnar.Validity{Len: len(addresses)}, [][]byte{columnar.Bytes(addresses)}))
	return batch, nil
}
