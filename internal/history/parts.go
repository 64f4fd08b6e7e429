package history

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// part is some rows of a call, in an earlier state whose columns may differ from those that the call was bound to.
type part struct {
	pushdown.Source
	of        *Source
	isDeleted bool
}

// locate returns a column of the call as one of the part, or as a constant.
func (p part) locate(column int) (*expr.Node, error) {
	present, then := p.of.Table.Definition(), p.Definition()
	wanted := p.of.Definition().Columns[column]
	t, at := expr.TypeOf(wanted), then.Position(wanted.Name)
	isGone := func(c tabledef.Column) bool { return p.of.Definition().Position(c.Name) < 0 }
	switch {
	case column == len(present.Columns) && p.of.Relation.History.WithDeleted:
		return expr.Constant(t, pgtypes.BoolValue(p.isDeleted)), nil
	case at >= 0 && expr.TypeOf(then.Columns[at]) == t:
		return &expr.Node{Kind: expr.Column, Type: t, Index: at, Name: expr.Identifier(wanted.Name), Location: -1}, nil
	case at < 0 && !slices.ContainsFunc(then.Columns, isGone):
		return expr.Constant(t, pgtypes.Null), nil
	}
	// A column that is missing where another has gone may have been renamed.
	return nil, sqlerr.Unsupported("reading column %q of table %q from before the table's columns were changed is not supported here", wanted.Name, present.Name.Table).
		WithHint("A cursor that is written as a literal gives a state with the columns that it had.")
}

// plan puts a request in the part's own terms.
func (p part) plan(ctx context.Context, request *pushdown.Request) (_ pushdown.Access, failure error) {
	locate := func(column int) *expr.Node {
		n, err := p.locate(column)
		failure = cmp.Or(failure, err)
		return cmp.Or(n, expr.Constant(pgtypes.Text, pgtypes.Null))
	}
	inner, outputs := *request, make([]*expr.Node, len(request.Columns))
	inner.Columns = nil
	for i, column := range request.Columns {
		if outputs[i] = locate(column); outputs[i].Kind == expr.Column {
			inner.Columns = append(inner.Columns, outputs[i].Index)
		}
	}
	inner.Filter = request.Filter.Replace(func(n *expr.Node) *expr.Node {
		if n.Kind != expr.Column {
			return nil
		}
		return locate(n.Index)
	})
	if request.Nearest != nil {
		inner.Nearest = new(*request.Nearest)
		inner.Nearest.Column = locate(request.Nearest.Column).Index
	}
	if failure != nil {
		return pushdown.Access{}, failure
	}
	inner.Filter = (&expr.Frame{Env: request.Env}).Fold(inner.Filter)
	access, err := p.Plan(ctx, &inner)
	if open := access.Open; len(inner.Columns) < len(outputs) {
		access.Open = func(ctx context.Context) (pushdown.Stream, error) {
			stream, err := open(ctx)
			if err != nil {
				return nil, err
			}
			return &widened{Stream: stream, outputs: outputs}, nil
		}
	}
	return access, err
}

// widened puts the constant columns among those of a stream.
type widened struct {
	pushdown.Stream
	outputs []*expr.Node
}

func (w *widened) Next(ctx context.Context) (columnar.Batch, error) {
	batch, err := w.Stream.Next(ctx)
	if err != nil || batch.Rows == 0 {
		return batch, err
	}
	batch.Columns = slices.Clone(batch.Columns)
	for i, output := range w.outputs {
		if output.Kind != expr.Const {
			continue
		}
		column, err := output.Type.Repeat(output.Value, batch.Rows)
		if err != nil {
			return batch, err
		}
		batch.Columns = slices.Insert(batch.Columns, i, column)
	}
	return batch, nil
}

// planUnion reads the parts one after another. A search ranks what they give, in memory.
func (s *Source) planUnion(ctx context.Context, parts []part, request *pushdown.Request) (pushdown.Access, error) {
	scan, access := *request, pushdown.Access{Method: pushdown.SeqScan}
	if request.Nearest != nil {
		scan.Columns = expr.Columns(slices.Sorted(slices.Values(request.Columns)), &expr.Node{Kind: expr.Column, Index: request.Nearest.Column})
		scan.Nearest, scan.Limit, access.Method = nil, pushdown.NoLimit, pushdown.ExactVectorScan
	}
	var planned []pushdown.Access
	for _, p := range parts {
		own, err := p.plan(ctx, &scan)
		if err != nil {
			return access, err
		}
		planned, access.TableRows, access.ExaminedRows = append(planned, own), access.TableRows+own.TableRows, access.ExaminedRows+own.ExaminedRows
	}
	access.Open = func(ctx context.Context) (pushdown.Stream, error) {
		rows := &union{pending: planned, left: scan.Limit}
		if request.Nearest == nil {
			return rows, nil
		}
		defer rows.Close()
		held, search := &pushdown.Held{Table: s.Definition(), Columns: scan.Columns}, *request
		search.Filter = nil
		if err := gather(ctx, rows, held); err != nil {
			return nil, err
		}
		return pushdown.ExactSearch(ctx, held, &search)
	}
	return access, nil
}

func gather(ctx context.Context, rows pushdown.Stream, into *pushdown.Held) error {
	for size := 0; ; {
		batch, err := rows.Next(ctx)
		if errors.Is(err, io.EOF) {
			return nil
		} else if size += batch.Size(); err != nil || pgtypes.CheckGathered(size) != nil {
			return cmp.Or(err, pgtypes.CheckGathered(size))
		} else if batch.Rows == 0 {
			continue
		} else if into.Batches != nil && !slices.EqualFunc(batch.Columns, into.Batches[0].Columns, func(a, b arrow.Array) bool { return arrow.TypeEqual(a.DataType(), b.DataType()) }) {
			return sqlerr.Unsupported("a search of changes whose states store a column in different ways is not supported")
		}
		into.Batches = append(into.Batches, batch)
	}
}

type union struct {
	pending []pushdown.Access
	current pushdown.Stream
	left    int
}

func (u *union) Next(ctx context.Context) (columnar.Batch, error) {
	for u.left > 0 && (u.current != nil || len(u.pending) > 0) {
		if u.current == nil {
			stream, err := u.pending[0].Open(ctx)
			if err != nil {
				return columnar.Batch{}, err
			}
			u.current, u.pending = stream, u.pending[1:]
		}
		if batch, err := u.current.Next(ctx); !errors.Is(err, io.EOF) {
			batch = batch.Slice(0, min(batch.Rows, u.left))
			u.left -= batch.Rows
			return batch, err
		}
		u.Close()
	}
	return columnar.Batch{}, io.EOF
}

func (u *union) Close() {
	if u.current != nil {
		u.current.Close()
		u.current = nil
	}
}
