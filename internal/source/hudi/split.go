package hudi

import (
	"context"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
)

// logChunk stands for the rows that a slice's logs add.
const logChunk = -1

// split is a chunk of a base file, or logChunk. It implements pushdown.Split.
type split struct {
	*scan
	place, slice, chunk int
	// rows is known for logChunk once it has been read.
	rows atomic.Int64
	// isBaseWanted is set if any chunk of the slice's base file is a split too.
	isBaseWanted bool
}

func (s *split) merged(ctx context.Context) (_ *merged, err error) {
	open := s.opened(s.slice)
	open.lock.Lock()
	defer open.lock.Unlock()
	if open.merged == nil {
		open.merged, err = s.merge(ctx, s.slice, s.isBaseWanted)
	}
	return open.merged, err
}

func (s *split) Span() (first uint64, rows int) { return uint64(s.place) << 32, int(s.rows.Load()) }

func (s *split) Live(ctx context.Context) (live []int32, _ error) {
	each := s.slices[s.slice]
	if each.logs != nil {
		m, err := s.merged(ctx)
		if err != nil {
			return nil, err
		} else if s.chunk == logChunk {
			s.rows.Store(int64(len(m.records)))
		} else {
			live = m.liveBase[s.chunk]
		}
	}
	isRanged := s.after != ""
	if creator := s.ledger.creator(each.Group); creator != nil && creator.Cursor > s.after {
		isRanged = false
	}
	if !isRanged && (!s.comparesTime || s.chunk != logChunk && s.bounds(s.slice, s.bases[s.slice].chunks[s.chunk].Group, commitTimeColumn).NoNulls) {
		return live, nil
	}
	return s.inRange(ctx, live)
}

// inRange narrows some rows to those of the commits after the source's start.
func (s *split) inRange(ctx context.Context, rows []int32) ([]int32, error) {
	batch, err := s.Read(ctx, []int{commitTimeColumn}, false)
	if err != nil {
		return nil, err
	}
	times, kept, last, isKept := batch.Columns[0].(*array.String), []int32{}, "", false
	for row := range columnar.Each(rows, batch.Rows) {
		if each := s.slices[s.slice]; times.IsNull(row) || times.Value(row) == "" {
			return nil, errUnstamped(s.keyOf(each.Partition, each.base.name), each.base.instant)
		} else if times.Value(row) != last {
			cursor, _ := s.timeline.CursorOf(times.Value(row))
			last, isKept = times.Value(row), cursor > s.after
		}
		if isKept {
			kept = append(kept, int32(row))
		}
	}
	return kept, nil
}

func (s *split) Read(ctx context.Context, columns []int, keep bool) (columnar.Batch, error) {
	if s.chunk != logChunk {
		return s.columnsOf(ctx, s.chunkOf(s.slice, s.chunk, keep), columns)
	}
	m, err := s.merged(ctx)
	if err != nil {
		return columnar.Batch{}, err
	}
	return gather(len(m.records), columns, func(column int) (arrow.Array, error) { return m.column(ctx, column) })
}

// Pick implements pushdown.Picker, for the sake of the arena.
func (s *split) Pick(ctx context.Context, columns []int, rows []int32, arena *columnar.Arena) (batch columnar.Batch, err error) {
	if s.chunk == logChunk || s.bases[s.slice].parquet == nil {
		batch, err = s.Read(ctx, columns, false)
	} else {
		batch, err = s.borrow(ctx, columns, arena)
	}
	for i := 0; i < len(columns) && err == nil && rows != nil; i++ {
		batch.Columns[i], err = columnar.Take(batch.Columns[i], rows, arena)
	}
	batch.Rows = columnar.Count(rows, batch.Rows)
	return batch, err
}

func (s *split) borrow(ctx context.Context, columns []int, arena *columnar.Arena) (columnar.Batch, error) {
	from, fields := s.chunkOf(s.slice, s.chunk, false), make([]int, 0, len(columns))
	for _, column := range columns {
		if at, err := s.position(from.fields, column, from.instant); err == nil && at >= 0 { // columnsOf reports a failure
			fields = append(fields, at)
		}
	}
	lent, err := s.bases[s.slice].parquet.Lend(ctx, s.chunk, fields, arena)
	if err != nil {
		return columnar.Batch{}, err
	}
	read := from.read
	from.read = func(ctx context.Context, field int) (arrow.Array, error) {
		if values := lent[field]; values != nil {
			return values, nil
		}
		return read(ctx, field)
	}
	return s.columnsOf(ctx, from, columns)
}

func (s *split) columnsOf(ctx context.Context, from *stored, columns []int) (columnar.Batch, error) {
	return gather(from.rows, columns, func(column int) (arrow.Array, error) { return s.column(ctx, from, column) })
}

func gather(rows int, columns []int, read func(column int) (arrow.Array, error)) (batch columnar.Batch, err error) {
	batch = columnar.Batch{Rows: rows, Columns: make([]arrow.Array, len(columns))}
	for i := 0; i < len(columns) && err == nil; i++ {
		batch.Columns[i], err = read(columns[i])
	}
	return batch, err
}
