package randomsql

import (
	"fmt"
	"strings"
)

// aggregate returns a call of a kind, or "" if it has none. With an OVER clause it is a window function.
func (g *Generator) aggregate(k kind, columns []column, over string) string {
	if grammars[k].aggregates == nil {
		return ""
	}
	template, suffix := pick(g, grammars[k].aggregates), over
	if g.oneIn(4) {
		suffix = " FILTER (WHERE " + g.expression(boolean, columns, 1) + ")" + over
	}
	if over == "" && g.oneIn(4) && k == integer && template != "count(*)" {
		template = strings.Replace(template, "(", "(DISTINCT ", 1)
	}
	// What wraps the aggregate comes after the suffix.
	end := strings.LastIndexByte(template, ')') + 1
	if strings.HasPrefix(template, "trim_scale") || strings.HasPrefix(template, "justify") {
		end--
	}
	return strings.Replace(g.fill(template[:end]+"#"+template[end:], columns, g.random.IntN(3)), "#", suffix, 1)
}

func (g *Generator) anyAggregate(columns []column, over string) column {
	for {
		k := pick(g, kinds)
		if sql := g.aggregate(k, columns, over); sql != "" {
			return column{sql: sql, kind: k}
		}
	}
}

func (g *Generator) grouped(rows relation, width int) relation {
	// PostgreSQL does not always recognise a key that holds a subquery.
	subqueries := g.subqueries
	g.subqueries = 0
	keys := repeat(g.random.IntN(3), func() column { return g.key(rows.columns) })
	g.subqueries = subqueries
	targets, rest := append(repeat(width, func() column { return g.anyAggregate(rows.columns, "") }), keys...), rows.sql
	if g.oneIn(4) {
		item := g.atom(text, rows.columns)
		targets = append(targets, column{sql: "string_agg(" + pick(g, []string{"", "DISTINCT "}) + item + "::text, ',' ORDER BY " + item + "::text DESC)", kind: text})
	}
	if keys != nil {
		rest += " GROUP BY " + fmt.Sprintf(pick(g, []string{"%s", "%s", "%s", "ROLLUP (%s)", "CUBE (%s)"}), list(keys))
	}
	if g.oneIn(4) {
		rest += " HAVING " + g.aggregate(integer, rows.columns, "") + " > 1"
	}
	return selected("SELECT", targets, rest)
}

// window returns a call that treats peers alike, so that their order does not matter.
func (g *Generator) window(columns []column) column {
	over := " OVER ("
	if g.oneIn(2) {
		over += "PARTITION BY " + g.key(columns).sql
	}
	if g.oneIn(4) {
		return g.anyAggregate(columns, over+")")
	}
	order := g.key(columns)
	over += " ORDER BY " + order.sql + pick(g, []string{"", " DESC", " NULLS FIRST"})
	if g.oneIn(3) {
		return column{sql: pick(g, []string{"rank()", "dense_rank()"}) + over + ")", kind: integer}
	}
	frames := lines(" ;; GROUPS 1 PRECEDING ;; GROUPS BETWEEN 1 FOLLOWING AND 2 FOLLOWING ;; RANGE BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING EXCLUDE GROUP ;; " +
		"ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING EXCLUDE CURRENT ROW")
	if order.kind == integer || order.kind == float {
		frames = append(frames, "RANGE BETWEEN 2 PRECEDING AND 1 FOLLOWING")
	}
	return g.anyAggregate(columns, over+" "+pick(g, frames)+")")
}
