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

// Addressed is a version of a table with the column of plan.WithAddress, and perhaps that of plan.WithTupleID. It serves scans only.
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

// Stored returns the table without the added columns.
func (a *Addressed) Stored() pushdown.Source { return a.Source }

// Plan implements pushdown.Source.
func (a *Addressed) Plan(ctx context.Context, request *pushdown.Request) (pushdown.Access, error) {
	if access, isListed := a.planByTupleID(request); isListed {
		return access, nil
	}
	return a.planScan(ctx, request, func(narrowed *Source) pushdown.Storage { return &Addressed{Source: narrowed, definition: a.definition} })
}

// stored returns those of some columns that the fragments have.
func (a *Addressed) stored(columns []int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return column >= len(a.snapshot.Fields) && column < a.firstStamp() })
}

// Splits implements pushdown.Storage.
func (a *Addressed) Splits(ctx context.Context, columns []int) ([]pushdown.Split, error) {
	splits, err := a.Source.Splits(ctx, a.stored(columns))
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
	batch, err := s.split.Pick(ctx, s.of.stored(columns), rows, arena)
	if err != nil || len(batch.Columns) == len(columns) {
		return batch, err
	}
	first, size := s.Span()
	addresses := make([]uint64, 0, batch.Rows)
	for row := range columnar.Each(rows, size) {
		addresses = append(addresses, first+uint64(row))
	}
	for at, column := range columns {
		values := addresses
		if added := column - len(s.of.snapshot.Fields); added < 0 || column >= s.of.firstStamp() {
			continue
		} else if added > 0 {
			values = tupleIDs(s.fragment, addresses)
		}
		batch.Columns = slices.Insert(batch.Columns, at, columnar.Make(arrow.PrimitiveTypes.Int64, columnar.Validity{Len: len(values)}, [][]byte{columnar.Bytes(values)}))
	}
	return batch, nil
}
