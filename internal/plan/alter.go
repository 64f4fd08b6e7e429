package plan

import "lancegate/internal/tabledef"

// ObjectKind is the word for a kind of thing in the catalog.
type ObjectKind string

// The kinds.
const (
	TableObject  ObjectKind = "table"
	ViewObject   ObjectKind = "view"
	IndexObject  ObjectKind = "index"
	SchemaObject ObjectKind = "schema"
)

// Drop removes things of one kind. The name of a schema stands in place of a table's.
type Drop struct {
	Kind              ObjectKind
	Names             []tabledef.Name
	IfExists, Cascade bool
}

// CreateView makes a view.
type CreateView struct {
	Name    tabledef.Name
	View    *tabledef.View
	Replace bool
}

// CreateSchema makes a schema.
type CreateSchema struct {
	Name        string
	IfNotExists bool
}

// RenameSchema is ALTER SCHEMA ... RENAME.
type RenameSchema struct {
	From, To string
}

// Altered names the relation of an ALTER, which is looked up when the statement runs.
type Altered struct {
	Name                 tabledef.Name
	IfExists, MustBeView bool
}

// Tag returns the command tag.
func (a Altered) Tag() string {
	if a.MustBeView {
		return "ALTER VIEW"
	}
	return "ALTER TABLE"
}

// Rename changes the parts of a relation's name that To has.
type Rename struct {
	Altered
	To tabledef.Name
}

// RenameColumn renames a column of a table or a view.
type RenameColumn struct {
	Altered
	From, To string
}

// AlterTable changes a table's definition.
type AlterTable struct {
	Altered
	// Actions holds pointers to this package's types, such as AddColumn.
	Actions []any
}

// AddColumn is an action of AlterTable.
type AddColumn struct {
	Column      tabledef.Column
	Constraints []*EditRules
	IfNotExists bool
}

// SetIndependentCovering is an action of AlterTable.
type SetIndependentCovering struct {
	IsOn bool
}

// DropColumn is an action of AlterTable.
type DropColumn struct {
	Name              string
	IfExists, Cascade bool
}

// Comment is on a relation, or if that is nil on a schema. An empty Text removes it.
type Comment struct {
	On     *Relation
	Schema string
	// Column is -1 for the relation itself.
	Column int
	Text   string
}

// DiscardTemporary drops the session's temporary tables.
type DiscardTemporary struct{}

// SetOptions is ALTER TABLE ... SET (...) for the options that only the table's format can judge.
type SetOptions struct {
	Values map[string]string
}
