package bind

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func (s *scope) setOperation(stmt *pg.SelectStmt) ([]string, error) {
	left, err := s.inner().bindQuery(stmt.GetLarg())
	if err != nil {
		return nil, err
	}
	right, err := s.inner().bindQuery(stmt.GetRarg())
	if err != nil {
		return nil, err
	}
	return left.names, s.combine(stmt, left, right)
}

// combine makes this level's query the set operation of two bound ones.
func (s *scope) combine(stmt *pg.SelectStmt, left, right boundQuery) error {
	operation := &plan.SetOperation{Operator: strings.TrimPrefix(stmt.GetOp().String(), "SETOP_"), All: stmt.GetAll()}
	if len(left.Targets) != len(right.Targets) {
		return sqlerr.New(sqlerr.SyntaxError, "each %s query must have the same number of columns", operation.Operator)
	}
	e := &entry{}
	for i, name := range left.names {
		pair, t, err := s.unify(operation.Operator, []*expr.Node{left.Targets[i], right.Targets[i]})
		if err == nil && (!operation.All || operation.Operator != "UNION") {
			err = checkComparable("equality", pair[0])
		}
		if err != nil {
			return err
		}
		left.Targets[i], right.Targets[i] = pair[0], pair[1]
		operation.Columns = append(operation.Columns, s.define(e, name, t, columnInfo{fields: s.sharedFields(pair)}))
	}
	operation.Arms = []*plan.Select{s.flattened(left.Select)}
	if inner, ok := left.From.(*plan.SetOperation); ok && operation.Operator == "UNION" && inner.Operator == "UNION" && inner.All == operation.All &&
		left.With == nil && left.Order == nil && !left.IsLimited() && slices.Equal(left.Targets, inner.Columns) {
		operation.Arms = inner.Arms
	}
	operation.Arms = append(operation.Arms, s.flattened(right.Select))
	s.query.From, s.query.Targets, s.visible = operation, slices.Clone(operation.Columns), []*entry{e}
	return nil
}

func (s *scope) values(lists []*pg.Node) (names []string, _ error) {
	defer s.within("VALUES")()
	values, e := &plan.Values{}, &entry{alias: "*VALUES*"}
	for _, list := range lists {
		row, err := s.expressions(list.GetList().GetItems())
		if err != nil {
			return nil, err
		} else if values.Rows = append(values.Rows, row); len(row) != len(values.Rows[0]) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "VALUES lists must all be the same length")
		} else if len(row) > maxTargets {
			return nil, sqlerr.New(sqlerr.TooManyColumns, "VALUES lists can have at most %d entries", maxTargets)
		}
	}
	for i := range values.Rows[0] {
		cells := make([]*expr.Node, len(values.Rows))
		for j, row := range values.Rows {
			cells[j] = row[i]
		}
		cells, t, err := s.unify("VALUES", cells)
		if err != nil {
			return nil, err
		}
		for j, row := range values.Rows {
			row[i] = cells[j]
		}
		names = append(names, fmt.Sprintf("column%d", i+1))
		values.Columns = append(values.Columns, s.define(e, names[i], t, columnInfo{fields: s.sharedFields(cells)}))
	}
	s.query.From, s.query.Targets, s.visible = values, slices.Clone(values.Columns), []*entry{e}
	return names, nil
}
