package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// maxTargets is PostgreSQL's MaxTupleAttributeNumber.
const maxTargets = 1664

// scope binds the expressions of one query.
type scope struct {
	*binder
	outer *scope
	query *plan.Select
	alias string
	// clause names the part being bound if aggregates are not allowed there.
	clause string
	// ungrouped is the first column used outside an aggregate where aggregates are allowed.
	ungrouped *expr.Node
}

func (b *binder) selectStatement(stmt *pg.SelectStmt, outer *scope) (*plan.Select, []plan.Output, error) {
	if err := refuse(
		feature{"WITH", stmt.GetWithClause() != nil},
		feature{"UNION, INTERSECT or EXCEPT", stmt.GetLarg() != nil},
		feature{"VALUES as a query", stmt.GetValuesLists() != nil},
		feature{"SELECT DISTINCT", stmt.GetDistinctClause() != nil},
		feature{"SELECT INTO", stmt.GetIntoClause() != nil},
		feature{"a query over several tables", len(stmt.GetFromClause()) > 1},
		feature{"GROUP BY", stmt.GetGroupClause() != nil},
		feature{"HAVING", stmt.GetHavingClause() != nil},
		feature{"WINDOW", stmt.GetWindowClause() != nil},
		feature{"FOR UPDATE or FOR SHARE", stmt.GetLockingClause() != nil},
		feature{"FETCH ... WITH TIES", stmt.GetLimitOption() == pg.LimitOption_LIMIT_OPTION_WITH_TIES},
	); err != nil {
		return nil, nil, err
	}
	s := &scope{binder: b, outer: outer, query: &plan.Select{}}
	if err := s.from(stmt.GetFromClause()); err != nil {
		return nil, nil, err
	}
	output, err := s.targets(stmt.GetTargetList())
	if err != nil {
		return nil, nil, err
	}
	if s.query.Filter, err = s.clauseOf("WHERE", stmt.GetWhereClause(), pgtypes.Bool); err != nil {
		return nil, nil, err
	}
	if err := s.order(stmt.GetSortClause(), output); err != nil {
		return nil, nil, err
	}
	if s.query.Offset, err = s.rowCount("OFFSET", stmt.GetLimitOffset()); err != nil {
		return nil, nil, err
	}
	if s.query.Limit, err = s.rowCount("LIMIT", stmt.GetLimitCount()); err != nil {
		return nil, nil, err
	}
	if column := s.ungrouped; column != nil && s.query.Aggregates != nil {
		return nil, nil, sqlerr.New(sqlerr.GroupingError, `column "%s.%s" must appear in the GROUP BY clause or be used in an aggregate function`,
			s.alias, s.query.From.Definition.Columns[column.Index].Name).At(column.Location)
	}
	return s.query, output, nil
}

func (s *scope) from(items []*pg.Node) (err error) {
	if len(items) == 0 {
		return nil
	}
	table := items[0].GetRangeVar()
	if table == nil {
		return unsupportedNode(items[0])
	} else if table.GetAlias().GetColnames() != nil {
		return sqlerr.Unsupported("a list of column aliases is not supported")
	}
	s.alias = cmp.Or(table.GetAlias().GetAliasname(), table.GetRelname())
	s.query.From, err = s.relation(table)
	return err
}

func (s *scope) targets(items []*pg.Node) ([]plan.Output, error) {
	output := []plan.Output{}
	add := func(name string, n *expr.Node) {
		s.query.Targets, output = append(s.query.Targets, n), append(output, plan.Output{Name: name, Type: n.Type})
	}
	for _, item := range items {
		target := item.GetResTarget()
		if ref := target.GetVal().GetColumnRef(); ref != nil && ref.GetFields()[len(ref.GetFields())-1].GetAStar() != nil {
			if err := s.checkQualifier(ref); err != nil {
				return nil, err
			} else if s.query.From == nil {
				return nil, sqlerr.New(sqlerr.SyntaxError, "SELECT * with no tables specified is not valid").At(ref.GetLocation())
			}
			for i, column := range s.query.From.Definition.Columns {
				add(column.Name, s.columnAt(i, ref.GetLocation()))
			}
		} else if n, err := s.typed(target.GetVal()); err != nil {
			return nil, err
		} else {
			name, _ := outputName(target.GetVal())
			add(cmp.Or(target.GetName(), name, "?column?"), n)
		}
		if len(output) > maxTargets {
			return nil, sqlerr.New(sqlerr.TooManyColumns, "target lists can have at most %d entries", maxTargets)
		}
	}
	return output, nil
}

// outputName is PostgreSQL's FigureColname. A firm name survives a cast.
func outputName(node *pg.Node) (name string, firm bool) {
	switch node := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		_, name = splitName(node.ColumnRef.GetFields())
	case *pg.Node_FuncCall:
		_, name = splitName(node.FuncCall.GetFuncname())
	case *pg.Node_AIndirection:
		return outputName(node.AIndirection.GetArg())
	case *pg.Node_TypeCast:
		if name, firm = outputName(node.TypeCast.GetArg()); !firm {
			_, name = splitName(node.TypeCast.GetTypeName().GetNames())
		}
		return name, firm
	case *pg.Node_CaseExpr:
		if name, firm = outputName(node.CaseExpr.GetDefresult()); !firm {
			return "case", false
		}
	case *pg.Node_SubLink:
		target := node.SubLink.GetSubselect().GetSelectStmt().GetTargetList()[0].GetResTarget()
		name, _ = outputName(target.GetVal())
		name = cmp.Or(target.GetName(), name, "?column?")
	case *pg.Node_AArrayExpr:
		name = "array"
	case *pg.Node_CoalesceExpr:
		name = "coalesce"
	case *pg.Node_SqlvalueFunction:
		name = valueFunctionName(node.SqlvalueFunction)
	case *pg.Node_AExpr:
		if node.AExpr.GetKind() == pg.A_Expr_Kind_AEXPR_NULLIF {
			name = "nullif"
		}
	}
	return name, name != ""
}

