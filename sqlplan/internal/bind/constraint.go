package bind

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// tableEditor adds rules to a definition of its own.
type tableEditor struct {
	*binder
	table *tabledef.Table
}

func (e *tableEditor) formulas(clause string) *formulas {
	e.plan.Private = true // see pinLiterals
	return &formulas{env: e.env, parse: e.parse, table: e.table, clause: clause}
}

// addConstraints takes foreign keys last, since they may refer to the table's own keys.
func (e *tableEditor) addConstraints(constraints []*pg.Constraint) error {
	for _, isLast := range []bool{false, true} {
		for _, constraint := range constraints {
			if (constraint.GetContype() == pg.ConstrType_CONSTR_FOREIGN) != isLast {
				continue
			} else if err := e.addConstraint(constraint); err != nil {
				return err
			}
		}
	}
	return nil
}

func (e *tableEditor) addConstraint(constraint *pg.Constraint) error {
	kind, name := constraint.GetContype(), constraint.GetConname()
	isKey := kind == pg.ConstrType_CONSTR_PRIMARY || kind == pg.ConstrType_CONSTR_UNIQUE
	switch {
	case constraint.GetDeferrable():
		return sqlerr.Unsupported("a DEFERRABLE constraint is not supported")
	case isKey && e.table.HasIndex(name):
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
	case e.table.HasConstraint(name):
		return sqlerr.New(sqlerr.DuplicateObject, "constraint %q for relation %q already exists", name, e.table.Name.Table)
	case isKey:
		return e.addKey(constraint)
	case kind == pg.ConstrType_CONSTR_CHECK:
		return e.addCheck(constraint)
	}
	shown := strings.NewReplacer("CONSTR_", "", "ATTR_", "", "FOREIGN", "FOREIGN KEY").Replace(kind.String())
	return sqlerr.Unsupported("a %s constraint is not supported", shown).At(constraint.GetLocation())
}

// chooseName names a rule after the table and some columns.
func (e *tableEditor) chooseName(columns []int, label string) string {
	words := []string{e.table.Name.Table}
	for _, column := range columns {
		words = append(words, e.table.Columns[column].Name)
	}
	return tabledef.ChooseName(words, label, func(name string) bool { return e.table.HasConstraint(name) || e.table.HasIndex(name) })
}

func (e *tableEditor) addCheck(constraint *pg.Constraint) error {
	f := e.formulas(checkClause)
	condition, _, err := f.add(constraint.GetRawExpr(), true)
	named := f.columns
	if len(named) > 1 {
		named = nil
	}
	e.table.Checks = append(e.table.Checks, tabledef.Check{Name: cmp.Or(constraint.GetConname(), e.chooseName(named, "check")), Columns: f.columns, Condition: condition})
	return cmp.Or(err, refuse(feature{"NO INHERIT", constraint.GetIsNoInherit()}))
}

func (e *tableEditor) addKey(constraint *pg.Constraint) error {
	key := tabledef.Key{Name: constraint.GetConname(), Primary: constraint.GetContype() == pg.ConstrType_CONSTR_PRIMARY}
	if key.Primary && slices.ContainsFunc(e.table.Keys, func(other tabledef.Key) bool { return other.Primary }) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", e.table.Name.Table).At(constraint.GetLocation())
	}
	err := refuse(
		feature{"NULLS NOT DISTINCT", constraint.GetNullsNotDistinct()},
		feature{"INCLUDE, WITH or USING INDEX in a key", constraint.GetIncluding() != nil || constraint.GetOptions() != nil || constraint.GetIndexname() != ""},
	)
	if err == nil {
		key.Columns, err = columnsOf(e.table, stringsOf(constraint.GetKeys()))
	}
	if err != nil {
		return err
	}
	for _, at := range key.Columns {
		column := &e.table.Columns[at]
		if column.NotNull = column.NotNull || key.Primary; expr.TypeOf(*column).Info().Comparator() == nil {
			return sqlerr.New(sqlerr.UndefinedObject, "data type %s has no equality, and cannot be part of a key", expr.TypeOf(*column))
		}
	}
	if key.Name == "" && key.Primary {
		key.Name = e.chooseName(nil, "pkey")
	} else if key.Name == "" {
		key.Name = e.chooseName(key.Columns, "key")
	}
	e.table.Keys = append(e.table.Keys, key)
	return nil
}
