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
	"github.com/jackc/pgx/v5/pgconn"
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

// foreignSearcher runs a query that takes a vector's text, if anything, and gives ids first. Unless it is prepared,
// PostgreSQL plans it each time, and spells the vector out in what it sends.
func foreignSearcher(b *testing.B, local *pgx.Conn, query string, isPrepared bool, texts [][]byte) searcher {
	b.Helper()
	statement, err := local.Prepare(b.Context(), query, query)
	require.NoError(b, err)
	execute(b, local, "SET plan_cache_mode = "+map[bool]string{true: "force_generic_plan", false: "auto"}[isPrepared])
	ctx := context.WithoutCancel(b.Context())
	return func(_ *workload, i int) func() []int64 {
		var result *pgconn.Result
		if params := texts[i:][:len(statement.ParamOIDs)]; isPrepared {
			result = local.PgConn().ExecStatement(ctx, statement, params, nil, nil).Read()
		} else {
			result = local.PgConn().ExecParams(ctx, query, params, nil, nil, nil).Read()
		}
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
			queries := []string{trivial, search, "SELECT id, title FROM lake.items ORDER BY embedding " + s.operator() + " $1 LIMIT 10"}
			fmt.Printf("\n| On %s | Trivial query | Search relation | More by | Recall@10 | ORDER BY and LIMIT |\n|---|---|---|---|---|---|\n", s.name)
			for _, isPrepared := range []bool{false, true} {
				medians, recalls := make([][]float64, len(queries)), make([]float64, len(queries))
				for range passes {
					// A space makes each pass's vectors new to any cache.
					for i := range texts {
						texts[i] = append(texts[i], ' ')
					}
					for i, query := range queries {
						measured := s.workloads[0].pass(foreignSearcher(b, local, query, isPrepared, texts), point{})
						medians[i], recalls[i] = append(medians[i], measured.Median), measured.Recall
					}
				}
				way, extra := map[bool]string{true: "prepared", false: "planned each time"}[isPrepared], middle(medians[1])-middle(medians[0])
				fmt.Printf("| %s | %s | %s | %s | %.3f | %s |\n",
					way, milliseconds(middle(medians[0])), milliseconds(middle(medians[1])), milliseconds(extra), recalls[1], milliseconds(middle(medians[2])))
				assert.GreaterOrEqual(b, recalls[1], targetRecall, way)
				assert.LessOrEqual(b, extra, foreignSearchLimit, way)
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
	const runs = 7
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
