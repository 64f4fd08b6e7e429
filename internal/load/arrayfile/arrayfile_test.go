package arrayfile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

func readAll(t *testing.T, format string, data []byte) (batches []columnar.Batch, err error) {
	t.Helper()
	var file File
	switch input := bytes.NewReader(data); format {
	case "npy":
		file, err = OpenNpy(input)
	case "fvecs":
		file, err = OpenFvecs(input)
	default:
		file, err = OpenParquet(t.Context(), io.NewSectionReader(input, 0, input.Size()), nil, nil)
	}
	for err == nil {
		var batch columnar.Batch
		if batch, err = file.Next(t.Context()); err == nil {
			batches = append(batches, batch)
		}
	}
	if err == io.EOF { //nolint:errorlint // a wrapped one is a failure
		return batches, nil
	}
	require.False(t, sqlerr.Is(err, sqlerr.InternalError), err)
	return nil, err
}

func matrices(floats []float32, length int) map[string][]byte {
	header := fmt.Sprintf("{'descr': '<f4', 'fortran_order': False, 'shape': (%d, %d), }\n", len(floats)/length, length)
	npy := append(binary.LittleEndian.AppendUint32([]byte("\x93NUMPY\x02\x00"), uint32(len(header))), header...)
	var fvecs []byte
	for at := 0; at < len(floats); at += length {
		fvecs = append(binary.LittleEndian.AppendUint32(fvecs, uint32(length)), columnar.Bytes(floats[at:at+length])...)
	}
	return map[string][]byte{"npy": append(npy, columnar.Bytes(floats)...), "fvecs": fvecs}
}

func TestMatricesComeBackWholeOrNotAtAll(t *testing.T) {
	for seed := range 100 {
		length, rows := 1+seed%7, 1+seed%5
		floats := rapid.SliceOfN(rapid.Float32(), length*rows, length*rows).Example(seed)
		for format, data := range matrices(floats, length) {
			batches, err := readAll(t, format, data)
			require.NoError(t, err)
			require.Equal(t, rows, batches[0].Rows)
			require.Equal(t, floats, columnar.Items(batches[0].Columns[0].(array.ListLike)).(*array.Float32).Float32Values())
			_, err = readAll(t, format, data[:len(data)-1-seed%4])
			require.Error(t, err)
			_, err = readAll(t, format, append(data, 0))
			require.Error(t, err)
		}
	}
}

func sampleParquet(tb testing.TB) []byte {
	tb.Helper()
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "s", Type: arrow.BinaryTypes.LargeString, Nullable: true},
		{Name: "d", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}},
		{Name: "v", Type: arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Float32)},
	}, nil)
	table, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{`[{"s":"a","d":"x","v":[1,2]},{"s":null,"d":"y","v":[3,4]},{"s":"c","d":"x","v":[5,6]}]`})
	require.NoError(tb, err)
	var data bytes.Buffer
	require.NoError(tb, pqarrow.WriteTable(table, &data, 2, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithStoreSchema())))
	return data.Bytes()
}

func TestParquetComesInPlainLayouts(t *testing.T) {
	data := sampleParquet(t)
	batches, err := readAll(t, "parquet", data)
	require.NoError(t, err)
	var shown []string
	for _, batch := range batches {
		for _, column := range batch.Columns {
			shown = append(shown, column.DataType().Name()+column.String())
		}
	}
	require.Equal(t, `utf8["a" (null)] utf8["x" "y"] fixed_size_list[[1 2] [3 4]] utf8["c"] utf8["x"] fixed_size_list[[5 6]]`, strings.Join(shown, " "))
	_, err = readAll(t, "parquet", data[:len(data)-1])
	require.ErrorContains(t, err, "cannot be read as Parquet")
}

func FuzzFiles(f *testing.F) {
	f.Add("parquet", sampleParquet(f))
	for format, data := range matrices([]float32{1, 2, 3, 4}, 2) {
		f.Add(format, data)
	}
	f.Fuzz(func(t *testing.T, format string, data []byte) {
		batches, _ := readAll(t, format, data)
		for _, batch := range batches {
			for _, column := range batch.Columns {
				require.Equal(t, batch.Rows, column.Len())
			}
		}
	})
}
