package avroarrow

import (
	"encoding/json"
	"math/big"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"pgregory.net/rapid"

	"lancegate/internal/sqlerr"
)

const nested = `{"type":"record","name":"r","namespace":"a.b","fields":[
	{"name":"n","type":["long","null"]},
	{"name":"d","type":{"type":"fixed","name":"money","size":5,"logicalType":"decimal","precision":10,"scale":0}},
	{"name":"e","type":{"type":"enum","name":"side","symbols":["L","R"]}},
	{"name":"l","type":{"type":"array","items":["null",{"type":"record","name":"item","fields":[{"name":"s","type":"string"},{"name":"e","type":"side"}]}]}},
	{"name":"m","type":{"type":"map","values":"a.b.item"}}]}`

func TestRecordsOfAnotherEncoderComeBack(t *testing.T) {
	record, err := Parse(nested)
	require.NoError(t, err)
	encoder := avro.MustParse(nested)
	rapid.Check(t, func(t *rapid.T) {
		n, d := rapid.Ptr(rapid.Int64(), true).Draw(t, "n"), rapid.Int64Range(-9999999999, 9999999999).Draw(t, "d")
		item, items := map[string]any{"s": rapid.String().Draw(t, "s"), "e": "R"}, []any{}
		for _, isNull := range rapid.SliceOf(rapid.Bool()).Draw(t, "nulls") {
			items = append(items, map[bool]any{false: item}[isNull])
		}
		data, err := encoder.Encode(map[string]any{"n": n, "d": big.NewRat(d, 1), "e": "L", "l": items, "m": map[string]any{"k": item}})
		require.NoError(t, err)
		batch, err := record.Decode([][]byte{data, data})
		require.NoError(t, err)
		for i, value := range []any{n, big.NewInt(d).String(), "L", items, []any{map[string]any{"key": "k", "value": item}}} {
			want, _ := json.Marshal(value)
			got, _ := json.Marshal(batch.Columns[i].GetOneForMarshal(1))
			require.JSONEq(t, string(want), string(got))
		}
		_, err = record.Decode([][]byte{data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")]})
		require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted))
	})
}

func TestSchemasThatAreRefused(t *testing.T) {
	for _, field := range []string{`["int","string"]`, `["null","r"]`, strings.Repeat(`{"type":"array","items":`, 100) + `"int"` + strings.Repeat("}", 100)} {
		_, err := Parse(`{"type":"record","name":"r","fields":[{"name":"f","type":` + field + `}]}`)
		assert.True(t, sqlerr.Is(err, sqlerr.FeatureNotSupported), field)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(nested, []byte{0, 2, 0, 0, 0, 0, 1, 2, 2, 2, 0, 0, 0, 0})
	f.Fuzz(func(t *testing.T, schema string, data []byte) {
		record, err := Parse(schema)
		if err == nil {
			_, err = record.Decode([][]byte{data})
		}
		assert.False(t, sqlerr.Is(err, sqlerr.InternalError))
	})
}
