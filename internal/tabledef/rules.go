package tabledef

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Rules holds what a table declares beyond its columns. Each rule lists every column that it reads, and goes with any of them.
type Rules struct {
	Keys        []Key
	Checks      []Check
	ForeignKeys []ForeignKey
	Declared    []Declaration
}

// Key is a primary key, a unique constraint or a unique index.
type Key struct {
	Name    string
	Primary bool
	// IsIndex marks one from CREATE UNIQUE INDEX, which does not count as a constraint.
	IsIndex bool
	Columns []int
}

// Kind returns the words that declare the key.
func (k *Key) Kind() string {
	if k.Primary {
		return "PRIMARY KEY"
	}
	return "UNIQUE"
}

// Formula is an expression in SQL in which $n stands for the n-th column of its rule, so that it outlasts a rename.
// Like all below with JSON names, it is part of the stored format.
type Formula struct {
	Text string `json:"text"`
	// Brief is Text without the brackets that PostgreSQL leaves out for people.
	Brief string `json:"brief"`
}

var quotedOrColumn = regexp.MustCompile(`\bE'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|\$\d+`)

// Spell returns the formula with a name in place of each $n.
func (f Formula) Spell(brief bool, names []string) string {
	text := f.Text
	if brief {
		text = f.Brief
	}
	return quotedOrColumn.ReplaceAllStringFunc(text, func(token string) string {
		if n, err := strconv.Atoi(strings.TrimPrefix(token, "$")); err == nil && n >= 1 && n <= len(names) {
			return names[n-1]
		}
		return token
	})
}

// Check is a condition that no row may make false.
type Check struct {
	Name      string
	Columns   []int
	Condition Formula
}

// Reaction is what a foreign key does to the rows that refer to a value that goes.
type Reaction string

// The reactions, as SQL spells them.
const (
	NoAction Reaction = "NO ACTION"
	Restrict Reaction = "RESTRICT"
	Cascade  Reaction = "CASCADE"
	SetNull  Reaction = "SET NULL"
)

// ForeignKey makes the values of some columns those of a key, unless one is NULL.
type ForeignKey struct {
	Name    string
	Columns []int
	Reference
	// Parent is set only in a plan that declares the key, and not there if the table refers to itself.
	Parent Name
}

// Reference is the side of a foreign key that is referred to. The lake's record says in which table that is.
type Reference struct {
	// ID is unique, and names the foreign key in the record.
	ID string `json:"id"`
	// Key is the name of the parent's key, and Positions holds the place in it of each referring column.
	Key          string   `json:"key"`
	Positions    []int    `json:"positions"`
	OnDelete     Reaction `json:"on_delete"`
	OnUpdate     Reaction `json:"on_update"`
	IsDeferrable bool     `json:"deferrable,omitempty"`
	// IsDeferred leaves the check to the commit.
	IsDeferred bool `json:"deferred,omitempty"`
}

// KeyIn returns the position among a parent's keys of the one that is referred to, or -1.
func (r *Reference) KeyIn(parent *Table) int {
	return slices.IndexFunc(parent.Keys, func(key Key) bool { return key.Name == r.Key && len(key.Columns) == len(r.Positions) })
}

// ParentColumns returns the column that each referring one refers to. The parent must have the key.
func (r *Reference) ParentColumns(parent *Table) (columns []int) {
	for _, position := range r.Positions {
		columns = append(columns, parent.Keys[r.KeyIn(parent)].Columns[position])
	}
	return columns
}

// Link is the two tables of a foreign key.
type Link struct {
	Child  Name `json:"child"`
	Parent Name `json:"parent"`
}

// AsKey returns the referring columns in the order of the parent's key, so that equal values have equal hashes.
func (f *ForeignKey) AsKey() Key {
	key := Key{Name: f.Name, Columns: make([]int, len(f.Columns))}
	for i, column := range f.Columns {
		key.Columns[f.Positions[i]] = column
	}
	return key
}

// Declaration is an index that only the catalog knows. It has no files, and no query uses it.
type Declaration struct {
	Name    string
	Columns []int
	Layout
}

// Layout is what CREATE INDEX said.
type Layout struct {
	Method string      `json:"method"`
	Parts  []IndexPart `json:"parts"`
	// Included is the number of the last parts that came after INCLUDE.
	Included int     `json:"included,omitempty"`
	Where    Formula `json:"where,omitzero"`
	// Options holds the items of WITH, each as name=value.
	Options []string `json:"options,omitempty"`
}

// IndexPart is a column of a declared index.
type IndexPart struct {
	Formula
	// Label names the part unless it is a plain column. TypeOID is then that of the formula.
	Label   string `json:"label,omitempty"`
	TypeOID uint32 `json:"type,omitempty"`
	// Class is empty for the default operator class.
	Class      string `json:"class,omitempty"`
	Descending bool   `json:"descending,omitempty"`
	NullsFirst bool   `json:"nulls_first,omitempty"`
}

// DeclaredClasses returns the operator classes that a declared index may name beside the default ones.
func DeclaredClasses(method string) []string {
	switch method {
	case KeyIndex, "hash":
		return []string{"text_pattern_ops", "varchar_pattern_ops", "bpchar_pattern_ops"}
	case "gin":
		return []string{"jsonb_path_ops"}
	}
	return nil
}

// ColumnOf returns the column that a part is, or -1 for an expression.
func (d *Declaration) ColumnOf(part IndexPart) int {
	if n, err := strconv.Atoi(strings.TrimPrefix(part.Text, "$")); err == nil && part.Label == "" && n >= 1 && n <= len(d.Columns) {
		return d.Columns[n-1]
	}
	return -1
}

// Clone returns rules whose lists can be changed.
func (r *Rules) Clone() Rules {
	return Rules{Keys: slices.Clone(r.Keys), Checks: slices.Clone(r.Checks), ForeignKeys: slices.Clone(r.ForeignKeys), Declared: slices.Clone(r.Declared)}
}

// KeyNamed returns the position of a key, or -1.
func (r *Rules) KeyNamed(name string) int {
	return slices.IndexFunc(r.Keys, func(key Key) bool { return key.Name == name })
}

// HasConstraint reports whether a constraint has a name.
func (r *Rules) HasConstraint(name string) bool {
	return slices.ContainsFunc(r.Keys, func(key Key) bool { return key.Name == name && !key.IsIndex }) ||
		slices.ContainsFunc(r.Checks, func(check Check) bool { return check.Name == name }) ||
		slices.ContainsFunc(r.ForeignKeys, func(key ForeignKey) bool { return key.Name == name })
}

// HasIndex reports whether a key or a declared index has a name.
func (r *Rules) HasIndex(name string) bool {
	return r.KeyNamed(name) >= 0 || slices.ContainsFunc(r.Declared, func(index Declaration) bool { return index.Name == name })
}
