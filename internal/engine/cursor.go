package engine

import (
	"context"
	"io"
	"slices"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/columnar"
	"lancegate/internal/engine/program"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/pushdown"
)

// chunkRows is the most rows that DuckDB takes at once.
const chunkRows = 2048

// cursor is one pass over a scan, which DuckDB's threads share. It opens on first use.
type cursor struct {
	running *running
	scan    *program.Scan
	// wanted holds the positions in scan.Columns that DuckDB asks for, and tableColumns what they are computed from.
	wanted, tableColumns []int
	ctx                  context.Context //nolint:containedctx // it spans DuckDB's calls
	cancel               context.CancelFunc

	lock   sync.Mutex
	stream pushdown.Stream
	taken  int64
	// produced carries the rows of scan.Rows, and is closed after failure is set.
	produced chan []pgtypes.Value
	failure  error
}

func (r *running) newCursor(scan *program.Scan, wanted []int) *cursor {
	c := &cursor{running: r, scan: scan, wanted: wanted}
	c.ctx, c.cancel = context.WithCancel(r.ctx)
	for _, at := range wanted {
		c.tableColumns = expr.Columns(c.tableColumns, scan.Columns[at].Value)
	}
	r.lock.Lock()
	defer r.lock.Unlock()
	r.cursors[c] = true
	return c
}

func (c *cursor) close() {
	c.cancel()
	c.running.lock.Lock()
	delete(c.running.cursors, c)
	c.running.lock.Unlock()
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.stream != nil {
		c.stream.Close()
		c.stream = nil
	}
	for c.produced != nil {
		if _, open := <-c.produced; !open {
			return
		}
	}
}

// nextBatch also returns the number of rows before the batch.
func (c *cursor) nextBatch() (batch columnar.Batch, before int64, err error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if err := c.ctx.Err(); err != nil {
		return batch, 0, err
	} else if c.stream == nil {
		if c.stream, err = c.scan.Batches(c.ctx, c.tableColumns); err != nil {
			return batch, 0, err
		}
	}
	batch, err = c.stream.Next(c.ctx)
	before, c.taken = c.taken, c.taken+int64(batch.Rows)
	return batch, before, err
}

// nextRows returns the values of some rows, one row after another, and then none.
func (c *cursor) nextRows() ([]pgtypes.Value, error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.produced == nil {
		c.produced = make(chan []pgtypes.Value)
		go func() {
			defer close(c.produced)
			c.failure = sqlerr.Guard(c.produce)
		}()
	}
	if values, open := <-c.produced; open {
		return values, nil
	}
	return nil, c.failure
}

func (c *cursor) produce() error {
	var values []pgtypes.Value
	send := func() error {
		select {
		case c.produced <- values:
			values = make([]pgtypes.Value, 0, len(values))
			return nil
		case <-c.ctx.Done():
			return c.ctx.Err()
		}
	}
	err := c.scan.Rows(c.ctx, func(row []pgtypes.Value) error {
		if values = append(values, row...); len(values) < chunkRows*len(row) {
			return nil
		}
		return send()
	})
	if err != nil || len(values) == 0 {
		return err
	}
	return send()
}

// worker is one thread's place in a scan.
type worker struct {
	batch  columnar.Batch
	before int64
	next   int
}

// fill gives a chunk the next rows, or none at the end.
func (w *worker) fill(c *cursor, chunk duckdb.DataChunk) error {
	rows, write, err := w.advance(c)
	for i := 0; i < len(c.wanted) && err == nil && rows > 0; i++ {
		vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(i))
		if c.wanted[i] > 0 {
			err = write(vector, c.wanted[i])
			continue
		}
		flags := elements[bool](vector, rows)
		for row := range flags {
			flags[row] = true
		}
	}
	duckdb.DataChunkSetSize(chunk, duckdb.IdxT(rows))
	return err
}

// advance takes the next rows, and returns a way to write each of the scan's columns.
func (w *worker) advance(c *cursor) (rows int, write func(vector duckdb.Vector, column int) error, err error) {
	columns := c.scan.Columns
	if c.scan.Rows != nil {
		values, err := c.nextRows()
		width := len(columns) - 1
		return len(values) / width, func(vector duckdb.Vector, at int) error {
			return writeVector(vector, columns[at], 0, len(values)/width, func(row int) (pgtypes.Value, error) { return values[row*width+at-1], nil })
		}, err
	}
	for w.next >= w.batch.Rows {
		if w.batch, w.before, err = c.nextBatch(); err == io.EOF { //nolint:errorlint // a Stream never wraps it, and a wrapped one is a failure
			return 0, nil, nil
		} else if w.next = 0; err != nil {
			return 0, nil, err
		}
	}
	first, rows := w.next, min(w.batch.Rows-w.next, chunkRows)
	w.next += rows
	arrayOf := func(column *expr.Node) arrow.Array {
		return w.batch.Columns[slices.Index(c.tableColumns, column.Index)]
	}
	return rows, func(vector duckdb.Vector, at int) error {
		column := columns[at]
		if column.IsPosition {
			positions := elements[int64](vector, rows)
			for row := range positions {
				positions[row] = w.before + int64(first+row)
			}
			return nil
		} else if column.Value.Kind == expr.Column && copyArrow(vector, column, arrayOf(column.Value), first, rows) {
			return nil
		}
		frame := expr.Frame{Env: c.scan.Env, Readers: make([]pgtypes.Reader, slices.Max(c.tableColumns)+1)}
		column.Value.Find(func(n *expr.Node) bool {
			if n.Kind == expr.Column {
				frame.Readers[n.Index] = pgtypes.NewReader(array.NewSlice(arrayOf(n), int64(first), int64(first+rows)), n.Type)
			}
			return false
		})
		return writeVector(vector, column, 0, rows, func(row int) (pgtypes.Value, error) {
			frame.Row = row
			return frame.Eval(column.Value)
		})
	}, nil
}
