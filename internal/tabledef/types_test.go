package tabledef

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func drawType(t *rapid.T, depth int) DataType {
	names := []string{"long", "byte", "decimal(38,4)", "varchar(7)", "timestamp", "string", "array", "map", "struct"}
	if depth == 0 {
		names = names[:6]
	}
	drawn := DataType{Name: rapid.SampledFrom(names).Draw(t, "type")}
	switch drawn.Name {
	case "map":
		drawn.Key = new(drawType(t, depth-1))
		fallthrough
	case "array":
		drawn.Element = new(drawType(t, depth-1))
	case "struct":
		for _, name := range rapid.SliceOfN(rapid.StringOf(rapid.RuneFrom([]rune("aB `<>,: é"))), 0, 3).Draw(t, "names") {
			drawn.Fields = append(drawn.Fields, Field{Name: name, Type: drawType(t, depth-1)})
		}
	}
	return drawn
}

func TestTypesSurviveBothSpellings(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		drawn := drawType(t, 3)
		parsed, err := ParseHiveType(drawn.Hive())
		require.NoError(t, err)
		require.Equal(t, drawn, parsed)

		fields := []Field{{Name: "c", Type: drawn, NotNull: true, Comment: "why", Metadata: map[string]any{"id": 7.0}}}
		read, err := ParseSparkSchema(SparkSchema(fields))
		require.NoError(t, err)
		require.Equal(t, fields, read)
	})
}

func TestHiveTypes(t *testing.T) {
	for text, want := range map[string]string{
		" MAP< String , ARRAY<LONG> > ": "map<string,array<bigint>>",
		"decimal":                       "decimal(10,0)",
		"Decimal( 7 )":                  "decimal(7,0)",
		"struct<Zip Code:short>":        "struct<Zip Code:smallint>",
		"timestamp_ntz":                 "timestamp",
	} {
		parsed, err := ParseHiveType(text)
		require.NoError(t, err)
		require.Equal(t, want, parsed.Hive())
	}
	for text, want := range map[string]string{
		"uuid":                          `unknown type "uuid"`,
		"array<int":                     `">" is missing`,
		"int>":                          `unexpected ">"`,
		"decimal(5,6)":                  "from 0 to 5",
		"struct<`a:int>":                "does not end",
		strings.Repeat("array<", 1<<20): "nested more than 100",
	} {
		_, err := ParseHiveType(text)
		require.ErrorContains(t, err, want)
	}
}

func TestPartitionEscapes(t *testing.T) {
	require.Equal(t, "a b%2F%3D%25é", EscapePartition("a b/=%é"))
	require.Equal(t, "100%, %zz A%4", UnescapePartition("100%, %zz %41%4"))
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.String().Draw(t, "text")
		require.Equal(t, text, UnescapePartition(EscapePartition(text)))
	})
}

func FuzzTypes(f *testing.F) {
	f.Add("map<string,struct<`a``b`:decimal(4,2)>>")
	f.Add(`{"fields":[{"name":"a","type":{"type":"array","elementType":"long"},"metadata":{"comment":"c"}}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		if parsed, err := ParseHiveType(text); err == nil {
			again, err := ParseHiveType(parsed.Hive())
			require.NoError(t, err)
			require.Equal(t, parsed.Hive(), again.Hive())
		}
		if fields, err := ParseSparkSchema([]byte(text)); err == nil {
			require.NotEmpty(t, SparkSchema(fields))
		}
	})
}
