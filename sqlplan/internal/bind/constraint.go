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
	// parents is from findParents.
	parents map[*pg.Constraint]*tabledef.Table
}

func (e *tableEditor) formulas(clause string) *formulas {
	e.plan.Private = true // see pinLiterals
	return &formulas{env: e.env, parse: e.parse, table: e.table, clause: clause}
}

// addRules takes foreign keys last, since they may refer to the table's own keys.
func (e *tableEditor) addRules(constraints []*pg.Constraint, likes []likeness) (err error) {
	addAll := func(foreign bool) {
		for _, constraint := range constraints {
			if err == nil && (constraint.GetPktable() != nil) == foreign {
				err = e.addConstraint(constraint)
			}
		}
	}
	addAll(false)
	for i := 0; i < len(likes) && err == nil; i++ {
		err = e.copyRules(likes[i])
	}
	addAll(true)
	return err
}

func (e *tableEditor) errDuplicateConstraint(name string) error {
	return sqlerr.New(sqlerr.DuplicateObject, "constraint %q for relation %q already exists", name, e.table.Name.Table)
}

func (e *tableEditor) addConstraint(constraint *pg.Constraint) error {
	kind, name := constraint.GetContype(), constraint.GetConname()
	isKey := kind == pg.ConstrType_CONSTR_PRIMARY || kind == pg.ConstrType_CONSTR_UNIQUE
	switch {
	case constraint.GetDeferrable() && kind != pg.ConstrType_CONSTR_FOREIGN:
		return sqlerr.Unsupported("a DEFERRABLE constraint other than a foreign key is not supported")
	case isKey && e.table.HasIndex(name):
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", name)
	case e.table.HasConstraint(name):
		return e.errDuplicateConstraint(name)
	case isKey:
		return e.addKey(constraint)
	case kind == pg.ConstrType_CONSTR_CHECK:
		return e.addCheck(constraint)
	case kind == pg.ConstrType_CONSTR_FOREIGN:
		return e.addForeignKey(constraint)
	}
	return sqlerr.Unsupported("the constraint %s is not supported", strings.TrimPrefix(kind.String(), "CONSTR_")).At(constraint.GetLocation())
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
	return e.putKey(key)
}

// putKey names a key that has no name.
func (e *tableEditor) putKey(key tabledef.Key) error {
	if key.Primary && slices.ContainsFunc(e.table.Keys, func(other tabledef.Key) bool { return other.Primary }) {
		return sqlerr.New(sqlerr.InvalidTableDefinition, "multiple primary keys for table %q are not allowed", e.table.Name.Table)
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
		key.Name = e.chooseName(key.Columns, map[bool]string{false: "key", true: "idx"}[key.IsIndex])
	}
	e.table.Keys = append(e.table.Keys, key)
	return nil
}
