package metastoresync

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

func pairs(text string) map[string]string {
	parameters := map[string]string{}
	for _, pair := range strings.Fields(text) {
		key, value, _ := strings.Cut(pair, "=")
		parameters[key] = value
	}
	return parameters
}

func TestOthersEntriesAreRecognised(t *testing.T) {
	const hudi, text = "org.apache.hudi.hadoop.HoodieParquetInputFormat", "org.apache.hadoop.mapred.TextInputFormat"
	for _, c := range []struct{ name, location, input, parameters, serde, expected string }{
		{"t", "s3a://b/t/", parquetInput, "", "", "parquet s3://b/t"},
		{"t", "file:/data/t", parquetInput, "", "path=/stale", "parquet /data/t"},
		{"t", "lakefs://repo/main/t", text, "table_type=LANCE", "", "lance s3://repo/main/t"},
		{"t", "s3://b/t", "", "table_type=delta", "", "delta s3://b/t"},
		{"t", "s3://b/t-__PLACEHOLDER__", text, providerKey + "=DELTA", "Path=s3://b/real", "delta s3://b/real"},
		{"t", "s3://b/t-__PLACEHOLDER__", text, providerKey + "=delta", "", "42P16"},
		{"t", "", "", "table_type=iceberg metadata_location=s3://b/t/metadata/1.json", "", "iceberg s3://b/t"},
		{"t", "s3://b/t", "", "table_type=iceberg", "", "iceberg s3://b/t"},
		{"t", "s3://b/t", hudi, "", "", "hudi s3://b/t"},
		{"t_ro", "s3://b/t", hudi, "", "", "hudi s3://b/t, base files"},
		{"t_ro", "s3://b/t", hudi, "", readOptimizedKey + "=false", "hudi s3://b/t"},
		{"t_rt", "s3://b/t", realtimeInput, "", "", "hudi s3://b/t"},
		{"t", "s3://b/t", text, "", "", "0A000"},
		{"t", "s3://b/t", symlinkInput, "", "", "0A000"},
		{"t", "s3://b/t", parquetInput, "transactional=true", "", "0A000"},
		{"t", "s3://b/t", parquetInput, providerKey + "=csv", "", "0A000"},
		{"t", "s3://b/t", parquetInput, providerKey + "=parquet " + schemaKey + ".numParts=2000000000", "", "42P16"},
		{"t", "s3://b/t", parquetInput, providerKey + "=parquet " + schemaKey + "={", "", "42P16"},
	} {
		table := Table{Name: c.name, Parameters: pairs(c.parameters), Storage: Storage{Location: c.location, InputFormat: c.input, SerdeParameters: pairs(c.serde)}}
		entry, err := table.Entry()
		read := entry.Format + " " + entry.Location
		if err != nil {
			read = string(sqlerr.From(err).Code)
		} else if entry.IsReadOptimized {
			read += ", base files"
		}
		require.Equal(t, c.expected, read, "%+v", c)
	}
}

func TestACrawlersRepeatedKeyIsOneColumn(t *testing.T) {
	entry, err := Table{PartitionKeys: []Column{{Name: "p", Type: "string"}}, Storage: Storage{
		Location: "s3://b/t", InputFormat: parquetInput, Columns: []Column{{Name: "p", Type: "int"}, {Name: "id", Type: "bigint"}},
	}}.Entry()
	require.NoError(t, err)
	require.Equal(t, []tabledef.Field{{Name: "id", Type: tabledef.DataType{Name: "long"}}, {Name: "p", Type: tabledef.DataType{Name: "string"}}}, entry.Fields)
}

func drawEntry(t *rapid.T) tabledef.Entry {
	entry := tabledef.Entry{
		Name: "t", Format: rapid.SampledFrom([]string{"parquet", "hudi", "delta", "iceberg", "lance"}).Draw(t, "format"),
		Location: rapid.SampledFrom([]string{"/data/t", "s3://b/a b%20"}).Draw(t, "location"), Comment: rapid.SampledFrom([]string{"", "one", "two"}).Draw(t, "comment"),
	}
	if entry.Format == tabledef.IcebergFormat {
		entry.Metadata = entry.Location + "/metadata/1.json"
	}
	for i := range rapid.IntRange(1, 4).Draw(t, "columns") {
		kind, err := tabledef.ParseHiveType(rapid.SampledFrom([]string{"int", "decimal(9,2)", "timestamp_ntz", "array<struct<A:date,`b c`:int>>", "map<string,double>"}).Draw(t, "type"))
		require.NoError(t, err)
		comment := strings.Repeat(rapid.StringN(0, 5, -1).Draw(t, "comment"), rapid.SampledFrom([]int{1, 1500}).Draw(t, "repeats"))
		entry.Fields = append(entry.Fields, tabledef.Field{Name: fmt.Sprint(rapid.StringN(0, 4, -1).Draw(t, "name"), "_", i), Type: kind, Comment: comment})
	}
	return entry
}

func TestAMergeReachesWhatIsWantedAndStaysThere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		old, err := register(drawEntry(t), nil)
		require.NoError(t, err)
		entry := drawEntry(t)
		wanted, err := register(entry, nil)
		require.NoError(t, err)
		old.Parameters["team"] = "ads"
		merged := merge(old.Table, wanted.Table)
		require.Equal(t, "ads", merged.Parameters["team"])
		require.Empty(t, differences(merged, merge(merged, wanted.Table)))
		require.Equal(t, []string{`remove parameter team`}, differences(merged, wanted.Table))
		for _, value := range merged.Parameters {
			require.True(t, len(value) <= pieceBytes && utf8.ValidString(value))
		}
		read, err := merged.Entry()
		require.NoError(t, err)
		require.Equal(t, []string{entry.Format, entry.Location, entry.Metadata}, []string{read.Format, read.Location, read.Metadata})
		if entry.Format == tabledef.ParquetFormat {
			require.Equal(t, string(tabledef.SparkSchema(entry.Fields)), string(tabledef.SparkSchema(read.Fields)))
		}
	})
}

func FuzzEntry(f *testing.F) {
	f.Add(providerKey+"=parquet "+schemaKey+`={"type":"struct","fields":[{"name":"A","type":"long"}]} `+schemaKey+".numPartCols=1 "+schemaKey+".partCol.0=A", "file:///t", "bigint")
	f.Add("table_type=iceberg metadata_location=/metadata/", "", "struct<a:int>")
	f.Fuzz(func(t *testing.T, parameters, location, kind string) {
		table := Table{Name: "t", Parameters: pairs(parameters), Storage: Storage{Location: location, InputFormat: parquetInput, Columns: []Column{{Name: "a", Type: kind}}}}
		entry, err := table.Entry()
		if err != nil {
			require.Contains(t, []sqlerr.Code{sqlerr.FeatureNotSupported, sqlerr.InvalidTableDefinition}, sqlerr.From(err).Code)
		} else if wanted, err := register(entry, nil); err == nil {
			merged := merge(table, wanted.Table)
			require.Empty(t, differences(merged, merge(merged, wanted.Table)))
		}
	})
}
