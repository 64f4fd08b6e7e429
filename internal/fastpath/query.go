// Package fastpath runs the queries that are one request to one source: searches, lookups and scans,
// with at most a bounded sort and a limit above them.
package fastpath

import (
	"context"
	"errors"
	"io"
	"slices"

	"lancegate/internal/estimate"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/pushdown"
)

// Query is a plan with its pushdown decided. It may be shared.
type Query struct {
	*plan.Simple
	narrowed *pushdown.Narrowed
	// exact stands in for a rough search that may not be approximate. It is nil for all other queries.
	exact *Query
}

// Prepare decides what a query asks of its source.
func Prepare(query *plan.Simple) *Query {
	if query.From == nil {
		return &Query{Simple: query, narrowed: &pushdown.Narrowed{Targets: query.Targets}}
	}
	q := &Query{Simple: query, narrowed: pushdown.Narrow(query)}
	if q.IsSearch() && q.narrowed.Search.IsRough {
		q.exact = &Query{Simple: query, narrowed: pushdown.NarrowScan(query)}
	}
	return q
}

// IsSearch reports whether the source orders the rows by distance.
func (q *Query) IsSearch() bool { return q.narrowed.Search != nil }

// maxSortedRows is the largest LIMIT for which rows are sorted here. The engine's sort can spill.
const maxSortedRows = 10000

// Suits reports whether a query should run here and not in the engine.
func (r *Run) Suits(q *Query) bool {
	if slices.ContainsFunc(q.narrowed.Order, func(key plan.SortKey) bool { return key.Value.IsVolatile() }) {
		return false // the sort here computes a key apart from the target that it may name
	} else if q.IsSearch() && q.exact == nil || q.narrowed.Order == nil || q.From.SearchKey != nil {
		return true
	}
	e := r.execution(q)
	return e.readLimits() != nil || e.needed() <= maxSortedRows
}

// Run is one execution of a statement.
type Run struct {
	Env expr.Env
	// Sources holds a source for each of the plan's relations.
	Sources []pushdown.Source
	// Recall and Probes steer searches; see pushdown.Nearest.
	Recall float64
	Probes int
	// ApproximatesCursors lets them steer a search without a limit too.
	ApproximatesCursors bool
	// IsVerbose is the option of EXPLAIN.
	IsVerbose bool
	// Samples serves its estimates.
	Samples *estimate.Samples
}

// Rows yields rows, each of which lasts until the next call, and then io.EOF. It must be closed.
type Rows interface {
	Next(ctx context.Context) ([]pgtypes.Value, error)
	Close()
}

// execution is one query within a Run, with all that was unknown at planning filled in.
type execution struct {
	*Query
	env           *expr.Env
	frame         expr.Frame
	source        pushdown.Source
	request       pushdown.Request
	access        pushdown.Access
	limit, offset int
}

