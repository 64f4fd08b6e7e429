package system

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// estimatedRows stands for the size of any system relation, which is known only once it is computed.
const estimatedRows = 500

// source is a system relation. It implements pushdown.Source.
type source struct {
	definition *tabledef.Table
	fill       func(q *query) error
}

func (s *source) Definition() *tabledef.Table { return s.definition }

func (s *source) Observe(ctx context.Context, _ *pushdown.Stats) context.Context { return ctx }

func (s *source) Plan(_ context.Context, request *pushdown.Request) (pushdown.Access, error) {
	return pushdown.Access{
		Method: pushdown.SeqScan, TableRows: estimatedRows, ExaminedRows: estimatedRows,
		Open: func(context.Context) (pushdown.Stream, error) { return &stream{source: s, request: request}, nil },
	}, nil
}

// stream gives all rows in one batch.
type stream struct {
	*source
	request *pushdown.Request
	done    bool
}

func (s *stream) Close() {}

func (s *stream) Next(ctx context.Context) (batch columnar.Batch, _ error) {
	if s.done {
		return batch, io.EOF
	}
	builders := make([]*pgtypes.Builder, len(s.request.Columns))
	for i, column := range s.request.Columns {
		t := expr.TypeOf(s.definition.Columns[column])
		builders[i] = pgtypes.NewBuilder(t.ArrowType(), t)
	}
	err := s.scan(ctx, s.request, func(values []pgtypes.Value) (err error) {
		for i, v := range values {
			err = errors.Join(err, builders[i].Append(v))
		}
		batch.Rows++
		return err
	})
	for _, builder := range builders {
		batch.Columns = append(batch.Columns, builder.Finish())
	}
	s.done = true
	return batch, err
}

func (s *source) scan(ctx context.Context, request *pushdown.Request, yield func(values []pgtypes.Value) error) error {
	snapshot, ok := request.Env.Names.(*Snapshot)
	if !ok {
		return fmt.Errorf("%s is read without a snapshot of the catalog", s.definition.Name)
	}
	if s.fill == nil {
		return nil
	}
	q := &query{Snapshot: snapshot, ctx: ctx, definition: s.definition, request: request, yield: yield, left: request.Limit}
	q.frame = expr.Frame{Env: request.Env, Readers: make([]pgtypes.Reader, len(s.definition.Columns))}
	for i, column := range s.definition.Columns {
		q.frame.Readers[i] = func(int) (pgtypes.Value, error) { return valueOf(q.current[column.Name], column) }
	}
	q.split(request.Filter)
	if err := s.fill(q); err != nil {
		return err
	}
	return q.failure
}

// Rows implements expr.Catalog.
func (s *Snapshot) Rows(env *expr.Env, view string, columns []pgtypes.Field, yield func(values []pgtypes.Value) error) error {
	relation := Open(tabledef.Name{Schema: Catalog, Table: view}).(*source)
	request := &pushdown.Request{Env: env, Limit: pushdown.NoLimit}
	for _, column := range columns {
		request.Columns = append(request.Columns, relation.definition.Position(column.Name))
	}
	return relation.scan(env.Context, request, func(values []pgtypes.Value) error { return yield(slices.Clone(values)) })
}

// row holds Go values by column name, and may hold more than a relation has. A column that it lacks
// is NULL, or if that is not allowed zero, false or empty.
type row map[string]any

// with adds to a row, and returns it.
func (r row) with(more row) row {
	for column, v := range more {
		r[column] = v
	}
	return r
}

// nullUnless returns a value of a row that may be NULL.
func nullUnless(present bool, v any) any {
	if present {
		return v
	}
	return nil
}

