package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

const groupClause = "GROUP BY"

// PostgreSQL's limits.
const (
	maxGroupingSets = 4096
	maxCubeItems    = 12
	maskBits        = 31
)

// grouping makes this level a grouped query.
func (s *scope) grouping() *plan.Grouping {
	if s.query.Grouping == nil {
		s.query.Grouping = &plan.Grouping{}
	}
	return s.query.Grouping
}

// maskCall is a call of GROUPING, whose arguments are checked once the keys are known.
type maskCall struct {
	column *expr.Node
	args   []*expr.Node
}

func (s *scope) groupingCall(node *pg.GroupingFunc) (*expr.Node, error) {
	args, err := s.expressions(node.GetArgs())
	if err != nil {
		return nil, err
	} else if len(args) > maskBits {
		return nil, sqlerr.New(sqlerr.TooManyArguments, "GROUPING must have fewer than %d arguments", maskBits+1).At(node.GetLocation())
	}
	owner := s.ownerOf(args)
	if owner.clause != "" {
		return nil, sqlerr.New(sqlerr.GroupingError, "grouping operations are not allowed in %s", owner.clause).At(node.GetLocation())
	}
	owner.grouping()
	at := slices.IndexFunc(owner.masks, func(m maskCall) bool { return slices.EqualFunc(m.args, args, expr.Equal) })
	if at < 0 {
		at, owner.masks = len(owner.masks), append(owner.masks, maskCall{column: owner.newColumn("GROUPING", pgtypes.Int4, columnInfo{role: aggregateRole}), args: args})
	}
	return locatedAt(owner.masks[at].column, node.GetLocation()), nil
}

// groupBy binds GROUP BY, and then has all that comes after it read the groups' columns.
func (s *scope) groupBy(stmt *pg.SelectStmt, names []string) error {
	if stmt.GetGroupClause() == nil && s.query.Grouping == nil {
		return nil
	}
	g := grouper{scope: s, Grouping: s.grouping(), outputNames: names}
	restore := s.within(groupClause)
	sets, err := g.product(stmt.GetGroupClause())
	if restore(); err != nil {
		return err
	}
	if stmt.GetGroupDistinct() {
		slices.SortFunc(sets, slices.Compare)
		sets = slices.CompactFunc(sets, slices.Equal)
	}
	if len(sets) > 1 {
		g.Sets = sets
	}
	for _, call := range s.masks {
		mask := plan.Mask{Column: call.column}
		for _, arg := range call.args {
			if mask.Keys = append(mask.Keys, g.position(arg)); g.position(arg) < 0 {
				return sqlerr.New(sqlerr.GroupingError, "arguments to GROUPING must be grouping expressions of the associated query level").At(arg.Location)
			}
		}
		g.Masks = append(g.Masks, mask)
	}
	// A target that ORDER BY names stays one node, and so is computed once even if it is volatile.
	rewritten := map[*expr.Node]*expr.Node{}
	s.query = s.query.MapOutputs(func(n *expr.Node) *expr.Node {
		if rewritten[n] == nil {
			rewritten[n] = n.Replace(g.overGroups)
		}
		return rewritten[n]
	})
	for _, n := range s.perGroup {
		n.Replace(g.overGroups)
	}
	return g.ungrouped
}

type grouper struct {
	*scope
	*plan.Grouping
	outputNames []string
	// ungrouped is the error for the first column that is neither a key nor in an aggregate.
	ungrouped error
}

func (g *grouper) position(n *expr.Node) int {
	return slices.IndexFunc(g.Keys, func(key plan.Key) bool { return expr.Equal(key.Value, n) })
}

func (g *grouper) overGroups(n *expr.Node) *expr.Node {
	if at := g.position(n); at >= 0 && (n.Kind != expr.Const || g.Keys[at].Value == n) {
		return g.Keys[at].Column
	} else if n.Kind != expr.Column {
		return nil
	}
	info := g.columns[n.Index]
	if info.depth != g.depth || info.role != inputRole {
		return n
	} else if g.groupsByKeyOf(n) {
		// It has one value in each group, so it splits none.
		for i := range g.Sets {
			g.Sets[i] = append(slices.Clip(g.Sets[i]), len(g.Keys))
		}
		return g.Keys[g.addKey(n)].Column
	} else if g.ungrouped == nil {
		g.ungrouped = sqlerr.New(sqlerr.GroupingError, `column "%s" must appear in the GROUP BY clause or be used in an aggregate function`, info.label).At(n.Location)
	}
	return n
}

