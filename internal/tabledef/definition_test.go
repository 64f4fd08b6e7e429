package tabledef

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// The output of a case is the definition as it is printed again, or its fault with the name that could be told.
func TestDefinitionCases(t *testing.T) {
	datadriven.RunTest(t, "testdata/definitions", func(t *testing.T, d *datadriven.TestData) string {
		t.Helper()
		entry, err := ParseDefinition([]byte(d.Input))
		if err != nil {
			return fmt.Sprintf("table %q, %v", entry.Name, err)
		}
		text, err := entry.Definition()
		require.NoError(t, err)
		return string(text)
	})
}

const sample = "name: café\ntype: hive\npath: a/b\npartition_columns: [day]\nschema:\n  fields:\n    - {name: day, type: date}\n"

func TestDefinitionsAsEditorsSaveThem(t *testing.T) {
	want, err := ParseDefinition([]byte(sample))
	require.NoError(t, err)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	require.NoError(t, err)
	for _, text := range []string{"\ufeff" + sample, strings.ReplaceAll(sample, "\n", " \r\n"), wide, "---\n" + sample + "---\n", strings.TrimSpace(sample)} {
		got, err := ParseDefinition([]byte(text))
		require.NoError(t, err, "%q", text)
		require.Equal(t, want, got)
	}
	_, err = ParseDefinition([]byte("name: t\ntype: lance\npath: p\n---\nname: u\n"))
	require.ErrorContains(t, err, "line 4: a second document")
	_, err = ParseDefinition([]byte("type: hive\nname: caf\xe9\n"))
	require.ErrorContains(t, err, "line 2: ")
	require.ErrorContains(t, err, "UTF-8")
}

func TestOversizedDefinitions(t *testing.T) {
	doubling, wide := "name: t\na0: &a0 [x, x]\n", "name: t\ntype: hive\npath: p\nschema:\n fields:\n"
	for i := range 60 {
		doubling += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i)
	}
	for i := range MaxColumns + 1 {
		wide += fmt.Sprintf(" - {name: c%d, type: long}\n", i)
	}
	for text, want := range map[string]string{
		doubling: "too large or too deep", "name: t\na: &a [*a]": "too large or too deep", wide: "line 1606: tables can have at most",
		"name: t\na: " + strings.Repeat("[", 500) + strings.Repeat("]", 500): "too large or too deep",
		"name: t\n#" + strings.Repeat("x", MaxDefinitionBytes):               "more than 1048576 bytes",
	} {
		entry, err := ParseDefinition([]byte(text))
		require.ErrorContains(t, err, want)
		require.Equal(t, "t", entry.Name)
	}
}

func TestDefinitionsSurvivePrinting(t *testing.T) {
	awkward := rapid.OneOf(rapid.StringN(1, 12, -1), rapid.SampledFrom([]string{"null", "~", "no", "007", "1e3", "2024-01-02", "<<", "a: b", " x ", "#", "a\n\tb\n", "-"})).
		Filter(func(text string) bool { return !strings.ContainsRune(text, 0) })
	rapid.Check(t, func(t *rapid.T) {
		entry := Entry{
			Name:   awkward.Filter(func(name string) bool { return checkName(name) == nil }).Draw(t, "name"),
			Format: ParquetFormat, Location: awkward.Draw(t, "path"), Comment: awkward.Draw(t, "comment"),
		}
		for _, name := range rapid.SliceOfNDistinct(awkward, 0, 4, rapid.ID).Draw(t, "columns") {
			entry.Fields = append(entry.Fields, Field{Name: name, Type: drawType(t, 2), Comment: awkward.Draw(t, "remark"), NotNull: rapid.Bool().Draw(t, "required")})
			if rapid.Bool().Draw(t, "partitions") {
				entry.PartitionColumns = append(entry.PartitionColumns, name)
			}
		}
		text, err := entry.Definition()
		require.NoError(t, err)
		read, err := ParseDefinition(text)
		require.NoError(t, err)
		require.Equal(t, entry, read, "%s", text)
	})
}

func FuzzDefinition(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte("base: &b {type: iceberg}\n<<: [*b]\nname: !!str 1\npath: >\n  x\nmetadata_location: y\n"))
	f.Add([]byte("name: t\ntype: hive\npath: p\nschema: {fields: [{name: a, type: {type: array, elementType: long}, metadata: {1: .nan}}]}"))
	f.Fuzz(func(t *testing.T, data []byte) {
		entry, err := ParseDefinition(data)
		if err != nil {
			fault, hasLine := errors.AsType[*DefinitionError](err)
			require.True(t, hasLine && fault.Line > 0, err)
			return
		}
		require.NoError(t, checkName(entry.Name))
		text, err := entry.Definition()
		if err != nil {
			require.Regexp(t, "more than|too large", err.Error(), "printing writes aliases out")
			return
		}
		again, err := ParseDefinition(text)
		require.NoError(t, err)
		require.Equal(t, []string{entry.Name, entry.Format, entry.Location}, []string{again.Name, again.Format, again.Location})
		require.Len(t, again.Fields, len(entry.Fields))
	})
}
