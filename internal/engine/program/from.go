package program

import (
	"slices"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/plan"
)

// from prints the rows of an item that meet some conditions, each of which goes as far down as it can.
func (p *printer) from(item plan.From, conditions []*expr.Node) source {
	pushed, kept := p.within(item, conditions)
	var rows source
	switch item := item.(type) {
	case *plan.Table:
		if list := p.shortlists[item]; list != nil {
			rows = p.shortlisted(item, list, pushed)
		} else {
			rows = p.table(item, pushed)
		}
	case *plan.Derived:
		rows = p.derive(*item, pushed)
	case *plan.CTEUse:
		rows = p.use(item, pushed)
	case *plan.Join:
		rows = p.join(item, pushed)
	case *plan.SetOperation:
		rows = p.setOperation(item, pushed)
	case *plan.Values:
		rows = p.filter(p.values(item), pushed)
	case *plan.Functions:
		rows = p.filter(p.functions(item), pushed)
	}
	return p.filter(rows, kept)
}

func defines(item plan.From, column int) bool {
	if join, ok := item.(*plan.Join); ok {
		return defines(join.Right, column) || defines(join.Left, column)
	}
	return plan.Columns(item.Defines()).Position(column) >= 0
}

// within splits off the conditions that depend on nothing but a row of an item.
func (p *printer) within(item plan.From, conditions []*expr.Node) (inside, others []*expr.Node) {
	for _, condition := range conditions {
		columns := expr.Columns(nil, condition)
		if columns != nil && !slices.ContainsFunc(columns, func(column int) bool { return !defines(item, column) }) &&
			!condition.IsVolatile() && !p.plan.NeedsEngine(condition) {
			inside = append(inside, condition)
		} else {
			others = append(others, condition)
		}
	}
	return inside, others
}

// derive prints a subquery in FROM.
func (p *printer) derive(d plan.Derived, conditions []*expr.Node) source {
	query, kept := narrowed(d, conditions)
	rows := p.query(query)
	p.define(d.Columns, rows.columns)
	return p.filter(rows.source, kept)
}

func (p *printer) define(columns plan.Columns, operands []operand) {
	for i, column := range columns {
		p.columns[column.Index] = operands[i]
	}
}

// narrowed moves conditions on a subquery's columns into its WHERE, and returns those that cannot go there.
func narrowed(d plan.Derived, conditions []*expr.Node) (_ *plan.Select, kept []*expr.Node) {
	query := *d.Query
	if query.IsLimited() || query.Windows != nil || query.Distinct != nil || query.Expansions != nil {
		return d.Query, conditions
	}
	filter := expr.Conjuncts(query.Filter)
	for _, condition := range conditions {
		inner := d.Substitute(condition, query.Targets)
		if inner.Exceeds(plan.MaxRepeatedNodes) || inner.IsVolatile() {
			inner = nil
		} else if query.Grouping != nil {
			inner = beforeGrouping(inner, query.Grouping)
		}
		if inner == nil {
			kept = append(kept, condition)
		} else {
			filter = append(filter, inner)
		}
	}
	query.Filter = expr.AllOf(filter)
	return &query, kept
}

// beforeGrouping returns a condition on group keys as one on the rows that are grouped, or nil.
func beforeGrouping(condition *expr.Node, grouping *plan.Grouping) *expr.Node {
	fits := grouping.Sets == nil && grouping.Expansions == nil && grouping.Keys != nil
	inner := condition.Replace(func(n *expr.Node) *expr.Node {
		if n.Kind != expr.Column {
			return nil
		} else if at := slices.IndexFunc(grouping.Keys, func(key plan.Key) bool { return key.Column.Index == n.Index }); at >= 0 {
			return grouping.Keys[at].Value
		}
		fits = false
		return n
	})
	if !fits || inner.Exceeds(plan.MaxRepeatedNodes) || inner.IsVolatile() {
		return nil
	}
	return inner
}

// guessedRows is PostgreSQL's guess where nothing tells the number.
const guessedRows = 1000

func leaf(title string, rows int, columns []*expr.Node) step {
	return above(func([]*explain.Node) *explain.Node {
		return &explain.Node{Title: title, Rows: float64(rows), Total: float64(rows) * explain.RowCost, Width: explain.Width(columns)}
	})
}
