package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

func isSearchName(name *pg.RangeVar) bool {
	return strings.Index(name.GetRelname(), plan.SearchMark) > 0
}

// searchRelation binds "table/column" as a use of the table.
func (s *scope) searchRelation(name *pg.RangeVar) (plan.From, *entry, error) {
	tableName, _, _ := strings.Cut(name.GetRelname(), plan.SearchMark)
	relation, err := s.relation(&pg.RangeVar{Schemaname: name.GetSchemaname(), Relname: tableName, Location: name.GetLocation()})
	if err != nil {
		return nil, nil, err
	}
	key := plan.SearchedColumn(relation.Definition, name.GetRelname())
	if key < 0 {
		return nil, nil, sqlerr.New(sqlerr.UndefinedTable, "relation %q does not exist", nameOf(name)).At(name.GetLocation()).
			WithHint("A search relation is named after a table and one of its vector columns.")
	} else if s.definesView {
		return nil, nil, sqlerr.Unsupported("a search relation in a view is not supported").At(name.GetLocation())
	}
	relation.SearchKey, relation.Definition = &key, plan.WithSearch(relation.Definition, key)
	table, e := s.tableEntry(relation)
	e.alias, e.table = name.GetRelname(), nil
	for _, column := range table.Columns[len(table.Columns)-plan.SearchColumns:] {
		s.columns[column.Index].table, s.columns[column.Index].attribute = tabledef.Name{}, 0
	}
	return table, e, nil
}

func errSearchWritten(name *pg.RangeVar) error {
	return sqlerr.New(sqlerr.WrongObjectType, "%q is a search relation, and cannot be changed", name.GetRelname()).WithHint("Write to its table.")
}
