// Package plan is bound statements as plain data: every name resolved and every expression typed.
// Plans never change, and sessions share them.
package plan

import (
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/knn"
)

// Plan is one bound statement.
type Plan struct {
	// Command is a pointer to one of this package's statement types.
	Command any
	Params  []pgtypes.Type
	// Output is nil for a statement that returns no rows.
	Output []Output
	// Relations holds what the plan assumes. It is stale once a name resolves to another definition.
	Relations []*Relation
	// Subqueries holds those of all expressions, each after the ones inside it.
	Subqueries []*Subquery
	// Private marks a plan that depends on a session's cursors or prepared statements, and is not shared.
	Private bool
	// LocksRows is set by FOR UPDATE and FOR SHARE.
	LocksRows bool
}

// Query returns the query of a statement that has one, or nil.
func (p *Plan) Query() *Select {
	switch command := p.Command.(type) {
	case *Select:
		return command
	case *Explain:
		return command.Query
	case *CopyTo:
		return command.Query
	case *Declare:
		return command.Query
	case *Modify:
		return command.Query
	case *CreateTable:
		return command.Query
	}
	return nil
}

// Names resolves what a statement mentions.
type Names interface {
	Table(name tabledef.Name) (*tabledef.Table, error)
	Cursor(name string) ([]Output, error)
	// Statement describes a prepared statement.
	Statement(name string) (params []pgtypes.Type, output []Output, err error)
}

// Output is a column of a result.
type Output struct {
	Name string
	Type pgtypes.Type
	// Table and Attribute, which counts from 1, are set where the column comes straight from a table.
	Table     tabledef.Name
	Attribute int
}

// SameOutput reports whether a client that was told of one result can read the other.
func SameOutput(a, b []Output) bool {
	return slices.EqualFunc(a, b, func(a, b Output) bool { return a.Name == b.Name && a.Type == b.Type })
}

// Relation is a use of a table.
type Relation struct {
	Name       tabledef.Name
	Definition *tabledef.Table
	// Position is the relation's index in Plan.Relations.
	Position int
	Location int32
	// Written marks a relation whose rows are not read: the table that the statement changes, or a view.
	Written bool
	// Addressed marks a table whose Definition is that of WithAddress, and Identified one that then has that of WithTupleID.
	Addressed, Identified bool
	// Search is nil unless the rows are those that a Lance query finds. Definition is then that of WithDistance.
	Search *expr.Node
	// SearchKey is the vector column of a search relation, and otherwise nil. Definition is then that of WithSearch.
	SearchKey *int
	// History is nil unless the rows are those of as_of() or changes().
	History *History
	// Stamped marks a table whose Definition is that of WithStamps, whether it is Addressed or not.
	Stamped bool
}

// Fits reports whether the plan holds for a table as the lake now has it.
func (r *Relation) Fits(current *tabledef.Table) bool {
	if r.History != nil && r.History.WithDeleted {
		current = WithDeleted(current)
	}
	if r.Stamped {
		current = WithStamps(current)
	} else if r.Identified {
		current = WithTupleID(WithAddress(current))
	} else if r.Addressed {
		current = WithAddress(current)
	} else if r.Search != nil {
		current = WithDistance(current)
	} else if r.SearchKey != nil && *r.SearchKey < len(current.Columns) {
		current = WithSearch(current, *r.SearchKey)
	}
	return current.Equal(r.Definition)
}

// WithDistance returns a table with a last column that holds a search's distance as Lance gives it.
func WithDistance(table *tabledef.Table) *tabledef.Table {
	extended := *table
	extended.Columns = append(slices.Clip(table.Columns), tabledef.Column{Name: "_distance", TypeOID: pgtypes.Float4.OID, TypeMod: pgtypes.Float4.Mod})
	return &extended
}

// Explain shows the plan of a query, or of a change and its query, which may be nil.
type Explain struct {
	Modify                                   *Modify
	Query                                    *Select
	Analyze, Costs, Timing, Summary, Verbose bool
}

