package write

import (
	"context"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// bufferBytes of rows are gathered before they go to a data file; it is about a page.
const bufferBytes = 8 << 20

// rowBuffer turns rows into columns.
type rowBuffer struct {
	columns     []int
	builders    []*pgtypes.Builder
	rows, bytes int
	// blankBytes is what a row takes even when all its values are NULL.
	blankBytes int
}

// Inserter adds rows to one table, for the length of a statement.
type Inserter struct {
	// Either table or hudi is nil.
	table   *touchedTable
	hudi    *hudiTable
	columns []int
	// defaults computes the columns that are not given, unless they are NULL.
	defaults []columnDefault
	// row is the whole of the latest row.
	row        []pgtypes.Value
	onConflict *plan.OnConflict
	checks     checker
	referrers  referrers
}

type columnDefault struct {
	column  int
	compute func() (pgtypes.Value, error)
}

// Insert starts adding rows that have values for some columns; the others get their defaults.
func (t *Transaction) Insert(ctx context.Context, into *tabledef.Table, columns []int) (*Inserter, error) {
	if into.Format == tabledef.HudiFormat {
		return t.insertHudi(ctx, into, columns)
	}
	table, err := t.editAsPlanned(ctx, into)
	if err != nil {
		return nil, err
	}
	inserter, err := t.insert(ctx, table, columns)
	if err != nil {
		return nil, err
	}
	return inserter, t.checkKeysOf(ctx, table)
}

func (t *Transaction) insert(ctx context.Context, table *touchedTable, columns []int) (_ *Inserter, err error) {
	into := table.change.Definition
	if table.rows == nil {
		if table.rows, err = newRowBuffer(table.change, into.All()); err != nil {
			return nil, err
		}
	}
	inserter, err := t.newInserter(ctx, into, columns)
	if err == nil {
		inserter.table = table
	}
	return inserter, err
}

func (t *Transaction) newInserter(ctx context.Context, into *tabledef.Table, columns []int) (_ *Inserter, err error) {
	inserter := &Inserter{columns: columns, row: make([]pgtypes.Value, len(into.Columns))}
	for i := range inserter.row {
		if inserter.row[i] = pgtypes.Null; into.Columns[i].HasDefault() && !slices.Contains(columns, i) {
			compute, err := t.DefaultOf(ctx, into.Columns[i])
			if err != nil {
				return nil, err
			}
			inserter.defaults = append(inserter.defaults, columnDefault{column: i, compute: compute})
		}
	}
	inserter.referrers = t.referrersOf(into, into.All())
	inserter.checks, err = t.newChecker(ctx, into)
	return inserter, err
}

// editAsPlanned is edit for a statement that was bound to a definition.
func (t *Transaction) editAsPlanned(ctx context.Context, planned *tabledef.Table) (*touchedTable, error) {
	table, err := t.edit(ctx, planned.Name)
	if err == nil && !table.change.Definition.Equal(planned) {
		return nil, errChangedMeanwhile(planned.Name)
	}
	return table, err
}

func errChangedMeanwhile(name tabledef.Name) error {
	return sqlerr.New(sqlerr.SerializationFailure, "table %q was changed while the statement ran", name.Table)
}

// Add copies one row, whose values obey their columns' types.
func (i *Inserter) Add(ctx context.Context, values []pgtypes.Value) error {
	_, err := i.add(ctx, values)
	return err
}

// add reports false for a row that ON CONFLICT passes over.
func (i *Inserter) add(ctx context.Context, values []pgtypes.Value) (added bool, err error) {
	for at, column := range i.columns {
		i.row[column] = values[at]
	}
	for _, d := range i.defaults {
		if i.row[d.column], err = d.compute(); err != nil {
			return false, err
		}
	}
	if i.hudi != nil {
		err = i.hudi.add(ctx, i.row)
		return err == nil, err
	} else if isAdmitted, err := i.admit(ctx, i.row); !isAdmitted {
		return false, err
	}
	buffer, definition := i.table.rows, i.table.change.Definition
	if err := buffer.add(definition, i.row); err != nil || buffer.bytes < bufferBytes {
		return err == nil, err
	}
	defer buffer.reserve(buffer.rows) // as many are likely to follow
	return true, i.table.flush(ctx)
}

// admit holds a new row to the table's constraints. It reports false if one fails, or if ON CONFLICT passes over the row.
// In a row of a batch, only NULLs in NOT NULL columns and the values of the columns that it inspects are filled in.
func (i *Inserter) admit(ctx context.Context, row []pgtypes.Value) (bool, error) {
	if err := checkNotNull(i.table.change.Definition, i.table.rows.columns, row); err != nil {
		return false, err
	} else if err := i.checks.admit(row); err != nil {
		return false, err
	} else if i.table.keys != nil {
		if isAdded, err := i.table.keys.add(ctx, row, i.onConflict); !isAdded {
			return false, err
		}
	}
	i.referrers.note(row)
	return true, nil
}

// inspects reports whether admit needs the values of a column.
func (i *Inserter) inspects(column int) bool {
	return i.checks.reads(column) || i.referrers.reads(column) ||
		slices.ContainsFunc(i.table.change.Definition.Keys, func(key tabledef.Key) bool { return slices.Contains(key.Columns, column) })
}

func checkNotNull(table *tabledef.Table, columns []int, values []pgtypes.Value) error {
	for i, column := range columns {
		if values[i].Null && table.Columns[column].NotNull {
			return sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", table.Columns[column].Name, table.Name.Table)
		}
	}
	return nil
}

// newRowBuffer returns a buffer for some columns of a table.
func newRowBuffer(change *lance.Change, columns []int) (*rowBuffer, error) {
	stored, err := change.StoredTypes()
	if err != nil {
		return nil, err
	}
	return bufferFor(change.Definition, stored, columns), nil
}

func bufferFor(table *tabledef.Table, stored []arrow.DataType, columns []int) *rowBuffer {
	buffer := &rowBuffer{columns: columns}
	for _, column := range columns {
		buffer.builders = append(buffer.builders, pgtypes.NewBuilder(stored[column], expr.TypeOf(table.Columns[column])))
	}
	for _, column := range table.Columns {
		if buffer.blankBytes += 8; expr.TypeOf(column).IsVector() {
			buffer.blankBytes += 4 * int(max(column.TypeMod, 0))
		}
	}
	return buffer
}

func (b *rowBuffer) add(definition *tabledef.Table, values []pgtypes.Value) error {
	size := 0
	for i, v := range values {
		if err := b.builders[i].Append(v); err != nil {
			return fmt.Errorf("column %q: %w", definition.Columns[b.columns[i]].Name, err)
		}
		size += v.Size()
	}
	b.rows, b.bytes = b.rows+1, b.bytes+max(size, b.blankBytes)
	return nil
}

func (b *rowBuffer) reserve(rows int) {
	for _, builder := range b.builders {
		builder.Reserve(rows)
	}
}

// take empties the buffer.
func (b *rowBuffer) take() columnar.Batch {
	batch := columnar.Batch{Rows: b.rows}
	for _, builder := range b.builders {
		batch.Columns = append(batch.Columns, builder.Finish())
	}
	b.rows, b.bytes = 0, 0
	return batch
}

func (table *touchedTable) flush(ctx context.Context) error {
	if table.rows == nil || table.rows.rows == 0 {
		return nil
	}
	return table.change.Append(ctx, table.rows.take())
}
