package program

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/plan"
)

// step describes a part of the plan. It is called after the run, so that it can tell the work done.
type step func(ctx context.Context) (*explain.Node, error)

// above returns a step that is made from the descriptions of others.
func above(build func(children []*explain.Node) *explain.Node, steps ...step) step {
	return func(ctx context.Context) (*explain.Node, error) {
		children := make([]*explain.Node, len(steps))
		for i, describe := range steps {
			var err error
			if children[i], err = describe(ctx); err != nil {
				return nil, err
			}
		}
		return build(children), nil
	}
}

func (s step) then(build func(child *explain.Node) *explain.Node) step {
	return above(func(children []*explain.Node) *explain.Node { return build(children[0]) }, s)
}

// sortTerm is an item of ORDER BY over a key.
type sortTerm struct {
	key                    operand
	descending, nullsFirst bool
}

func (t sortTerm) String() string {
	return t.key.sql + map[bool]string{true: " DESC", false: " ASC"}[t.descending] + map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[t.nullsFirst]
}

func ascending(keys []operand) (terms []sortTerm) {
	for _, key := range keys {
		terms = append(terms, sortTerm{key: key})
	}
	return terms
}

// clause returns a keyword and its list, or nothing for an empty one.
func clause[T any](keyword string, items []T) string {
	if len(items) == 0 {
		return ""
	}
	return " " + keyword + " " + list(items)
}

// source is rows in DuckDB's SQL. All columns in a program have different names, so stages pass them on with *.
type source struct {
	// from is an item of FROM, and where holds conditions that are still to be applied to it.
	from  string
	where []string
	// order is the one that the rows would have in PostgreSQL. DuckDB keeps none between stages, so it is carried as columns.
	order []sortTerm
	step  step
	// isOneRow is set if from is one row whose columns nothing reads.
	isOneRow bool
}

// body returns all that follows FROM.
func (s source) body() string {
	if s.where == nil {
		return s.from
	}
	return s.from + " WHERE " + strings.Join(s.where, " AND ")
}

// item returns the rows as one item of FROM.
func (s source) item() string {
	if s.where == nil {
		return s.from
	}
	return "(SELECT * FROM " + s.body() + ")"
}

// wrap makes the rows those of a SELECT over them.
func (s *source) wrap(selected, tail string) {
	s.from, s.where, s.isOneRow = "(SELECT "+selected+" FROM "+s.body()+tail+")", nil, false
}

// statement returns a SELECT of some columns, in order.
func (s source) statement(columns []operand) string {
	selected := list(columns)
	if len(columns) == 0 {
		selected = "true"
	}
	return "SELECT " + selected + " FROM " + s.body() + clause("ORDER BY", s.order)
}

func (p *printer) oneRow() source {
	return source{from: "(SELECT true AS " + p.name() + ")", step: leaf("Result", 1, nil), isOneRow: true}
}

func (p *printer) filter(s source, conditions []*expr.Node) source {
	if len(conditions) == 0 {
		return s
	}
	s.where = slices.Clone(s.where)
	for _, condition := range conditions {
		s.where = append(s.where, p.condition(p.prepared(condition)).sql)
	}
	s.step = s.step.then(func(child *explain.Node) *explain.Node {
		return explain.Above("Result", child.Rows*shareOf(conditions), child).With("Filter", explain.Expressions(&p.frame, expr.AllOf(conditions)))
	})
	return s
}

// stage is a select list under construction.
type stage struct {
	*printer
	items []string
	// nodes and operands hold the expressions that it computes, and their columns.
	nodes    []*expr.Node
	operands []operand
	// required, if set, is a condition on the rows that aggregates over the stage may see.
	required string
}

// add gives an operand a column, and returns that.
func (s *stage) add(o operand) operand {
	name := s.name()
	s.items = append(s.items, fmt.Sprintf("%s AS %s", o, name))
	return o.named(name)
}

// compute gives an expression a column, unless it has one.
func (s *stage) compute(n *expr.Node) operand {
	at := slices.IndexFunc(s.nodes, func(other *expr.Node) bool { return expr.Equal(n, other) })
	if at < 0 {
		at, s.nodes, s.operands = len(s.nodes), append(s.nodes, n), append(s.operands, s.add(s.expression(n)))
	}
	return s.operands[at]
}

func (s *stage) computeAll(nodes []*expr.Node) []operand {
	operands := make([]operand, len(nodes))
	for i, n := range nodes {
		operands[i] = s.compute(n)
	}
	return operands
}

// sortTerms computes some sort keys. The terms can be used after the stage.
func (s *stage) sortTerms(keys []plan.SortKey) (terms []sortTerm) {
	for _, key := range keys {
		terms = append(terms, sortTerm{key: s.key(s.compute(key.Value)), descending: key.Descending, nullsFirst: key.NullsFirst})
	}
	return terms
}

// carry passes an order on through the stage.
func (s *stage) carry(order []sortTerm) []sortTerm {
	order = slices.Clone(order)
	for i := range order {
		order[i].key = s.add(order[i].key)
	}
	return order
}

// extend adds the stage's columns to some rows.
func (s *stage) extend(rows *source) {
	if s.items != nil {
		rows.wrap("*, "+list(s.items), "")
	}
}

// project leaves some rows only the stage's columns.
func (s *stage) project(rows *source, tail string) {
	if s.items == nil {
		s.items = []string{"true AS " + s.name()}
	}
	rows.wrap(list(s.items), tail)
}
