package plan

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// History is a call of as_of() or changes(). An end is nil, or is a text, a bigint or a timestamptz
// that is the same throughout the statement.
type History struct {
	After, Through *expr.Node
	IsChanges      bool
	// WithDeleted adds the rows that were deleted, and the column of WithDeleted.
	WithDeleted bool
}

// WithDeleted returns a table with a last column that tells the deleted rows of changes() from the others.
func WithDeleted(table *tabledef.Table) *tabledef.Table {
	extended := *table
	extended.Columns = append(slices.Clip(table.Columns), tabledef.Column{Name: "_deleted", TypeOID: pgtypes.Bool.OID, TypeMod: -1})
	return &extended
}

// Stamps holds the hidden columns that say when a row of a Lance table was written.
var Stamps = []pgtypes.Field{
	{Name: "_row_created_at_version", Type: pgtypes.Int8}, {Name: "_row_last_updated_at_version", Type: pgtypes.Int8}, {Name: "_commit_time", Type: pgtypes.Timestamptz},
}

// StampsOffset is how many places lie between a table's own columns and its Stamps: those of its address and its ctid.
const StampsOffset = 2

// WithStamps returns a table with its Stamps. The places before them have no names, and are read only where a relation is Addressed.
func WithStamps(table *tabledef.Table) *tabledef.Table {
	extended := *WithTupleID(WithAddress(table))
	for i := range StampsOffset {
		extended.Columns[len(table.Columns)+i].Name = ""
	}
	for _, stamp := range Stamps {
		extended.Columns = append(extended.Columns, tabledef.Column{Name: stamp.Name, TypeOID: stamp.Type.OID, TypeMod: -1})
	}
	return &extended
}
