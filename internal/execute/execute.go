// Package execute runs a statement's queries: its independent subqueries first, and each query on
// the fast path if it fits there and otherwise in the engine.
package execute

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lancegate/internal/engine"
	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// Queries is a plan's queries with their pushdown decided. It may be shared.
type Queries struct {
	plan *plan.Plan
	main query
	// subqueries has an entry for each of the plan's, which is empty unless that is independent.
	subqueries []query
}

type query struct {
	general *plan.Select
	// fast is nil for a query that only the engine can run.
	fast *fastpath.Query
}

// Prepare does all that depends only on the plan.
func Prepare(p *plan.Plan) *Queries {
	prepare := func(general *plan.Select) query {
		if simple := p.Simple(general); simple != nil {
			return query{general: general, fast: fastpath.Prepare(simple)}
		}
		return query{general: general}
	}
	q := &Queries{plan: p, subqueries: make([]query, len(p.Subqueries))}
	if p.Query() != nil {
		q.main = prepare(p.Query())
	}
	for i, sub := range p.Subqueries {
		if sub.Independent {
			q.subqueries[i] = prepare(sub.Query)
		}
	}
	return q
}

// Run is one execution of a statement.
type Run struct {
	fastpath.Run
	Queries *Queries
	Engine  *engine.Engine
	// EngineOnly keeps queries off the fast path.
	EngineOnly bool
}

// Open starts the statement's query.
func (r *Run) Open(ctx context.Context) (fastpath.Rows, error) {
	if err := r.Subqueries(ctx); err != nil {
		return nil, err
	}
	return r.open(ctx, r.Queries.main)
}

func (r *Run) isFast(q query) bool { return q.fast != nil && !r.EngineOnly && r.Suits(q.fast) }

func (r *Run) open(ctx context.Context, q query) (fastpath.Rows, error) {
	if r.isFast(q) {
		return r.Run.Open(ctx, q.fast, nil)
	}
	return r.Engine.Query(r.Run, r.Queries.plan, q.general, false).Open(ctx)
}

// Subqueries fills Env with the values of the independent subqueries.
func (r *Run) Subqueries(ctx context.Context) error {
	return r.eachSubquery(func(i int) (pgtypes.Value, error) {
		rows, err := r.open(ctx, r.Queries.subqueries[i])
		if err != nil {
			return pgtypes.Null, err
		}
		return valueOf(ctx, rows, r.Queries.plan.Subqueries[i].Kind)
	})
}

// eachSubquery records outcomes. PostgreSQL runs a subquery only when its value is needed, so an
// error that comes of the data waits until then.
func (r *Run) eachSubquery(compute func(i int) (pgtypes.Value, error)) error {
	r.Env.Subqueries = make([]expr.Outcome, len(r.Queries.subqueries))
	for i, q := range r.Queries.subqueries {
		outcome := &r.Env.Subqueries[i]
		if outcome.Err = expr.ErrNotRun; q.general != nil {
			outcome.Value, outcome.Err = compute(i)
		}
		if outcome.Err != nil && !errors.Is(outcome.Err, expr.ErrNotRun) && !isDataError(outcome.Err) {
			return outcome.Err
		}
	}
	return nil
}

func isDataError(err error) bool {
	code := sqlerr.From(err).Code
	return code == sqlerr.CardinalityViolation || code[:2] == sqlerr.DataException[:2]
}

var errEnough = errors.New("no more rows are needed")

func valueOf(ctx context.Context, rows fastpath.Rows, kind plan.SubqueryKind) (pgtypes.Value, error) {
	items, size := []pgtypes.Value{}, 0
	err := fastpath.Drain(ctx, rows, func(row []pgtypes.Value) error {
		if kind == plan.Exists {
			return errEnough
		} else if kind == plan.Scalar && len(items) > 0 {
			return expr.ErrSeveralRows()
		}
		items, size = append(items, row[0].Detached()), size+pgtypes.ValueOverhead+row[0].Size()
		return pgtypes.CheckGathered(size)
	})
	switch {
	case kind == plan.Exists && (err == nil || errors.Is(err, errEnough)):
		return pgtypes.BoolValue(err != nil), nil
	case kind == plan.Array:
		return pgtypes.ArrayValue(items), err
	}
	return append(items, pgtypes.Null)[0], err
}

// Explain returns the lines of the statement's plan. Without ANALYZE it reads no rows.
func (r *Run) Explain(ctx context.Context, options *plan.Explain, sink Sink) (fastpath.Fixed, error) {
	var (
		initial []*explain.Node
		running time.Duration
	)
	start := time.Now()
	r.IsVerbose = options.Verbose
	trace := func(q query, consume func(fastpath.Rows) error) (_ *explain.Node, outcome error) {
		open, describe := r.traced(q)
		if outcome = expr.ErrNotRun; options.Analyze {
			var rows fastpath.Rows
			opened := time.Now()
			if rows, outcome = open(ctx); outcome == nil {
				outcome = consume(rows)
			}
			running += time.Since(opened)
		}
		node, err := describe(ctx)
		if err != nil {
			return nil, err
		}
		return node, outcome
	}
	if err := r.eachSubquery(func(i int) (v pgtypes.Value, _ error) {
		node, outcome := trace(r.Queries.subqueries[i], func(rows fastpath.Rows) (err error) {
			v, err = valueOf(ctx, rows, r.Queries.plan.Subqueries[i].Kind)
			return err
		})
		if node != nil {
			node.Label, initial = fmt.Sprintf("InitPlan %d", i+1), append(initial, node)
		}
		return v, outcome
	}); err != nil {
		return nil, err
	}
	var (
		root *explain.Node
		err  error
	)
	if options.Query == nil {
		var elapsed time.Duration
		root, elapsed, err = r.traceListed(options, sink)
		running += elapsed
	} else {
		root, err = trace(r.Queries.main, func(rows fastpath.Rows) error { return fastpath.Drain(ctx, rows, sink.Take) })
	}
	finishing := time.Now()
	if err == nil {
		err = sink.Finish()
	}
	if running += time.Since(finishing); err != nil && !errors.Is(err, expr.ErrNotRun) {
		return nil, err
	} else if options.Modify != nil {
		root = describeChange(options.Modify, root, running)
	} else {
		root.Total += root.Rows * explain.SendCost(options.Query.Targets)
	}
	for _, node := range initial {
		root.Startup, root.Total = root.Startup+node.Total, root.Total+node.Total
	}
	root.Children = append(initial, root.Children...)
	return explain.Render(root, options, time.Since(start)-running, running), nil
}

// traced returns a way to run a query, and one to describe it with the work done until then.
func (r *Run) traced(q query) (open func(context.Context) (fastpath.Rows, error), describe func(context.Context) (*explain.Node, error)) {
	if !r.isFast(q) {
		general := r.Engine.Query(r.Run, r.Queries.plan, q.general, true)
		return general.Open, general.Describe
	}
	trace := &fastpath.Trace{}
	return func(ctx context.Context) (fastpath.Rows, error) { return r.Run.Open(ctx, q.fast, trace) },
		func(ctx context.Context) (*explain.Node, error) { return r.Describe(ctx, q.fast, trace) }
}
