package fastpath

import (
	"context"
	"io"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/pushdown"
)

// projection evaluates expressions on each row of the source, which it opens on first use.
// Without a table, the source is one row of no columns.
type projection struct {
	*execution
	outputs []*expr.Node
	// deferred counts the first outputs. Those of them that are just a column are read only by complete.
	deferred int
	stream   pushdown.Stream
	rows     int
	started  bool
	row      []pgtypes.Value
}

func newProjection(e *execution, outputs []*expr.Node) *projection {
	p := &projection{execution: e, outputs: make([]*expr.Node, len(outputs)), row: make([]pgtypes.Value, len(outputs))}
	for i, output := range outputs {
		p.outputs[i] = e.frame.Fold(output)
	}
	return p
}

func (p *projection) Next(ctx context.Context) (_ []pgtypes.Value, err error) {
	for p.frame.Row++; p.frame.Row >= p.rows; p.frame.Row = 0 {
		if p.rows, err = p.nextBatch(ctx); err != nil {
			return nil, err
		}
	}
	for i, output := range p.outputs {
		if i < p.deferred && output.Kind == expr.Column {
			continue
		} else if output.Kind == expr.Column {
			p.row[i], err = p.frame.Readers[output.Index](p.frame.Row)
		} else {
			p.row[i], err = p.frame.Eval(output)
		}
		if err != nil {
			return nil, err
		}
	}
	return p.row, nil
}

// complete fills in the deferred columns of the latest row.
func (p *projection) complete() (err error) {
	for i := 0; i < p.deferred && err == nil; i++ {
		if p.outputs[i].Kind == expr.Column {
			p.row[i], err = p.frame.Eval(p.outputs[i])
		}
	}
	return err
}

func (p *projection) nextBatch(ctx context.Context) (rows int, err error) {
	first := !p.started
	if p.started = true; p.source == nil {
		return p.constantRow(first)
	}
	if p.request.Stats != nil {
		ctx = p.source.Observe(ctx, p.request.Stats)
	}
	columns := p.From.Definition.Columns
	if first {
		p.frame.Readers = make([]pgtypes.Reader, len(columns)+1)
		if p.stream, err = p.access.Open(ctx); err != nil {
			return 0, err
		}
	}
	batch, err := p.stream.Next(ctx)
	if err != nil || batch.Rows == 0 {
		return 0, err
	}
	for i, column := range p.request.Columns {
		p.frame.Readers[column] = pgtypes.NewReader(batch.Columns[i], expr.TypeOf(columns[column]))
	}
	if p.request.Nearest != nil {
		p.frame.Readers[len(columns)] = pgtypes.NewReader(batch.Columns[len(p.request.Columns)], pgtypes.Float8)
	}
	return batch.Rows, ctx.Err()
}

func (p *projection) constantRow(first bool) (int, error) {
	if !first {
		return 0, io.EOF
	} else if p.Filter == nil {
		return 1, nil
	}
	passes, err := p.frame.Eval(p.Filter)
	return int(pgtypes.BoolValue(passes.IsTrue()).Int), err
}

func (p *projection) Close() {
	if p.stream != nil {
		p.stream.Close()
	}
}

// Fixed is rows that are already known.
type Fixed [][]pgtypes.Value

// Next implements Rows.
func (f *Fixed) Next(context.Context) ([]pgtypes.Value, error) {
	if len(*f) == 0 {
		return nil, io.EOF
	}
	row := (*f)[0]
	*f = (*f)[1:]
	return row, nil
}

// Close implements Rows.
func (f *Fixed) Close() {}

// blocking is a stage that needs all its input before it yields a row.
type blocking struct {
	input   Rows
	compute func(ctx context.Context, input Rows) (Fixed, error)
	output  Fixed
}

func (b *blocking) Next(ctx context.Context) (_ []pgtypes.Value, err error) {
	if input := b.input; input != nil {
		b.input = nil
		if b.output, err = b.compute(ctx, input); err != nil {
			return nil, err
		}
	}
	return b.output.Next(ctx)
}

func (b *blocking) Close() {
	if b.input != nil {
		b.input.Close()
	}
}

type limited struct {
	Rows
	skip, left int
}

func (l *limited) Next(ctx context.Context) ([]pgtypes.Value, error) {
	if l.left == 0 {
		return nil, io.EOF
	}
	for ; l.skip > 0; l.skip-- {
		if _, err := l.Rows.Next(ctx); err != nil {
			return nil, err
		}
	}
	l.left--
	return l.Rows.Next(ctx)
}
