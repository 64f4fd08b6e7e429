package sqltests

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// readingRows is enough for several splits, and for the engine's threads to share them.
const readingRows = 120_000

// reading returns a row of the table. Notes have every length around the one that DuckDB holds inline.
func reading(id int) (site int, note *string) {
	if id%11 != 0 {
		note = new(fmt.Sprintf("%d, and a longer text after it", id)[:id%29])
	}
	return id % 7, note
}

func TestThreadsShareTheScanOfALargeTable(t *testing.T) {
	connection := harness.StartGateway(t, t.TempDir()).Connect(t)
	_, err := connection.Exec(t.Context(), "CREATE TABLE readings (id int, site bigint, price numeric(12,2), note text)")
	require.NoError(t, err)
	var data strings.Builder
	for id := range readingRows {
		site, note := reading(id)
		if note == nil {
			note = new(`\N`)
		}
		fmt.Fprintf(&data, "%d\t%d\t-%d.%02d\t%s\n", id, site, id/100, id%100, *note)
	}
	_, err = connection.PgConn().CopyFrom(t.Context(), strings.NewReader(data.String()), "COPY readings FROM STDIN")
	require.NoError(t, err)

	type group struct{ Site, Rows, Cents, Notes, DistinctNotes, NoteBytes int }
	for filter, passes := range map[string]func(id int, note *string) bool{
		"true":                                func(int, *string) bool { return true },
		"id % 97 <> 0":                        func(id int, _ *string) bool { return id%97 != 0 },
		"price < -300.005 AND note LIKE '%e'": func(id int, note *string) bool { return id > 30_000 && note != nil && strings.HasSuffix(*note, "e") },
		"id IN (1, 16383, 16384, 119999)":     func(id int, _ *string) bool { return id == 1 || id == 16383 || id == 16384 || id == 119_999 },
	} {
		groups, seen := map[int]group{}, map[string]bool{}
		for id := range readingRows {
			site, note := reading(id)
			if !passes(id, note) {
				continue
			}
			g := groups[site]
			if g.Site, g.Rows, g.Cents = site, g.Rows+1, g.Cents-id; note != nil {
				if key := fmt.Sprint(site, " ", *note); !seen[key] {
					seen[key], g.DistinctNotes = true, g.DistinctNotes+1
				}
				g.Notes, g.NoteBytes = g.Notes+1, g.NoteBytes+len(*note)
			}
			groups[site] = g
		}
		rows, _ := connection.Query(t.Context(), `SELECT site, count(*), (100 * sum(price))::bigint, count(note), count(DISTINCT note),
			coalesce(sum(length(note)), 0) FROM readings WHERE `+filter+" GROUP BY site")
		got, err := pgx.CollectRows(rows, pgx.RowToStructByPos[group])
		require.NoError(t, err)
		require.ElementsMatch(t, slices.Collect(maps.Values(groups)), got, filter)
	}

	_, err = connection.Exec(t.Context(), "SELECT site, count(*) FROM readings WHERE 1 / (id - 100000) > 0 GROUP BY site")
	require.ErrorContains(t, err, "SQLSTATE 22012")
}
