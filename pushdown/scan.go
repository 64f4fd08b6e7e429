package pushdown

import (
	"context"
	"io"
	"slices"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/tabledef"
)

// Storage is the least that a format provides. Scan and ExactSearch turn it into answers.
type Storage interface {
	Definition() *tabledef.Table
	// Splits divides the table, in its order, into runs whose given columns fit in a few megabytes.
	Splits(ctx context.Context, columns []int) ([]Split, error)
	// Fetch returns the rows at some addresses, in the order given.
	Fetch(ctx context.Context, columns []int, addresses []uint64) (columnar.Batch, error)
}

// Split is a run of rows with consecutive addresses. Its methods may run concurrently.
type Split interface {
	// Span returns the first address and the number of rows.
	Span() (first uint64, rows int)
	// Live returns the rows that are not deleted.
	Live(ctx context.Context) ([]int32, error)
	// Read returns all rows. With keep, they are worth caching.
	Read(ctx context.Context, columns []int, keep bool) (columnar.Batch, error)
}

// Matching returns the rows of a split that are live and pass a predicate, which may be nil.
// It also returns the predicate's columns.
func Matching(ctx context.Context, split Split, predicate *Predicate, keep bool) ([]int32, columnar.Batch, error) {
	rows, err := split.Live(ctx)
	if err != nil || predicate == nil {
		return rows, columnar.Batch{}, err
	}
	tested, err := split.Read(ctx, predicate.Columns, keep)
	if err != nil {
		return nil, tested, err
	}
	rows, err = predicate.Select(tested, rows)
	return rows, tested, err
}

// Scan answers a request without an order. Splits are read in parallel, a few ahead of the consumer.
func Scan(ctx context.Context, storage Storage, request *Request) (Stream, error) {
	s := &scan{storage: storage, columns: request.Columns, predicate: request.Predicate(storage.Definition()), left: request.Limit}
	if s.predicate != nil {
		s.tested = s.predicate.Columns
	}
	splits, err := storage.Splits(ctx, slices.Concat(s.columns, s.tested))
	if err != nil {
		return nil, err
	}
	s.batches = parallel.NewOrdered(ctx, len(splits), func(ctx context.Context, i int) (columnar.Batch, error) { return s.read(ctx, splits[i]) })
	return s, nil
}

type scan struct {
	storage         Storage
	columns, tested []int
	predicate       *Predicate
	batches         *parallel.Ordered[columnar.Batch]
	left            int
}

func (s *scan) Next(ctx context.Context) (columnar.Batch, error) {
	if s.left == 0 {
		return columnar.Batch{}, io.EOF
	}
	batch, err := s.batches.Next(ctx)
	batch = batch.Slice(0, min(batch.Rows, s.left))
	s.left -= batch.Rows
	return batch, err
}

func (s *scan) Close() { s.batches.Close() }

// sparseShare is the share of a split's rows below which fetching them beats reading it whole.
const sparseShare = 16

func (s *scan) read(ctx context.Context, split Split) (columnar.Batch, error) {
	rows, tested, err := Matching(ctx, split, s.predicate, false)
	if err != nil || rows != nil && len(rows) == 0 {
		return columnar.Batch{}, err
	}
	first, size := split.Span()
	if rows != nil && len(rows) < size/sparseShare {
		addresses := make([]uint64, len(rows))
		for i, row := range rows {
			addresses[i] = first + uint64(row)
		}
		return s.storage.Fetch(ctx, s.columns, addresses)
	}
	rest, err := split.Read(ctx, slices.DeleteFunc(slices.Clone(s.columns), func(c int) bool { return slices.Contains(s.tested, c) }), false)
	if err != nil {
		return rest, err
	}
	batch := columnar.Batch{Rows: size}
	for _, column := range s.columns {
		if at := slices.Index(s.tested, column); at >= 0 {
			batch.Columns = append(batch.Columns, tested.Columns[at])
		} else {
			batch.Columns, rest.Columns = append(batch.Columns, rest.Columns[0]), rest.Columns[1:]
		}
	}
	if columnar.Count(rows, size) == size {
		return batch, nil
	}
	return batch.Take(rows)
}
