package engine

import (
	"context"
	"slices"
	"time"

	"lancegate/internal/engine/program"
	"lancegate/internal/explain"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// Query is one execution of a query.
type Query struct {
	engine *Engine
	run    fastpath.Run
	plan   *plan.Plan
	query  *plan.Select
	traced bool
	// program is the latest that was printed.
	program *program.Program
	actual  explain.Actual
	// rounds is nil unless the query has been opened in those.
	rounds *rounds
}

// Query returns a query that is not started yet. Only a traced one can be described.
func (e *Engine) Query(run fastpath.Run, p *plan.Plan, query *plan.Select, traced bool) *Query {
	return &Query{engine: e, run: run, plan: p, query: query, traced: traced}
}

// shortlists holds the Shortlist of each attempt. The last reads whole tables.
var shortlists = []int{4, 64, 0}

// Open starts the query.
func (q *Query) Open(ctx context.Context) (fastpath.Rows, error) {
	if q.rounds = q.inRounds(ctx); q.rounds == nil {
		return q.openOnce(ctx)
	} else if q.traced {
		return fastpath.Measure(q.rounds, &q.actual), nil
	}
	return q.rounds, nil
}

func (q *Query) openOnce(ctx context.Context) (result fastpath.Rows, err error) {
	start := time.Now()
	for i := 0; result == nil && err == nil; i++ {
		result, err = q.attempt(ctx, shortlists[i])
	}
	if err != nil || !q.traced {
		return result, err
	}
	q.actual.Record(0, time.Since(start), true)
	return fastpath.Measure(result, &q.actual), nil
}

// attempt returns nil if the shortlist proves too short.
func (q *Query) attempt(ctx context.Context, shortlist int) (fastpath.Rows, error) {
	r := &rows{Query: q, options: program.Options{Shortlist: shortlist, Traced: q.traced}}
	if err := r.print(ctx); err != nil {
		r.Close()
		return nil, err
	} else if r.program.Expects == 0 {
		return r, nil
	}
	var found fastpath.Fixed
	err := fastpath.Drain(ctx, r, func(row []pgtypes.Value) error {
		found = append(found, slices.Clone(row))
		return nil
	})
	if err != nil || len(found) < r.program.Expects {
		return nil, err
	}
	return &found, nil
}

// Describe returns the plan, with the work done so far.
func (q *Query) Describe(ctx context.Context) (*explain.Node, error) {
	if q.rounds == nil {
		q.rounds = q.inRounds(ctx)
	}
	node, err := q.describeOnce(ctx)
	if err != nil || q.rounds == nil {
		return node, err
	}
	return q.rounds.describe(ctx, node)
}

func (q *Query) describeOnce(ctx context.Context) (_ *explain.Node, err error) {
	if q.program == nil {
		if q.program, err = program.Print(ctx, &q.run, q.plan, q.query, program.Options{Shortlist: shortlists[0], Traced: true}); err != nil {
			return nil, err
		}
	}
	node, err := q.program.Describe(ctx)
	if err == nil && node.Actual == nil {
		node.Actual = &q.actual
	}
	return node, err
}
