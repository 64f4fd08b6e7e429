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
	// per holds the keys of GROUP BY if rows counts groups.
	per []*expr.Node
	// isGuess is set if they may give fewer rows than the query wants.
	isGuess bool
}

func (l *shortlist) unit() string {
	if l.per != nil {
		return "groups"
	}
	return "rows"
}

// Bounds of the rows that a query with a shortlist wants. Fewer count as the least, since a few more cost nothing.
const (
	leastWanted = 10
	mostWanted  = 10000
)

// planShortlist gives a table a shortlist, or else notes for EXPLAIN why a query that is ordered by a distance has none.
func (p *printer) planShortlist(s *plan.Select) {
	order := rowOrder(s)
	at := slices.IndexFunc(order, func(key plan.SortKey) bool { return pushdown.DistanceIn(key.Value) != nil })
	if at < 0 {
		return
	}
	reason := pushdown.WhyNoSearch(order)
	if reason == "" {
		reason = p.chooseShortlist(s, order[0])
	}
	for _, column := range expr.Columns(nil, pushdown.DistanceIn(order[at].Value)) {
		if table, _ := tableOf(s.From, column, true); table != nil {
			p.unsearched[table] = reason
		}
	}
}

// IsNearestFirst reports whether a query is sorted by a distance, and gives the same rows each time it runs.
func IsNearestFirst(s *plan.Select) bool {
	order := rowOrder(s)
	if len(order) == 0 || pushdown.DistanceIn(order[0].Value) == nil || pushdown.WhyNoSearch(order) != "" {
		return false
	}
	isRepeatable := true
	s.Visit(func(n *expr.Node) { isRepeatable = isRepeatable && !n.IsVolatile() })
	return isRepeatable
}

// rowOrder returns a query's order. A key that is the least or greatest value in a group, whichever comes first, stands for that value.
func rowOrder(s *plan.Select) []plan.SortKey {
	if s.Grouping == nil || s.Order == nil {
		return s.Order
	}
	key, name := s.Order[0], "min"
	if key.Descending {
		name = "max"
	}
	for _, aggregate := range s.Grouping.Aggregates {
		if expr.Equal(aggregate.Column, key.Value) && aggregate.Function.Name == name && aggregate.Filter == nil {
			key.Value = aggregate.Args[0]
			return []plan.SortKey{key}
		}
	}
	return nil
}

// chooseShortlist gives a table one if each of its rows or groups is sure to give one of the query's. Otherwise the
// outermost query may guess at one, since it can be run again, where an index makes that worth the risk.
// If it gives none, it says why.
func (p *printer) chooseShortlist(s *plan.Select, key plan.SortKey) (reason string) {
	limit, offset := p.wanted(s)
	columns, g := expr.Columns(nil, key.Value), s.Grouping
	switch {
	case needsAllRows(s):
		return "a window, DISTINCT or another aggregate needs all rows"
	case limit == 0:
		return fmt.Sprintf("inside a larger query, a search needs a LIMIT of at most %d", mostWanted)
	case len(columns) != 1 || p.plan.NeedsEngine(key.Value):
		return "the vector depends on an outer row"
	}
	table, isKept := tableOf(s.From, columns[0], false)
	if table == nil {
		return "an outer join may fill the column with NULLs"
	}
	key.Value = table.Local(p.frame.Fold(key.Value))
	list := &shortlist{order: []plan.SortKey{key}, rows: limit + offset}
	search := pushdown.Narrow(&plan.Simple{From: table.Relation, Order: list.order}).Search
	if search == nil || search.Query.Kind == expr.Const && search.Query.Value.Null {
		return "every distance is NULL"
	} else if g != nil {
		list.per = p.groupsOf(table, g)
	}
	if _, others := p.within(table, expr.Conjuncts(s.Filter)); !isKept || others != nil || g != nil && (list.per == nil || s.Having != nil) {
		volatile := false
		s.Visit(func(n *expr.Node) { volatile = volatile || n.IsVolatile() })
		// A NULL that comes first says nothing of its group.
		if misleads := g != nil && list.per == nil && key.NullsFirst; misleads || volatile || p.nesting > 1 || p.Shortlist == 0 {
			return "other steps may drop any number of the nearest rows"
		} else if !p.hasIndex(table, search) {
			return "the column has no index for this distance"
		}
		list.rows, list.isGuess, p.program.Expects = max(list.rows, leastWanted)*p.Shortlist, true, limit
	}
	p.useShortlist(table, list, search)
	return ""
}

