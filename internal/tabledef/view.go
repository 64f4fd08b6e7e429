package tabledef

import "slices"

// View is a query that stands in for a table. It is part of the stored format, and does not change once made.
type View struct {
	// Query names each relation with its schema, and gives it an alias.
	Query   string       `json:"query"`
	Columns []ViewColumn `json:"columns"`
	// IsRelabelled is set if the query calls the columns otherwise.
	IsRelabelled bool `json:"relabelled,omitempty"`
	// Uses is in the order of the query's text.
	Uses    []Use  `json:"uses,omitempty"`
	Comment string `json:"comment,omitempty"`
}

// ViewColumn is a column of a view, with the type that it had when the view was made.
type ViewColumn struct {
	Name    string `json:"name"`
	TypeOID uint32 `json:"type"`
	TypeMod int32  `json:"modifier"`
	Comment string `json:"comment,omitempty"`
}

// Use is one mention of a relation in a view's query.
type Use struct {
	Relation Name `json:"relation"`
	// Start and End are the bytes of the name in the query.
	Start int `json:"start"`
	End   int `json:"end"`
	// Columns holds those that the relation had when the view was made. The query sees no others.
	Columns []UsedColumn `json:"columns"`
}

// UsedColumn is a column of a relation as a view sees it.
type UsedColumn struct {
	// Name is what the query calls it, and Now what the relation does if that differs.
	Name string `json:"name"`
	Now  string `json:"now,omitempty"`
	// Unread is set if the query does not need it.
	Unread bool `json:"unread,omitempty"`
}

// Current returns the column's name in its relation.
func (c UsedColumn) Current() string {
	if c.Now != "" {
		return c.Now
	}
	return c.Name
}

// Definition describes the view as a relation.
func (v *View) Definition(name Name) *Table {
	definition := &Table{Name: name, View: v, Comment: v.Comment}
	for _, column := range v.Columns {
		definition.Columns = append(definition.Columns, Column{Name: column.Name, TypeOID: column.TypeOID, TypeMod: column.TypeMod, Comment: column.Comment})
	}
	return definition
}

// Clone returns a copy that shares nothing.
func (v *View) Clone() *View {
	copied := *v
	copied.Columns, copied.Uses = slices.Clone(v.Columns), slices.Clone(v.Uses)
	for i := range copied.Uses {
		copied.Uses[i].Columns = slices.Clone(copied.Uses[i].Columns)
	}
	return &copied
}

// sameQuery reports whether two views, either of which may be nil, are planned alike.
func (v *View) sameQuery(other *View) bool {
	return v == other || v != nil && other != nil && v.Query == other.Query &&
		slices.EqualFunc(v.Uses, other.Uses, func(a, b Use) bool { return slices.Equal(a.Columns, b.Columns) })
}

// IsSound reports whether the uses lie in the query, one after another.
func (v *View) IsSound() bool {
	end := 0
	for _, use := range v.Uses {
		if use.Start < end || use.End <= use.Start {
			return false
		}
		end = use.End
	}
	return end <= len(v.Query)
}
