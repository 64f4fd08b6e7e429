package main

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/stretchr/testify/require"
)

// sparkFile copies the one file of a table that Spark wrote.
func sparkFile(t *testing.T, table string) string {
	t.Helper()
	archive, err := zip.OpenReader("../../sqltests/testdata/formats/spark.zip")
	require.NoError(t, err)
	defer func() { _ = archive.Close() }()
	names, err := fs.Glob(archive, table+"/*.parquet")
	require.NoError(t, err)
	data, err := fs.ReadFile(archive, names[0])
	require.NoError(t, err)
	return writeFile(t, "part.parquet", string(data))
}

func TestLoadKeepsTheDatesThatSparkWrote(t *testing.T) {
	lake := t.TempDir()
	mustLoad(t, lake, sparkFile(t, "spark_parquet_nested_int96"), "--round")
	require.Equal(t, "at\n9999-12-31 00:00:00+00\n2020-01-02 03:04:05+00\n", query(t, lake, "SELECT unnest(l) AS at FROM t"))

	julian := sparkFile(t, "spark_parquet_julian")
	_, err := run(t, "load", lake, "old", julian)
	require.ErrorContains(t, err, "Julian calendar")
	_, err = run(t, "load", lake, "old", julian, "--ignore", "day", "--ignore", "at")
	require.NoError(t, err)
	require.Equal(t, "new\n2020-01-02\n", query(t, lake, "SELECT * FROM old"))
}

func TestLoadDropsNanosecondsOnlyIfAsked(t *testing.T) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "at", Type: arrow.FixedWidthTypes.Timestamp_ns, Nullable: true}}, nil)
	rows, err := array.TableFromJSON(memory.DefaultAllocator, schema, []string{`[{"at": "2020-01-02T03:04:05.123456789Z"}]`})
	require.NoError(t, err)
	for _, asInt96 := range []bool{false, true} {
		var data bytes.Buffer
		require.NoError(t, pqarrow.WriteTable(rows, &data, 1, nil, pqarrow.NewArrowWriterProperties(pqarrow.WithDeprecatedInt96Timestamps(asInt96))))
		lake, file := t.TempDir(), writeFile(t, "a.parquet", data.String())
		_, err = run(t, "load", lake, "t", file)
		require.ErrorContains(t, err, `column "at": a time has nanoseconds`)
		mustLoad(t, lake, file, "--round")
		require.Equal(t, "at\n2020-01-02 03:04:05.123456+00\n", query(t, lake, "SELECT * FROM t"))
	}
}