// groupsByKeyOf reports whether every grouping set holds the primary key of a column's table.
func (g *grouper) groupsByKeyOf(n *expr.Node) bool {
	at := slices.IndexFunc(g.entries, func(e *entry) bool {
		return e.table != nil && slices.ContainsFunc(e.columns, func(c column) bool { return expr.Equal(c.value, n) })
	})
	isUngrouped := func(keyColumn int) bool {
		return !slices.ContainsFunc(g.entries[at].columns, func(c column) bool {
			key := g.position(c.value)
			return key >= 0 && c.value.Kind == expr.Column && g.columns[c.value.Index].attribute == keyColumn+1 &&
				!slices.ContainsFunc(g.Sets, func(set []int) bool { return !slices.Contains(set, key) })
		})
	}
	return at >= 0 && slices.ContainsFunc(g.entries[at].table.Keys, func(key tabledef.Key) bool {
		return key.Primary && !slices.ContainsFunc(key.Columns, isUngrouped)
	})
}

func union(a, b []int) []int {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

func errTooManySets() error {
	return sqlerr.New(sqlerr.StatementTooComplex, "too many grouping sets present (maximum %d)", maxGroupingSets)
}

// product returns the grouping sets of a list: each takes one set from every item.
func (g *grouper) product(items []*pg.Node) ([][]int, error) {
	product := [][]int{{}}
	for _, item := range items {
		sets, err := g.sets(item)
		if err != nil {
			return nil, err
		} else if len(product)*len(sets) > maxGroupingSets {
			return nil, errTooManySets()
		}
		var next [][]int
		for _, a := range product {
			for _, b := range sets {
				next = append(next, union(a, b))
			}
		}
		product = next
	}
	return product, nil
}

func (g *grouper) sets(item *pg.Node) ([][]int, error) {
	if row := item.GetRowExpr(); row.GetRowFormat() == pg.CoercionForm_COERCE_IMPLICIT_CAST {
		return g.product(row.GetArgs())
	} else if item.GetGroupingSet() == nil {
		key, err := g.key(item)
		return [][]int{{key}}, err
	}
	var parts [][]int
	for _, part := range item.GetGroupingSet().GetContent() {
		sets, err := g.sets(part)
		if parts = append(parts, sets...); err != nil {
			return nil, err
		} else if len(parts) > maxGroupingSets {
			return nil, errTooManySets()
		}
	}
	sets := [][]int{{}}
	switch item.GetGroupingSet().GetKind() {
	case pg.GroupingSetKind_GROUPING_SET_SETS:
		return parts, nil
	case pg.GroupingSetKind_GROUPING_SET_ROLLUP:
		for i, part := range parts {
			sets = append(sets, union(sets[i], part))
		}
	default:
		if len(parts) > maxCubeItems {
			return nil, sqlerr.New(sqlerr.TooManyColumns, "CUBE is limited to %d elements", maxCubeItems)
		}
		for _, part := range parts {
			for _, set := range sets {
				sets = append(sets, union(set, part))
			}
		}
	}
	return sets, nil
}

// key returns the position of a key. Unlike in ORDER BY, a table's column comes before an output's name.
func (g *grouper) key(tree *pg.Node) (_ int, err error) {
	var n *expr.Node
	if ref := tree.GetColumnRef(); len(ref.GetFields()) == 1 {
		n, err = g.ownColumn(lastName(ref.GetFields()), ref.GetLocation())
	}
	if n == nil && err == nil {
		n, err = g.targetOrExpression(groupClause, tree, g.outputNames)
	}
	if err != nil {
		return 0, err
	} else if aggregate := g.findColumn(n, func(c columnInfo) bool { return c.depth == g.depth && c.role == aggregateRole }); aggregate != nil {
		return 0, sqlerr.New(sqlerr.GroupingError, "aggregate functions are not allowed in GROUP BY").At(aggregate.Location)
	} else if window := g.findWindow(n); window != nil {
		return 0, errWindowIn(groupClause, window.Location)
	} else if at := g.position(n); at >= 0 {
		return at, nil
	}
	return g.addKey(n), cmp.Or(checkComparable("equality", n), checkCount(len(g.Keys), "keys in GROUP BY"))
}

func (g *grouper) addKey(n *expr.Node) int {
	info := g.describe(n)
	info.role = groupRole
	g.Keys = append(g.Keys, plan.Key{Column: g.newColumn(expr.Print(n, g.env), n.Type, info), Value: n})
	return len(g.Keys) - 1
}