func valueOf(given any, column tabledef.Column) (pgtypes.Value, error) {
	switch v := given.(type) {
	case nil:
		if column.NotNull && expr.TypeOf(column).IsArray() {
			return pgtypes.ArrayValue(nil), nil
		}
		return pgtypes.Value{Null: !column.NotNull}, nil
	case pgtypes.Value:
		return v, nil
	case string:
		if pgtypes.CheckEncoding(v) != nil { // a name from a file
			v = strings.ToValidUTF8(strings.ReplaceAll(v, "\x00", "\uFFFD"), "\uFFFD")
		}
		return pgtypes.Value{Text: v}, nil
	case bool:
		return pgtypes.BoolValue(v), nil
	case int:
		return pgtypes.Value{Int: int64(v)}, nil
	case int64:
		return pgtypes.Value{Int: v}, nil
	case uint32:
		return pgtypes.Value{Int: int64(v)}, nil
	case float32:
		return pgtypes.FloatValue(float64(v)), nil
	case time.Time:
		return pgtypes.Value{Int: v.UnixMicro(), Null: v.IsZero()}, nil
	case []string:
		return arrayOf(v, column)
	case []int:
		return arrayOf(v, column)
	case []uint32:
		return arrayOf(v, column)
	}
	return pgtypes.Null, fmt.Errorf("column %q is given a %T", column.Name, given)
}

func arrayOf[T any](given []T, column tabledef.Column) (_ pgtypes.Value, err error) {
	items := make([]pgtypes.Value, len(given))
	for i := 0; i < len(given) && err == nil; i++ {
		items[i], err = valueOf(given[i], column)
	}
	return pgtypes.ArrayValue(items), err
}

// query is one scan of a system relation, to which a filler adds the rows.
type query struct {
	*Snapshot
	ctx        context.Context //nolint:containedctx // it lasts for one call of a filler
	definition *tabledef.Table
	request    *pushdown.Request
	conditions []condition
	yield      func(values []pgtypes.Value) error

	frame   expr.Frame
	current row
	values  []pgtypes.Value
	left    int
	failure error
}

// condition is a part of the filter that every row must pass.
type condition struct {
	*expr.Node
	columns []int
}

func (q *query) split(filter *expr.Node) {
	switch {
	case filter == nil:
	case filter.Kind == expr.And:
		for _, part := range filter.Args {
			q.split(part)
		}
	case filter.Find(func(n *expr.Node) bool { return n.Kind == expr.Call && n.Function.Volatile }) == nil:
		q.conditions = append(q.conditions, condition{Node: filter, columns: expr.Columns(nil, filter)})
	}
}

// add offers a row to the filter.
func (q *query) add(r row) {
	if q.failure != nil || q.left == 0 {
		return
	}
	if q.current = r; q.request.Filter != nil {
		var passes pgtypes.Value
		if passes, q.failure = q.frame.Eval(q.request.Filter); q.failure != nil || !passes.IsTrue() {
			return
		}
	}
	q.values = q.values[:0]
	for _, column := range q.request.Columns {
		v, err := q.frame.Readers[column](0)
		q.values, q.failure = append(q.values, v), errors.Join(q.failure, err)
	}
	if q.left--; q.failure == nil {
		q.failure = errors.Join(q.yield(q.values), q.ctx.Err())
	}
}

// admits reports whether a row that starts with some columns could pass the filter.
func (q *query) admits(start row) bool {
	q.current = start
	return !slices.ContainsFunc(q.conditions, func(c condition) bool {
		if slices.ContainsFunc(c.columns, func(column int) bool { return start[q.definition.Columns[column].Name] == nil }) {
			return false
		}
		passes, err := q.frame.Eval(c.Node)
		return err == nil && !passes.IsTrue()
	})
}

// required returns the oid that the filter says a column must equal, or 0.
func (q *query) required(column string) uint32 {
	for _, c := range q.conditions {
		if c.Kind != expr.Call || c.Function.Form != expr.OperatorForm || c.Function.Name != "=" {
			continue
		}
		for side, arg := range c.Args {
			if other := c.Args[1-side]; arg.Kind == expr.Column && q.definition.Columns[arg.Index].Name == column && other.Kind == expr.Const {
				return uint32(other.Value.Int)
			}
		}
	}
	return 0
}

// reads reports whether the query uses any of some columns.
func (q *query) reads(columns ...string) bool {
	return slices.ContainsFunc(expr.Columns(slices.Sorted(slices.Values(q.request.Columns)), q.request.Filter), func(column int) bool {
		return slices.Contains(columns, q.definition.Columns[column].Name)
	})
}

// constant returns the filler of a relation whose rows are always the same.
func constant(rows ...row) func(q *query) error {
	return func(q *query) error {
		for _, r := range rows {
			q.add(r)
		}
		return nil
	}
}
