package write

import (
	"context"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// isOtherFormat reports whether a table is stored, and not by Lance.
func isOtherFormat(table *tabledef.Table) bool { return table.Format != "" }

// isReadOnly reports whether a table's format takes no write at all.
func isReadOnly(table *tabledef.Table) bool {
	return isOtherFormat(table) && table.Format != tabledef.HudiFormat
}

// errNotTaken is the error for a statement that a table's format does not take.
func errNotTaken(table *tabledef.Table) error {
	refusal := sqlerr.Unsupported("this statement is not supported on %s table %q", tabledef.FormatTitle(table.Format), table.Name.Table)
	if isReadOnly(table) {
		return refusal.WithHint("Such a table can only be read. CREATE TABLE ... AS copies it to a Lance table.")
	}
	return refusal.WithHint("A Hudi table that Lancegate has made takes INSERT, COPY and ALTER TABLE ... SET (meta_fields = ...). Any can be renamed or dropped.")
}

// errNotLance is the error for a name that no Lance table has, in a statement that needs one.
func (t *Transaction) errNotLance(ctx context.Context, name tabledef.Name) error {
	if definition, err := t.definition(ctx, name); err != nil {
		return err
	} else if definition != nil && isOtherFormat(definition) {
		return errNotTaken(definition)
	}
	return errNoRelation(name)
}
