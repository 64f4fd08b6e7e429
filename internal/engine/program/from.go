package program

import (
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// from prints the rows of an item that meet some conditions, each of which goes as far down as it can.
func (p *printer) from(item plan.From, conditions []*expr.Node) source {
	pushed, kept := p.within(item, conditions)
	var rows source
	switch item := item.(type) {
	case *plan.Table:
		rows = p.table(item, pushed)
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

func (p *printer) join(j *plan.Join, where []*expr.Node) source {
	if p.joins++; !p.withinLimit(p.joins, maxJoins, "joins in one FROM") {
		return p.oneRow()
	}
	var pushed [2][]*expr.Node
	on, keeps := expr.Conjuncts(j.On), [2]bool{j.KeepsLeft, j.KeepsRight}
	for side, item := range []plan.From{j.Left, j.Right} {
		var fromOn, fromWhere []*expr.Node
		if !keeps[side] {
			fromOn, on = p.within(item, on)
			fromOn = append(fromOn, p.implied(item, on)...)
		}
		if !keeps[1-side] {
			fromWhere, where = p.within(item, where)
			fromWhere = append(fromWhere, p.implied(item, where)...)
		}
		pushed[side] = append(fromOn, fromWhere...)
	}
	left := p.mark(p.from(j.Left, pushed[0]), j.Marks[0])
	if functions, ok := j.Right.(*plan.Functions); ok && j.Lateral && j.Marks[1] == nil && (!j.KeepsLeft || pushed[1] == nil && p.allTrue(on)) {
		return p.filter(p.expand(left, functions, j.KeepsLeft), slices.Concat(pushed[1], on, where))
	}
	right := p.mark(p.from(j.Right, pushed[1]), j.Marks[1])
	kind := map[[2]bool]string{{false, false}: "Inner", {true, false}: "Left", {false, true}: "Right", {true, true}: "Full"}[keeps]
	condition, rightItem := "true", right.item()
	if on != nil {
		condition = p.expression(expr.AllOf(on)).sql
	}
	if j.Lateral {
		// DuckDB allows no subquery in the condition of a lateral join.
		condition, rightItem = "true", "LATERAL (SELECT * FROM "+rightItem+" WHERE "+condition+")"
	}
	rows := source{from: p.checkSize(fmt.Sprintf("(%s %s JOIN %s ON %s)", left.item(), strings.ToUpper(kind), rightItem, condition))}
	if left.order != nil && !j.KeepsRight {
		rows.order = slices.Concat(left.order, right.order)
	}
	rows.step = above(func(sides []*explain.Node) *explain.Node {
		size := max(sides[0].Rows, sides[1].Rows)
		if j.Lateral || j.On == nil && where == nil {
			size = sides[0].Rows * sides[1].Rows
		}
		title := map[bool]string{true: "Lateral "}[j.Lateral] + kind + " Join"
		return explain.Above(title, size, sides...).With("Join Filter", explain.Expressions(&p.frame, expr.AllOf(on)))
	}, left.step, right.step)
	return p.filter(rows, where)
}

func (p *printer) allTrue(conditions []*expr.Node) bool {
	return !slices.ContainsFunc(conditions, func(n *expr.Node) bool { return n.Kind != expr.Const || !n.Value.IsTrue() })
}

func (p *printer) mark(rows source, column *expr.Node) source {
	if column != nil {
		marked := &stage{printer: p}
		p.columns[column.Index] = marked.add(literal(pgtypes.Bool, pgtypes.BoolValue(true)))
		marked.extend(&rows)
	}
	return rows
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
