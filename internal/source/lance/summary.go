package lance

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/indexes"
	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// Summary describes the table from its manifest alone.
func (s *Source) Summary() *tabledef.Summary {
	return summarise(s.Location, s.definition, s.snapshot.Outline(), s.snapshot)
}

// Summary describes the table with the rows and indexes that the change has so far. It does no I/O.
func (c *Change) Summary() *tabledef.Summary {
	return summarise(c.location, c.Definition, c.draft.Outline(), c.from)
}

// ArrowFields returns the columns' types. It refuses a table with one that cannot be read.
func (s *Source) ArrowFields() (fields []arrow.Field, _ error) {
	for _, field := range s.snapshot.Fields {
		if field.Unreadable != nil {
			return nil, field.Unreadable
		}
		fields = append(fields, field.Arrow())
	}
	return fields, nil
}

func summarise(location Location, definition *tabledef.Table, outline table.Outline, committed *table.Snapshot) *tabledef.Summary {
	summary := &tabledef.Summary{Table: definition, Format: tabledef.LanceFormat, Folder: location.Table.Folder, Rows: outline.Rows, Bytes: outline.Bytes}
	for i, key := range definition.Keys {
		summary.Indexes = append(summary.Indexes, tabledef.Index{Name: key.Name, Method: tabledef.KeyIndex, Keys: key.Columns, Key: &definition.Keys[i]})
	}
	for i, declared := range definition.Declared {
		var columns []int
		for _, part := range declared.Parts {
			columns = append(columns, declared.ColumnOf(part))
		}
		keys := len(columns) - declared.Included
		summary.Indexes = append(summary.Indexes, tabledef.Index{
			Name: declared.Name, Method: declared.Method, Keys: columns[:keys], Include: columns[keys:], Options: declared.Options, Declared: &definition.Declared[i],
		})
	}
	summary.Counters, _ = countersOf(definition, committed) // a write reports a failure
	for _, entry := range outline.Indexes {
		at := slices.IndexFunc(summary.Indexes, func(index tabledef.Index) bool { return index.Name == entry.Name })
		if at < 0 {
			index := describeIndex(definition, outline.Fields, entry)
			if len(index.Keys) == 0 {
				continue // Lance keeps some records of its own as indexes on no column
			}
			at, summary.Indexes = len(summary.Indexes), append(summary.Indexes, index)
		}
		for _, f := range entry.Files {
			summary.Indexes[at].Bytes += f.Size
		}
	}
	return summary
}

func describeIndex(definition *tabledef.Table, fields []*file.Field, entry *table.Index) tabledef.Index {
	index := tabledef.Index{Name: entry.Name, Method: tabledef.ForeignIndex}
	for i, id := range entry.Fields {
		column := slices.IndexFunc(fields, func(field *file.Field) (holds bool) {
			field.Walk(func(part *file.Field) { holds = holds || part.ID == id })
			return holds
		})
		switch {
		case column < 0 || slices.Contains(index.Keys, column):
		case i > 0 && slices.Contains(indexes.CarriedBy(entry), id):
			index.Include = append(index.Include, column)
		default:
			index.Keys = append(index.Keys, column)
		}
	}
	if metric, isOurs := indexes.MetricOf(entry); isOurs && len(index.Keys) == 1 {
		if key := expr.TypeOf(definition.Columns[index.Keys[0]]); key.IsVector() {
			suffix := map[knn.Metric]string{knn.L2: "_l2_ops", knn.Cosine: "_cosine_ops", knn.InnerProduct: "_ip_ops"}[metric]
			index.Method, index.Class = tabledef.VectorIndex, key.Info().Name+suffix
		}
		if len(entry.Covering) == 0 {
			index.Options = []string{"flag_free=on"}
		}
	}
	return index
}
