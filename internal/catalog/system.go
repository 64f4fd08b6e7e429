package catalog

import (
	"context"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// The oids that PostgreSQL gives these objects.
const (
	systemSchemaOID = 11
	publicSchemaOID = 2200
	bootstrapRole   = 10
)

var systemTables = sync.OnceValue(func() map[string]pushdown.Source {
	return map[string]pushdown.Source{"pg_type": newSystemTable("pg_type", pgtypes.Listed(), typeColumns())}
})

// systemColumn computes one column of a table from each of some objects.
type systemColumn[T any] struct {
	name  string
	of    pgtypes.Type
	value func(object T) pgtypes.Value
}

func typeColumns() []systemColumn[*pgtypes.Info] {
	type info = *pgtypes.Info
	number := func(n uint32) pgtypes.Value { return pgtypes.Value{Int: int64(n)} }
	always := func(v pgtypes.Value) func(info) pgtypes.Value { return func(info) pgtypes.Value { return v } }
	return []systemColumn[info]{
		{"oid", pgtypes.OID, func(t info) pgtypes.Value { return number(t.OID) }},
		{"typname", pgtypes.Name, func(t info) pgtypes.Value { return pgtypes.Value{Text: t.Name} }},
		{"typnamespace", pgtypes.OID, func(t info) pgtypes.Value {
			return number(map[string]uint32{System: systemSchemaOID, Public: publicSchemaOID}[t.Schema()])
		}},
		{"typowner", pgtypes.OID, always(number(bootstrapRole))},
		{"typlen", pgtypes.Int2, func(t info) pgtypes.Value { return pgtypes.Value{Int: int64(t.Size)} }},
		{"typbyval", pgtypes.Bool, func(t info) pgtypes.Value { return pgtypes.BoolValue(t.Size > 0 && t.Size <= 8) }},
		{"typtype", pgtypes.Char, func(t info) pgtypes.Value {
			return pgtypes.Value{Text: map[bool]string{true: "p", false: "b"}[t.Category == 'P' || t.Category == 'X']}
		}},
		{"typcategory", pgtypes.Char, func(t info) pgtypes.Value { return pgtypes.Value{Text: string(t.Category)} }},
		{"typispreferred", pgtypes.Bool, func(t info) pgtypes.Value { return pgtypes.BoolValue(t.Preferred) }},
		{"typisdefined", pgtypes.Bool, always(pgtypes.BoolValue(true))},
		{"typdelim", pgtypes.Char, always(pgtypes.Value{Text: ","})},
		{"typrelid", pgtypes.OID, always(number(0))},
		{"typelem", pgtypes.OID, func(t info) pgtypes.Value { return number(t.ElemOID) }},
		{"typarray", pgtypes.OID, func(t info) pgtypes.Value { return number(t.ArrayOID) }},
		{"typnotnull", pgtypes.Bool, always(pgtypes.BoolValue(false))},
		{"typbasetype", pgtypes.OID, always(number(0))},
		{"typtypmod", pgtypes.Int4, always(pgtypes.Value{Int: -1})},
		{"typndims", pgtypes.Int4, always(number(0))},
	}
}

// systemTable is a table in memory. It is its own single split.
type systemTable struct {
	definition *tabledef.Table
	rows       columnar.Batch
	failure    error
}

func newSystemTable[T any](name string, objects []T, columns []systemColumn[T]) *systemTable {
	t := &systemTable{definition: &tabledef.Table{Name: tabledef.Name{Schema: System, Table: name}}, rows: columnar.Batch{Rows: len(objects)}}
	for _, column := range columns {
		t.definition.Columns = append(t.definition.Columns, tabledef.Column{Name: column.name, TypeOID: column.of.OID, TypeMod: column.of.Mod})
		builder := pgtypes.NewBuilder(column.of.ArrowType(), column.of)
		for _, object := range objects {
			if err := builder.Append(column.value(object)); err != nil {
				t.failure = err
			}
		}
		t.rows.Columns = append(t.rows.Columns, builder.Finish())
	}
	return t
}

func (t *systemTable) Definition() *tabledef.Table { return t.definition }

func (t *systemTable) Observe(ctx context.Context, _ *pushdown.Stats) context.Context { return ctx }

func (t *systemTable) Plan(_ context.Context, request *pushdown.Request) (pushdown.Access, error) {
	return pushdown.Access{
		Method: pushdown.SeqScan, TableRows: int64(t.rows.Rows), ExaminedRows: int64(t.rows.Rows),
		Open: func(ctx context.Context) (pushdown.Stream, error) { return pushdown.Scan(ctx, t, request) },
	}, t.failure
}

func (t *systemTable) Splits(context.Context, []int) ([]pushdown.Split, error) {
	return []pushdown.Split{t}, nil
}

func (t *systemTable) Span() (first uint64, rows int) { return 0, t.rows.Rows }

func (t *systemTable) Live(context.Context) ([]int32, error) { return nil, nil }

func (t *systemTable) Read(_ context.Context, columns []int, _ bool) (columnar.Batch, error) {
	batch := columnar.Batch{Columns: make([]arrow.Array, len(columns)), Rows: t.rows.Rows}
	for i, column := range columns {
		batch.Columns[i] = t.rows.Columns[column]
	}
	return batch, nil
}

func (t *systemTable) Fetch(ctx context.Context, columns []int, addresses []uint64) (columnar.Batch, error) {
	rows := make([]int32, len(addresses))
	for i, address := range addresses {
		rows[i] = int32(address)
	}
	batch, _ := t.Read(ctx, columns, false)
	return batch.Take(rows)
}
