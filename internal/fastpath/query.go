// Package fastpath runs the queries that are one request to one source: searches, lookups and scans,
// with at most a sort, a limit or a single row of aggregates above them.
package fastpath

import (
	"context"
	"io"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/pushdown"
)

// Query is a plan with its pushdown decided. It may be shared.
type Query struct {
	*plan.Select
	narrowed   *pushdown.Narrowed
	subqueries []*Query
}

// Prepare decides what a query asks of its source.
func Prepare(query *plan.Select) *Query {
	q := &Query{Select: query, narrowed: &pushdown.Narrowed{Targets: query.Targets}, subqueries: PrepareAll(query.Subqueries)}
	if query.From != nil {
		q.narrowed = pushdown.Narrow(query)
	}
	return q
}

// PrepareAll prepares each of some queries.
func PrepareAll(queries []*plan.Select) []*Query {
	var prepared []*Query
	for _, query := range queries {
		prepared = append(prepared, Prepare(query))
	}
	return prepared
}

// Run is one execution of a statement.
type Run struct {
	Env expr.Env
	// Sources holds a source for each of the plan's relations.
	Sources []pushdown.Source
	// Recall and Probes steer searches; see pushdown.Nearest.
	Recall float64
	Probes int
}

// Rows yields rows, each of which lasts until the next call, and then io.EOF. It must be closed.
type Rows interface {
	Next(ctx context.Context) ([]pgtypes.Value, error)
	Close()
}

// execution is one query within a Run, with all that was unknown at planning filled in.
type execution struct {
	*Query
	env           expr.Env
	frame         expr.Frame
	source        pushdown.Source
	request       pushdown.Request
	access        pushdown.Access
	limit, offset int
}

// Open starts a query.
func (r *Run) Open(ctx context.Context, q *Query) (Rows, error) {
	e, err := r.plan(ctx, q, nil)
	if err != nil {
		return nil, err
	}
	return e.open(ctx, func(_ stage, rows Rows) Rows { return rows })
}

// Scalars runs uncorrelated subqueries. PostgreSQL runs one only when its value is needed, so an
// error that comes of the data waits until then.
func (r *Run) Scalars(ctx context.Context, queries []*Query) ([]expr.Outcome, error) {
	outcomes := make([]expr.Outcome, len(queries))
	for i, q := range queries {
		rows, err := r.Open(ctx, q)
		if err == nil {
			outcomes[i].Value, err = onlyValue(ctx, rows)
		}
		if outcomes[i].Err = err; err != nil && !isDataError(err) {
			return nil, err
		}
	}
	return outcomes, nil
}

func isDataError(err error) bool {
	code := sqlerr.From(err).Code
	return code == sqlerr.CardinalityViolation || code[:2] == sqlerr.DataException[:2]
}

func onlyValue(ctx context.Context, rows Rows) (pgtypes.Value, error) {
	only, seen := pgtypes.Null, false
	err := Drain(ctx, rows, func(row []pgtypes.Value) error {
		if seen {
			return sqlerr.New(sqlerr.CardinalityViolation, "more than one row returned by a subquery used as an expression")
		}
		only, seen = row[0], true
		return nil
	})
	return only, err
}

// Drain visits all rows, and closes them.
func Drain(ctx context.Context, rows Rows, visit func(row []pgtypes.Value) error) error {
	defer rows.Close()
	for {
		row, err := rows.Next(ctx)
		if err == io.EOF { //nolint:errorlint // Rows never wraps it, and a wrapped one is a failure
			return nil
		}
		if err == nil {
			err = visit(row)
		}
		if err != nil {
			return err
		}
	}
}

func (r *Run) plan(ctx context.Context, q *Query, stats *pushdown.Stats) (_ *execution, err error) {
	e := &execution{Query: q, env: r.Env}
	e.frame.Env = &e.env
	if e.env.Subqueries, err = r.Scalars(ctx, q.subqueries); err != nil {
		return nil, err
	}
	if e.offset, err = e.count(q.Offset, 0, "OFFSET", sqlerr.InvalidRowCountInOffset); err != nil {
		return nil, err
	}
	if e.limit, err = e.count(q.Limit, pushdown.NoLimit, "LIMIT", sqlerr.InvalidRowCountInLimit); err != nil || q.From == nil {
		return e, err
	}
	e.source = r.Sources[q.From.Position]
	e.request = pushdown.Request{Columns: q.narrowed.Columns, Filter: e.frame.Fold(q.Filter), Env: &e.env, Limit: pushdown.NoLimit, Stats: stats}
	if q.narrowed.LimitsSource {
		e.request.Limit = e.needed()
	}
	if search := q.narrowed.Search; search != nil {
		e.request.Nearest = &pushdown.Nearest{Column: search.Column, Metric: search.Metric, WithTies: search.WithTies, Recall: r.Recall, Probes: r.Probes}
		if e.request.Nearest.Query, err = e.queryVector(search); err != nil {
			return nil, err
		}
	}
	if stats != nil {
		ctx = e.source.Observe(ctx, stats)
	}
	e.access, err = e.source.Plan(ctx, &e.request)
	return e, err
}

// needed returns how many rows the offset and the limit take together.
func (e *execution) needed() int { return e.limit + min(e.offset, pushdown.NoLimit-e.limit) }

func (e *execution) count(n *expr.Node, absent int, clause string, code sqlerr.Code) (int, error) {
	if n == nil {
		return absent, nil
	}
	v, err := e.frame.Eval(n)
	if err != nil || v.Null {
		return absent, err
	} else if v.Int < 0 {
		return 0, sqlerr.New(code, "%s must not be negative", clause)
	}
	return int(v.Int), nil
}

func (e *execution) queryVector(search *pushdown.Search) ([]float32, error) {
	v, err := e.frame.Eval(search.Query)
	if err != nil || v.Null {
		return nil, err
	}
	key := expr.TypeOf(e.From.Definition.Columns[search.Column])
	if key.Mod < 0 {
		return v.Vector(), nil
	}
	return v.Vector(), pgtypes.CheckSameDimensions(key, int(key.Mod), len(v.Vector()))
}

// stage names the steps of an execution, from the source up.
type stage int

const (
	sourceStage stage = iota
	aggregateStage
	sortStage
	limitStage
)

func (e *execution) has(s stage) bool {
	return [...]bool{true, e.Aggregates != nil, e.narrowed.Order != nil && e.Aggregates == nil, e.Limit != nil || e.Offset != nil}[s]
}

// open builds the stages, and passes each through wrap.
func (e *execution) open(ctx context.Context, wrap func(stage, Rows) Rows) (Rows, error) {
	outputs := e.narrowed.Targets
	if e.has(aggregateStage) {
		outputs = aggregateInputs(e.Aggregates)
	} else if e.has(sortStage) {
		outputs = sortInputs(outputs, e.narrowed.Order)
	}
	var rows Rows = newProjection(e, outputs)
	rows = wrap(sourceStage, rows)
	if e.has(aggregateStage) {
		rows = wrap(aggregateStage, &blocking{input: rows, compute: e.aggregate})
	}
	if e.has(sortStage) {
		rows = wrap(sortStage, &blocking{input: rows, compute: e.sort})
	}
	if e.has(limitStage) {
		rows = wrap(limitStage, &limited{Rows: rows, skip: e.offset, left: e.limit})
	}
	return rows, ctx.Err()
}
