// Package tabledef is a table's definition as plain data.
package tabledef

import (
	"fmt"
	"slices"
	"strings"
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

// Table describes a table. It does not change once made.
type Table struct {
	// Name always has a Schema.
	Name    Name
	Columns []Column
	Keys    []Key
}

// Key is a primary key or a unique constraint.
type Key struct {
	Name    string
	Primary bool
	Columns []int
}

// Kind returns the words that declare the key.
func (k *Key) Kind() string {
	if k.Primary {
		return "PRIMARY KEY"
	}
	return "UNIQUE"
}

// Generation says how a column gets numbers from a sequence.
type Generation string

// The generations. They are part of the stored format.
const (
	Serial    Generation = "serial"
	ByDefault Generation = "by default"
	Always    Generation = "always"
)

// Sequence numbers the rows of one column.
type Sequence struct {
	Generation Generation
	// ID is random, and so tells it from that of an earlier table of the same name.
	ID    string
	Start int64
}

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

// Equal reports whether a plan made for one table fits the other.
func (t *Table) Equal(other *Table) bool {
	return t == other || t.Name == other.Name && slices.Equal(t.Columns, other.Columns) &&
		slices.EqualFunc(t.Keys, other.Keys, func(a, b Key) bool { return a.Name == b.Name && slices.Equal(a.Columns, b.Columns) })
}

// ChooseName follows PostgreSQL: some words and a label, cut to the length of a name, and numbered if that is taken.
func ChooseName(words []string, label string, isTaken func(name string) bool) string {
	const maxName = 63
	stem := strings.Join(words, "_")
	for n, suffix := 1, "_"+label; ; n, suffix = n+1, fmt.Sprintf("_%s%d", label, n) {
		if name := strings.ToValidUTF8(stem[:min(len(stem), maxName-len(suffix))], "") + suffix; !isTaken(name) {
			return name
		}
	}
}
