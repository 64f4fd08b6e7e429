// Package tabledef is a table's definition as plain data.
package tabledef

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

const (
	// MaxColumns is PostgreSQL's MaxHeapAttributeNumber.
	MaxColumns = 1600
	// TemporarySchema holds a session's own tables.
	TemporarySchema = "pg_temp"
)

// Name is a table's name as a statement gives it. An empty Schema means the search path.
type Name struct {
	Schema, Table string
}

func (n Name) String() string {
	if n.Schema == "" {
		return n.Table
	}
	return n.Schema + "." + n.Table
}

// Compare orders names by schema and then by table.
func (n Name) Compare(other Name) int {
	return cmp.Or(strings.Compare(n.Schema, other.Schema), strings.Compare(n.Table, other.Table))
}

// MarshalText joins the parts with a slash, which a schema's name cannot hold.
func (n Name) MarshalText() ([]byte, error) { return []byte(n.Schema + "/" + n.Table), nil }

// UnmarshalText undoes MarshalText.
func (n *Name) UnmarshalText(text []byte) error {
	var found bool
	if n.Schema, n.Table, found = strings.Cut(string(text), "/"); !found {
		return fmt.Errorf("name %q has no schema", text)
	}
	return nil
}

// Table describes a table. It does not change once made.
type Table struct {
	// Name always has a Schema.
	Name    Name
	Columns []Column
	Rules
	Comment string
	// Format is empty for a Lance table, and for all that is not stored in the lake.
	Format string
	// View is nil for a table.
	View *View
	// IsSequence marks one that is read like a table.
	IsSequence bool
}

// OnCommit says what each commit does to a temporary table.
type OnCommit string

// The choices.
const (
	KeepOnCommit  OnCommit = ""
	EmptyOnCommit OnCommit = "delete rows"
	DropOnCommit  OnCommit = "drop"
)

// Column describes a column.
type Column struct {
	Name string
	// TypeOID and TypeMod are PostgreSQL's.
	TypeOID uint32
	TypeMod int32
	NotNull bool
	// Default is an expression in SQL, or empty. Sequence is zero unless it stands in place of one.
	Default  string
	Sequence Sequence
	Comment  string
	// IsComputed marks a column that the format fills, and that a statement cannot write.
	IsComputed bool
	Stamp      Stamp
}

// HasDefault reports whether a row without a value for the column gets another than NULL.
func (c Column) HasDefault() bool { return c.Default != "" || c.Sequence.ID != "" }

// Position returns the index of the named column, or -1.
func (t *Table) Position(column string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == column })
}

// All returns the index of every column.
func (t *Table) All() []int {
	columns := make([]int, len(t.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

// Writable returns the index of every column that is not computed.
func (t *Table) Writable() []int {
	return slices.DeleteFunc(t.All(), func(column int) bool { return t.Columns[column].IsComputed })
}

// Clone returns a definition whose columns and lists of rules can be changed.
func (t *Table) Clone() *Table {
	copied := *t
	copied.Columns, copied.Rules = slices.Clone(t.Columns), t.Rules.Clone()
	return &copied
}

// Equal reports whether a plan made for one table fits the other.
func (t *Table) Equal(other *Table) bool {
	return t == other || t.Name == other.Name && t.Format == other.Format && t.View.sameQuery(other.View) &&
		slices.Equal(t.Columns, other.Columns) && reflect.DeepEqual(&t.Rules, &other.Rules)
}

// ChooseName follows PostgreSQL: a table's name, those of some columns and a label, numbered if that is taken.
// To fit the length of a name, the longer of the first two is cut.
func ChooseName(words []string, label string, isTaken func(name string) bool) string {
	for n, suffix := 1, "_"+label; ; n, suffix = n+1, fmt.Sprintf("_%s%d", label, n) {
		table, columns, room := words[0], strings.Join(words, "_")[len(words[0]):], MaxNameBytes-len(suffix)
		columns = columns[:min(len(columns), max(room-len(table), (room+1)/2))]
		table = table[:min(len(table), room-len(columns))]
		if name := strings.ToValidUTF8(table+columns, "") + suffix; !isTaken(name) {
			return name
		}
	}
}
