package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

const lanceSearch = "lance_search"

// lanceSearchCall returns the call if it is all of a FROM item, and otherwise nil.
func lanceSearchCall(node *pg.RangeFunction) *pg.FuncCall {
	call := node.GetFunctions()[0].GetList().GetItems()[0].GetFuncCall()
	if len(node.GetFunctions()) > 1 || node.GetOrdinality() || node.GetColdeflist() != nil || lastName(call.GetFuncname()) != lanceSearch {
		return nil
	}
	return call
}

// lanceSearch binds the call as a table, so that it is asked only for the columns that the statement uses.
func (s *scope) lanceSearch(call *pg.FuncCall) (plan.From, *entry, error) {
	misuse := sqlerr.New(sqlerr.InvalidParameterValue, "%s takes the name of a table as a literal, and a literal or parameter of type bytea", lanceSearch).At(call.GetLocation())
	if len(call.GetArgs()) != 2 || optionText(call.GetArgs()[0]) == "" {
		return nil, nil, misuse
	}
	name, err := tabledef.ParseName(optionText(call.GetArgs()[0]))
	if err != nil {
		return nil, nil, err
	}
	relation, err := s.relation(&pg.RangeVar{Schemaname: name.Schema, Relname: name.Table, Location: call.GetLocation()})
	if err == nil {
		relation.Search, err = s.clauseOf(lanceSearch, call.GetArgs()[1], pgtypes.Bytea)
	}
	switch {
	case err != nil:
		return nil, nil, err
	case relation.Definition.View != nil:
		return nil, nil, sqlerr.New(sqlerr.WrongObjectType, "%q is not a table", name.Table)
	case !relation.Search.IsConstant() || relation.Search.Find(func(n *expr.Node) bool { return n.Kind == expr.Subquery }) != nil:
		return nil, nil, misuse
	}
	relation.Definition = plan.WithDistance(relation.Definition)
	table, e := s.tableEntry(relation)
	e.alias, e.schema, e.table = lanceSearch, "", nil
	s.columns[table.Columns[len(table.Columns)-1].Index].table = tabledef.Name{}
	return table, e, nil
}
