package write

import (
	"context"
	"slices"

	"lancegate/internal/catalog"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// editRules adds to a table's rules, or changes its defaults and NOT NULLs, once the rows that it has are known to fit.
func (t *Transaction) editRules(ctx context.Context, table *touchedTable, action *plan.EditRules) error {
	before, edited := table.change.Definition, table.change.Definition.Clone()
	if err := action.Edit(edited); err != nil {
		return err
	}
	seen, err := t.preview(ctx, table)
	if err != nil {
		return err
	}
	added := additions(before, edited)
	for _, key := range added.Keys {
		if seen.HasIndex(key.Name) {
			return catalog.ErrDuplicate(key.Name)
		}
	}
	var linked []string
	if edited.Rules, linked, err = t.linkNew(ctx, before.Name, edited.Rules); err != nil {
		return err
	}
	isStricter := len(added.Keys)+len(added.Checks)+len(linked) > 0 || slices.ContainsFunc(added.Columns, func(c tabledef.Column) bool { return c.NotNull })
	if err := t.checkExisting(ctx, seen, added); err != nil {
		return err
	} else if err := table.alter(ctx, func() error { return table.change.SetRules(edited, isStricter) }); err != nil {
		return err
	}
	for _, id := range linked {
		t.references.audit(id)
		if l, err := t.link(ctx, id); l == nil {
			return err
		} else if err := t.forbidOrphans(ctx, l, nil, errNoParent); err != nil {
			return err
		}
	}
	return nil
}

// additions returns a table with only the keys, checks and NOT NULLs that an edit has added.
func additions(before, edited *tabledef.Table) *tabledef.Table {
	added := edited.Clone()
	added.Keys, added.Checks = added.Keys[len(before.Keys):], added.Checks[len(before.Checks):]
	for i, column := range before.Columns {
		added.Columns[i].NotNull = added.Columns[i].NotNull && !column.NotNull
	}
	return added
}

// checkExisting holds the rows of a table to some additions.
func (t *Transaction) checkExisting(ctx context.Context, seen *lance.Source, added *tabledef.Table) error {
	checks, err := t.newChecker(ctx, added)
	if err != nil {
		return err
	}
	columns := slices.DeleteFunc(added.All(), func(column int) bool { return !added.Columns[column].NotNull && !checks.reads(column) })
	if len(columns)+len(added.Checks) > 0 {
		err = seen.EachLiveRow(ctx, columns, func(row []pgtypes.Value) error {
			for _, at := range columns {
				if column := added.Columns[at]; column.NotNull && row[at].Null {
					return sqlerr.New(sqlerr.NotNullViolation, "column %q of relation %q contains null values", column.Name, added.Name.Table)
				}
			}
			broken, err := checks.broken(row)
			if broken != nil {
				return sqlerr.New(sqlerr.CheckViolation, "check constraint %q of relation %q is violated by some row", broken.Name, added.Name.Table)
			}
			return err
		})
	}
	for i := 0; i < len(added.Keys) && err == nil; i++ {
		err = checkDistinct(ctx, seen, added.Keys[i])
	}
	return err
}

func checkDistinct(ctx context.Context, seen *lance.Source, key tabledef.Key) error {
	met := lance.HashSet{}
	return seen.EachKeyed(ctx, key, nil, func(row lance.KeyedRow) error {
		if _, isRepeat := met[row.Hash]; !isRepeat {
			met[row.Hash] = struct{}{}
			return nil
		}
		return withRow(ctx, seen, key.Columns, row.Address, func(values []pgtypes.Value) error {
			return sqlerr.New(sqlerr.UniqueViolation, "could not create unique index %q", key.Name).
				WithDetail("Key %s is duplicated.", describeValues(seen.Definition(), key.Columns, values, "="))
		})
	})
}

func (t *Transaction) dropConstraint(ctx context.Context, table *touchedTable, action *plan.DropConstraint, notify Notify) error {
	name, edited := action.Name, table.change.Definition.Clone()
	if !edited.HasConstraint(name) {
		return tolerate(sqlerr.New(sqlerr.UndefinedObject, "constraint %q of relation %q does not exist", name, edited.Name.Table), action.IfExists, notify)
	}
	edited.Keys = slices.DeleteFunc(edited.Keys, func(key tabledef.Key) bool { return key.Name == name && !key.IsIndex })
	edited.Checks = slices.DeleteFunc(edited.Checks, func(check tabledef.Check) bool { return check.Name == name })
	edited.ForeignKeys = slices.DeleteFunc(edited.ForeignKeys, func(key tabledef.ForeignKey) bool { return key.Name == name })
	return t.losingRules(ctx, table, "constraint "+name+" on table "+edited.Name.Table, action.Cascade, notify, func() error {
		return table.change.SetRules(edited, false)
	})
}

// DeclareIndex adds a key or an ordinary index, and builds that if Lance has a format for it.
func (t *Transaction) DeclareIndex(ctx context.Context, command *plan.DeclareIndex, notify Notify) error {
	definition := command.On.Definition
	seen, err := t.rowsOf(ctx, definition)
	if err != nil {
		return err
	} else if definition.HasIndex(command.Name) || seen.HasIndex(command.Name) {
		return tolerate(catalog.ErrDuplicate(command.Name), command.IfNotExists, notify)
	}
	table, err := t.editAsPlanned(ctx, definition)
	if err != nil {
		return err
	} else if err := t.editRules(ctx, table, &command.EditRules); err != nil || command.Notice == "" {
		return err
	}
	if seen, err = t.preview(ctx, table); err != nil {
		return err
	}
	table.preview = nil
	isBuilt, err := table.change.BuildScalar(ctx, seen, command.Name)
	if !isBuilt {
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "%s", command.Notice))
	}
	return err
}

// dropDeclared removes a key or the declaration of an index.
func (t *Transaction) dropDeclared(ctx context.Context, table *touchedTable, name string, cascade bool, notify Notify) error {
	edited := table.change.Definition.Clone()
	if at := edited.KeyNamed(name); at >= 0 && !edited.Keys[at].IsIndex {
		return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop index %[1]s because constraint %[1]s on table %[2]s requires it", name, edited.Name.Table).
			WithHint("You can drop constraint %s on table %s instead.", name, edited.Name.Table)
	}
	edited.Keys = slices.DeleteFunc(edited.Keys, func(key tabledef.Key) bool { return key.Name == name })
	edited.Declared = slices.DeleteFunc(edited.Declared, func(index tabledef.Declaration) bool { return index.Name == name })
	return table.alter(ctx, func() error {
		return t.losingRules(ctx, table, "index "+name, cascade, notify, func() error { return table.change.SetRules(edited, false) })
	})
}