// Open starts a query. The trace may be nil.
func (r *Run) Open(ctx context.Context, q *Query, trace *Trace) (Rows, error) {
	e, err := r.plan(ctx, q, trace)
	if err != nil {
		return nil, err
	} else if trace == nil {
		return e.open(ctx, func(_ stage, rows Rows) Rows { return rows })
	}
	return e.open(ctx, func(s stage, rows Rows) Rows { return Measure(rows, &trace.stages[s]) })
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

func (r *Run) execution(q *Query) *execution {
	return &execution{Query: q, env: &r.Env, frame: expr.Frame{Env: &r.Env}}
}

func (e *execution) readLimits() (err error) {
	if e.offset, err = RowCount(&e.frame, e.Offset, true); err == nil {
		e.limit, err = RowCount(&e.frame, e.Limit, false)
	}
	return err
}

func (r *Run) plan(ctx context.Context, q *Query, trace *Trace) (_ *execution, err error) {
	e := r.execution(q)
	if err := e.readLimits(); err != nil || q.From == nil {
		return e, err
	}
	if q.exact != nil && (e.needed() > maxSortedRows || r.Recall >= 1 && r.Probes == 0) {
		e.Query, q = q.exact, q.exact
	}
	var stats *pushdown.Stats
	if trace != nil {
		stats = &trace.Stats
	}
	e.source = r.Sources[q.From.Position]
	e.request = pushdown.Request{Columns: q.narrowed.Columns, Filter: e.frame.Fold(q.Filter), Env: e.env, Limit: pushdown.NoLimit, Stats: stats}
	if q.narrowed.LimitsSource {
		e.request.Limit = e.needed()
	}
	if search := q.narrowed.Search; search != nil {
		e.request.Nearest = &pushdown.Nearest{Column: search.Column, Metric: search.Metric, Ranking: search.Ranking, WithTies: search.WithTies, Recall: 1}
		if e.request.Limit != pushdown.NoLimit || r.ApproximatesCursors {
			e.request.Nearest.Recall, e.request.Nearest.Probes = r.Recall, r.Probes
		}
		if search.IsRough {
			e.request.Limit = 2*e.request.Limit + 8 // rounding swaps only rows that nearly tie
		}
		if e.request.Nearest.Query, err = e.queryVector(search); err != nil {
			return nil, err
		}
	}
	if stats != nil {
		ctx = e.source.Observe(ctx, stats)
	}
	e.access, err = pushdown.Plan(ctx, e.source, &e.request)
	return e, err
}

// needed returns how many rows the offset and the limit take together.
func (e *execution) needed() int { return e.limit + min(e.offset, pushdown.NoLimit-e.limit) }

// RowCount evaluates a LIMIT or an OFFSET, which may be nil. For EXPLAIN, one that is not known counts as absent.
func RowCount(frame *expr.Frame, n *expr.Node, isOffset bool) (_ int, err error) {
	v := pgtypes.Null
	if n != nil {
		if v, err = frame.Eval(n); errors.Is(err, expr.ErrNotRun) {
			v = pgtypes.Null
		} else if err != nil {
			return 0, err
		}
	}
	return CheckRowCount(v, isOffset)
}

// CheckRowCount gives the value of a LIMIT or an OFFSET its meaning.
func CheckRowCount(v pgtypes.Value, isOffset bool) (int, error) {
	switch {
	case v.Null && isOffset:
		return 0, nil
	case v.Null:
		return pushdown.NoLimit, nil
	case v.Int < 0 && isOffset:
		return 0, sqlerr.New(sqlerr.InvalidRowCountInOffset, "OFFSET must not be negative")
	case v.Int < 0:
		return 0, sqlerr.New(sqlerr.InvalidRowCountInLimit, "LIMIT must not be negative")
	}
	return int(v.Int), nil
}

func (e *execution) queryVector(search *pushdown.Search) ([]float32, error) {
	v, err := e.frame.Eval(search.Query)
	if errors.Is(err, expr.ErrNotRun) {
		return nil, nil // only EXPLAIN plans without it
	} else if err != nil || v.Null {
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
	sortStage
	limitStage
	stages
)

func (e *execution) has(s stage) bool {
	return [...]bool{true, e.narrowed.Order != nil, (e.Limit != nil || e.Offset != nil) && !e.KeepsTies}[s]
}

// open builds the stages, and passes each through wrap.
func (e *execution) open(ctx context.Context, wrap func(stage, Rows) Rows) (Rows, error) {
	outputs := e.narrowed.Targets
	if e.has(sortStage) {
		outputs = sortInputs(outputs, e.narrowed.Order)
	}
	var rows Rows
	var complete func() error
	if e.needsDeepening() {
		rows = &deepened{execution: e, outputs: outputs}
	} else if projected := newProjection(e, outputs); e.has(sortStage) {
		rows, projected.deferred, complete = projected, len(e.Targets), projected.complete
	} else {
		rows = projected
	}
	if rows = wrap(sourceStage, rows); e.has(sortStage) {
		rows = wrap(sortStage, e.sorted(rows, complete))
	}
	if e.has(limitStage) {
		rows = wrap(limitStage, &limited{Rows: rows, skip: e.offset, left: e.limit})
	}
	return rows, ctx.Err()
}
