package pushdown

import (
	"context"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
)

// A sample is many short runs of rows, because neighbours are often alike and a short run costs little more than one row.
const (
	sampleRuns    = 32
	sampleRunRows = 64
	// guessedShare stands in where a filter cannot be tried.
	guessedShare = 0.2
)

// Selectivity estimates the share of a table's rows that pass a request's filter, by trying it on a
// sample. That takes about a millisecond. The share is above 0, and the same for the same table and filter.
// A filter that has effects is not run, and one that fails is left to fail in the scan.
func Selectivity(ctx context.Context, source Source, request *Request) (float64, error) {
	predicate := request.Predicate()
	if predicate == nil {
		return 1, nil
	}
	storage, canSample := source.(Storage)
	if !canSample || request.Filter.Find(func(n *expr.Node) bool { return n.Kind == expr.Call && n.Function.Volatile }) != nil {
		return guessedShare, nil
	}
	splits, err := storage.Splits(ctx, predicate.Columns)
	if err != nil {
		return 0, err
	}
	arena, tried, passed := columnar.BorrowArena(), 0, 0
	defer arena.Return()
	for at, rows := range sample(splits) {
		if rows == nil {
			continue
		}
		arena.Reset()
		batch, err := pick(ctx, splits[at], predicate.Columns, rows, arena)
		if err != nil {
			return 0, err
		}
		if rows, err = predicate.Select(arena, batch, nil); err != nil {
			return guessedShare, ctx.Err()
		}
		tried, passed = tried+batch.Rows, passed+len(rows)
	}
	return min(max(float64(passed), 0.5)/float64(tried), 1), nil
}

// sample returns the rows to try in each split.
func sample(splits []Split) [][]int32 {
	total, largest := 0, 0
	for _, split := range splits {
		_, rows := split.Span()
		total, largest = total+rows, max(largest, rows)
	}
	runRows := sampleRunRows
	if len(splits) > 1 {
		// Splits are short where rows are wide, and the whole sample should cost less than one of them.
		runRows = min(max(largest/(4*sampleRuns), 1), runRows)
	}
	picks, stride := make([][]int32, len(splits)), max(total/sampleRuns, runRows)
	start := (stride - runRows) / 2
	for at, split := range splits {
		_, rows := split.Span()
		for ; start < rows; start += stride {
			for row := start; row < min(start+runRows, rows); row++ {
				picks[at] = append(picks[at], int32(row))
			}
		}
		start -= rows
	}
	return picks
}
