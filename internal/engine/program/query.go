package program

import (
	"fmt"
	"slices"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/fastpath"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/pushdown"
)

// result is a query's rows, with the column of each target.
type result struct {
	source
	columns []operand
}

func (p *printer) query(s *plan.Select) result {
	subplans, summing, depth, joins := p.subplans, p.summing, p.depth, p.joins
	p.subplans, p.summing, p.depth, p.joins = nil, false, 0, 0
	p.nesting, p.queries = p.nesting+1, p.queries+1
	defer func() {
		p.subplans, p.summing, p.depth, p.joins, p.nesting = subplans, summing, depth, joins, p.nesting-1
	}()
	if p.fail(p.ctx.Err()); !p.withinLimit(p.nesting, maxNesting, "levels of subqueries") || !p.withinLimit(p.queries, maxQueries, "SELECTs") {
		failed := result{source: p.oneRow()}
		for _, target := range s.Targets {
			failed.columns = append(failed.columns, literal(target.Type, pgtypes.Null))
		}
		return failed
	}
	definitions := p.with(s.With)
	rows, s := p.input(s)
	if s.Grouping != nil {
		rows = p.filter(p.group(rows, s.Grouping), expr.Conjuncts(s.Having))
	}
	if s.Windows != nil {
		rows = p.windows(rows, s.Windows, s.Order == nil)
	}
	if s.Expansions != nil && s.Order != nil && rows.order == nil {
		// Rows with the same sort key must stay together, each with its items in order.
		rows.order = []sortTerm{{key: p.number(&rows, "row_number", "")}}
	}
	for _, functions := range s.Expansions {
		rows = p.expand(rows, functions, false)
	}
	output := p.output(rows, s)
	if definitions != nil {
		output.from, output.where = "(WITH RECURSIVE "+list(definitions)+" SELECT * FROM "+output.body()+")", nil
	}
	output.from, output.step = p.checkSize(output.from), above(func(children []*explain.Node) *explain.Node {
		top := children[0]
		top.Width, top.Children = explain.Width(s.Targets), append(top.Children, children[1:]...)
		for _, subplan := range children[1:] {
			top.Total += subplan.Total
		}
		return top
	}, append([]step{output.step}, p.subplans...)...)
	return output
}

// input returns the rows that pass WHERE, and what is left to do with them.
func (p *printer) input(s *plan.Select) (source, *plan.Select) {
	if s.From == nil {
		return p.filter(p.oneRow(), expr.Conjuncts(s.Filter)), s
	} else if rows, rest := p.search(s); rest != nil {
		return rows, rest
	}
	p.planShortlist(s)
	rows := p.from(s.From, expr.Conjuncts(s.Filter))
	if table, ok := s.From.(*plan.Table); ok && s.Order != nil && s.Grouping == nil && len(table.Columns) > 0 {
		// Ties keep the table's order, as on the fast path, so that pages of a result do not overlap.
		rows.order = []sortTerm{{key: p.position(p.tables[table.Columns[0].Index])}}
	}
	return rows, s
}

// output computes the targets, and applies DISTINCT and LIMIT.
func (p *printer) output(rows source, s *plan.Select) result {
	selected := &stage{printer: p}
	columns, distinct, order := selected.computeAll(s.Targets), selected.computeAll(s.Distinct), selected.sortTerms(s.Order)
	isPlainDistinct := s.Distinct != nil && allOwnKeys(distinct) &&
		!slices.ContainsFunc(selected.operands, func(o operand) bool { return !slices.Contains(distinct, o) })
	sorted := order
	if !isPlainDistinct {
		order = slices.Concat(order, selected.carry(rows.order))
	}
	selected.project(&rows, "")
	if rows.order = order; isPlainDistinct {
		rows.wrap("DISTINCT *", "")
	} else if s.Distinct != nil {
		rows.wrap("*", " QUALIFY row_number() OVER ("+clause("PARTITION BY", p.eachKey(distinct))+clause("ORDER BY", order)+") = 1")
	}
	rows.step = rows.step.then(func(node *explain.Node) *explain.Node {
		if s.Distinct != nil {
			node = explain.Blocking("Unique", node.Rows*explain.Selectivity, node).With("Distinct Key", explain.Expressions(&p.frame, s.Distinct...))
		}
		if s.Order != nil {
			node = explain.Sort(node, explain.Order(&p.frame, s.Order))
		}
		return node
	})
	if s.IsLimited() {
		p.limit(&rows, s, sorted)
	}
	return result{source: rows, columns: columns}
}

// number adds a column that a ranking function computes over a window.
func (p *printer) number(rows *source, function, window string) operand {
	numbered := &stage{printer: p}
	column := numbered.add(computed(pgtypes.Int8, "%s() OVER (%s)", function, window))
	numbered.extend(rows)
	return column
}

func (p *printer) limit(rows *source, s *plan.Select, sorted []sortTerm) {
	const most = 1 << 61 // DuckDB refuses twice as many
	limit, offset := p.rowCount(s.Limit, false), p.rowCount(s.Offset, true)
	estimates := [2]float64{pushdown.NoLimit, 0}
	for i, count := range []operand{limit, offset} {
		if count.constant != nil {
			estimates[i] = float64(count.constant.Int)
		}
	}
	rows.step = rows.step.then(func(child *explain.Node) *explain.Node { return explain.Limit(child, estimates[0], estimates[1]) })
	if limit.constant != nil && offset.constant != nil && !s.WithTies {
		count := "ALL"
		if limit.constant.Int < most {
			count = fmt.Sprint(limit.constant.Int)
		}
		rows.wrap("*", fmt.Sprintf("%s LIMIT %s OFFSET %d", clause("ORDER BY", rows.order), count, min(offset.constant.Int, most)))
		return
	}
	position := p.number(rows, "row_number", clause("ORDER BY", rows.order))
	rank := position
	if s.WithTies {
		rank = p.number(rows, "rank", clause("ORDER BY", sorted))
	}
	rows.where = []string{fmt.Sprintf("%s > %s AND %s - %s <= %s AND %s > 0", position, offset, rank, offset, limit, limit)}
}

// rowCount returns a LIMIT or an OFFSET as a number that is not NULL.
func (p *printer) rowCount(n *expr.Node, isOffset bool) operand {
	check := func(args []pgtypes.Value) (pgtypes.Value, error) {
		count, err := fastpath.CheckRowCount(args[0], isOffset)
		return pgtypes.Value{Int: int64(count)}, err
	}
	if n != nil && (len(expr.Columns(nil, n)) > 0 || p.plan.NeedsEngine(n)) {
		return p.pure(pgtypes.Int8, check, p.expression(n))
	}
	count, err := fastpath.RowCount(&p.frame, n, isOffset)
	p.fail(err)
	return literal(pgtypes.Int8, pgtypes.Value{Int: int64(count)})
}
