package arrayfile

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"

	"lancegate/internal/columnar"
	shared "lancegate/internal/source/parquet"
)

// randomLists has NULLs wherever the field allows them, and one list that is longer than two of the reader's slabs if lengths may vary.
func randomLists(random *rand.Rand, field arrow.Field, rows int, nulls float64) arrow.Array {
	lists := array.NewBuilder(memory.DefaultAllocator, field.Type).(array.ListLikeBuilder)
	for row := range rows {
		if field.Nullable && random.Float64() < nulls {
			lists.AppendNull()
			continue
		}
		length := shared.FixedLength(field.Type)
		if length < 0 && row == rows/2 {
			length = 20_000
		} else if length < 0 {
			length = random.IntN(12)
		}
		lists.Append(true)
		for range length {
			if items := lists.ValueBuilder(); field.Type.(arrow.ListLikeType).ElemField().Nullable && random.Float64() < nulls {
				items.AppendNull()
			} else if singles, ok := items.(*array.Float32Builder); ok {
				singles.Append(random.Float32())
			} else {
				items.(*array.Float64Builder).Append(float64(random.IntN(100)))
			}
		}
	}
	return lists.NewArray()
}

func TestListsOfFloatsComeBack(t *testing.T) {
	for seed := range 64 {
		random, has := rand.New(rand.NewPCG(uint64(seed), 0)), func(bit int) bool { return seed>>bit&1 == 1 }
		item := arrow.Field{Name: "element", Type: arrow.PrimitiveTypes.Float32, Nullable: has(0)}
		if has(1) {
			item.Type = arrow.PrimitiveTypes.Float64
		}
		field := arrow.Field{Name: "v", Type: arrow.ListOfField(item), Nullable: has(2)}
		if has(3) {
			field.Type = arrow.FixedSizeListOfField(int32(1+random.IntN(16)), item)
		}
		rows := []int{1, 3000, maxBatchRows + 5}[random.IntN(3)]
		want := randomLists(random, field, rows, []float64{0, 0.0002, 0.3}[random.IntN(3)])
		properties := parquet.NewWriterProperties(parquet.WithDictionaryDefault(has(4)), parquet.WithDataPageSize(20_000))
		var data bytes.Buffer
		table := array.NewTableFromSlice(arrow.NewSchema([]arrow.Field{field}, nil), [][]arrow.Array{{want}})
		groupRows := map[bool]int64{false: 1 << 20, true: 1000}[has(5)]
		require.NoError(t, pqarrow.WriteTable(table, &data, groupRows, properties, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))

		batches, err := readAll(t, "parquet", data.Bytes())
		require.NoError(t, err, "seed %d", seed)
		var parts []arrow.Array
		for _, batch := range batches {
			parts = append(parts, columnar.Retype(batch.Columns[0], field.Type))
		}
		got, err := columnar.Concat(field.Type, parts)
		require.NoError(t, err)
		require.True(t, array.Equal(want, got), "seed %d", seed)
	}
}
