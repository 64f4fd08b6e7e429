package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

// StoredTypes returns the Arrow type in which each of the inserter's columns is stored.
func (i *Inserter) StoredTypes() ([]arrow.DataType, error) {
	all, err := i.table.change.StoredTypes()
	if err != nil {
		return nil, err
	}
	types := make([]arrow.DataType, len(i.columns))
	for at, column := range i.columns {
		types[at] = all[column]
	}
	return types, nil
}

// AddBatch is Add for rows that are already columns of the StoredTypes. It keeps the columns.
func (i *Inserter) AddBatch(ctx context.Context, batch columnar.Batch) error {
	stored, err := i.table.change.StoredTypes()
	if err != nil {
		return err
	}
	definition := i.table.change.Definition
	whole := columnar.Batch{Columns: make([]arrow.Array, len(stored)), Rows: batch.Rows}
	for at, column := range i.columns {
		whole.Columns[column] = batch.Columns[at]
	}
	for at, column := range definition.Columns {
		if whole.Columns[at] == nil {
			whole.Columns[at] = columnar.Nulls(stored[at], batch.Rows)
		}
		if column.NotNull && whole.Columns[at].NullN() > 0 {
			return sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", column.Name, definition.Name.Table)
		}
	}
	if err := i.table.flush(ctx); err != nil {
		return err
	}
	return i.table.change.Append(ctx, whole)
}
