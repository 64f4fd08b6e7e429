package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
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
	for _, d := range i.defaults {
		builder := pgtypes.NewBuilder(stored[d.column], expr.TypeOf(definition.Columns[d.column]))
		for range batch.Rows {
			v, err := d.compute()
			if err == nil {
				err = builder.Append(v)
			}
			if err != nil {
				return err
			}
		}
		whole.Columns[d.column] = builder.Finish()
	}
	for at, column := range definition.Columns {
		if whole.Columns[at] == nil {
			whole.Columns[at] = columnar.Nulls(stored[at], batch.Rows)
		}
		if column.NotNull && whole.Columns[at].NullN() > 0 {
			return errNotNull(definition, at)
		}
	}
	if err := i.table.keys.addBatch(ctx, whole); err != nil {
		return err
	}
	if err := i.table.flush(ctx); err != nil {
		return err
	}
	return i.table.change.Append(ctx, whole)
}
