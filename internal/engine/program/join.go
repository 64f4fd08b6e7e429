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

func (p *printer) join(j *plan.Join, where []*expr.Node) source {
	if p.joins++; !p.withinLimit(p.joins, maxJoins, "joins in one FROM") {
		return p.oneRow()
	}
	pushed, on, where := p.distribute(j, where)
	left := p.mark(p.from(j.Left, pushed[0]), j.Marks[0])
	extendsLeft := j.Lateral && j.Marks[1] == nil && (!j.KeepsLeft || pushed[1] == nil && allTrue(on))
	if functions, ok := j.Right.(*plan.Functions); ok && extendsLeft {
		return p.filter(p.expand(left, functions, j.KeepsLeft), slices.Concat(pushed[1], on, where))
	}
	if derived, ok := j.Right.(*plan.Derived); ok && extendsLeft && derived.Query.OnlyComputes() {
		// LATERAL (SELECT a + b AS c) only names values, and needs no join.
		named := &stage{printer: p}
		p.define(derived.Columns, named.computeAll(derived.Query.Targets))
		named.extend(&left)
		return p.filter(left, slices.Concat(pushed[1], on, where))
	}
	around := p.dependents
	if j.Lateral {
		p.dependents++
	}
	right := p.mark(p.from(j.Right, pushed[1]), j.Marks[1])
	p.dependents = around
	if j.Lateral && left.order == nil && right.order != nil {
		// The rows that belong to one on the left stay together, in their order.
		left.order = []sortTerm{{key: p.number(&left, "row_number", "")}}
	}
	kind := map[[2]bool]string{{false, false}: "Inner", {true, false}: "Left", {false, true}: "Right", {true, true}: "Full"}[[2]bool{j.KeepsLeft, j.KeepsRight}]
	condition, rightItem := "true", right.item()
	if on != nil {
		condition = p.condition(p.prepared(expr.AllOf(on))).sql
	}
	if j.Lateral {
		p.laterals++
		p.withinLimit(p.laterals, maxLaterals, "lateral subqueries")
		// DuckDB allows no subquery in the condition of a lateral join.
		condition, rightItem = "true", "LATERAL (SELECT * FROM "+rightItem+" WHERE "+condition+")"
	}
	rows := source{from: p.checkSize(fmt.Sprintf("(%s %s JOIN %s ON %s)", left.item(), strings.ToUpper(kind), rightItem, condition))}
	if left.order != nil && !j.KeepsRight {
		rows.order = slices.Concat(left.order, right.order)
	}
	rows.step = above(func(sides []*explain.Node) *explain.Node {
		size := p.joinSize(j, on, where, sides[0].Rows, sides[1].Rows)
		title := map[bool]string{true: "Lateral "}[j.Lateral] + kind + " Join"
		return explain.Above(title, size, sides...).With("Join Filter", explain.Expressions(&p.frame, expr.AllOf(on)))
	}, left.step, right.step)
	return p.filter(rows, where)
}

// distribute returns the conditions that each side of a join can apply alone, and what is left of ON and WHERE.
func (p *printer) distribute(j *plan.Join, where []*expr.Node) (pushed [2][]*expr.Node, on, rest []*expr.Node) {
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
	equalities := on
	if !j.KeepsLeft && !j.KeepsRight {
		equalities = slices.Concat(on, where)
	}
	for side, conditions := range pushed {
		if !keeps[1-side] {
			implied, _ := p.within([]plan.From{j.Right, j.Left}[side], transferred(conditions, equalities))
			pushed[1-side] = append(pushed[1-side], implied...)
		}
	}
	return pushed, on, where
}

// transferred returns, for each comparison of a column with constants, the same for the columns that must equal it.
func transferred(conditions, equalities []*expr.Node) (implied []*expr.Node) {
	for _, condition := range conditions {
		isList := condition.Kind == expr.Call && condition.Function.Name == "= ANY"
		if !isList && (!isComparison(condition) || condition.Function.Name == "IS DISTINCT FROM") || condition.Args[0].Kind != expr.Column || !condition.Args[1].IsConstant() {
			continue
		}
		for _, equality := range equalities {
			for side, column := range equality.Args {
				if !isComparison(equality) || equality.Function.Name != "=" || !expr.Equal(column, condition.Args[0]) {
					continue
				} else if other := equality.Args[1-side]; other.Kind == expr.Column && other.Type.Is(column.Type) {
					implied = append(implied, condition.Function.Apply(other, condition.Args[1]))
				}
			}
		}
	}
	return implied
}

func allTrue(conditions []*expr.Node) bool {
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
