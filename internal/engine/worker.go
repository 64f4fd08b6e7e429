package engine

import (
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// worker is one thread's place in a scan.
type worker struct {
	arena  *columnar.Arena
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
		for filled := copy(flags, []bool{true}); filled < rows; filled *= 2 {
			copy(flags[filled:], flags[:filled])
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
		w.arena.Reset()
		if w.batch, w.before, err = c.nextBatch(w.arena); err == io.EOF { //nolint:errorlint // a Stream never wraps it, and a wrapped one is a failure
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
		} else if column.Value.Kind == expr.Column {
			if isDone, err := copyArrow(vector, column, arrayOf(column.Value), first, rows); isDone || err != nil {
				return err
			}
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
