package lance

import (
	"context"
	"errors"
	"io"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// Searched is the rows that a Lance query finds, nearest first, with the column of plan.WithDistance.
// The query decides which rows these are and where their values come from, but never their columns.
type Searched struct {
	source     *Source
	definition *tabledef.Table
	search     *pushdown.Request
}

// Searched takes a VectorQueryProto, and the recall to aim for if that sets no number of probes.
func (s *Source) Searched(ctx context.Context, query []byte, recall float64) (*Searched, error) {
	search, err := s.decodeQuery(ctx, query, recall)
	return &Searched{source: s, definition: plan.WithDistance(s.definition), search: search}, err
}

// Definition implements pushdown.Source.
func (s *Searched) Definition() *tabledef.Table { return s.definition }

// Observe implements pushdown.Source.
func (s *Searched) Observe(ctx context.Context, stats *pushdown.Stats) context.Context {
	return s.source.Observe(ctx, stats)
}

// Plan implements pushdown.Source. The request applies to the rows that the search has found.
func (s *Searched) Plan(ctx context.Context, request *pushdown.Request) (pushdown.Access, error) {
	needed, distance := expr.Columns(slices.Sorted(slices.Values(request.Columns)), request.Filter), len(s.source.definition.Columns)
	if request.Nearest != nil {
		needed = expr.Columns(needed, &expr.Node{Kind: expr.Column, Index: request.Nearest.Column})
	}
	search := *s.search
	search.Columns, search.Env, search.Stats = slices.DeleteFunc(needed, func(column int) bool { return column == distance }), request.Env, request.Stats
	access, err := pushdown.Plan(ctx, s.source, &search)
	open := access.Open
	access.TableRows, access.Sifts = min(access.TableRows, int64(search.Limit)), false
	access.Open = func(ctx context.Context) (pushdown.Stream, error) {
		stream, err := open(ctx)
		if err != nil {
			return nil, err
		}
		defer stream.Close()
		held := &pushdown.Held{Table: s.definition, Columns: append(slices.Clip(search.Columns), distance)}
		if held.Batches, err = s.gather(ctx, stream); err != nil {
			return nil, err
		} else if request.Nearest != nil {
			return pushdown.ExactSearch(ctx, held, request)
		}
		return pushdown.Scan(ctx, held, request)
	}
	return access, err
}

// gather converts the distances, and like Lance leaves out the rows that have none.
func (s *Searched) gather(ctx context.Context, stream pushdown.Stream) (batches []columnar.Batch, _ error) {
	for size := 0; ; {
		batch, err := stream.Next(ctx)
		if errors.Is(err, io.EOF) {
			return batches, nil
		} else if size += batch.Size(); err != nil || pgtypes.CheckGathered(size) != nil {
			return nil, errors.Join(err, pgtypes.CheckGathered(size))
		}
		last := len(batch.Columns) - 1
		own, distances := batch.Columns[last].(*array.Float64), make([]float32, 0, batch.Rows)
		for row := 0; row < batch.Rows && own.IsValid(row) && !math.IsNaN(own.Value(row)); row++ {
			distances = append(distances, lanceDistance(s.search.Nearest.Metric, own.Value(row)))
		}
		batch = batch.Slice(0, len(distances))
		batch.Columns[last] = columnar.Make(arrow.PrimitiveTypes.Float32, columnar.Validity{Len: len(distances)}, [][]byte{columnar.Bytes(distances)})
		batches = append(batches, batch)
	}
}
