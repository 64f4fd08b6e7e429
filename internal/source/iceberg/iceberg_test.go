package iceberg

import (
	"archive/zip"
	"io/fs"
	"math"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/damagetest"
	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

func TestCandidatesAreWhereLinesOfCommitsEnd(t *testing.T) {
	const a, b = "-aaaaaaaa-0000-0000-0000-000000000000", "-bbbbbbbb-0000-0000-0000-000000000000"
	var entries []store.Entry
	for _, stem := range []string{"00000" + a, "00001" + a, "00001" + b, "00002" + a + ".gz", "v10", "v9", "copy of v11", ".v12", "v1700000000", "v1700000060"} {
		entries = append(entries, store.Entry{Name: stem + ".metadata.json"})
	}
	var versions []int
	for _, c := range candidates(entries) {
		versions = append(versions, c.version)
	}
	assert.Equal(t, []int{1700000060, 10, 2, 1, 1}, versions)
}

// The library transforms values, and the bounds of its result must enclose them.
func TestPartitionsEncloseTheirValues(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n, types := rapid.IntRange(1, 100).Draw(t, "n"), iceberg.PrimitiveTypes
		transforms := []iceberg.Transform{iceberg.IdentityTransform{}, iceberg.BucketTransform{NumBuckets: n}}
		calendar := []iceberg.Transform{iceberg.YearTransform{}, iceberg.MonthTransform{}, iceberg.DayTransform{}, iceberg.HourTransform{}}
		var literal iceberg.Literal
		switch kind := rapid.SampledFrom([]iceberg.Type{types.Int32, types.Int64, types.String, types.Date, types.Timestamp}).Draw(t, "type"); kind {
		case types.Int32:
			literal = iceberg.Int32Literal(rapid.Int32().Draw(t, "value"))
		case types.Int64:
			literal = iceberg.Int64Literal(rapid.OneOf(rapid.Int64(), rapid.Just[int64](math.MinInt64)).Draw(t, "value"))
		case types.String:
			literal = iceberg.StringLiteral(rapid.String().Draw(t, "value"))
		case types.Date:
			literal, transforms = iceberg.DateLiteral(rapid.Int32Range(-700_000, 2_900_000).Draw(t, "value")), append(transforms, calendar[:3]...)
		default:
			literal, transforms = iceberg.TimestampLiteral(rapid.Int64Range(-1<<55, 1<<57).Draw(t, "value")), append(transforms, calendar...)
		}
		if len(transforms) == 2 {
			transforms = append(transforms, iceberg.TruncateTransform{Width: n})
		}
		column := columnOf(iceberg.NestedField{Type: literal.Type()}, nil)
		p := partitioner{Transform: rapid.SampledFrom(transforms).Draw(t, "transform"), source: &column}
		partition := p.Apply(iceberg.Optional[iceberg.Literal]{Val: literal, Valid: true}).Val.Any()
		bounds, v := p.ofFile(&entry{partition: map[int]any{0: partition}}), *valueOf(serialized(literal.Any()), &column)
		compare := column.SeenAs().Info().Comparator()
		require.True(t, bounds.Min == nil || compare(*bounds.Min, v) <= 0)
		require.True(t, bounds.Max == nil || compare(*bounds.Max, v) >= 0)
		require.True(t, bounds.Lacks == nil || !bounds.Lacks(v))
	})
}

// seed adds the files that Spark has made, and that match a pattern.
func seed(f *testing.F, pattern string) {
	f.Helper()
	archive, err := zip.OpenReader("../../../sqltests/testdata/formats/spark.zip")
	require.NoError(f, err)
	defer func() { require.NoError(f, archive.Close()) }()
	names, _ := fs.Glob(archive, pattern)
	require.NotEmpty(f, names)
	for _, name := range names {
		data, err := fs.ReadFile(archive, name)
		require.NoError(f, err)
		f.Add(data)
	}
}

func FuzzMetadata(f *testing.F) {
	seed(f, "*/metadata/v3*.json")
	lake, err := store.OpenLocal(f.TempDir())
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, lake.Replace(t.Context(), "t/metadata/v1.metadata.json", data))
		_ = damagetest.Survives(t, "metadata", func() error {
			source, err := Location{Place: fileset.Place{Lake: lake, Folder: "t"}}.Open(t.Context())
			if err != nil {
				return err
			}
			commits, err := source.Commits(t.Context())
			for i := 0; i < len(commits) && err == nil; i++ {
				if _, err = source.At(t.Context(), tabledef.Point{Cursor: commits[i].Cursor}); err == nil {
					_, _ = source.Changes(t.Context(), tabledef.Period{After: tabledef.Point{Time: commits[i].CommittedAt, IsTime: true}})
				}
			}
			return err
		})
	})
}

func FuzzManifest(f *testing.F) {
	seed(f, "spark_iceberg_[tu]*/metadata/*.avro")
	f.Fuzz(func(t *testing.T, data []byte) {
		for _, content := range []iceberg.ManifestContent{iceberg.ManifestContentData, iceberg.ManifestContentDeletes} {
			listed := iceberg.NewManifestFile(newestVersion, "m", int64(len(data)), 0, 1).SequenceNum(1, 1).Content(content).Build()
			_ = damagetest.Survives(t, "a manifest", func() error {
				return fileset.AsDamage("m", sqlerr.Guard(func() error {
					_, _, _ = parseManifest(listed, data)
					_, _, err := parseList(&snapshot{}, data)
					return err
				}))
			})
		}
	})
}
