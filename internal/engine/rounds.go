package engine

import (
	"context"
	"io"
	"slices"

	"lancegate/internal/engine/program"
	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// roundLimits are those of the searches that come before the whole query. The first serves one fetch of postgres_fdw.
var roundLimits = []int64{128, 1024, 8192}

// rounds answers a join or a grouping that is sorted nearest first and has no limit, for a client that may stop early.
// It runs the query with growing limits, under which an index serves, and at last whole. Each round leaves
// out the rows that tie with its last, and passes over all that are no farther than those already given.
type rounds struct {
	whole *Query
	// latest is the round under way, and started counts them.
	latest  *Query
	started int
	rows    fastpath.Rows
	isLast  bool
	// given is the sort key of the latest row, and passed that of the last row of the earlier rounds. Both may be nil.
	given, passed *pgtypes.Value
}

// inRounds returns nil unless an index would serve the query if it had a limit.
func (q *Query) inRounds(ctx context.Context) *rounds {
	if q.query.IsLimited() || !program.IsNearestFirst(q.query) {
		return nil
	}
	r := &rounds{whole: q}
	r.latest = r.round(0)
	if first, err := program.Print(ctx, &r.latest.run, q.plan, r.latest.query, program.Options{Shortlist: shortlists[0]}); err != nil || !first.Searches {
		return nil
	}
	return r
}

// round returns a query whose rows end in their first sort key.
func (r *rounds) round(number int) *Query {
	query, run := *r.whole.query, r.whole.run
	if query.Targets = append(slices.Clip(query.Targets), query.Order[0].Value); number < len(roundLimits) {
		query.Limit = expr.Constant(pgtypes.Int8, pgtypes.Value{Int: roundLimits[number]})
	}
	if !run.ApproximatesCursors {
		run.Recall, run.Probes = 1, 0
	}
	return r.whole.engine.Query(run, r.whole.plan, &query, r.whole.traced)
}

// isAfter reports whether one value of the first sort key comes strictly after another.
func isAfter(key plan.SortKey, a, b pgtypes.Value) bool {
	order := pgtypes.NullsLast(key.Value.Type.Info().Comparator())(a, b)
	if hasNull := a.Null || b.Null; hasNull && key.NullsFirst || !hasNull && key.Descending {
		return order < 0
	}
	return order > 0
}

func (r *rounds) start(ctx context.Context) error {
	r.latest, r.passed, r.isLast = r.round(r.started), r.given, r.started == len(roundLimits)
	rows, err := r.latest.openOnce(ctx)
	if r.started++; err != nil || r.isLast {
		r.rows = rows
		return err
	}
	var found fastpath.Fixed
	if err := fastpath.Drain(ctx, rows, func(row []pgtypes.Value) error { found = append(found, slices.Clone(row)); return nil }); err != nil {
		return err
	}
	if r.isLast = int64(len(found)) < roundLimits[r.started-1]; !r.isLast {
		at, last := len(r.whole.query.Targets), found[len(found)-1]
		found = slices.DeleteFunc(found, func(row []pgtypes.Value) bool { return !isAfter(r.whole.query.Order[0], last[at], row[at]) })
	}
	r.rows = &found
	return nil
}

func (r *rounds) Next(ctx context.Context) ([]pgtypes.Value, error) {
	for width := len(r.whole.query.Targets); ; {
		if r.rows == nil {
			if err := r.start(ctx); err != nil {
				return nil, err
			}
		}
		row, err := r.rows.Next(ctx)
		switch {
		case err == io.EOF && !r.isLast: //nolint:errorlint // Rows never wraps it
			r.rows = nil
		case err != nil:
			return nil, err
		case r.passed == nil || isAfter(r.whole.query.Order[0], row[width], *r.passed):
			r.given = new(row[width])
			return row[:width], nil
		}
	}
}

func (r *rounds) Close() {
	if r.rows != nil {
		r.rows.Close()
	}
}

// describe shows the latest round under a step with the rows of the whole query.
func (r *rounds) describe(ctx context.Context, whole *explain.Node) (*explain.Node, error) {
	round, err := r.latest.describeOnce(ctx)
	if err != nil {
		return nil, err
	}
	node := &explain.Node{Title: "Search Rounds", Startup: round.Total, Total: round.Total + whole.Total, Rows: whole.Rows, Width: whole.Width, Actual: whole.Actual}
	node.Children = []*explain.Node{round}
	if r.whole.run.ApproximatesCursors {
		return node.With("Cursor", "approximate, in rounds"), nil
	}
	return node.With("Cursor", "complete, in rounds"), nil
}
