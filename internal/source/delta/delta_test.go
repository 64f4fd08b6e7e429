package delta

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/damagetest"
	"lancegate/internal/source/fileset"
	"lancegate/internal/source/parquet"
	"lancegate/internal/store"
)

func TestNamesInTheLog(t *testing.T) {
	const seven = "00000000000000000007"
	for suffix, parts := range map[string]int{
		".json": 0, ".checkpoint.parquet": 1, ".checkpoint.0000000002.0000000003.parquet": 3, ".checkpoint.80a083e8-7026-4e79-81be-64bd76c43a11.json": 1,
		".crc": -1, ".json.tmp": -1, ".00000000000000000009.compacted.json": -1, ".checkpoint.0000000000.0000000000.parquet": -1,
	} {
		name, isOfLog := parseName(store.Entry{Name: seven + suffix})
		if assert.Equal(t, parts >= 0, isOfLog, suffix); isOfLog {
			assert.Equal(t, logName{version: 7, parts: parts}, name)
		}
	}
}

func TestStatisticsThatWereCutOffStillEnclose(t *testing.T) {
	text, moment := fileset.ByName(parquet.Nullable("a", arrow.BinaryTypes.String)), fileset.ByName(parquet.Nullable("a", arrow.FixedWidthTypes.Timestamp_us))
	statsOf := func(least, greatest string) string {
		stats, _ := json.Marshal(map[string]map[string]string{"minValues": {"a": least}, "maxValues": {"a": greatest}})
		return string(stats)
	}
	rapid.Check(t, func(t *rapid.T) {
		value := []rune(rapid.String().Draw(t, "value"))
		prefix := string(value[:rapid.IntRange(0, len(value)).Draw(t, "kept")])
		bounds := boundsIn(statsOf(prefix, prefix+rapid.SampledFrom([]string{"", "\x7f", "\uFFFD", "\U0010FFFF"}).Draw(t, "end")), &text)
		require.True(t, bounds.Min.Text <= string(value) && string(value) <= bounds.Max.Text)

		micros := rapid.Int64Range(-1<<55, 1<<57).Draw(t, "micros")
		spelled := time.UnixMicro(micros).In(time.FixedZone("", rapid.IntRange(-50_000, 50_000).Draw(t, "offset")/60*60)).Format("2006-01-02T15:04:05.000Z07:00")
		bounds = boundsIn(statsOf(spelled, spelled), &moment)
		require.True(t, bounds.Min.Int <= micros && micros <= bounds.Max.Int)
	})
}

func FuzzCommit(f *testing.F) {
	const schema = `{"type":"struct","fields":[{"name":"p","type":"date","metadata":{"delta.columnMapping.physicalName":"p","delta.columnMapping.id":1}},` +
		`{"name":"n","type":"decimal(5,2)","metadata":{"delta.columnMapping.physicalName":"n","delta.columnMapping.id":2}}]}`
	for _, mode := range []string{"none", "id"} {
		f.Add(fmt.Appendf(nil, `{"protocol":{"minReaderVersion":3,"readerFeatures":["columnMapping"]}}
{"metaData":{"schemaString":%q,"partitionColumns":["p"],"configuration":{"delta.columnMapping.mode":%q}}}
{"add":{"path":"a%%20b","partitionValues":{"p":"2020-01-02"},"stats":"{\"numRecords\":2,\"minValues\":{\"n\":1.5}}",
"deletionVector":{"storageType":"u","pathOrInlineDv":"ab0123456789abcdefghij","offset":1}}}
{"remove":{"path":"a b"}}
{"commitInfo":{"operation":"WRITE","operationParameters":{"predicate":[]}}}`, schema, mode))
	}
	lake, err := store.OpenLocal(f.TempDir())
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, lake.Replace(t.Context(), "t/_delta_log/"+commitName(0), data))
		_ = damagetest.Survives(t, "a commit", func() error {
			source, err := Location{fileset.Place{Lake: lake, Folder: "t"}}.Open(t.Context())
			if err != nil {
				return err
			}
			s := source.State.(*state)
			all, err := s.inventory(t.Context())
			for i := 0; i < len(s.columns) && err == nil; i++ {
				_, err = s.boundsOf(t.Context(), all, i)
			}
			if err != nil {
				return err
			}
			commits, err := s.readCommits(t.Context(), -1, 0)
			require.NoError(t, err)
			require.LessOrEqual(t, len(s.stepOf(0, commits[0]).Added), len(all.files))
			for _, file := range all.files {
				if file.Deletes != nil {
					err = file.Deletes.Find(t.Context(), nil, func(int64) error { return nil })
				}
			}
			return err
		})
	})
}
