package program

import (
	"fmt"
	"slices"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/plan"
)

// namedQuery is a CTE that DuckDB computes on its own.
type namedQuery struct {
	name    string
	columns []operand
}

// with returns the definitions of the CTEs that are neither inline nor unused.
func (p *printer) with(ctes []*plan.CTE) (definitions []string) {
	for _, cte := range ctes {
		if cte.Uses == 0 || cte.IsInline() {
			continue
		}
		p.withinLimit(len(p.ctes)+1, maxCTEs, "recursive, materialized or repeatedly used WITH queries")
		start, named := p.query(cte.Query), &namedQuery{name: p.name()}
		selected := slices.Clone(start.columns)
		for i, column := range selected {
			if cte.Step != nil {
				selected[i] = p.usual(column) // a numeric may gain digits at each step
			}
			named.columns = append(named.columns, selected[i].named(p.name()))
		}
		p.ctes[cte] = named
		body, described := "("+start.statement(selected)+")", start.step
		if cte.Step != nil {
			next := p.query(cte.Step)
			for i, column := range next.columns {
				selected[i] = p.usual(column)
			}
			body = fmt.Sprintf("(%s UNION %s (%s))", body, map[bool]string{true: "ALL"}[cte.All], next.statement(selected))
			described = above(func(terms []*explain.Node) *explain.Node {
				return explain.Above("Recursive Union", guessedRows, terms...)
			}, start.step, next.step)
		}
		header := named.name
		if named.columns != nil {
			header += "(" + list(named.columns) + ")"
		}
		definitions = append(definitions, header+" AS "+map[bool]string{true: "MATERIALIZED "}[cte.Step == nil]+body)
		p.subplans = append(p.subplans, described.then(func(node *explain.Node) *explain.Node {
			node.Label = "CTE " + expr.Identifier(cte.Name)
			return node
		}))
	}
	return definitions
}

func (p *printer) use(use *plan.CTEUse, conditions []*expr.Node) source {
	named := p.ctes[use.CTE]
	if named == nil {
		return p.derive(plan.Derived{Columns: use.Columns, Query: use.CTE.Query}, conditions)
	}
	rows, renamed := source{from: named.name, step: leaf("CTE Scan on "+expr.Identifier(use.CTE.Name), guessedRows, use.Columns)}, &stage{printer: p}
	for i, column := range use.Columns {
		p.columns[column.Index] = renamed.add(named.columns[i])
	}
	renamed.project(&rows, "")
	return p.filter(rows, conditions)
}
