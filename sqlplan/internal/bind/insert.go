package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

func (b *binder) insert(stmt *pg.InsertStmt) (*plan.Insert, error) {
	source := stmt.GetSelectStmt().GetSelectStmt()
	if err := refuse(
		feature{"WITH", stmt.GetWithClause() != nil || source.GetWithClause() != nil},
		feature{"INSERT ... SELECT", source != nil && source.GetValuesLists() == nil},
		feature{"ORDER BY or LIMIT after VALUES", source.GetSortClause() != nil || source.GetLimitCount() != nil || source.GetLimitOffset() != nil},
		feature{"ON CONFLICT", stmt.GetOnConflictClause() != nil},
		feature{"RETURNING", stmt.GetReturningList() != nil},
	); err != nil {
		return nil, err
	}
	into, err := b.target(stmt.GetRelation())
	if err != nil {
		return nil, err
	}
	var names []string
	for _, column := range stmt.GetCols() {
		if column.GetResTarget().GetIndirection() != nil {
			return nil, sqlerr.Unsupported("inserting into a part of a column is not supported")
		}
		names = append(names, column.GetResTarget().GetName())
	}
	insert := &plan.Insert{Into: into}
	if source == nil {
		insert.Rows = [][]*expr.Node{nil}
		return insert, nil
	}
	if insert.Columns, err = columnsOf(into.Definition, names); err != nil {
		return nil, err
	}
	width := len(source.GetValuesLists()[0].GetList().GetItems())
	if width > len(insert.Columns) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "INSERT has more expressions than target columns")
	} else if width < len(names) {
		return nil, sqlerr.New(sqlerr.SyntaxError, "INSERT has more target columns than expressions")
	}
	insert.Columns = insert.Columns[:width]
	s := b.bareScope("VALUES")
	for _, list := range source.GetValuesLists() {
		items := list.GetList().GetItems()
		if len(items) != width {
			return nil, sqlerr.New(sqlerr.SyntaxError, "VALUES lists must all be the same length")
		}
		row := make([]*expr.Node, width)
		for i, item := range items {
			if row[i], err = s.assigned(item, into.Definition.Columns[insert.Columns[i]]); err != nil {
				return nil, err
			}
		}
		insert.Rows = append(insert.Rows, row)
	}
	return insert, refuse(feature{"IN, ANY or ALL over a subquery in VALUES", slices.ContainsFunc(insert.Rows, func(row []*expr.Node) bool {
		return slices.ContainsFunc(row, b.plan.NeedsEngine)
	})})
}

func (s *scope) assigned(tree *pg.Node, column tabledef.Column) (*expr.Node, error) {
	t := expr.TypeOf(column)
	if tree.GetSetToDefault() != nil {
		return expr.Constant(t, pgtypes.Null), nil
	}
	n, err := s.expression(tree)
	if err != nil {
		return nil, err
	} else if !expr.CanCast(n.Type, t, expr.Assignment) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "column %q is of type %s but expression is of type %s", column.Name, t.Bare(), n.Type.Bare()).
			WithHint("You will need to rewrite or cast the expression.").At(n.Location)
	}
	return s.coerce(n, t, expr.Assignment)
}
