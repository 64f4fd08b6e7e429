package program

import (
	"context"
	"slices"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// search hands a nearest-first order with a limit to the table's source. It returns the rows found
// and the query that is left to run on them, which is nil if the query is no such search.
func (p *printer) search(s *plan.Select) (source, *plan.Select) {
	table, ok := s.From.(*plan.Table)
	if !ok || !ranksOnly(s) {
		return source{}, nil
	}
	outer := &outerValues{printer: p, table: table}
	query := &plan.Simple{From: table.Relation, Filter: outer.local(s.Filter), Limit: outer.local(s.Limit), Offset: outer.local(s.Offset)}
	for _, key := range s.Order {
		key.Value = outer.local(key.Value)
		query.Order = append(query.Order, key)
	}
	if outer.needsRows || !fastpath.Prepare(query).IsSearch() {
		return source{}, nil
	}
	// The key and the distance in it become columns. Their numbers are negative, to differ from all of the statement's.
	computed := []*expr.Node{s.Order[0].Value, s.Order[0].Value.Find(func(n *expr.Node) bool {
		return n.Kind == expr.Call && n.Function.Distance != nil && n.Find(outer.isOwn) != nil
	})}
	var (
		columns plan.Columns
		taken   []*expr.Node
	)
	take := func(n *expr.Node) *expr.Node {
		at := slices.IndexFunc(taken, func(other *expr.Node) bool { return expr.Equal(n, other) })
		if at < 0 {
			at, taken, columns, query.Targets = len(taken), append(taken, n), append(columns, n), append(query.Targets, outer.local(n))
			if p.names++; n.Kind != expr.Column {
				columns[at] = &expr.Node{Kind: expr.Column, Type: n.Type, Index: -p.names, Name: "distance"}
			}
		}
		return columns[at]
	}
	take(computed[0])
	rest := *s
	rest.Filter, rest.Order, rest.Limit, rest.Offset = nil, nil, nil, nil
	remaining := rest.Map(func(n *expr.Node) *expr.Node {
		return n.Replace(func(n *expr.Node) *expr.Node {
			if outer.isOwn(n) || expr.Equal(n, computed[0]) || expr.Equal(n, computed[1]) {
				return take(n)
			}
			return nil
		})
	})
	return p.searchRows(fastpath.Prepare(query), columns, outer.nodes), remaining
}

// ranksOnly reports whether a query's result depends only on the rows that come first in its order.
func ranksOnly(s *plan.Select) bool {
	if s.Limit == nil || s.Order == nil || s.WithTies || s.Grouping != nil || s.Distinct != nil || s.Expansions != nil {
		return false
	}
	return !slices.ContainsFunc(s.Windows, func(w plan.Window) bool {
		return s.Offset != nil || w.Partition != nil || !plan.SameOrder(w.Order, s.Order) ||
			!slices.Contains([]string{"row_number", "rank", "dense_rank"}, w.Call.Function.Name)
	})
}

// outerValues gathers what a search takes from outside its table. To the search they look like further subqueries.
type outerValues struct {
	*printer
	table *plan.Table
	nodes []*expr.Node
	// needsRows is set if the engine must see the table's rows to compute something.
	needsRows bool
}

func (o *outerValues) isOwn(n *expr.Node) bool {
	return n.Kind == expr.Column && o.table.Position(n.Index) >= 0
}

func (o *outerValues) local(n *expr.Node) *expr.Node {
	return o.table.Local(n.Replace(func(n *expr.Node) *expr.Node {
		if o.isOwn(n) || n.Kind != expr.Column && !o.isCorrelated(n) {
			return nil
		}
		at := slices.IndexFunc(o.nodes, func(other *expr.Node) bool { return expr.Equal(n, other) })
		if at < 0 {
			at, o.nodes, o.needsRows = len(o.nodes), append(o.nodes, n), o.needsRows || n.Find(o.isOwn) != nil
		}
		return &expr.Node{Kind: expr.Subquery, Type: n.Type, Index: len(o.plan.Subqueries) + at, Name: n.Name}
	}))
}

// searchRows runs a search once, or once for each row of outer values.
func (p *printer) searchRows(query *fastpath.Query, columns plan.Columns, outer []*expr.Node) source {
	var trace *fastpath.Trace
	if p.Traced {
		trace = &fastpath.Trace{}
	}
	runWith := func(outcome func(i int) expr.Outcome) *fastpath.Run {
		run := *p.run
		run.Env.Subqueries = slices.Clone(run.Env.Subqueries)
		for i := range outer {
			run.Env.Subqueries = append(run.Env.Subqueries, outcome(i))
		}
		return &run
	}
	produce := func(ctx context.Context, args []pgtypes.Value, yield func([]pgtypes.Value) error) error {
		rows, err := runWith(func(i int) expr.Outcome { return expr.Outcome{Value: args[i]} }).Open(ctx, query, trace)
		if err != nil {
			return err
		}
		return fastpath.Drain(ctx, rows, yield)
	}
	var (
		rows     source
		position operand
	)
	if outer == nil {
		limit, _ := fastpath.RowCount(&p.frame, query.Limit, false) // the search itself reports a failure
		rows, position = p.feed(columns, min(limit, guessedRows), produce)
	} else {
		rows = p.oneRow()
		position = p.unnest(&rows, columns, p.expressions(outer), false, produce)
	}
	rows.order, rows.step = []sortTerm{{key: position}}, func(ctx context.Context) (*explain.Node, error) {
		return runWith(func(int) expr.Outcome { return expr.Outcome{Err: expr.ErrNotRun} }).Describe(ctx, query, trace)
	}
	return rows
}
