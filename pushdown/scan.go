package pushdown

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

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

// Picker is a Split that can read some of its rows for less than all of them.
type Picker interface {
	// Pick returns some ascending rows, or with nil all of them. They may lie in the arena, which may be nil.
	Pick(ctx context.Context, columns []int, rows []int32, arena *columnar.Arena) (columnar.Batch, error)
}

func pick(ctx context.Context, split Split, columns []int, rows []int32, arena *columnar.Arena) (columnar.Batch, error) {
	if picker, ok := split.(Picker); ok {
		return picker.Pick(ctx, columns, rows, arena)
	}
	batch, err := split.Read(ctx, columns, false)
	if err != nil || rows == nil {
		return batch, err
	}
	return batch.Take(rows)
}

// Matching returns the rows of a split that are live and pass a predicate, which may be nil.
// The predicate's columns are kept in the cache.
func Matching(ctx context.Context, split Split, predicate *Predicate) ([]int32, error) {
	rows, err := split.Live(ctx)
	if err != nil || predicate == nil {
		return rows, err
	}
	tested, err := split.Read(ctx, predicate.Columns, true)
	if err != nil {
		return nil, err
	}
	return predicate.Select(nil, tested, rows)
}

// Scan answers a request without an order. Splits are read in parallel, a few ahead of the consumer.
// The stream is Parted.
func Scan(ctx context.Context, storage Storage, request *Request) (Stream, error) {
	s := &scan{columns: request.Columns, predicate: request.Predicate(), limit: request.Limit, left: request.Limit}
	if s.predicate != nil {
		s.tested = s.predicate.Columns
	}
	s.untested = slices.DeleteFunc(slices.Clone(s.columns), func(c int) bool { return slices.Contains(s.tested, c) })
	var err error
	if s.splits, err = storage.Splits(ctx, slices.Concat(s.untested, s.tested)); err != nil {
		return nil, err
	}
	s.batches = parallel.NewOrdered(ctx, len(s.splits), func(ctx context.Context, i int) (columnar.Batch, error) { return s.ReadPart(ctx, i, nil) })
	return s, nil
}

type scan struct {
	splits                    []Split
	columns, tested, untested []int
	predicate                 *Predicate
	batches                   *parallel.Ordered[columnar.Batch]
	limit, left               int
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

func (s *scan) Parts() (int, bool) { return len(s.splits), s.limit == NoLimit }

// sparseShare is the part of a split below which picking its live rows costs less than reading all.
const sparseShare = 16

// test reads the filter's columns, and returns the live rows that pass, as rows of that batch and of the split.
func (s *scan) test(ctx context.Context, split Split, live []int32, arena *columnar.Arena) (tested columnar.Batch, passed, rows []int32, err error) {
	var picked []int32
	if _, size := split.Span(); len(live) > 0 && len(live) < size/sparseShare {
		picked, live = live, nil
	}
	if tested, err = pick(ctx, split, s.tested, picked, arena); err != nil {
		return tested, nil, nil, err
	}
	if passed, err = s.predicate.Select(arena, tested, live); err != nil || picked == nil {
		return tested, passed, passed, err
	}
	rows = make([]int32, len(passed))
	for i, row := range passed {
		rows[i] = picked[row]
	}
	return tested, passed, rows, nil
}

// ReadPart reads the filter's columns first, and the others only in the rows that pass.
func (s *scan) ReadPart(ctx context.Context, part int, arena *columnar.Arena) (columnar.Batch, error) {
	split := s.splits[part]
	rows, err := split.Live(ctx)
	if err != nil {
		return columnar.Batch{}, err
	}
	var tested columnar.Batch
	// passed is rows, counted in tested.
	var passed []int32
	if s.predicate != nil {
		scratch := arena
		if arena == nil {
			// Only the rows that pass need to last.
			scratch = columnar.BorrowArena()
			defer scratch.Return()
		}
		if tested, passed, rows, err = s.test(ctx, split, rows, scratch); err != nil {
			return columnar.Batch{}, err
		} else if _, size := split.Span(); len(rows) == size && arena != nil {
			rows = nil
		}
	}
	if rows != nil && len(rows) == 0 {
		return columnar.Batch{}, nil
	}
	rest, err := pick(ctx, split, s.untested, rows, arena)
	if err != nil {
		return rest, err
	}
	batch := columnar.Batch{Columns: make([]arrow.Array, len(s.columns)), Rows: rest.Rows}
	for i, column := range s.columns {
		if at := slices.Index(s.tested, column); at < 0 {
			batch.Columns[i], rest.Columns = rest.Columns[0], rest.Columns[1:]
		} else if rows == nil {
			batch.Columns[i] = tested.Columns[at]
		} else if batch.Columns[i], err = columnar.Take(tested.Columns[at], passed, arena); err != nil {
			return columnar.Batch{}, err
		}
	}
	return batch, nil
}
