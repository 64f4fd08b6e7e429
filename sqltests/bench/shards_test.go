//go:build bench

package bench

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/session"
	"lancegate/sqltests/internal/harness"
)

func runLancegate(b *testing.B, args ...string) string {
	b.Helper()
	return harness.Run(b, exec.CommandContext(b.Context(), harness.Root("bin", "lancegate"), args...))
}

func number(b *testing.B, connection *pgx.Conn, query string) (n float64) {
	b.Helper()
	require.NoError(b, connection.QueryRow(b.Context(), query).Scan(&n))
	return n
}

// buildInSegments runs the steps one after another.
func (s *vectorSet) buildInSegments(b *testing.B, segments int) (seconds float64) {
	b.Helper()
	var planned session.PlannedIndex
	start := time.Now()
	require.NoError(b, json.Unmarshal([]byte(runLancegate(b, "index", "plan", s.lake, s.createIndex(), "--segments", strconv.Itoa(segments))), &planned))
	require.Equal(b, segments, planned.Segments)
	for i := range segments {
		runLancegate(b, "index", "build", s.lake, planned.Table, planned.ID, strconv.Itoa(i+1))
	}
	runLancegate(b, "index", "commit", s.lake, planned.Table, planned.ID)
	return time.Since(start).Seconds()
}

// throughPostgres takes a query of ids for a vector's text.
func (s *vectorSet) throughPostgres(b *testing.B, local *pgx.Conn, query string) point {
	b.Helper()
	var texts []string
	for _, vector := range s.queries {
		texts = append(texts, strings.ReplaceAll(fmt.Sprint(vector), " ", ","))
	}
	return s.workloads[0].measure(func(_ *workload, i int) func() []int64 {
		rows, _ := local.Query(b.Context(), query, texts[i]) // the rows hold any failure
		ids, err := pgx.CollectRows(rows, pgx.RowTo[int64])
		require.NoError(b, err)
		return func() []int64 { return ids }
	}, point{})
}

// BenchmarkShards gives the figures from which docs/scale.md works out a larger table's needs.
func BenchmarkShards(b *testing.B) {
	const fragments, shards = 6, 3
	s := vectorSets[2]
	s.prepare(b, 0)
	runLancegate(b, "sql", s.lake, "ALTER TABLE items RENAME TO written; CREATE TABLE items AS SELECT * FROM written LIMIT 0")
	for i := range fragments {
		runLancegate(b, "sql", s.lake, fmt.Sprintf("INSERT INTO items SELECT * FROM written WHERE id %% %d = %d", fragments, i))
	}
	local := harness.StartPostgres(b, "jit=off", "plan_cache_mode=force_generic_plan").Connect(b)
	fmt.Print("\n| Segments | Build | Index file, bytes a row | Gateways | Cache of each, bytes a row | Search of each | Through PostgreSQL | Recall@10 |\n|---|---|---|---|---|---|---|---|\n")
	for _, segments := range []int{1, fragments} {
		seconds := s.buildInSegments(b, segments)
		for _, gateways := range []int{1, shards} {
			var (
				flags                  = []string{"fdw"}
				cached, stored, median float64
			)
			for i := range gateways {
				server, _ := startLancegate(b, s.lake)
				c := s.connect(b, server)
				rows := number(b, c.Conn, "SELECT count(*) FROM items")
				if gateways > 1 {
					execute(b, c.Conn, fmt.Sprintf("SET lancegate.shard = '%d/%d'", i+1, gateways))
				}
				stored = number(b, c.Conn, "SELECT pg_indexes_size('items')") / rows
				cached = max(cached, 8192*number(b, c.Conn, "SELECT pg_prewarm('items')")/rows)
				median = max(median, s.workloads[0].measure(c.searcher(&s.workloads[0]), point{}).Median)
				flags = append(flags, "--server", server.Address)
			}
			execute(b, local, runLancegate(b, flags...))
			query := "SELECT id FROM lake_search.items_embedding WHERE query = $1 AND k = 10"
			if gateways > 1 {
				query = "SELECT id FROM lake_shards.items_embedding($1::text, 10)"
			}
			merged := s.throughPostgres(b, local, query)
			assert.GreaterOrEqual(b, merged.Recall, targetRecall)
			fmt.Printf("| %d | %.1f s | %.0f | %d | %.0f | %s | %s | %.3f |\n",
				segments, seconds, stored, gateways, cached, milliseconds(median), milliseconds(merged.Median), merged.Recall)
		}
		runLancegate(b, "sql", s.lake, "DROP INDEX items_embedding_id_title_bucket_region_idx")
	}
}
