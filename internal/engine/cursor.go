package engine

import (
	"context"
	"io"
	"sync"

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
	// taken counts the rows that the stream has given, or the parts that workers have claimed.
	taken int64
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

// nextBatch also returns a number that is more than that of any earlier row. The batch may lie in the arena.
// Where the order of rows is free, each of DuckDB's threads decodes its own, while they are still in its processor's cache.
func (c *cursor) nextBatch(arena *columnar.Arena) (batch columnar.Batch, position int64, err error) {
	var parted pushdown.Parted
	err = c.withStream(func(stream pushdown.Stream) (err error) {
		position = c.taken
		if candidate, ok := stream.(pushdown.Parted); ok && isParallel(c.scan) {
			if parts, ok := candidate.Parts(); ok && c.taken == int64(parts) {
				return io.EOF
			} else if ok {
				parted, c.taken = candidate, c.taken+1
				return nil
			}
		}
		batch, err = stream.Next(c.ctx)
		c.taken += int64(batch.Rows)
		return err
	})
	if parted == nil {
		return batch, position, err
	}
	batch, err = parted.ReadPart(c.ctx, int(position), arena)
	return batch, position << 32, err
}

// withStream calls use under the lock.
func (c *cursor) withStream(use func(pushdown.Stream) error) (err error) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if err := c.ctx.Err(); err != nil {
		return err
	} else if c.stream == nil {
		if c.stream, err = c.scan.Batches(c.ctx, c.tableColumns); err != nil {
			return err
		}
	}
	return use(c.stream)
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

// produce fills two buffers in turn. The only reader is done with one by the time that it takes the other.
func (c *cursor) produce() error {
	var values, spare []pgtypes.Value
	send := func() error {
		select {
		case c.produced <- values:
			values, spare = spare[:0], values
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
