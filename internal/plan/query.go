package plan

import (
	"slices"

	"lancegate/internal/expr"
)

// Select is one level of a query. Its parts apply in the order of its fields.
//
// Every column that any part of a statement defines has a number of its own, which is the Index of
// the expr.Column nodes that read it. So an expression means the same wherever it is moved.
type Select struct {
	With []*CTE
	// From is nil for one row of no columns.
	From     From
	Filter   *expr.Node
	Grouping *Grouping
	Having   *expr.Node
	Windows  []Window
	// Expansions holds the set-returning functions of the select list, innermost first.
	Expansions []*Functions
	Targets    []*expr.Node
	// Distinct keeps, of the rows that agree on it, the first in Order.
	Distinct      []*expr.Node
	Order         []SortKey
	Limit, Offset *expr.Node
	WithTies      bool
}

// SortKey is an item of ORDER BY.
type SortKey struct {
	Value                  *expr.Node
	Descending, NullsFirst bool
}

// SameOrder reports whether two lists of keys sort alike.
func SameOrder(a, b []SortKey) bool {
	return slices.EqualFunc(a, b, func(a, b SortKey) bool {
		return a.Descending == b.Descending && a.NullsFirst == b.NullsFirst && expr.Equal(a.Value, b.Value)
	})
}

// Grouping turns rows into groups. Only the columns that it defines remain.
type Grouping struct {
	// Expansions holds the set-returning functions in the keys.
	Expansions []*Functions
	Keys       []Key
	// Sets lists positions in Keys. It is nil for a plain GROUP BY.
	Sets       [][]int
	Aggregates []Aggregate
	Masks      []Mask
}

// Key is an expression of GROUP BY.
type Key struct {
	Column, Value *expr.Node
}

// Mask is a call of GROUPING on some positions in Keys.
type Mask struct {
	Column *expr.Node
	Keys   []int
}

// Aggregate is a call of an aggregate function.
type Aggregate struct {
	Column   *expr.Node
	Function *expr.Function
	Args     []*expr.Node
	Distinct bool
	Order    []SortKey
	Filter   *expr.Node
}

// Window is a call of an aggregate or a window function with OVER.
type Window struct {
	Call      Aggregate
	Partition []*expr.Node
	Order     []SortKey
	Frame     Frame
}

// Frame is a window's frame. Its words are SQL's own.
type Frame struct {
	// Unit is RANGE, ROWS or GROUPS.
	Unit       string
	Start, End Bound
	// Exclude is empty, CURRENT ROW, GROUP or TIES.
	Exclude string
}

// Bound is an end of a frame.
type Bound struct {
	// Offset is set where Side is PRECEDING or FOLLOWING.
	Offset *expr.Node
	// Side may also be UNBOUNDED PRECEDING, CURRENT ROW or UNBOUNDED FOLLOWING.
	Side string
}

// From is a *Table, *Derived, *CTEUse, *Values, *Functions, *SetOperation or *Join.
type From interface {
	// Defines returns the columns of its rows.
	Defines() []*expr.Node
}

// Columns is a run of expr.Column nodes with consecutive numbers.
type Columns []*expr.Node

// Defines implements From.
func (c Columns) Defines() []*expr.Node { return c }

// Position returns the place of the column with a number, or -1.
func (c Columns) Position(number int) int {
	if len(c) == 0 || number < c[0].Index || number >= c[0].Index+len(c) {
		return -1
	}
	return number - c[0].Index
}

// Table reads a relation.
type Table struct {
	Columns
	Relation *Relation
}

// Derived is a subquery in FROM.
type Derived struct {
	Columns
	Query *Select
}

// CTE is a query that WITH names.
type CTE struct {
	Name  string
	Query *Select
	// Step is the recursive term, which Query starts off. All is unset if repeated rows are dropped.
	Step *Select
	All  bool
	// Uses does not count the one in Step.
	Uses int
	// Materialized is set if the query must run once, on its own.
	Materialized bool
}

// IsInline reports whether the query stands in the place of its only use.
func (c *CTE) IsInline() bool { return c.Uses == 1 && c.Step == nil && !c.Materialized }

// CTEUse reads a CTE.
type CTEUse struct {
	Columns
	CTE *CTE
}

// Values is rows of expressions.
type Values struct {
	Columns
	Rows [][]*expr.Node
}

// Functions is the results of some calls side by side, with NULLs below the shorter ones.
type Functions struct {
	Columns
	Calls []*expr.Node
	// Widths holds, for a call whose records are spread over columns, their number, and otherwise 0.
	Widths []int
	// Ordinality adds a last column that counts the rows.
	Ordinality bool
}

// SetOperation combines queries whose targets have the same types. Only a UNION has more than two.
type SetOperation struct {
	Columns
	// Operator is UNION, INTERSECT or EXCEPT.
	Operator string
	All      bool
	Arms     []*Select
}

// Join combines two sides.
type Join struct {
	Left, Right From
	// KeepsLeft and KeepsRight are set for a side whose rows appear even without a match.
	KeepsLeft, KeepsRight bool
	// On is nil for a cross join.
	On *expr.Node
	// Lateral is set if Right reads columns of the FROM items before it.
	Lateral bool
	// Marks holds, where asked for, a column that is true unless that side was filled with NULLs.
	Marks [2]*expr.Node
}

// Defines implements From.
func (j *Join) Defines() []*expr.Node {
	return append(append([]*expr.Node{}, j.Left.Defines()...), j.Right.Defines()...)
}

// SubqueryKind is what an expression takes from a subquery.
type SubqueryKind uint8

// The kinds of subquery.
const (
	Scalar SubqueryKind = iota
	Exists
	Array
	Any
	All
)

// Subquery is a query inside an expression.
type Subquery struct {
	Kind SubqueryKind
	Derived
	// Inputs holds all the outside columns that Query and Test read. They take the values of the node's Args.
	Inputs []int
	// Test is what ANY or ALL asks of each row.
	Test *expr.Node
	// Independent is set if the value is the same throughout the statement, and can be computed before it.
	Independent bool
}

// NeedsEngine reports whether an expression has a subquery that is not independent.
func (p *Plan) NeedsEngine(n *expr.Node) bool {
	return n.Find(func(n *expr.Node) bool { return n.Kind == expr.Subquery && !p.Subqueries[n.Index].Independent }) != nil
}
