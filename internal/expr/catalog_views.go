package expr

import (
	"slices"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// ViewDefinition returns a query that would make the same view now. Where a relation has gained, lost or
// renamed columns since, that needs a subquery in its place.
func ViewDefinition(view *tabledef.View, current func(tabledef.Name) *tabledef.Table) string {
	var text strings.Builder
	done := 0
	for _, use := range view.Uses {
		if table := current(use.Relation); table != nil && !slices.EqualFunc(use.Columns, table.Columns, isSameColumn) {
			text.WriteString(view.Query[done:use.Start] + "(SELECT " + columnsAsSeen(use, table) + " FROM " + view.Query[use.Start:use.End] + ")")
			done = use.End
		}
	}
	text.WriteString(view.Query[done:])
	if !view.IsRelabelled {
		return " " + text.String() + ";"
	}
	names := make([]string, len(view.Columns))
	for i, column := range view.Columns {
		names[i] = Identifier(column.Name)
	}
	return " SELECT * FROM (" + text.String() + ") query (" + strings.Join(names, ", ") + ");"
}

func isSameColumn(used tabledef.UsedColumn, column tabledef.Column) bool {
	return used.Name == column.Name && used.Current() == column.Name
}

func columnsAsSeen(use tabledef.Use, table *tabledef.Table) string {
	items := make([]string, len(use.Columns))
	for i, column := range use.Columns {
		if items[i] = Identifier(column.Name); column.Unread && table.Position(column.Current()) < 0 {
			items[i] = "NULL AS " + items[i]
		} else if column.Current() != column.Name {
			items[i] = Identifier(column.Current()) + " AS " + items[i]
		}
	}
	return strings.Join(items, ", ")
}

func addViews(t table) {
	oid, text, boolean := pgtypes.OID, pgtypes.Text, pgtypes.Bool
	byOID := func(env *Env, args []value) (value, error) {
		definition, err := env.catalog().ViewDefinition(env.Context, oidOf(args[0]))
		return textOrNull(definition), err
	}
	for _, args := range []types{{oid}, {oid, boolean}, {oid, pgtypes.Int4}} {
		t.function("pg_get_viewdef", args, text, byOID)
	}
	for _, args := range []types{{text}, {text, boolean}} {
		t.function("pg_get_viewdef", args, text, func(env *Env, args []value) (value, error) {
			oid, err := env.Names.OIDOf(pgtypes.Regclass, args[0].Text)
			if err != nil {
				return pgtypes.Null, err
			}
			return byOID(env, []value{{Int: int64(oid)}})
		})
	}
	t.function("pg_relation_filepath", types{pgtypes.Regclass}, text, onRelation(func(_ *Env, table *tabledef.Summary, index *tabledef.Index, _ []value) (value, error) {
		return value{Text: table.Folder, Null: table.Folder == "" || index != nil}, nil
	}))
	t.function("pg_my_temp_schema", nil, oid, func(env *Env, _ []value) (value, error) {
		oid, _ := env.Names.OIDOf(pgtypes.Regnamespace, tabledef.TemporarySchema) // which fails until there is one
		return value{Int: int64(oid)}, nil
	})
}
