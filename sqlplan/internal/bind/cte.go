package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

type cteState uint8

const (
	// cteStarting is binding a part in which the query cannot use itself, and cteStepping its recursive term.
	cteStarting cteState = iota + 1
	cteStepping
	cteBound
)

// cte is a query of WITH while its statement is bound.
type cte struct {
	*plan.CTE
	tree  *pg.CommonTableExpr
	owner *scope
	state cteState
	// result holds the names and types of its columns.
	result boundQuery
	// selfUse is the use in its own recursive term.
	selfUse *plan.CTEUse
	// trackers holds its SEARCH and CYCLE clauses, and width is the number of columns before theirs.
	trackers []tracker
	width    int
}

func (s *scope) with(clause *pg.WithClause) error {
	if err := checkCount(len(clause.GetCtes()), "queries in WITH"); err != nil {
		return err
	}
	var all []*cte
	for _, item := range clause.GetCtes() {
		tree := item.GetCommonTableExpr()
		if slices.ContainsFunc(all, func(c *cte) bool { return c.Name == tree.GetCtename() }) {
			return sqlerr.New(sqlerr.DuplicateAlias, "WITH query name %q specified more than once", tree.GetCtename()).At(tree.GetLocation())
		} else if tree.GetCtequery().GetSelectStmt() == nil {
			return sqlerr.Unsupported("a statement that changes data in WITH is not supported")
		}
		all = append(all, &cte{CTE: &plan.CTE{Name: tree.GetCtename()}, tree: tree, owner: s})
	}
	for i, c := range all {
		if s.ctes = all[:i]; clause.GetRecursive() {
			s.ctes = all
		}
		if err := c.bind(clause.GetRecursive()); err != nil {
			return err
		}
	}
	s.ctes = all
	return nil
}

func (c *cte) bind(recursive bool) (err error) {
	if c.state == cteBound {
		return nil
	}
	c.state = cteStarting
	stmt, s := c.tree.GetCtequery().GetSelectStmt(), c.owner.inner()
	if recursive && isPlainUnion(stmt) {
		err = c.bindUnion(s, stmt)
	} else if c.result, err = s.typedQuery(stmt); err == nil {
		err = c.applyNames()
	}
	if err != nil {
		return err
	} else if c.Step == nil && (c.tree.GetSearchClause() != nil || c.tree.GetCycleClause() != nil) {
		return sqlerr.New(sqlerr.SyntaxError, "WITH query is not recursive").At(c.tree.GetLocation())
	}
	c.state, c.Query, c.owner.query.With = cteBound, s.flattened(c.result.Select), append(c.owner.query.With, c.CTE)
	c.Materialized = c.tree.GetCtematerialized() == pg.CTEMaterialize_CTEMaterializeAlways
	c.Query.Visit(func(n *expr.Node) { c.Materialized = c.Materialized || n.IsVolatile() })
	return nil
}

func isPlainUnion(stmt *pg.SelectStmt) bool {
	return stmt.GetOp() == pg.SetOperation_SETOP_UNION && stmt.GetSortClause() == nil && stmt.GetLimitCount() == nil && stmt.GetLimitOffset() == nil
}

func (c *cte) applyNames() error {
	given := stringsOf(c.tree.GetAliascolnames())
	if len(given) > len(c.result.names) {
		return sqlerr.New(sqlerr.InvalidColumnReference, "WITH query %q has %d columns available but %d columns specified",
			c.Name, len(c.result.names), len(given)).At(c.tree.GetLocation())
	}
	copy(c.result.names, given)
	return nil
}

