package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	metastoresync "lancegate/metastore_sync"
)

// None of these gets as far as a connection.
func TestSyncRefusesBadFlags(t *testing.T) {
	lake := t.TempDir()
	const to = " --metastore thrift://127.0.0.1:1 --database d"
	for arguments, expected := range map[string]string{
		"push LAKE --database d":                       "give the metastore as",
		"pull LAKE --metastore glue":                   "give the metastore's database",
		"push LAKE --metastore hive:9083 --database d": "--metastore must be",
		"push LAKE" + to + "/../e":                     "cannot be the name of a database",
		"push LAKE --table [" + to:                     "is not a pattern",
		"push LAKE --every -1s" + to:                   "cannot be negative",
		"push LAKE --jobs 0" + to:                      "--jobs must be from 1 to 64",
		"push LAKE --lake-uri bucket" + to:             "must be a URI or an absolute path",
		"pull LAKE --schema ../up" + to:                `"../up" cannot be`,
		"push LAKE/missing" + to:                       "cannot open the lake",
		"copy LAKE" + to:                               "--to-ref",
		"diff LAKE/missing" + to:                       "cannot open the lake",
		"diff LAKE --prune" + to:                       "unknown flag",
		"diff":                                         "accepts 1 arg",
		"":                                             "give one of",
	} {
		_, err := run(t, strings.Fields("sync "+strings.Replace(arguments, "LAKE", lake, 1))...)
		require.ErrorContains(t, err, expected, arguments)
		ending, _ := errors.AsType[exitStatus](err)
		require.Equal(t, strings.HasPrefix(arguments, "diff"), ending.status == statusTrouble, arguments)
	}
}

func TestSyncReportsAsText(t *testing.T) {
	report := metastoresync.Report{Tables: []metastoresync.Result{
		{Table: "same", Action: metastoresync.Unchanged},
		{Table: "odd\x1b[2J", Action: metastoresync.Stale, Format: "hudi", Partitions: metastoresync.PartitionCounts{Stale: 1}, Notes: []string{"A note."}},
	}}
	var text strings.Builder
	require.NoError(t, printReport(&text, report, false, true))
	require.Empty(t, text.String())
	require.NoError(t, printReport(&text, report, false, false))
	require.Equal(t, `stale   "odd\x1b[2J"`+" (hudi)\n        keep 1 partition that only the metastore has\n        A note.\n2 tables: 1 stale, 1 unchanged\n", text.String())
}
