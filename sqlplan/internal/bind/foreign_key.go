package bind

import (
	"cmp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

var reactions = map[string]tabledef.Reaction{"a": tabledef.NoAction, "r": tabledef.Restrict, "c": tabledef.Cascade, "n": tabledef.SetNull}

// findParents looks up the tables that some constraints of a table refer to. The table itself, which may not exist yet, is left out.
func (b *binder) findParents(child tabledef.Name, constraints []*pg.Constraint) (map[*pg.Constraint]*tabledef.Table, error) {
	parents := map[*pg.Constraint]*tabledef.Table{}
	for _, constraint := range constraints {
		if constraint.GetPktable() == nil {
			continue
		}
		named := nameOf(constraint.GetPktable())
		if named.Table == child.Table && (named.Schema == child.Schema || named.Schema == "" && child.Schema == tabledef.TemporarySchema) {
			continue
		}
		parent, err := b.target(constraint.GetPktable())
		if sqlerr.Is(err, sqlerr.UndefinedTable) && named.Table == child.Table && (named.Schema == "" || child.Schema == "") {
			continue
		} else if err != nil {
			return nil, err
		}
		parents[constraint] = parent.Definition
	}
	return parents, nil
}

func (e *tableEditor) addForeignKey(constraint *pg.Constraint) error {
	key := tabledef.ForeignKey{Reference: tabledef.Reference{
		OnDelete: reactions[constraint.GetFkDelAction()], OnUpdate: reactions[constraint.GetFkUpdAction()],
		IsDeferrable: constraint.GetDeferrable(), IsDeferred: constraint.GetInitdeferred(),
	}}
	err := refuse(
		feature{"SET DEFAULT in a foreign key", key.OnDelete == "" || key.OnUpdate == ""},
		feature{"SET NULL with a list of columns", constraint.GetFkDelSetCols() != nil}, feature{"MATCH FULL", constraint.GetFkMatchtype() == "f"},
	)
	if err == nil {
		key.Columns, err = columnsOf(e.table, stringsOf(slices.Concat(constraint.GetFkAttrs(), constraint.GetKeys())))
	}
	if err != nil {
		return err
	}
	parent := e.table
	if other := e.parents[constraint]; other != nil && other.Name != e.table.Name {
		parent, key.Parent = other, other.Name
	}
	target, columns, err := referencedKey(parent, stringsOf(constraint.GetPkAttrs()))
	if err != nil {
		return err
	} else if len(columns) != len(key.Columns) {
		return sqlerr.New(sqlerr.InvalidForeignKey, "number of referencing and referenced columns for foreign key disagree")
	}
	key.Name, key.Key = cmp.Or(constraint.GetConname(), e.chooseName(key.Columns, "fkey")), target.Name
	for i, column := range columns {
		key.Positions = append(key.Positions, slices.Index(target.Columns, column))
		if err := checkMatchable(key.Name, e.table.Columns[key.Columns[i]], parent.Columns[column]); err != nil {
			return err
		}
	}
	e.table.ForeignKeys = append(e.table.ForeignKeys, key)
	return nil
}

// referencedKey finds the key with some columns, or without any the primary one. It returns the columns in the order given.
func referencedKey(parent *tabledef.Table, names []string) (_ tabledef.Key, columns []int, _ error) {
	columns, err := columnsOf(parent, names)
	if err != nil {
		return tabledef.Key{}, nil, err
	}
	for _, key := range parent.Keys {
		if len(names) == 0 && key.Primary {
			return key, key.Columns, nil
		} else if len(names) > 0 && slices.Equal(union(key.Columns, nil), union(columns, nil)) {
			return key, columns, nil
		}
	}
	if len(names) == 0 {
		return tabledef.Key{}, nil, sqlerr.New(sqlerr.UndefinedObject, "there is no primary key for referenced table %q", parent.Name.Table)
	}
	return tabledef.Key{}, nil, sqlerr.New(sqlerr.InvalidForeignKey, "there is no unique constraint matching given keys for referenced table %q", parent.Name.Table)
}

// checkMatchable admits the pairs of types whose equal values have equal keys.
func checkMatchable(constraint string, child, parent tabledef.Column) error {
	from, to := expr.TypeOf(child).Bare(), expr.TypeOf(parent).Bare()
	within := func(family ...pgtypes.Type) bool { return slices.Contains(family, from) && slices.Contains(family, to) }
	switch {
	case from == to, within(pgtypes.Int2, pgtypes.Int4, pgtypes.Int8), within(pgtypes.Text, pgtypes.Varchar):
		return nil
	case expr.CanCast(from, to, expr.Implicit), from.Info().Category == 'D' && to.Info().Category == 'D', within(pgtypes.Float4, pgtypes.Float8):
		return sqlerr.Unsupported("a foreign key from %s to %s is not supported", from, to).WithHint("Give both columns one type.")
	}
	return sqlerr.New(sqlerr.DatatypeMismatch, "foreign key constraint %q cannot be implemented", constraint).
		WithDetail("Key columns %q and %q are of incompatible types: %s and %s.", child.Name, parent.Name, from, to)
}
