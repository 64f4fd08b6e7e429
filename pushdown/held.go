package pushdown

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/tabledef"
)

// Held is rows in memory as a Storage. It can be asked only for its Columns, which its batches hold in that order.
type Held struct {
	Table   *tabledef.Table
	Columns []int
	Batches []columnar.Batch
}

// Definition implements Storage.
func (h *Held) Definition() *tabledef.Table { return h.Table }

// Splits implements Storage.
func (h *Held) Splits(context.Context, []int) (splits []Split, _ error) {
	for i := range h.Batches {
		splits = append(splits, heldSplit{of: h, batch: i})
	}
	return splits, nil
}

// Fetch implements Storage.
func (h *Held) Fetch(_ context.Context, columns []int, addresses []uint64) (_ columnar.Batch, err error) {
	fetched, picks := columnar.Batch{Rows: len(addresses), Columns: make([]arrow.Array, len(columns))}, make([]columnar.Pick, len(addresses))
	for i, address := range addresses {
		picks[i] = columnar.Pick{Source: int32(address >> 32), Row: int32(uint32(address))}
	}
	for i := 0; i < len(columns) && err == nil; i++ {
		var sources []arrow.Array
		for _, batch := range h.Batches {
			sources = append(sources, batch.Columns[slices.Index(h.Columns, columns[i])])
		}
		fetched.Columns[i], err = columnar.Gather(sources[0].DataType(), sources, picks)
	}
	return fetched, err
}

type heldSplit struct {
	of    *Held
	batch int
}

func (s heldSplit) Span() (first uint64, rows int) {
	return uint64(s.batch) << 32, s.of.Batches[s.batch].Rows
}

func (heldSplit) Live(context.Context) ([]int32, error) { return nil, nil }

func (s heldSplit) Read(_ context.Context, columns []int, _ bool) (columnar.Batch, error) {
	whole := s.of.Batches[s.batch]
	batch := columnar.Batch{Rows: whole.Rows}
	for _, column := range columns {
		batch.Columns = append(batch.Columns, whole.Columns[slices.Index(s.of.Columns, column)])
	}
	return batch, nil
}
