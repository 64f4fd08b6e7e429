// Package randomsql writes random tables and queries over them. Each query has one right answer, up
// to the order of its rows, and raises no error.
package randomsql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// tableRows holds the size of each table.
var tableRows = []int{12, 9, 5}

// Generator is used by one goroutine.
type Generator struct {
	random  *rand.Rand
	columns []column
	aliases int
	// subqueries is how many more the query at hand may have.
	subqueries int
	// ctes holds the queries of its WITH.
	ctes []relation
}

// relation is a FROM item, or a query with the names of its columns.
type relation struct {
	sql     string
	columns []column
}

// New returns a generator, and the script that makes its tables.
func New(seed uint64) (g *Generator, script string) {
	g = &Generator{random: rand.New(rand.NewPCG(seed, 0))}
	var definitions []string
	for _, k := range slices.Compact(slices.Clone(kinds)) {
		for i, typeName := range grammars[k].columnTypes {
			name := fmt.Sprintf("%c%d", k, i)
			g.columns, definitions = append(g.columns, column{sql: name, kind: k}), append(definitions, name+" "+typeName)
		}
	}
	for i, size := range tableRows {
		rows := repeat(size, func() string {
			return "(" + strings.Join(mapped(g.columns, func(c column) string { return g.constant(c.kind) }), ", ") + ")"
		})
		script += fmt.Sprintf("CREATE TABLE r%d (%s); INSERT INTO r%d VALUES %s;", i, strings.Join(definitions, ", "), i, strings.Join(rows, ", "))
	}
	return g, script
}

func (g *Generator) oneIn(n int) bool { return g.random.IntN(n) == 0 }

func pick[T any](g *Generator, choices []T) T { return choices[g.random.IntN(len(choices))] }

func repeat[T any](n int, draw func() T) (all []T) {
	for range n {
		all = append(all, draw())
	}
	return all
}

func mapped[T, U any](items []T, convert func(T) U) (all []U) {
	for _, item := range items {
		all = append(all, convert(item))
	}
	return all
}

func list(columns []column) string {
	return strings.Join(mapped(columns, func(c column) string { return c.sql }), ", ")
}

// Query returns the next query, and whether its rows have a fixed order.
func (g *Generator) Query() (sql string, ordered bool) {
	g.subqueries, g.aliases, g.ctes = g.random.IntN(4), 0, nil
	if g.oneIn(6) {
		cte := g.query(nil, 1)
		sql, g.ctes = "WITH w AS ("+cte.sql+") ", []relation{{sql: "w", columns: cte.columns}, {sql: "w", columns: cte.columns}}
	}
	query := g.query(nil, 2)
	if ordered = g.oneIn(3); ordered {
		return sql + "SELECT * FROM (" + query.sql + ") q ORDER BY " + g.totalOrder(query.columns), true
	}
	return sql + query.sql, false
}

// totalOrder sorts by some columns, and then by their text, so that only rows that look the same tie.
func (g *Generator) totalOrder(columns []column) string {
	keys := mapped(columns, func(c column) string {
		return c.sql + pick(g, []string{"", " DESC", " NULLS FIRST", " DESC NULLS LAST"})
	})
	return strings.Join(keys, ", ") + ", ROW(" + list(columns) + ")::text"
}

func (g *Generator) aliased(r relation) relation {
	g.aliases++
	alias := fmt.Sprint("x", g.aliases)
	return relation{sql: r.sql + " " + alias, columns: mapped(r.columns, func(c column) column { return column{sql: alias + "." + c.sql, kind: c.kind} })}
}

func (g *Generator) table(outer []column, depth int) relation {
	if depth > 0 && g.oneIn(3) {
		query := g.query(outer, depth-1)
		return g.aliased(relation{sql: "(" + query.sql + ")", columns: query.columns})
	}
	return g.aliased(pick(g, append(slices.Clone(g.ctes), relation{sql: fmt.Sprint("r", g.random.IntN(len(tableRows))), columns: g.columns})))
}

func (g *Generator) equality(left, right []column) string {
	k := pick(g, right).kind
	return g.expression(k, left, g.random.IntN(2)) + " = " + g.atom(k, right)
}