// clauseOf binds an optional expression in which aggregates are not allowed.
func (s *scope) clauseOf(clause string, node *pg.Node, t pgtypes.Type) (*expr.Node, error) {
	if node == nil {
		return nil, nil
	}
	defer s.within(clause)()
	return s.argumentOf(clause, node, t)
}

func (s *scope) within(clause string) (restore func()) {
	previous := s.clause
	s.clause = clause
	return func() { s.clause = previous }
}

func (s *scope) rowCount(clause string, node *pg.Node) (*expr.Node, error) {
	n, err := s.clauseOf(clause, node, pgtypes.Int8)
	if column := n.Find(func(n *expr.Node) bool { return n.Kind == expr.Column }); column != nil {
		return nil, sqlerr.New(sqlerr.InvalidColumnReference, "argument of %s must not contain variables", clause).At(column.Location)
	}
	return n, err
}

func (s *scope) order(items []*pg.Node, output []plan.Output) error {
	for _, item := range items {
		by := item.GetSortBy()
		if by.GetUseOp() != nil {
			return sqlerr.Unsupported("ORDER BY ... USING is not supported")
		}
		n, err := s.sortValue(by.GetNode(), output)
		if err != nil {
			return err
		} else if n.Type.Info().Comparator() == nil {
			return sqlerr.New(sqlerr.UndefinedFunction, "could not identify an ordering operator for type %s", n.Type).At(n.Location)
		}
		key := plan.SortKey{Value: n, Descending: by.GetSortbyDir() == pg.SortByDir_SORTBY_DESC}
		key.NullsFirst = by.GetSortbyNulls() == pg.SortByNulls_SORTBY_NULLS_FIRST || key.Descending && by.GetSortbyNulls() != pg.SortByNulls_SORTBY_NULLS_LAST
		s.query.Order = append(s.query.Order, key)
	}
	return nil
}

// sortValue takes a number as a position in the select list, and a bare name as an output column before a table's.
func (s *scope) sortValue(node *pg.Node, output []plan.Output) (*expr.Node, error) {
	if constant := node.GetAConst(); constant != nil {
		position := int(constant.GetIval().GetIval())
		if constant.GetIval() == nil {
			return nil, sqlerr.New(sqlerr.SyntaxError, "non-integer constant in ORDER BY").At(constant.GetLocation())
		} else if position < 1 || position > len(output) {
			return nil, sqlerr.New(sqlerr.InvalidColumnReference, "ORDER BY position %d is not in select list", position).At(constant.GetLocation())
		}
		return s.query.Targets[position-1], nil
	}
	if ref := node.GetColumnRef(); len(ref.GetFields()) == 1 {
		_, name := splitName(ref.GetFields())
		if first := slices.IndexFunc(output, func(o plan.Output) bool { return o.Name == name }); first >= 0 {
			for i, other := range output {
				if other.Name == name && i != first && !expr.Equal(s.query.Targets[i], s.query.Targets[first]) {
					return nil, sqlerr.New(sqlerr.AmbiguousColumn, "ORDER BY %q is ambiguous", name).At(ref.GetLocation())
				}
			}
			return s.query.Targets[first], nil
		}
	}
	return s.typed(node)
}

func (b *binder) explain(stmt *pg.ExplainStmt) (*plan.Explain, error) {
	flags := map[string]bool{"costs": true, "timing": true}
	for _, item := range stmt.GetOptions() {
		var err error
		switch option := item.GetDefElem(); option.GetDefname() {
		case "analyze", "costs", "timing", "summary", "verbose", "buffers", "settings", "wal":
			flags[option.GetDefname()], err = booleanOption(option)
		case "format":
			format := optionText(option.GetArg())
			err = refuse(feature{"EXPLAIN in format " + format, format != "text"})
		default:
			err = sqlerr.New(sqlerr.SyntaxError, "unrecognized EXPLAIN option %q", option.GetDefname()).At(option.GetLocation())
		}
		if err != nil {
			return nil, err
		}
	}
	if stmt.GetQuery().GetSelectStmt() == nil {
		return nil, sqlerr.Unsupported("EXPLAIN of anything but a SELECT is not supported")
	}
	query, _, err := b.selectStatement(stmt.GetQuery().GetSelectStmt(), nil)
	summary, given := flags["summary"]
	b.plan.Output = []plan.Output{{Name: "QUERY PLAN", Type: pgtypes.Text}}
	return &plan.Explain{Query: query, Analyze: flags["analyze"], Costs: flags["costs"], Timing: flags["timing"], Summary: summary || !given && flags["analyze"]}, err
}
