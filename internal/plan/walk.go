package plan

import (
	"slices"

	"lancegate/internal/expr"
)

// MaxRepeatedNodes bounds an expression that is copied into several places. Nesting such copies
// would double the work at every level.
const MaxRepeatedNodes = 10000

// mapper rewrites whole expressions. It is never given nil.
type mapper func(*expr.Node) *expr.Node

func (m mapper) node(n *expr.Node) *expr.Node {
	if n == nil {
		return nil
	}
	return m(n)
}

func mapEach[T any](items []T, change func(T) T) []T {
	items = slices.Clone(items)
	for i := range items {
		items[i] = change(items[i])
	}
	return items
}

func (m mapper) key(key SortKey) SortKey {
	key.Value = m(key.Value)
	return key
}

func (m mapper) functions(f *Functions) *Functions {
	f = new(*f)
	f.Calls = mapEach(f.Calls, m)
	return f
}

func (m mapper) aggregate(a Aggregate) Aggregate {
	a.Args, a.Order, a.Filter = mapEach(a.Args, m), mapEach(a.Order, m.key), m.node(a.Filter)
	return a
}

func (m mapper) window(w Window) Window {
	w.Call, w.Partition, w.Order = m.aggregate(w.Call), mapEach(w.Partition, m), mapEach(w.Order, m.key)
	w.Frame.Start.Offset, w.Frame.End.Offset = m.node(w.Frame.Start.Offset), m.node(w.Frame.End.Offset)
	return w
}

// MapOutputs returns a copy in which the expressions that come after Grouping are rewritten.
func (s *Select) MapOutputs(change func(*expr.Node) *expr.Node) *Select {
	m, c := mapper(change), *s
	c.Having, c.Windows, c.Expansions = m.node(s.Having), mapEach(s.Windows, m.window), mapEach(s.Expansions, m.functions)
	c.Targets, c.Distinct, c.Order = mapEach(s.Targets, m), mapEach(s.Distinct, m), mapEach(s.Order, m.key)
	c.Limit, c.Offset = m.node(s.Limit), m.node(s.Offset)
	return &c
}

// Map returns a copy in which all expressions but those in With and From are rewritten.
func (s *Select) Map(change func(*expr.Node) *expr.Node) *Select {
	m, c := mapper(change), s.MapOutputs(change)
	if c.Filter = m.node(s.Filter); s.Grouping != nil {
		c.Grouping = new(*s.Grouping)
		c.Grouping.Expansions = mapEach(s.Grouping.Expansions, m.functions)
		c.Grouping.Keys = mapEach(s.Grouping.Keys, func(key Key) Key { return Key{Column: key.Column, Value: m(key.Value)} })
		c.Grouping.Aggregates = mapEach(s.Grouping.Aggregates, m.aggregate)
	}
	return c
}

// Visit calls visit on each whole expression of a query and of the queries in its With and From.
func (s *Select) Visit(visit func(*expr.Node)) {
	s.Map(func(n *expr.Node) *expr.Node { visit(n); return n })
	for _, cte := range s.With {
		if cte.Query.Visit(visit); cte.Step != nil {
			cte.Step.Visit(visit)
		}
	}
	VisitFrom(s.From, visit)
}

// VisitFrom is Visit for a FROM item.
func VisitFrom(from From, visit func(*expr.Node)) {
	var nodes []*expr.Node
	switch from := from.(type) {
	case *Derived:
		from.Query.Visit(visit)
	case *Values:
		nodes = slices.Concat(from.Rows...)
	case *Functions:
		nodes = from.Calls
	case *SetOperation:
		for _, arm := range from.Arms {
			arm.Visit(visit)
		}
	case *Join:
		VisitFrom(from.Left, visit)
		VisitFrom(from.Right, visit)
		nodes = expr.Conjuncts(from.On)
	}
	for _, n := range nodes {
		visit(n)
	}
}

// IsRowwise reports whether each row that passes Filter gives one row of Targets, on its own.
func (s *Select) IsRowwise() bool {
	return s.Grouping == nil && s.Windows == nil && s.Expansions == nil && s.Distinct == nil
}

// IsLimited reports whether the query has a LIMIT or an OFFSET.
func (s *Select) IsLimited() bool { return s.Limit != nil || s.Offset != nil }

// OnlyComputes reports whether the query is a select list and nothing else.
func (s *Select) OnlyComputes() bool {
	return s.With == nil && s.From == nil && s.Filter == nil && s.IsRowwise() && !s.IsLimited()
}

// HasOneRowAtMost reports whether the query aggregates all its rows into one.
func (s *Select) HasOneRowAtMost() bool {
	return s.Grouping != nil && s.Grouping.Keys == nil && s.Grouping.Sets == nil && s.Expansions == nil
}

// Substitute returns n with each of some columns replaced by the value in the same position.
func (c Columns) Substitute(n *expr.Node, values []*expr.Node) *expr.Node {
	return n.Replace(func(n *expr.Node) *expr.Node {
		if at := c.Position(n.Index); n.Kind == expr.Column && at >= 0 {
			return values[at]
		}
		return nil
	})
}

// Simple is a rowwise query over at most one table. Its Column nodes count that table's columns.
type Simple struct {
	From          *Relation
	Filter        *expr.Node
	Targets       []*expr.Node
	Order         []SortKey
	Limit, Offset *expr.Node
	// KeepsTies lets a search go past its Limit for the rows that tie with the last.
	KeepsTies bool
	// Per makes the Limit of such a search count the different values of some expressions, and not rows. It may be nil.
	Per []*expr.Node
}

// Local returns n with the table's columns counted from 0.
func (t *Table) Local(n *expr.Node) *expr.Node {
	return n.Replace(func(n *expr.Node) *expr.Node {
		at := t.Position(n.Index)
		if n.Kind != expr.Column || at < 0 || at == n.Index {
			return nil
		}
		local := *n
		local.Index = at
		return &local
	})
}

// Simple returns a query that reads no outside column in its simple form, or nil if it has none.
func (p *Plan) Simple(s *Select) *Simple {
	table, isTable := s.From.(*Table)
	if s.From != nil && !isTable || !s.IsRowwise() || s.WithTies {
		return nil
	}
	simple, isSimple := &Simple{}, true
	s = s.Map(func(n *expr.Node) *expr.Node {
		if isSimple = isSimple && !p.NeedsEngine(n); isTable {
			return table.Local(n)
		}
		return n
	})
	if !isSimple {
		return nil
	} else if isTable {
		simple.From = table.Relation
	}
	simple.Filter, simple.Targets, simple.Order, simple.Limit, simple.Offset = s.Filter, s.Targets, s.Order, s.Limit, s.Offset
	return simple
}
