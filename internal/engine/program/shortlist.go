package program

import (
	"context"
	"fmt"
	"slices"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/pushdown"
)

// shortlist is the nearest rows of a table, which stand in for all of it in a query that joins or
// filters it and then sorts by distance. The rows that come of them are the start of the whole result.
type shortlist struct {
	order []plan.SortKey
	rows  int
	// isGuess is set if they may give fewer rows than the query wants.
	isGuess bool
}

// Bounds of the rows that a query with a shortlist wants. Fewer count as the least, since a few more cost nothing.
const (
	leastWanted = 10
	mostWanted  = 10000
)

// planShortlist gives a table a shortlist if each of its rows is sure to give one of the query's. Otherwise the
// outermost query may guess at one, since it can be run again, where an index makes that worth the risk.
func (p *printer) planShortlist(s *plan.Select) {
	if !s.IsRowwise() || s.Order == nil || s.Limit == nil || s.WithTies || !p.isFixed(s.Limit) || !p.isFixed(s.Offset) {
		return
	}
	key, columns := s.Order[0], expr.Columns(nil, s.Order[0].Value)
	if len(columns) != 1 || p.plan.NeedsEngine(key.Value) {
		return
	}
	table, isKept := tableOf(s.From, columns[0])
	limit, badLimit := fastpath.RowCount(&p.frame, s.Limit, false)
	offset, badOffset := fastpath.RowCount(&p.frame, s.Offset, true)
	if table == nil || badLimit != nil || badOffset != nil || limit == 0 || limit > mostWanted || offset > mostWanted {
		return
	}
	key.Value = table.Local(p.frame.Fold(key.Value))
	list := &shortlist{order: []plan.SortKey{key}, rows: limit + offset}
	search := pushdown.Narrow(&plan.Simple{From: table.Relation, Order: list.order}).Search
	if search == nil || search.Query.Kind == expr.Const && search.Query.Value.Null {
		return
	}
	if _, others := p.within(table, expr.Conjuncts(s.Filter)); !isKept || others != nil {
		volatile := false
		s.Visit(func(n *expr.Node) { volatile = volatile || n.IsVolatile() })
		if volatile || p.nesting > 1 || p.Shortlist == 0 || !p.hasIndex(table, search) {
			return
		}
		list.rows, list.isGuess, p.program.Expects = max(list.rows, leastWanted)*p.Shortlist, true, limit
	}
	p.shortlists[table] = list
}

// isFixed reports whether an expression, which may be nil, has one value throughout the statement.
func (p *printer) isFixed(n *expr.Node) bool {
	return n == nil || n.IsConstant() && !p.plan.NeedsEngine(n)
}

// tableOf returns the table with a column, unless a join may fill that with NULLs, and whether the joins keep all its rows.
func tableOf(item plan.From, column int) (_ *plan.Table, isKept bool) {
	switch item := item.(type) {
	case *plan.Table:
		if item.Position(column) >= 0 {
			return item, true
		}
	case *plan.Join:
		if table, isKept := tableOf(item.Left, column); table != nil && !item.KeepsRight {
			return table, isKept && item.KeepsLeft
		} else if table, isKept := tableOf(item.Right, column); table != nil && !item.KeepsLeft {
			return table, isKept && item.KeepsRight
		}
	}
	return nil, false
}

func (p *printer) hasIndex(table *plan.Table, search *pushdown.Search) bool {
	nearest := &pushdown.Nearest{Column: search.Column, Metric: search.Metric, Recall: p.run.Recall, Probes: p.run.Probes}
	access, err := p.run.Sources[table.Relation.Position].Plan(p.ctx, &pushdown.Request{Env: &p.run.Env, Nearest: nearest, Limit: leastWanted})
	return err == nil && access.Index != ""
}

// shortlisted is table for one with a shortlist.
func (p *printer) shortlisted(table *plan.Table, list *shortlist, conditions []*expr.Node) source {
	var trace *fastpath.Trace
	if p.Traced {
		trace = &fastpath.Trace{}
	}
	run, scan := p.run, &Scan{Columns: []Column{{Name: p.name()}}, Size: int64(list.rows)}
	query := func() *fastpath.Query {
		return fastpath.Prepare(&plan.Simple{
			From: table.Relation, Filter: table.Local(expr.AllOf(conditions)), Targets: scan.values(), Order: list.order,
			Limit: expr.Constant(pgtypes.Int8, pgtypes.Value{Int: int64(list.rows)}), KeepsTies: true,
		})
	}
	scan.Rows = func(ctx context.Context, yield func([]pgtypes.Value) error) error {
		rows, err := run.Open(ctx, query(), trace)
		if err != nil {
			return err
		}
		at, position := slices.IndexFunc(scan.Columns, func(c Column) bool { return c.IsPosition }), int64(0)
		return fastpath.Drain(ctx, rows, func(row []pgtypes.Value) error {
			if position++; at > 0 {
				row = slices.Insert(slices.Clone(row), at-1, pgtypes.Value{Int: position})
			}
			return yield(row)
		})
	}
	p.offer(table, scan)
	return source{from: p.scanItem(scan), step: func(ctx context.Context) (*explain.Node, error) {
		node, err := run.Describe(ctx, query(), trace)
		if err == nil && list.isGuess {
			node.With("Shortlist", fmt.Sprintf("%d rows, and more if too few of them remain", list.rows))
		}
		return node, err
	}}
}
