package catalog

import (
	"context"

	"lancegate/internal/source/lance"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// Table is one committed state of a table of any format. It may be shared. Its zero value is no table.
type Table struct {
	// At most one of Lance and Other is set.
	Lance *lance.Source
	Other Source
	// Fixed says why the table cannot be written under this name, whatever its format. It is nil for most.
	Fixed error

	lake store.Store
	// declared is nil for a table that was found by its folder.
	declared *declaration
}

// Exists reports whether there is a table.
func (t Table) Exists() bool { return t.Lance != nil || t.Other != nil }

// Source returns nil for no table.
func (t Table) Source() pushdown.Source {
	if t.Lance != nil {
		return t.Lance
	}
	return t.Other
}

// Named returns the same state under a name.
func (t Table) Named(name tabledef.Name) Table {
	if t.Lance != nil {
		t.Lance = t.Lance.Named(name)
	} else if t.Other != nil {
		t.Other = formatNamed(t.Other.Definition().Format).named(t.Other, name)
	}
	return t
}

// Summary returns nil for no table.
func (t Table) Summary(ctx context.Context) (summary *tabledef.Summary, err error) {
	if t.Lance != nil {
		summary, err = t.Lance.SizedSummary(ctx)
	} else if t.Other != nil {
		summary, err = t.Other.Summary(ctx)
	}
	if summary == nil || t.declared == nil {
		return summary, err
	}
	if summary = new(*summary); !store.IsInLake(t.lake, summary.Folder) {
		summary.Folder = store.LocationOf(t.lake, summary.Folder)
	}
	if summary.Comment == "" && t.declared.Comment != "" {
		summary.Table = summary.Clone()
		summary.Comment = t.declared.Comment
	}
	return summary, err
}
