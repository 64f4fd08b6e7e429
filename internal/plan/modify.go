package plan

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// WithAddress returns a table with a further column, which tells where each row lies.
func WithAddress(table *tabledef.Table) *tabledef.Table {
	extended := *table
	extended.Columns = append(slices.Clone(table.Columns), tabledef.Column{Name: "address", TypeOID: pgtypes.Int8.OID, TypeMod: -1})
	return &extended
}

// WithTupleID returns a table that has its address with a last column, ctid.
func WithTupleID(addressed *tabledef.Table) *tabledef.Table {
	extended := *addressed
	extended.Columns = append(slices.Clip(addressed.Columns), tabledef.Column{Name: "ctid", TypeOID: pgtypes.TID.OID, TypeMod: -1})
	return &extended
}

// The first two values in a row of a Modify.
const (
	// ActionValue is the position in Actions of what to do, or NULL for nothing.
	ActionValue = iota
	// AddressValue is that of the row to update or delete.
	AddressValue
)

// Modify is INSERT, UPDATE, DELETE or MERGE. It takes an action for each of some rows.
type Modify struct {
	// Tag is the command tag, without its count.
	Tag string
	// Target is Addressed unless all actions insert.
	Target *Relation
	// Query gives the rows. Without one, Rows holds their expressions.
	Query   *Select
	Rows    [][]*expr.Node
	Actions []Action
	// RefusesRepeats makes it an error to reach a row of the table twice. Otherwise the first time counts.
	RefusesRepeats bool
	OnConflict     *OnConflict
}

// OnConflict says what an inserted row does to one with the same value of some keys.
type OnConflict struct {
	// Keys holds positions in the table's Keys.
	Keys []int
	// Updates is set if the query has already found all such rows. Otherwise the new row is passed over.
	Updates bool
	// Lookup gives the same rows as the query, without the engine. It may be nil.
	Lookup *Lookup
}

// Lookup finds the match of each row of a VALUES list by the first of the conflict's keys.
type Lookup struct {
	Rows [][]*expr.Node
	// Proposed makes a whole row of the table from one of Rows.
	Proposed []*expr.Node
	// Targets makes a row of the Modify. Its columns count the match with its address, all NULL
	// if there is none, and then the proposed row.
	Targets []*expr.Node
	// Reads holds the columns of the match that Targets needs.
	Reads []int
}

// ActionKind is what happens to a row.
type ActionKind uint8

// The kinds of action.
const (
	InsertRow ActionKind = iota
	UpdateRow
	DeleteRow
)

// Action is one way to change a row.
type Action struct {
	Kind ActionKind
	// Columns take the row's values from position First on, which have their types.
	Columns []int
	First   int
	// Returning holds expressions whose columns count the row's values. For an insert, the table's new row comes before those.
	Returning []*expr.Node
}

// Truncate deletes all rows of some tables.
type Truncate struct {
	Tables []*Relation
	// Restarts is RESTART IDENTITY.
	Restarts bool
	Cascade  bool
}
