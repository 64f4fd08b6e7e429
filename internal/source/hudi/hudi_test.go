package hudi

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/pgtypes"
)

func TestPropertiesComeBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := properties(rapid.MapOf(rapid.String(), rapid.String()).Draw(t, "properties"))
		require.Equal(t, want, parseProperties(want.encode()))
	})
}

func TestPropertiesAsJavaReadsThem(t *testing.T) {
	text := "# a comment \\\n! another\r\n a = 1 \r\nb:2\nc 3\nlong=x\\\n   y\nescaped\\=key=\\u00e9\\:\\t\\\\\nbare"
	assert.Equal(t, properties{"a": "1 ", "b": "2", "c": "3", "long": "xy", "escaped=key": "é:\t\\", "bare": ""}, parseProperties([]byte(text)))
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte("hoodie.table.version=8\nhoodie.meta.fields.mode=NONE\\"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if parsed, err := parseConfig(data); err == nil {
			assert.NotEmpty(t, parsed.mode.String())
		}
	})
}

func TestFoldersGiveTheirValuesBack(t *testing.T) {
	ours := &config{properties: fixedProperties}
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.StringN(1, 20, -1).Draw(t, "value")
		folder := folderOf("p", pgtypes.Value{Text: want}, pgtypes.Text)
		got, isKnown := ours.folderValue("p", folder)
		require.NotContains(t, folder, "/")
		require.True(t, isKnown)
		require.Equal(t, want, got)
	})
}

func TestFileNames(t *testing.T) {
	for name, instant := range map[string]string{
		"g-0_1-2-3_2025.parquet": "2025", "g-0_1-2-3_2025.lance": "2025", ".g-0_2025.log.12_1-2-3": "2025", ".g-0_2025.log.1": "2025",
		"g-0_1-2-3_2025_1.deletes.parquet": "2025", ".g-0_2025.log.1_1-2-3.cdc": "", "..g-0_2025.log.1_1-2-3.crc": "",
		".g-0_1-2-3_2025.parquet.crc": "", "._g-0_1-2-3_2025.parquet": "", ".hoodie_partition_metadata.parquet": "", "_SUCCESS": "",
	} {
		f, isData := parseFileName(name)
		if assert.Equal(t, instant != "", isData, name); isData {
			assert.Equal(t, []string{"g-0", instant}, []string{f.id, f.instant})
		}
	}
}
