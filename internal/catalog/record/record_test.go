package record

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// formatOne must open in every later release.
const formatOne = `{"format":1,"schemas":{"old":{"dropped":true},"sales":{"comment":"c"}},"folders":{"sales/a.b":["t.lance","sales/a.b.lance"]},` +
	`"views":{"public/v":{"query":"SELECT a FROM public.u u","columns":[{"name":"a","type":23,"modifier":-1}],` +
	`"uses":[{"relation":"public/u","start":14,"end":22,"columns":[{"name":"a","now":"b"},{"name":"c","unread":true}]}]}},` +
	`"dropped":{"x.lance":{"name":"public/x","version":"1.manifest 00","at":"2026-01-02T03:04:05Z"}}}`

func TestFormatOneComesBackAsWritten(t *testing.T) {
	read, err := decode([]byte(formatOne))
	require.NoError(t, err)
	assert.Equal(t, []string{"t.lance", "sales/a.b.lance"}, read.Folders[tabledef.Name{Schema: "sales", Table: "a.b"}])
	written, err := read.Clone().encode()
	require.NoError(t, err)
	assert.JSONEq(t, formatOne, string(written))
}

func TestWhatCannotBeReadIsRefused(t *testing.T) {
	for text, code := range map[string]sqlerr.Code{
		`{"format":2,"views":7}`:                 sqlerr.FeatureNotSupported,
		``:                                       sqlerr.DataCorrupted,
		`{}`:                                     sqlerr.DataCorrupted,
		formatOne[:100]:                          sqlerr.DataCorrupted,
		`{"format":1,"views":{"public/v":null}}`: sqlerr.DataCorrupted,
		`{"format":1,"folders":{"t":["t"]}}`:     sqlerr.DataCorrupted,
		`{"format":1,"folders":{"public/t":[]}}`: sqlerr.DataCorrupted,
		`{"format":1,"dropped":{"t.lance":{}}}`:  sqlerr.DataCorrupted,
		`{"format":1,"views":{"public/v":{"query":"x","uses":[{"start":0,"end":9}]}}}`: sqlerr.DataCorrupted,
	} {
		_, err := decode([]byte(text))
		assert.True(t, sqlerr.Is(err, code), "%s: %v", text, err)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(formatOne))
	f.Fuzz(func(t *testing.T, data []byte) {
		if read, err := decode(data); err == nil {
			for _, view := range read.Views {
				for _, use := range view.Uses {
					require.NotEmpty(t, view.Query[use.Start:use.End])
				}
			}
		}
	})
}

func TestAWriterNeverLandsUnseen(t *testing.T) {
	lake, err := store.OpenLocal(t.TempDir())
	require.NoError(t, err)
	log, ctx := &Log{Lake: lake}, t.Context()
	stale, err := log.Latest(ctx)
	require.NoError(t, err)
	theirs := Record{Schemas: map[string]Schema{"theirs": {}}}
	for commits := 1; commits <= keptVersions+5; commits++ {
		head, err := log.Latest(ctx)
		require.NoError(t, err)
		require.NoError(t, log.Append(ctx, head, theirs))
		if err = log.Append(ctx, stale, Record{}); commits <= keptVersions {
			require.ErrorIs(t, err, ErrOvertaken)
		} else {
			require.True(t, sqlerr.Is(err, sqlerr.TransactionResolutionUnknown), "its number was cleaned up: %v", err)
		}
		head, err = log.Latest(ctx)
		require.NoError(t, err)
		require.True(t, head.Equal(theirs))
	}
	files, err := lake.List(ctx, folder)
	require.NoError(t, err)
	assert.LessOrEqual(t, len(files), keptVersions+1)
}
