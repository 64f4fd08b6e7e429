package lance

import (
	"context"
	"slices"

	"lancegate/indexes"
	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/table"
)

// scalarSpecs returns the declared indexes that get files: a btree or bitmap on the first column, unless it is partial.
func scalarSpecs(snapshot *table.Snapshot) (specs []indexes.ScalarSpec) {
	definition := define(tabledef.Name{}, snapshot.Fields)
	for _, declared := range definition.Declared {
		column, isBitmap := declared.ColumnOf(declared.Parts[0]), declared.Method == tabledef.BitmapIndex
		if column < 0 || declared.Where.Text != "" || !isBitmap && declared.Method != tabledef.KeyIndex {
			continue
		}
		spec := indexes.ScalarSpec{Name: declared.Name, Key: snapshot.Fields[column], IsBitmap: isBitmap}
		// Another writer may have given the name to an index of its own.
		isTaken := slices.ContainsFunc(segmentsOf(snapshot, spec.Name), func(entry *table.Index) bool {
			return !indexes.IsScalar(entry) || entry.Fields[0] != spec.Key.ID
		})
		if !isTaken && spec.CanBuild() && (isBitmap || isStoredInOrder(expr.TypeOf(definition.Columns[column]), spec.Key.Type)) {
			specs = append(specs, spec)
		}
	}
	return specs
}

func segmentsOf(snapshot *table.Snapshot, name string) []*table.Index {
	return slices.DeleteFunc(slices.Clone(snapshot.Indexes), func(entry *table.Index) bool { return entry.Name != name })
}

// BuildScalar gives a declared index new files, over the rows of the latest preview; without rows, it needs none.
// It reports false for one that is only recorded.
func (c *Change) BuildScalar(ctx context.Context, over *Source, name string) (isBuilt bool, _ error) {
	for _, spec := range scalarSpecs(over.snapshot) {
		if spec.Name != name {
			continue
		} else if over.IsEmpty() {
			return true, nil
		}
		entry, err := spec.Build(ctx, over.snapshot)
		if err == nil {
			c.DropIndex(over, name)
			c.draft.AddIndex(entry, over.snapshot)
		}
		return true, err
	}
	return false, nil
}

// indexScalars builds each declared index again if it lacks rows, or under full if it has several segments.
func (o *Optimized) indexScalars(ctx context.Context, head *table.Snapshot, full bool) error {
	for _, spec := range scalarSpecs(head) {
		segments := segmentsOf(head, spec.Name)
		usable, err := indexes.FindScalars(ctx, head, spec.Key)
		if err != nil {
			return err
		}
		isWhole := slices.ContainsFunc(usable, func(index *indexes.Scalar) bool { return index.Name == spec.Name && index.IsWhole() })
		if head.Rows() == 0 || isWhole && (!full || len(segments) == 1) {
			continue
		}
		entry, err := spec.Build(ctx, head)
		if err != nil {
			return err
		} else if err := head.ChangeSegments(ctx, table.SegmentChange{Name: spec.Name, Added: entry, Removed: segments}); err != nil {
			return err
		}
		o.Segments, o.IndexedRows = o.Segments+1, o.IndexedRows+int(head.Rows())
	}
	return nil
}
