package copyformat

import (
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

const (
	// chunkBytes of text are converted as one job, which takes about a millisecond.
	chunkBytes = 256 << 10
	// fieldBytes is about the memory that a field takes apart from its text.
	fieldBytes = 96
	// aheadBytes stops reading ahead, which matters only where single rows are huge.
	aheadBytes = 16 << 20
)

// chunk is some rows whose fields are converted in the background.
type chunk struct {
	text   []byte
	fields []field
	lines  []int
	// values and failure belong to the job until done is closed. The failure comes after the rows in values.
	values  []pgtypes.Value
	failure error
	done    chan struct{}
}

// lookAhead converts rows on several processors and yields them in order, so the first error is still the one reported.
// Only the caller's goroutine reads the input. A job touches nothing but its chunk, and so needs no waiting for.
type lookAhead struct {
	// pending starts with the chunk from which taken rows have been yielded.
	pending []*chunk
	taken   int
	spare   *chunk
	bytes   int
	ended   bool
}

func (r *Reader) nextAhead() ([]pgtypes.Value, error) {
	for a, width := r.ahead, len(r.columns); ; {
		for !a.ended && len(a.pending) <= 2*parallel.Workers() && a.bytes < aheadBytes {
			r.startChunk()
		}
		c := a.pending[0]
		if a.taken == 0 {
			<-c.done
		}
		if a.taken < len(c.values)/width {
			r.line, a.taken = c.lines[a.taken], a.taken+1
			return c.values[(a.taken-1)*width:][:width], nil
		} else if c.failure != nil {
			return nil, c.failure
		}
		a.pending, a.taken, a.spare, a.bytes = a.pending[1:], 0, c, a.bytes-len(c.text)
	}
}

func (r *Reader) startChunk() {
	a := r.ahead
	c := &chunk{done: make(chan struct{})}
	if old := a.spare; old != nil {
		c.text, c.fields, c.lines, c.values, a.spare = old.text[:0], old.fields[:0], old.lines[:0], old.values[:0], nil
	}
	for size := 0; size < chunkBytes && !a.ended; size = len(c.text) + len(c.fields)*fieldBytes {
		fields, err := r.split()
		if c.failure, a.ended = err, err != nil; err == nil {
			c.add(fields, r.splitter.position())
		}
	}
	a.pending, a.bytes = append(a.pending, c), a.bytes+len(c.text)
	go func() {
		defer close(c.done)
		if err := sqlerr.Guard(func() error { return r.convertChunk(c) }); err != nil {
			c.failure = err
		}
	}()
}

func (c *chunk) add(fields []field, line int) {
	c.lines = append(c.lines, line)
	for _, f := range fields {
		start := len(c.text)
		c.text = append(c.text, f.data...)
		f.data = c.text[start:]
		c.fields = append(c.fields, f)
	}
}

func (r *Reader) convertChunk(c *chunk) error {
	for i, f := range c.fields {
		row, column := i/len(r.columns), i%len(r.columns)
		v, err := r.convert(column, f)
		if err != nil {
			return r.locateField(err, c.lines[row], column, f)
		}
		c.values = append(c.values, v)
	}
	return nil
}
