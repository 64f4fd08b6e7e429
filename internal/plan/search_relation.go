package plan

import (
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// SearchMark joins a table and a vector column in the name of their search relation. No table's name can hold it.
const SearchMark = "/"

// MaxNameBytes is where PostgreSQL's grammar cuts a name.
const MaxNameBytes = tabledef.MaxNameBytes

// The columns of a search relation that follow those of its table.
const (
	SearchQuery = iota
	SearchQueryVector
	SearchK
	SearchMetric
	SearchAsOf
	SearchDistance
	SearchColumns
)

// SearchName returns the name of the search relation of a table's column, as a statement can spell it.
func SearchName(table, column string) string {
	name := table + SearchMark + column
	return strings.ToValidUTF8(name[:min(len(name), MaxNameBytes)], "")
}

// SearchedColumn returns the first vector column whose search relation has a name, or -1.
func SearchedColumn(table *tabledef.Table, name string) int {
	prefix, _, isMarked := strings.Cut(name, SearchMark)
	return slices.IndexFunc(table.Columns, func(column tabledef.Column) bool {
		return isMarked && table.View == nil && expr.TypeOf(column).IsVector() && SearchName(prefix, column.Name) == name
	})
}

// WithSearch returns a table with the columns that ask for, and answer, a search of a vector column.
// Where the table has one of their names, that name gains a leading underscore.
func WithSearch(table *tabledef.Table, key int) *tabledef.Table {
	extended := &tabledef.Table{Name: table.Name, Columns: slices.Grow(slices.Clip(table.Columns), SearchColumns)}
	for _, field := range [SearchColumns]pgtypes.Field{
		SearchQuery:       {Name: "query", Type: pgtypes.Text},
		SearchQueryVector: {Name: "query_vector", Type: expr.TypeOf(table.Columns[key])},
		SearchK:           {Name: "k", Type: pgtypes.Int4},
		SearchMetric:      {Name: "metric", Type: pgtypes.Text},
		SearchAsOf:        {Name: "as_of", Type: pgtypes.Text},
		SearchDistance:    {Name: "distance", Type: pgtypes.Float8},
	} {
		for table.Position(field.Name) >= 0 {
			field.Name = "_" + field.Name
		}
		extended.Columns = append(extended.Columns, tabledef.Column{Name: field.Name, TypeOID: field.Type.OID, TypeMod: field.Type.Mod})
	}
	return extended
}
