// Package tabledef is a table's definition as plain data.
package tabledef

import "slices"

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
}

// Column describes a column.
type Column struct {
	Name string
	// TypeOID and TypeMod are PostgreSQL's.
	TypeOID uint32
	TypeMod int32
	NotNull bool
}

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
	return t == other || t.Name == other.Name && slices.Equal(t.Columns, other.Columns)
}