func (g *Generator) from(outer []column, depth int) relation {
	from := g.table(outer, depth)
	for range g.random.IntN(depth+2) / (1 + g.random.IntN(2)) {
		join, right := pick(g, []string{"JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"}), relation{}
		switch canBeLateral := join[0] == 'J' || join[0] == 'L'; {
		case canBeLateral && g.oneIn(5):
			query := g.query(slices.Concat(outer, from.columns), 0)
			right = g.aliased(relation{sql: "LATERAL (" + query.sql + ")", columns: query.columns})
		case canBeLateral && g.oneIn(8):
			right = g.aliased(relation{sql: "unnest(" + g.atom(array, from.columns) + ") WITH ORDINALITY", columns: []column{{"u", integer}, {"o", integer}}})
			right.sql += "(u, o)"
		default:
			right = g.table(outer, depth)
		}
		both, on := slices.Concat(from.columns, right.columns), g.equality(from.columns, right.columns)
		// PostgreSQL needs an equality between the sides for a FULL JOIN.
		if key := pick(g, right.columns); join[0] == 'F' {
			if at := slices.IndexFunc(from.columns, func(c column) bool { return c.kind == key.kind }); at >= 0 {
				on = from.columns[at].sql + " = " + key.sql
			} else {
				join = "LEFT JOIN"
			}
		}
		if g.oneIn(3) {
			on += " AND " + g.expression(boolean, slices.Concat(both, outer), 1)
		} else if g.oneIn(4) && join[0] != 'F' {
			on = pick(g, []string{"true", g.expression(boolean, both, 2)})
		}
		from = relation{sql: from.sql + " " + join + " " + right.sql + " ON " + on, columns: both}
	}
	return from
}

// rows returns FROM and WHERE.
func (g *Generator) rows(outer []column, depth int) relation {
	from := g.from(outer, depth)
	var conditions []string
	if outer != nil && !g.oneIn(3) {
		conditions = append(conditions, g.equality(outer, from.columns))
	}
	if g.oneIn(2) {
		conditions = append(conditions, g.expression(boolean, slices.Concat(from.columns, outer), 2))
	}
	if from.sql = " FROM " + from.sql; conditions != nil {
		from.sql += " WHERE " + strings.Join(conditions, " AND ")
	}
	return from
}

func selected(prefix string, targets []column, rest string) (query relation) {
	var items []string
	for i, target := range targets {
		name := fmt.Sprint("c", i)
		items, query.columns = append(items, target.sql+" AS "+name), append(query.columns, column{sql: name, kind: target.kind})
	}
	query.sql = prefix + " " + strings.Join(items, ", ") + rest
	return query
}

func (g *Generator) query(outer []column, depth int) relation {
	rows, width := g.rows(outer, depth), 1+g.random.IntN(3)
	visible := slices.Concat(rows.columns, outer)
	plain := func() column {
		k := pick(g, visible).kind
		return column{sql: g.expression(k, visible, g.random.IntN(4)), kind: k}
	}
	key := func() column { return g.key(visible) }
	switch g.random.IntN(9) {
	case 0, 1:
		return g.grouped(rows, width)
	case 2:
		return selected("SELECT DISTINCT", repeat(width, key), rows.sql)
	case 3:
		return selected("SELECT", append(repeat(width, plain), g.window(rows.columns)), rows.sql)
	case 4:
		left, other := repeat(width, key), g.rows(outer, depth-1)
		right := mapped(left, func(c column) column {
			return column{sql: g.expression(c.kind, other.columns, 1), kind: c.kind}
		})
		operator := pick(g, []string{"UNION", "UNION ALL", "INTERSECT", "INTERSECT ALL", "EXCEPT", "EXCEPT ALL"})
		query := selected("SELECT", left, rows.sql+" "+operator+" "+selected("SELECT", right, other.sql).sql)
		return selected("SELECT", mapped(query.columns, func(c column) column { return column{sql: g.canonical(c.kind, c.sql), kind: c.kind} }), " FROM ("+query.sql+") u")
	case 5:
		query := selected("SELECT", repeat(width, plain), rows.sql)
		query.sql = fmt.Sprintf("SELECT * FROM (%s) l ORDER BY %s LIMIT %d OFFSET %d", query.sql, g.totalOrder(query.columns), 1+g.random.IntN(5), g.random.IntN(2))
		return query
	}
	return selected("SELECT", repeat(width, plain), rows.sql)
}

func (g *Generator) subquery(k kind, outer []column) string {
	g.subqueries--
	if g.oneIn(4) {
		outer = nil
	}
	rows := g.rows(outer, g.random.IntN(2))
	if k == boolean && g.oneIn(2) {
		return "(" + pick(g, []string{"", "NOT "}) + "EXISTS (SELECT" + rows.sql + "))"
	} else if k == boolean {
		compared := pick(g, rows.columns)
		return "(" + g.atom(compared.kind, outer) + pick(g, []string{" IN", " NOT IN", " < ANY", " >= ALL"}) + " (SELECT " + compared.sql + rows.sql + "))"
	} else if aggregate := g.aggregate(k, rows.columns, ""); aggregate != "" && g.oneIn(2) {
		return "(SELECT " + aggregate + rows.sql + ")"
	}
	return "(SELECT c0 FROM (SELECT " + g.expression(k, slices.Concat(rows.columns, outer), 1) + " AS c0" + rows.sql + ") s ORDER BY " + g.totalOrder([]column{{sql: "c0"}}) + " LIMIT 1)"
}
