package write

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/lance"
	"lancegate/internal/tabledef"
)

// destination returns the table, and the Arrow type of each of its columns.
func (i *Inserter) destination() (*tabledef.Table, []arrow.DataType, error) {
	if i.hudi != nil {
		return i.hudi.change.Definition(), i.hudi.change.StoredTypes(), nil
	}
	stored, err := i.table.change.StoredTypes()
	return i.table.change.Definition, stored, err
}

// StoredTypes returns the Arrow type in which each of the inserter's columns is stored.
func (i *Inserter) StoredTypes() ([]arrow.DataType, error) {
	_, all, err := i.destination()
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
	whole, err := i.complete(batch)
	if err != nil {
		return err
	} else if i.hudi != nil {
		return i.hudi.addBatch(ctx, whole)
	}
	if err := i.admitBatch(ctx, whole); err != nil {
		return err
	}
	if err := i.table.flush(ctx); err != nil {
		return err
	}
	return i.table.change.Append(ctx, whole)
}

// complete adds the columns that are not given.
func (i *Inserter) complete(batch columnar.Batch) (columnar.Batch, error) {
	definition, stored, err := i.destination()
	if err != nil {
		return batch, err
	}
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
				return batch, err
			}
		}
		whole.Columns[d.column] = builder.Finish()
	}
	for at, values := range whole.Columns {
		if values == nil {
			whole.Columns[at] = columnar.Nulls(stored[at], batch.Rows)
		}
	}
	return whole, nil
}

// admitBatch decodes only the columns that can make admit fail, which for most loads are none.
func (i *Inserter) admitBatch(ctx context.Context, whole columnar.Batch) error {
	var columns []int
	definition, inspected := i.table.change.Definition, columnar.Batch{Rows: whole.Rows}
	for at, values := range whole.Columns {
		if i.inspects(at) || definition.Columns[at].NotNull && values.NullN() > 0 {
			columns, inspected.Columns = append(columns, at), append(inspected.Columns, values)
		}
	}
	return lance.EachRow(definition, columns, inspected, func(_ int, row []pgtypes.Value) error {
		_, err := i.admit(ctx, row)
		return err
	})
}
