package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// tracker is SEARCH or CYCLE, which add columns that tell how a recursion came to each row.
type tracker struct {
	// keys holds the positions of the columns that identify a row.
	keys  []int
	names []string
	// values computes the added columns from a row's keys and from those columns of the row before it, if there is one.
	values func(keys, before []*expr.Node) ([]*expr.Node, error)
	// goesOn may be nil. It returns the condition on the added columns under which a row has successors.
	goesOn func(added []*expr.Node) (*expr.Node, error)
}

// startTracking adds the columns of SEARCH and CYCLE to the first term of a recursive query.
func (c *cte) startTracking(s *scope) error {
	c.width = len(c.result.names)
	if search := c.tree.GetSearchClause(); search != nil {
		t := tracker{names: []string{search.GetSearchSeqColumn()}, values: s.pathTo}
		if search.GetSearchBreadthFirst() {
			t.values = s.levelOf
		}
		if err := c.track(t, search.GetSearchColList()); err != nil {
			return err
		}
	}
	cycle := c.tree.GetCycleClause()
	if cycle == nil {
		return nil
	}
	t, err := s.cycleTracker(cycle)
	if err != nil {
		return err
	}
	return c.track(t, cycle.GetCycleColList())
}

func (c *cte) track(t tracker, keys []*pg.Node) error {
	var values []*expr.Node
	for _, name := range stringsOf(keys) {
		at := slices.Index(c.result.names[:c.width], name)
		if at < 0 {
			return sqlerr.New(sqlerr.SyntaxError, "column %q of SEARCH or CYCLE is not in the WITH query's column list", name).At(c.tree.GetLocation())
		} else if slices.Contains(t.keys, at) {
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q of SEARCH or CYCLE is specified more than once", name).At(c.tree.GetLocation())
		}
		t.keys, values = append(t.keys, at), append(values, c.result.Targets[at])
	}
	for _, name := range t.names {
		if slices.Contains(c.result.names, name) {
			return sqlerr.New(sqlerr.SyntaxError, "column name %q is already used in the WITH query", name).At(c.tree.GetLocation())
		}
		c.result.names = append(c.result.names, name)
	}
	if err := checkTrackable(values); err != nil {
		return err
	}
	added, err := t.values(values, nil)
	c.trackers, c.result.Targets = append(c.trackers, t), append(c.result.Targets, added...)
	return err
}

// checkTrackable makes sure that a term's keys can be computed a second time.
func checkTrackable(keys []*expr.Node) error {
	if slices.ContainsFunc(keys, (*expr.Node).IsVolatile) {
		return sqlerr.Unsupported("SEARCH or CYCLE on a volatile column is not supported")
	}
	return checkComparable("equality", keys...)
}

// continueTracking adds the same columns to the recursive term.
func (c *cte) continueTracking(s *scope, step *plan.Select) error {
	if c.trackers == nil || c.selfUse == nil {
		return nil
	} else if len(step.Targets) != c.width {
		return sqlerr.New(sqlerr.SyntaxError, "each UNION query must have the same number of columns")
	} else if !step.IsRowwise() || step.IsLimited() || step.From == nil || !slices.Contains(step.From.Defines(), c.selfUse.Columns[0]) {
		return sqlerr.Unsupported("with SEARCH or CYCLE, the recursive term must be a plain SELECT that has %s in its own FROM", c.Name).At(c.tree.GetLocation())
	}
	for _, t := range c.trackers {
		keys := make([]*expr.Node, len(t.keys))
		for i, at := range t.keys {
			pair, _, err := s.unify("UNION", []*expr.Node{c.result.Targets[at], step.Targets[at]})
			if err != nil {
				return err
			}
			keys[i] = pair[1]
		}
		before := c.selfUse.Columns[len(step.Targets):]
		added, err := t.values(keys, before)
		if err == nil {
			err = checkTrackable(keys)
		}
		if err != nil {
			return err
		}
		if step.Targets = append(step.Targets, added...); t.goesOn != nil {
			condition, err := t.goesOn(before)
			if err != nil {
				return err
			}
			step.Filter = expr.AllOf(append([]*expr.Node{condition}, expr.Conjuncts(step.Filter)...))
		}
	}
	return nil
}

// pathTo is the array of the keys of a row and of all before it.
func (s *scope) pathTo(keys, before []*expr.Node) ([]*expr.Node, error) {
	records, _ := pgtypes.Record.Array()
	path := expr.Array(records, []*expr.Node{anonymousRow(keys)})
	if before == nil {
		return []*expr.Node{path}, nil
	}
	path, err := s.operator("||", -1, before[0], path)
	return []*expr.Node{path}, err
}

// levelOf is a record of the number of rows before a row, and of its keys.
func (s *scope) levelOf(keys, before []*expr.Node) (_ []*expr.Node, err error) {
	level := expr.Constant(pgtypes.Int8, pgtypes.Value{})
	if before != nil {
		previous := expr.FieldOf(before[0], 0, pgtypes.Field{Name: "f1", Type: pgtypes.Int8})
		if level, err = s.operator("+", -1, previous, expr.Constant(pgtypes.Int8, pgtypes.Value{Int: 1})); err != nil {
			return nil, err
		}
	}
	return []*expr.Node{anonymousRow(append([]*expr.Node{level}, keys...))}, nil
}

func (s *scope) cycleTracker(cycle *pg.CTECycleClause) (tracker, error) {
	marks, t, err := s.alike("CYCLE", []*pg.Node{cycle.GetCycleMarkValue(), cycle.GetCycleMarkDefault()})
	return tracker{
		names:  []string{cycle.GetCycleMarkColumn(), cycle.GetCyclePathColumn()},
		goesOn: func(added []*expr.Node) (*expr.Node, error) { return s.operator("<>", -1, added[0], marks[0]) },
		values: func(keys, before []*expr.Node) ([]*expr.Node, error) {
			mark := marks[1]
			if before != nil {
				before = before[1:]
				isMet, err := s.quantified("=", -1, anonymousRow(keys), before[0], false)
				if err != nil {
					return nil, err
				}
				mark = &expr.Node{Kind: expr.Case, Type: t, Args: []*expr.Node{isMet, marks[0], marks[1]}, Location: -1}
			}
			path, err := s.pathTo(keys, before)
			return append([]*expr.Node{mark}, path...), err
		},
	}, err
}
