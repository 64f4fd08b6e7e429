//go:build bench

package bench

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// foreignSearchLimit is how much longer than a trivial foreign query a search may take, in seconds.
const foreignSearchLimit = 0.3e-3

// attach runs what `lancegate fdw` prints.
func attach(b *testing.B, local *pgx.Conn, gateway harness.Server) {
	b.Helper()
	execute(b, local, harness.Run(b, exec.CommandContext(b.Context(), harness.Root("bin", "lancegate"), "fdw", "--server", gateway.Address)))
}

func vectorText(vector []float32) string {
	elements := make([]string, len(vector))
	for i, x := range vector {
		elements[i] = strconv.FormatFloat(float64(x), 'g', -1, 32)
	}
	return "[" + strings.Join(elements, ",") + "]"
}

// foreignSearcher prepares a statement that takes a vector's text, if anything, and gives ids first.
func foreignSearcher(b *testing.B, local *pgx.Conn, query string, texts [][]byte) searcher {
	b.Helper()
	statement, err := local.Prepare(b.Context(), query, query)
	require.NoError(b, err)
	ctx := context.WithoutCancel(b.Context())
	return func(_ *workload, i int) func() []int64 {
		result := local.PgConn().ExecStatement(ctx, statement, texts[i:][:len(statement.ParamOIDs)], nil, nil).Read()
		return func() (ids []int64) {
			require.NoError(b, result.Err)
			for _, row := range result.Rows {
				id, _ := strconv.ParseInt(string(row[0]), 10, 64)
				ids = append(ids, id)
			}
			return ids
		}
	}
}

func BenchmarkForeignSearch(b *testing.B) {
	const (
		passes  = 5
		trivial = "SELECT id FROM lake.one_row"
		search  = "SELECT id, title, distance FROM lake_search.items_embedding WHERE query = $1 AND k = 10"
	)
	for _, s := range []vectorSet{vectorSets[0], vectorSets[2]} {
		b.Run(s.name, func(b *testing.B) {
			s.prepare(b, 0)
			gateway, _ := startLancegate(b, s.lake, "--cache-size", strconv.Itoa(cacheBytes))
			execute(b, gateway.Connect(b), s.createIndex()+"; CREATE TABLE one_row AS SELECT -1 AS id")
			local := harness.StartPostgres(b, "jit=off").Connect(b)
			attach(b, local, gateway)
			execute(b, local, "ALTER FOREIGN TABLE lake.one_row OPTIONS (use_remote_estimate 'false')")
			var texts [][]byte
			for _, query := range s.queries {
				texts = append(texts, []byte(vectorText(query)))
			}
			// Under a custom plan the vector reaches the gateway in the statement's text, and under a generic one as a parameter.
			ways := []struct{ name, plan, query string }{
				{"a trivial query", "custom", trivial},
				{"the search relation", "custom", search},
				{"the search relation, under a generic plan", "generic", search},
				{"ORDER BY and LIMIT", "custom", "SELECT id, title FROM lake.items ORDER BY embedding " + s.operator() + " $1 LIMIT 10"},
			}
			medians, recalls := make([][]float64, len(ways)), make([]float64, len(ways))
			for range passes {
				for i, way := range ways {
					execute(b, local, "SET plan_cache_mode = force_"+way.plan+"_plan")
					// Spaces make each pass's vectors new to the gateway's cache of statements.
					for j := range texts {
						texts[j] = append(texts[j], ' ')
					}
					measured := s.workloads[0].pass(foreignSearcher(b, local, way.query, texts), point{})
					medians[i], recalls[i] = append(medians[i], measured.Median), measured.Recall
				}
			}
			fmt.Printf("\n| Through postgres_fdw, on %s | Recall@10 | Median | Over the trivial query |\n|---|---|---|---|\n", s.name)
			for i, way := range ways {
				extra := middle(medians[i]) - middle(medians[0])
				fmt.Printf("| %s | %.3f | %s | %s |\n", way.name, recalls[i], milliseconds(middle(medians[i])), milliseconds(extra))
				if way.query == search {
					assert.GreaterOrEqual(b, recalls[i], targetRecall, way.name)
					assert.LessOrEqual(b, extra, foreignSearchLimit, way.name)
				}
			}
		})
	}
}

