package bind

import (
	"crypto/sha256"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// maxTargets is PostgreSQL's MaxTupleAttributeNumber.
const maxTargets = 1664

// checkCount bounds a list in which each item is compared with those before it.
func checkCount(count int, what string) error {
	if count > maxTargets {
		return sqlerr.New(sqlerr.StatementTooComplex, "a query can have at most %d %s", maxTargets, what)
	}
	return nil
}

// boundQuery is a query with the names of its targets.
type boundQuery struct {
	*plan.Select
	names []string
}

// writtenTarget is an item of the select list, with its position.
type writtenTarget struct {
	shape [sha256.Size]byte
	at    int
}

// statementQuery binds the outermost query of a statement.
func (b *binder) statementQuery(stmt *pg.SelectStmt) (*plan.Select, []plan.Output, error) {
	query, err := b.bareScope("").typedQuery(stmt)
	if err != nil {
		return nil, nil, err
	}
	output := make([]plan.Output, len(query.Targets))
	for i, target := range query.Targets {
		info := b.describe(target)
		output[i] = plan.Output{Name: query.names[i], Type: target.Type, Table: info.table, Attribute: info.attribute}
	}
	return b.flattened(query.Select), output, nil
}

// typedQuery binds a query in a new scope, and takes its untyped targets for text.
func (s *scope) typedQuery(stmt *pg.SelectStmt) (boundQuery, error) {
	query, err := s.bindQuery(stmt)
	if err != nil {
		return query, err
	}
	return query, s.settleAll(query.Targets)
}

func (s *scope) settleAll(nodes []*expr.Node) (err error) {
	for i := 0; i < len(nodes) && err == nil; i++ {
		nodes[i], err = s.settled(nodes[i])
	}
	return err
}

// settled takes an untyped value for text.
func (s *scope) settled(n *expr.Node) (*expr.Node, error) {
	if n = s.refreshed(n); !n.Type.Is(pgtypes.Unknown) {
		return n, nil
	}
	return s.coerce(n, pgtypes.Text, expr.Implicit)
}

// bindQuery binds a query in a new scope.
func (s *scope) bindQuery(stmt *pg.SelectStmt) (query boundQuery, err error) {
	if err := refuse(feature{"SELECT INTO", stmt.GetIntoClause() != nil}); err != nil {
		return query, err
	}
	if err := s.with(stmt.GetWithClause()); err != nil {
		return query, err
	}
	s.windows = stmt.GetWindowClause()
	var names []string
	switch {
	case stmt.GetLarg() != nil:
		names, err = s.setOperation(stmt)
	case stmt.GetValuesLists() != nil:
		names, err = s.values(stmt.GetValuesLists())
	default:
		names, err = s.selectList(stmt)
	}
	if err != nil {
		return query, err
	}
	for _, step := range []func(*pg.SelectStmt, []string) error{s.orderBy, s.distinct, s.limit, s.checkWindows, s.groupBy} {
		if err := step(stmt, names); err != nil {
			return query, err
		}
	}
	s.extractSets()
	return boundQuery{Select: s.query, names: names}, s.locking(stmt)
}

func (s *scope) selectList(stmt *pg.SelectStmt) (names []string, err error) {
	if err := s.from(stmt.GetFromClause()); err != nil {
		return nil, err
	}
	for _, item := range stmt.GetTargetList() {
		columns, err := s.outputs(item.GetResTarget())
		if err != nil {
			return nil, err
		}
		for _, c := range columns {
			if len(columns) == 1 && c.value.IsVolatile() {
				s.volatile = append(s.volatile, writtenTarget{shape: shapeOf(item.GetResTarget().GetVal()), at: len(names)})
			}
			s.query.Targets, names = append(s.query.Targets, c.value), append(names, c.name)
		}
		if len(names) > maxTargets {
			return nil, sqlerr.New(sqlerr.TooManyColumns, "target lists can have at most %d entries", maxTargets)
		}
	}
	if s.query.Filter, err = s.clauseOf("WHERE", stmt.GetWhereClause(), pgtypes.Bool); err == nil {
		s.query.Filter, err = s.withStampBounds(s.query.Filter, s.query.From)
	}
	if err != nil || stmt.GetHavingClause() == nil {
		return names, err
	}
	s.grouping()
	if s.query.Having, err = s.argumentOf("HAVING", stmt.GetHavingClause(), pgtypes.Bool); err != nil {
		return nil, err
	}
	return names, s.checkScalar("HAVING", s.query.Having)
}

// clauseOf binds an optional expression in which aggregates are not allowed.
func (s *scope) clauseOf(clause string, node *pg.Node, t pgtypes.Type) (*expr.Node, error) {
	if node == nil {
		return nil, nil
	}
	defer s.within(clause)()
	return s.argumentOf(clause, node, t)
}

// constantClause is clauseOf where the query's own columns are not allowed either.
func (s *scope) constantClause(clause string, node *pg.Node, t pgtypes.Type) (*expr.Node, error) {
	n, err := s.clauseOf(clause, node, t)
	if err != nil {
		return nil, err
	}
	return n, s.checkConstant(clause, n)
}

func (s *scope) checkConstant(clause string, n *expr.Node) error {
	if column := s.findColumn(n, func(c columnInfo) bool { return c.depth == s.depth }); column != nil {
		return sqlerr.New(sqlerr.InvalidColumnReference, "argument of %s must not contain variables", clause).At(column.Location)
	}
	return nil
}

func (s *scope) limit(stmt *pg.SelectStmt, _ []string) (err error) {
	if s.query.Offset, err = s.constantClause("OFFSET", stmt.GetLimitOffset(), pgtypes.Int8); err != nil {
		return err
	}
	s.query.WithTies = stmt.GetLimitOption() == pg.LimitOption_LIMIT_OPTION_WITH_TIES
	if s.query.WithTies && stmt.GetLimitCount().GetAConst().GetIsnull() {
		return sqlerr.New(sqlerr.InvalidRowCountInLimit, "row count cannot be null in FETCH FIRST ... WITH TIES clause")
	}
	s.query.Limit, err = s.constantClause("LIMIT", stmt.GetLimitCount(), pgtypes.Int8)
	return err
}

func (s *scope) orderBy(stmt *pg.SelectStmt, names []string) (err error) {
	s.query.Order, err = s.sortKeys(stmt.GetSortClause(), func(node *pg.Node) (*expr.Node, error) {
		n, err := s.targetOrExpression("ORDER BY", node, names)
		if err == nil && stmt.GetLarg() != nil && n.Kind != expr.Column {
			return nil, sqlerr.Unsupported("invalid UNION/INTERSECT/EXCEPT ORDER BY clause").At(n.Location).
				WithDetail("Only result column names can be used, not expressions or functions.")
		}
		return n, err
	})
	return err
}

func (s *scope) sortKeys(items []*pg.Node, bind func(*pg.Node) (*expr.Node, error)) (keys []plan.SortKey, _ error) {
	for _, item := range items {
		by := item.GetSortBy()
		using := lastName(by.GetUseOp())
		if using != "" && using != "<" && using != ">" {
			return nil, sqlerr.New(sqlerr.WrongObjectType, "operator %s is not a valid ordering operator", using).At(by.GetLocation())
		}
		n, err := bind(by.GetNode())
		if err == nil {
			err = checkComparable("ordering", n)
		}
		if err != nil {
			return nil, err
		}
		key := direction(by)
		key.Value = n
		keys = append(keys, key)
	}
	return keys, checkCount(len(keys), "sort keys")
}

// direction returns a key without its value.
func direction(by *pg.SortBy) (key plan.SortKey) {
	key.Descending = by.GetSortbyDir() == pg.SortByDir_SORTBY_DESC || lastName(by.GetUseOp()) == ">"
	key.NullsFirst = by.GetSortbyNulls() == pg.SortByNulls_SORTBY_NULLS_FIRST || key.Descending && by.GetSortbyNulls() != pg.SortByNulls_SORTBY_NULLS_LAST
	return key
}

func checkComparable(kind string, nodes ...*expr.Node) error {
	for _, n := range nodes {
		if n.Type.Info().Comparator() == nil {
			return sqlerr.New(sqlerr.UndefinedFunction, "could not identify an %s operator for type %s", kind, n.Type).At(n.Location)
		}
	}
	return nil
}

// targetOrExpression takes a number as a position in the select list, and a bare name as an output column before a table's.
func (s *scope) targetOrExpression(clause string, node *pg.Node, names []string) (_ *expr.Node, err error) {
	at, targets := -1, s.query.Targets
	if constant := node.GetAConst(); constant != nil {
		if at = int(constant.GetIval().GetIval()) - 1; constant.GetIval() == nil {
			return nil, sqlerr.New(sqlerr.SyntaxError, "non-integer constant in %s", clause).At(constant.GetLocation())
		} else if at < 0 || at >= len(names) {
			return nil, sqlerr.New(sqlerr.InvalidColumnReference, "%s position %d is not in select list", clause, at+1).At(constant.GetLocation())
		}
	} else if ref := node.GetColumnRef(); len(ref.GetFields()) == 1 {
		_, name := splitName(ref.GetFields())
		at = slices.Index(names, name)
		for i, other := range names {
			if other == name && !expr.Equal(targets[i], targets[at]) {
				return nil, sqlerr.New(sqlerr.AmbiguousColumn, "%s %q is ambiguous", clause, name).At(ref.GetLocation())
			}
		}
	}
	if at < 0 && s.volatile != nil {
		shape := shapeOf(node)
		if i := slices.IndexFunc(s.volatile, func(target writtenTarget) bool { return target.shape == shape }); i >= 0 {
			at = s.volatile[i].at
		}
	}
	if at < 0 {
		return s.typed(node)
	}
	targets[at], err = s.settled(targets[at])
	return targets[at], err
}

func indexOf(nodes []*expr.Node, n *expr.Node) int {
	return slices.IndexFunc(nodes, func(other *expr.Node) bool { return expr.Equal(other, n) })
}

func (s *scope) distinct(stmt *pg.SelectStmt, names []string) error {
	query, items := s.query, stmt.GetDistinctClause()
	if len(items) == 0 {
		return nil
	} else if items[0].GetNode() == nil {
		if err := s.settleAll(query.Targets); err != nil {
			return err
		}
		for _, key := range query.Order {
			if indexOf(query.Targets, key.Value) < 0 {
				return sqlerr.New(sqlerr.InvalidColumnReference, "for SELECT DISTINCT, ORDER BY expressions must appear in select list").At(key.Value.Location)
			}
		}
		query.Distinct = slices.Clone(query.Targets)
		return checkComparable("equality", query.Distinct...)
	}
	if err := checkCount(len(items), "keys in DISTINCT ON"); err != nil {
		return err
	}
	for _, item := range items {
		n, err := s.targetOrExpression("DISTINCT ON", item, names)
		if err != nil {
			return err
		} else if indexOf(query.Distinct, n) < 0 {
			query.Distinct = append(query.Distinct, n)
		}
	}
	unsorted := slices.Clone(query.Distinct)
	for _, key := range query.Order {
		if at := indexOf(unsorted, key.Value); at >= 0 {
			unsorted = slices.Delete(unsorted, at, at+1)
		} else if len(unsorted) > 0 && indexOf(query.Distinct, key.Value) < 0 {
			return sqlerr.New(sqlerr.InvalidColumnReference, "SELECT DISTINCT ON expressions must match initial ORDER BY expressions").At(unsorted[0].Location)
		}
	}
	// PostgreSQL sorts to find these rows, and people rely on that order.
	for _, n := range unsorted {
		query.Order = append(query.Order, plan.SortKey{Value: n})
	}
	return checkComparable("equality", query.Distinct...)
}