func (p *printer) useShortlist(table *plan.Table, list *shortlist, search *pushdown.Search) {
	if p.shortlists[table] = list; p.nesting == 1 && !search.IsRough {
		p.program.Searches = p.hasIndex(table, search)
	}
}

// wanted returns a query's limit and offset, or a limit of 0 unless both are known and small.
func (p *printer) wanted(s *plan.Select) (limit, offset int) {
	if !p.isFixed(s.Limit) || !p.isFixed(s.Offset) {
		return 0, 0
	}
	limit, badLimit := fastpath.RowCount(&p.frame, s.Limit, false)
	offset, badOffset := fastpath.RowCount(&p.frame, s.Offset, true)
	if badLimit != nil || badOffset != nil || limit > mostWanted || offset > mostWanted {
		return 0, 0
	}
	return limit, offset
}

// needsAllRows reports whether far rows can change what a query gives for near ones.
func needsAllRows(s *plan.Select) bool {
	g := s.Grouping
	return s.Windows != nil || s.Expansions != nil || s.Distinct != nil || g != nil && (len(g.Aggregates) > 1 || g.Sets != nil || g.Expansions != nil)
}

// groupsOf returns the keys of a grouping over a table's own columns, or nil if they need more.
func (p *printer) groupsOf(table *plan.Table, g *plan.Grouping) (keys []*expr.Node) {
	for _, key := range g.Keys {
		if _, others := p.within(table, []*expr.Node{key.Value}); others != nil || key.Value.IsVolatile() || key.Value.Type.Info().Comparator() == nil {
			return nil
		}
		keys = append(keys, table.Local(key.Value))
	}
	return keys
}

// isFixed reports whether an expression, which may be nil, has one value throughout the statement.
func (p *printer) isFixed(n *expr.Node) bool {
	return n == nil || n.IsConstant() && !p.plan.NeedsEngine(n)
}

// tableOf returns the table with a column, and whether the joins keep all its rows. Unless anywhere is set,
// it returns nil if a join may fill the column with NULLs.
func tableOf(item plan.From, column int, anywhere bool) (_ *plan.Table, isKept bool) {
	switch item := item.(type) {
	case *plan.Table:
		if item.Position(column) >= 0 {
			return item, true
		}
	case *plan.Join:
		if table, isKept := tableOf(item.Left, column, anywhere); table != nil && (anywhere || !item.KeepsRight) {
			return table, isKept && item.KeepsLeft
		} else if table, isKept := tableOf(item.Right, column, anywhere); table != nil && (anywhere || !item.KeepsLeft) {
			return table, isKept && item.KeepsRight
		}
	}
	return nil, false
}

func (p *printer) hasIndex(table *plan.Table, search *pushdown.Search) bool {
	nearest := &pushdown.Nearest{Column: search.Column, Metric: search.Metric, Recall: p.run.Recall, Probes: p.run.Probes}
	access, err := p.run.Sources[table.Relation.Position].Plan(p.ctx, &pushdown.Request{Env: &p.run.Env, Nearest: nearest, Limit: leastWanted})
	return err == nil && access.IsIndexedSearch()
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
			Limit: expr.Constant(pgtypes.Int8, pgtypes.Value{Int: int64(list.rows)}), KeepsTies: true, Per: list.per,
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
			node.With("Shortlist", fmt.Sprintf("%d %s, and more if too few of them remain", list.rows, list.unit()))
		} else if err == nil && list.per != nil {
			node.With("Shortlist", fmt.Sprintf("%d %s", list.rows, list.unit()))
		}
		return node, err
	}}
}
