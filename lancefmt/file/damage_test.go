package file_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/require"

	"lancegate/internal/damagetest"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/file"
)

const sampleRows = 6

func sampleColumns(version file.Version) []arrow.Array {
	f := filler{Rand: rand.New(rand.NewPCG(1, 1)), version: version, nulls: 0.2, empties: 0.2}
	member := arrow.StructOf(arrow.Field{Name: "s", Type: arrow.BinaryTypes.String, Nullable: true})
	var columns []arrow.Array
	for _, t := range []arrow.DataType{
		arrow.PrimitiveTypes.Int32, arrow.ListOf(member), arrow.FixedSizeListOf(32, arrow.PrimitiveTypes.Int64),
		arrow.FixedSizeListOf(2, arrow.PrimitiveTypes.Int8), arrow.ListOf(arrow.ListOf(arrow.FixedWidthTypes.Boolean)), arrow.Null,
	} {
		columns = append(columns, f.column(t, sampleRows))
	}
	return columns
}

func TestDamageIsAnError(t *testing.T) {
	s, folder := newScratch(t), t.TempDir()
	for _, version := range versions {
		data := s.write(t, version, sampleRows, sampleColumns(version)...)
		require.NoError(t, damagetest.Read(t, folder, "intact", data, sampleRows))
		noticed := 0
		for at := range data {
			what := fmt.Sprintf("version %s, byte %d", version, at)
			damaged := bytes.Clone(data)
			if damaged[at] ^= damagetest.Flips[at%len(damagetest.Flips)]; damagetest.Read(t, folder, what, damaged, sampleRows) != nil {
				noticed++
			}
			if at%16 == 0 {
				require.Error(t, damagetest.Read(t, folder, what, data[:at], sampleRows), what)
			}
		}
		require.Greater(t, noticed, len(data)/10)
	}
}

func FuzzRead(f *testing.F) {
	s := newScratch(f)
	for _, version := range versions {
		f.Add(s.write(f, version, sampleRows, sampleColumns(version)...))
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, data []byte) { _ = damagetest.Read(t, folder, "fuzzed", data, sampleRows) })
}

func TestWhatIsUnknownCostsOnlyItsColumn(t *testing.T) {
	for _, c := range []struct {
		version           file.Version
		old, new, message string
	}{
		{file.V20, "ArrayEncoding", "OtherEncoding", "OtherEncoding"},
		{file.V22, "PageLayout", "NextLayout", "NextLayout"},
		{file.V22, "int32", "int33", "int33"},
		// Field 1 of a compression, 32 flat bits, becomes field 15.
		{file.V22, "\x0a\x02\x08\x20", "\x7a\x02\x08\x20", "delta"},
	} {
		s, columns := newScratch(t), sampleColumns(c.version)
		data := s.write(t, c.version, sampleRows, columns...)
		require.NoError(t, os.WriteFile(s.path, bytes.Replace(data, []byte(c.old), []byte(c.new), 1), 0o600))
		reader := s.open(t)
		_, err := reader.Read(t.Context(), reader.Fields()[0], []file.Range{{End: 1}})
		require.ErrorContains(t, err, c.message)
		require.ErrorContains(t, err, `column "c0"`)
		require.Equal(t, sqlerr.FeatureNotSupported, sqlerr.From(err).Code)
		s.requireRows(t, reader, 1, columns[1], file.Range{End: sampleRows})
		reader.Close()
	}
}
