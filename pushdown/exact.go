package pushdown

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/knn"
)

// ExactSearch answers a nearest-first request by scoring every row. Other columns are fetched for the winners only.
func ExactSearch(ctx context.Context, storage Storage, request *Request) (Stream, error) {
	splits, err := storage.Splits(ctx, request.ScoredColumns())
	if err != nil {
		return nil, err
	}
	top := request.NewTopK()
	if err := ScoreSplits(ctx, storage.Definition(), splits, request, top); err != nil {
		return nil, err
	}
	return Winners(top, func(ctx context.Context, hits []knn.Hit) (columnar.Batch, error) {
		return storage.Fetch(ctx, request.Columns, knn.Rows(hits))
	}), nil
}

// ScoredColumns returns the columns that ScoreSplits reads.
func (r *Request) ScoredColumns() []int { return expr.Columns([]int{r.Nearest.Column}, r.Filter) }

// NewTopK returns an empty collector for a nearest-first request.
func (r *Request) NewTopK() *knn.TopK {
	return &knn.TopK{K: r.Limit, WithTies: r.Nearest.WithTies, Ranking: r.Nearest.Ranking}
}

// prefetchedRows keeps memory busy across page ends, which spares a tenth of a scan's time.
const prefetchedRows = 3

// ScoreSplits offers the matching rows of some splits to top, in parallel. A hit's Row is its address, and its Ref 0.
func ScoreSplits(ctx context.Context, definition *tabledef.Table, splits []Split, request *Request, top *knn.TopK) error {
	nearest, predicate := request.Nearest, request.Predicate()
	scorer, keyType := nearest.Metric.Scorer(nearest.Query), expr.TypeOf(definition.Columns[nearest.Column])
	partial := slices.Repeat([]knn.TopK{*request.NewTopK()}, parallel.Workers())
	err := parallel.For(ctx, len(splits), func(worker, i int) error {
		rows, err := Matching(ctx, splits[i], predicate)
		if err != nil || rows != nil && len(rows) == 0 {
			return err
		}
		batch, err := splits[i].Read(ctx, []int{nearest.Column}, true)
		if err != nil {
			return err
		}
		vectors := columnar.VectorsOf(batch.Columns[0])
		first, _ := splits[i].Span()
		for row := range columnar.Each(rows, batch.Rows) {
			if ahead := row + prefetchedRows; rows == nil && ahead < batch.Rows {
				knn.Prefetch(vectors.At(ahead))
			}
			vector := vectors.At(row)
			if vector != nil && nearest.Query != nil && len(vector) != len(nearest.Query) {
				return pgtypes.CheckSameDimensions(keyType, len(vector), len(nearest.Query))
			}
			partial[worker].Offer(&scorer, vector, first+uint64(row), 0)
		}
		if request.Stats != nil {
			request.Stats.RowsScored.Add(int64(columnar.Count(rows, batch.Rows)))
		}
		return nil
	})
	for i := range partial {
		top.Merge(&partial[i])
	}
	return err
}

// Winners streams the hits of a finished search, fetching their columns a batch at a time.
func Winners(top *knn.TopK, fetch func(ctx context.Context, hits []knn.Hit) (columnar.Batch, error)) Stream {
	return &winners{hits: top.Sorted(), fetch: fetch, batchRows: firstWinners}
}

// A batch of winners starts small, and doubles while it stays within winnerBytes.
const (
	firstWinners = 128
	winnerBytes  = 4 << 20
)

type winners struct {
	hits      []knn.Hit
	fetch     func(ctx context.Context, hits []knn.Hit) (columnar.Batch, error)
	batchRows int
}

func (w *winners) Next(ctx context.Context) (columnar.Batch, error) {
	if len(w.hits) == 0 {
		return columnar.Batch{}, io.EOF
	}
	hits := w.hits[:min(len(w.hits), w.batchRows)]
	w.hits = w.hits[len(hits):]
	batch, err := w.fetch(ctx, hits)
	if err != nil {
		return batch, err
	}
	distances, validity := make([]float64, len(hits)), columnar.Validity{Len: len(hits)}
	for i, hit := range hits {
		if distances[i] = hit.Distance; hit.Null {
			validity.SetNull(i)
		}
	}
	batch.Columns = append(batch.Columns, columnar.Make(arrow.PrimitiveTypes.Float64, validity, [][]byte{columnar.Bytes(distances)}))
	if len(w.hits) > 0 && 2*batch.Size() <= winnerBytes {
		w.batchRows *= 2
	}
	return batch, nil
}

func (w *winners) Close() {}