// bindUnion binds a UNION whose right side may turn out to be recursive.
func (c *cte) bindUnion(s *scope, stmt *pg.SelectStmt) error {
	if err := s.with(stmt.GetWithClause()); err != nil {
		return err
	}
	start, err := s.inner().typedQuery(stmt.GetLarg())
	if c.result, c.state = start, cteStepping; err == nil {
		err = c.applyNames()
	}
	if err == nil {
		err = c.startTracking(s)
	}
	if err != nil {
		return err
	}
	start = c.result
	step, err := s.inner().bindQuery(stmt.GetRarg())
	if err == nil {
		err = c.continueTracking(s, step.Select)
	}
	if err != nil {
		return err
	}
	declared := typesOf(start.Targets)
	if err := s.combine(stmt, start, step); err != nil || c.selfUse == nil {
		c.result.Select = s.query
		return err
	}
	for i, target := range s.query.Targets {
		if target.Type != declared[i] && (declared[i].Mod >= 0 || !target.Type.Is(declared[i])) {
			return sqlerr.New(sqlerr.DatatypeMismatch, "recursive query %q column %d has type %s in non-recursive term but type %s overall",
				c.Name, i+1, declared[i], target.Type).WithHint("Cast the output of the non-recursive term to the correct type.")
		}
	}
	c.Step, c.All = step.Select, stmt.GetAll()
	if err := refuse(feature{"WITH in front of a recursive UNION", s.query.With != nil}); err != nil {
		return err
	} else if !readsInStep(step.Select, c.selfUse) {
		return sqlerr.New(sqlerr.InvalidRecursion,
			"recursive reference to query %q must not appear within a subquery, an outer join, an aggregate, INTERSECT or EXCEPT", c.Name).At(c.tree.GetLocation())
	}
	return nil
}

// readsInStep reports whether a recursive term reads its own query in a place where PostgreSQL allows that.
func readsInStep(query *plan.Select, use *plan.CTEUse) bool {
	var within func(from plan.From) bool
	within = func(from plan.From) bool {
		switch from := from.(type) {
		case *plan.CTEUse:
			return from == use || from.CTE != use.CTE && slices.Contains(query.With, from.CTE) && readsInStep(from.CTE.Query, use)
		case *plan.Derived:
			return readsInStep(from.Query, use)
		case *plan.Join:
			return !from.KeepsRight && within(from.Left) || !from.KeepsLeft && within(from.Right)
		case *plan.SetOperation:
			return from.Operator == "UNION" && slices.ContainsFunc(from.Arms, func(arm *plan.Select) bool { return readsInStep(arm, use) })
		}
		return false
	}
	return (query.Grouping == nil || query.Grouping.Aggregates == nil) && within(query.From)
}

func (s *scope) findCTE(name *pg.RangeVar) *cte {
	for level := s; level != nil && name.GetSchemaname() == ""; level = level.outer {
		if at := slices.IndexFunc(level.ctes, func(c *cte) bool { return c.Name == name.GetRelname() }); at >= 0 {
			return level.ctes[at]
		}
	}
	return nil
}

func (s *scope) useCTE(c *cte, location int32) (plan.From, *entry, error) {
	for level := s; level != c.owner; level = level.outer {
		level.borrowsCTE = true
	}
	use, e := &plan.CTEUse{CTE: c.CTE}, &entry{alias: c.Name}
	switch stmt := c.tree.GetCtequery().GetSelectStmt(); {
	case c.state == cteStarting && stmt.GetOp() == pg.SetOperation_SETOP_UNION && !isPlainUnion(stmt):
		return nil, nil, sqlerr.Unsupported("ORDER BY, LIMIT or OFFSET in a recursive query is not supported").At(location)
	case c.state == cteStarting:
		return nil, nil, sqlerr.New(sqlerr.InvalidRecursion, "recursive query %q does not have the form non-recursive-term UNION [ALL] recursive-term", c.Name).At(location)
	case c.state == cteStepping && c.selfUse != nil:
		return nil, nil, sqlerr.New(sqlerr.InvalidRecursion, "recursive reference to query %q must not appear more than once", c.Name).At(location)
	case c.state == cteStepping:
		c.selfUse = use
	default:
		if err := c.bind(true); err != nil {
			return nil, nil, err
		}
		c.Uses++
	}
	use.Columns = s.defineAll(e, c.result)
	for i := c.width; i < len(e.columns) && use == c.selfUse; i++ {
		e.columns[i].hidden = true
	}
	return use, e, nil
}
