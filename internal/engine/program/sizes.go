package program

import (
	"slices"

	"lancegate/internal/estimate"
	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/pushdown"
)

// These estimates serve EXPLAIN. DuckDB makes its own.

// tableUnder returns the table that all columns of an expression come straight from, or nil.
func (p *printer) tableUnder(n *expr.Node) *plan.Table {
	columns := expr.Columns(nil, n)
	if columns == nil || p.tables[columns[0]] == nil || slices.ContainsFunc(columns, func(column int) bool { return p.tables[column] != p.tables[columns[0]] }) {
		return nil
	}
	return p.tables[columns[0]].Table
}

// valuesIn returns the number of different values that some expressions take together in a table.
func (p *printer) valuesIn(table *plan.Table, nodes ...*expr.Node) float64 {
	source := p.run.Sources[table.Relation.Position]
	access, err := source.Plan(p.ctx, &pushdown.Request{Env: &p.run.Env, Limit: pushdown.NoLimit})
	if err != nil {
		return estimate.GuessedValues
	}
	local := make([]*expr.Node, len(nodes))
	for i, n := range nodes {
		local[i] = p.frame.Fold(table.Local(n))
	}
	return p.run.Samples.Of(source, access.TableRows, &p.run.Env).Values(p.ctx, local...)
}

// groupCount returns the number of groups that some keys make of some rows.
func (p *printer) groupCount(keys []*expr.Node, rows float64) float64 {
	byTable, groups := map[*plan.Table][]*expr.Node{}, 1.0
	for _, key := range keys {
		byTable[p.tableUnder(key)] = append(byTable[p.tableUnder(key)], key)
	}
	for table, keys := range byTable {
		if table == nil {
			groups *= estimate.GuessedValues
		} else {
			groups *= p.valuesIn(table, keys...)
		}
	}
	return min(groups, rows)
}

// isLink reports whether a condition is an equality between values that both vary.
func isLink(condition *expr.Node) bool {
	return isComparison(condition) && condition.Function.Name == "=" && !condition.Args[0].IsConstant() && !condition.Args[1].IsConstant()
}

// joinSize returns the rows of a join. Of several equalities it counts the most selective, as the parts of a key are seldom independent.
func (p *printer) joinSize(j *plan.Join, on, where []*expr.Node, left, right float64) float64 {
	values := 1.0
	for _, link := range slices.DeleteFunc(slices.Concat(on, where), func(n *expr.Node) bool { return !isLink(n) }) {
		for _, side := range link.Args {
			if table := p.tableUnder(side); table != nil {
				values = max(values, p.valuesIn(table, side))
			} else {
				values = max(values, min(left, right))
			}
		}
	}
	size := left * right / values * shareOf(on)
	if j.KeepsLeft {
		size = max(size, left)
	}
	if j.KeepsRight {
		size = max(size, right)
	}
	return size
}

// shareOf returns the part of some rows that pass conditions which no table could apply. A join has counted its links.
func shareOf(conditions []*expr.Node) float64 {
	if slices.ContainsFunc(conditions, func(n *expr.Node) bool { return !isLink(n) && n.Kind != expr.Const }) {
		return explain.Selectivity
	}
	return 1
}