// CopyFormat is the FORMAT option of COPY.
type CopyFormat uint8

// The formats.
const (
	CopyText CopyFormat = iota
	CopyCSV
	CopyBinary
)

// CopyOptions holds the options of COPY, with defaults filled in.
type CopyOptions struct {
	Format                   CopyFormat
	Delimiter, Quote, Escape byte
	Null                     string
	Header, MatchHeader      bool
	// These have an entry for each copied column.
	ForceNull, ForceNotNull, ForceQuote []bool
}

// CopyFrom reads rows from the client.
type CopyFrom struct {
	Into    *Relation
	Columns []int
	Options CopyOptions
}

// CopyTo sends a query's rows to the client.
type CopyTo struct {
	Query   *Select
	Output  []Output
	Options CopyOptions
}

// Declare opens a cursor.
type Declare struct {
	Name         string
	Query        *Select
	Output       []Output
	Hold, Scroll bool
}

// Direction says which rows a FETCH takes.
type Direction uint8

// The directions.
const (
	// Stepping takes Count rows, backwards if that is negative, and for 0 the current one.
	Stepping Direction = iota
	// Relative takes the row that is Count away.
	Relative
	// Absolute takes row Count, from the end if that is negative.
	Absolute
)

// Fetch returns, or with Move skips, rows of a cursor.
type Fetch struct {
	Name      string
	Direction Direction
	Count     int64
	Move      bool
}

// CloseCursor closes a cursor, or all if Name is empty.
type CloseCursor struct {
	Name string
}

// Prepare names the statement inside it.
type Prepare struct {
	Name      string
	ParamOIDs []uint32
}

// Execute runs a prepared statement, whose parameters had the types in Params.
type Execute struct {
	Name   string
	Params []pgtypes.Type
	Args   []*expr.Node
}

// CreateTable makes a table.
type CreateTable struct {
	Name    tabledef.Name
	Columns []tabledef.Column
	tabledef.Rules
	// Tag is the command tag if there is no Query.
	Tag string
	// Query gives its rows, and may be nil.
	Query       *Select
	IfNotExists bool
	OnCommit    tabledef.OnCommit
	// Format is empty for Lance, which takes no Options.
	Format  string
	Options map[string]string
}

// CreateIndex builds a covering vector index.
type CreateIndex struct {
	On *Relation
	// Name is empty if one is to be chosen.
	Name        string
	Key         int
	Include     []int
	Metric      knn.Metric
	Lists       int
	FlagFree    bool
	IfNotExists bool
	Notices     []string
}

// CreateExtension names one that is built in, and so has nothing to do.
type CreateExtension struct{}

// Assignment gives a setting a value, or its default.
type Assignment struct {
	Name, Value string
	Reset       bool
}

// Set is SET or RESET.
type Set struct {
	Tag         string
	Assignments []Assignment
	Local       bool
	ResetAll    bool
}

// SettingName returns the spelling of a setting's name, which is otherwise without case.
func SettingName(name string) string {
	for _, mixed := range []string{"TimeZone", "DateStyle", "IntervalStyle"} {
		if strings.EqualFold(name, mixed) {
			return mixed
		}
	}
	return strings.ToLower(name)
}

// Show returns one setting, or all if Name is empty.
type Show struct {
	Name string
}

// Begin starts a transaction with some modes, given as settings.
type Begin struct {
	Tag   string
	Modes []Assignment
}

// End is COMMIT or ROLLBACK.
type End struct {
	Commit bool
}

// SavepointAction is what a statement does with a savepoint.
type SavepointAction uint8

// The actions.
const (
	SetSavepoint SavepointAction = iota
	ReleaseSavepoint
	RollbackToSavepoint
)

// Savepoint is SAVEPOINT, RELEASE or ROLLBACK TO.
type Savepoint struct {
	Action SavepointAction
	Name   string
}

// Deallocate forgets a prepared statement, or all if Name is empty.
type Deallocate struct {
	Name string
}

// DiscardAll resets the session.
type DiscardAll struct{}
