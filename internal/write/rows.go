package write

import (
	"context"
	"fmt"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// bufferBytes of rows are gathered before they go to a data file; it is about a page.
const bufferBytes = 8 << 20

// rowBuffer turns rows into columns.
type rowBuffer struct {
	builders    []*pgtypes.Builder
	rows, bytes int
	// blankBytes is what a row takes even when all its values are NULL.
	blankBytes int
}

// Inserter adds rows to one table, for the length of a statement.
type Inserter struct {
	table   *touchedTable
	columns []int
	row     []pgtypes.Value
}

// Insert starts adding rows that have values for some columns; the others are NULL.
func (t *Transaction) Insert(ctx context.Context, into *tabledef.Table, columns []int) (*Inserter, error) {
	table, err := t.editAsPlanned(ctx, into)
	if err != nil {
		return nil, err
	}
	if table.rows == nil {
		stored, err := table.change.StoredTypes()
		if err != nil {
			return nil, err
		}
		table.rows = &rowBuffer{}
		for i, column := range into.Columns {
			columnType := expr.TypeOf(column)
			table.rows.builders = append(table.rows.builders, pgtypes.NewBuilder(stored[i], columnType))
			if table.rows.blankBytes += 8; columnType.IsVector() {
				table.rows.blankBytes += 4 * int(max(columnType.Mod, 0))
			}
		}
	}
	inserter := &Inserter{table: table, columns: columns, row: make([]pgtypes.Value, len(into.Columns))}
	for i := range inserter.row {
		inserter.row[i] = pgtypes.Null
	}
	return inserter, nil
}

// editAsPlanned is edit for a statement that was bound to a definition.
func (t *Transaction) editAsPlanned(ctx context.Context, planned *tabledef.Table) (*touchedTable, error) {
	table, err := t.edit(ctx, planned.Name)
	if err == nil && (table.change == nil || !table.change.Definition.Equal(planned)) {
		return nil, sqlerr.New(sqlerr.SerializationFailure, "table %q was changed while the statement ran", planned.Name.Table)
	}
	return table, err
}

// Add copies one row, whose values obey their columns' types.
func (i *Inserter) Add(ctx context.Context, values []pgtypes.Value) error {
	for at, column := range i.columns {
		i.row[column] = values[at]
	}
	buffer, definition, size := i.table.rows, i.table.change.Definition, 0
	for column, v := range i.row {
		if name := definition.Columns[column].Name; v.Null && definition.Columns[column].NotNull {
			return sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", name, definition.Name.Table)
		} else if err := buffer.builders[column].Append(v); err != nil {
			return fmt.Errorf("column %q: %w", name, err)
		}
		size += v.Size()
	}
	if buffer.rows, buffer.bytes = buffer.rows+1, buffer.bytes+max(size, buffer.blankBytes); buffer.bytes < bufferBytes {
		return nil
	}
	return i.table.flush(ctx)
}

func (table *touchedTable) flush(ctx context.Context) error {
	buffer := table.rows
	if buffer == nil || buffer.rows == 0 {
		return nil
	}
	batch := columnar.Batch{Rows: buffer.rows}
	for _, builder := range buffer.builders {
		batch.Columns = append(batch.Columns, builder.Finish())
	}
	buffer.rows, buffer.bytes = 0, 0
	return table.change.Append(ctx, batch)
}