func middle(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

var foreignTables = []struct{ name, columns, rows string }{
	{
		"orders", "id bigint, kind integer, price numeric(10, 2), weight double precision, made timestamptz, note text",
		"SELECT i, i % 1000, i % 99991 / 100.0, sqrt(i), timestamptz '2024-01-01' + i * interval '1.5 s', md5(i::text) FROM generate_series(1, 500000) i",
	},
	{
		"embeddings", "id bigint, embedding vector(384)",
		"SELECT i, ARRAY(SELECT random_normal(0, 0.05) FROM generate_series(i, i + 383)) FROM generate_series(1, 10000) i",
	},
}

// BenchmarkForeignScan reads every column of a table through one PostgreSQL, from a gateway and from another PostgreSQL.
func BenchmarkForeignScan(b *testing.B) {
	const runs = 5
	gateway, _ := startLancegate(b, b.TempDir())
	peer, local := harness.StartPostgres(b, "shared_buffers=1GB", "jit=off"), harness.StartPostgres(b, "jit=off").Connect(b)
	theirs, ours := peer.Connect(b), gateway.Connect(b)
	for _, table := range foreignTables {
		execute(b, ours, fmt.Sprintf("CREATE TABLE %s (%s)", table.name, table.columns))
		execute(b, theirs, fmt.Sprintf("CREATE TABLE %s (%s); INSERT INTO %[1]s %[3]s", table.name, strings.Replace(table.columns, "(384)", "(384) STORAGE PLAIN", 1), table.rows))
		execute(b, theirs, "VACUUM ANALYZE")
		var rows strings.Builder
		_, err := theirs.PgConn().CopyTo(b.Context(), &rows, "COPY "+table.name+" TO STDOUT")
		require.NoError(b, err)
		_, err = ours.PgConn().CopyFrom(b.Context(), strings.NewReader(rows.String()), "COPY "+table.name+" FROM STDIN")
		require.NoError(b, err)
	}
	execute(b, theirs, "CHECKPOINT")
	execute(b, local, "CREATE EXTENSION postgres_fdw")
	for name, server := range map[string]harness.Server{"ours": gateway, "theirs": peer} {
		host, port, _ := strings.Cut(server.Address, ":")
		execute(b, local, fmt.Sprintf(`CREATE SERVER %s FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '%s', port '%s', dbname 'postgres');
			CREATE USER MAPPING FOR CURRENT_USER SERVER %[1]s OPTIONS (user 'postgres'); CREATE SCHEMA %[1]s; IMPORT FOREIGN SCHEMA public FROM SERVER %[1]s INTO %[1]s`, name, host, port))
	}
	fmt.Println("\n| Table | `fetch_size` | From Lancegate | From PostgreSQL | Ratio |\n|---|---|---|---|---|")
	for _, table := range foreignTables {
		for _, size := range []int{100, 10000} {
			times := map[string][]float64{}
			for range runs {
				for _, name := range []string{"ours", "theirs"} {
					execute(b, local, fmt.Sprintf("ALTER FOREIGN TABLE %s.%s OPTIONS (fetch_size '%d')", name, table.name, size))
					start := time.Now()
					execute(b, local, fmt.Sprintf("EXPLAIN (ANALYZE, TIMING OFF) SELECT * FROM %s.%s", name, table.name))
					times[name] = append(times[name], time.Since(start).Seconds())
					execute(b, local, fmt.Sprintf("ALTER FOREIGN TABLE %s.%s OPTIONS (DROP fetch_size)", name, table.name))
				}
			}
			ratio := middle(times["ours"]) / middle(times["theirs"])
			fmt.Printf("| %s | %d | %.2f s | %.2f s | %.2f |\n", table.name, size, middle(times["ours"]), middle(times["theirs"]), ratio)
			assert.LessOrEqual(b, ratio, 1.0, "%s at %d rows a fetch", table.name, size)
		}
	}
}
