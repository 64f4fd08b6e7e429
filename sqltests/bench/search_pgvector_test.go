//go:build bench

package bench

import (
	"fmt"
	"io"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

func (s *vectorSet) startPostgres(b *testing.B) harness.Server {
	b.Helper()
	settings := []string{"shared_buffers=10GB", "maintenance_work_mem=6GB", "work_mem=256MB", "max_wal_size=4GB", "jit=off"}
	if *keptIn == "" {
		return harness.StartPostgres(b, settings...)
	}
	return harness.ResumePostgres(b, filepath.Join(s.work, "postgres"), settings...)
}

// buildPgvector copies the gateway's table and indexes it, unless an earlier run did. It returns the seconds that the index took.
func (s *vectorSet) buildPgvector(b *testing.B, gateway harness.Server, c *client) (seconds float64) {
	b.Helper()
	if c.QueryRow(b.Context(), "SELECT seconds FROM built").Scan(&seconds) == nil {
		return seconds
	}
	// Plain storage keeps the vectors out of TOAST, which is faster.
	execute(b, c.Conn, fmt.Sprintf("CREATE TABLE items (id bigint, title text, bucket int, region int, embedding vector(%d) STORAGE PLAIN)", s.dimension))
	source := gateway.Connect(b).PgConn()
	rows, sink := io.Pipe()
	go func() {
		_, err := source.CopyTo(b.Context(), sink, "COPY items TO STDOUT (FORMAT binary)")
		sink.CloseWithError(err)
	}()
	_, err := c.PgConn().CopyFrom(b.Context(), rows, "COPY items FROM STDIN (FORMAT binary)")
	require.NoError(b, err)
	execute(b, c.Conn, "VACUUM ANALYZE items")
	execute(b, c.Conn, "CHECKPOINT")
	seconds = execute(b, c.Conn, "CREATE INDEX ON items USING hnsw (embedding vector_"+s.metricName()+"_ops)")
	execute(b, c.Conn, fmt.Sprintf("CREATE TABLE built AS SELECT %v::float8 AS seconds", seconds))
	execute(b, c.Conn, "CHECKPOINT")
	return seconds
}

// measurePgvector tries each filter by an iterative scan of the index, and the narrow ones also by a B-tree and a sort.
func (s *vectorSet) measurePgvector(b *testing.B, gateway harness.Server, r *report) harness.Server {
	b.Helper()
	server := s.startPostgres(b)
	c := s.connect(b, server)
	index := point{System: pgvector, Name: "pgvector HNSW", Build: s.buildPgvector(b, gateway, c)}
	r.points = append(r.points, c.climb(&s.workloads[0], index, graphLadder())...)

	execute(b, c.Conn, "DROP INDEX IF EXISTS by_bucket")
	execute(b, c.Conn, "SET hnsw.iterative_scan = relaxed_order; SET hnsw.max_scan_tuples = 1000000; SET enable_seqscan = off")
	for i := 1; i < len(s.workloads); i++ {
		// Under a narrow filter its ladder takes up to an hour, and only the faster peer counts.
		l := graphLadder()
		l.slowest = 2 * r.best(lanceDB, s.workloads[i].Name).Median
		r.points = append(r.points, c.climb(&s.workloads[i], index, l)...)
	}
	execute(b, c.Conn, "CREATE INDEX by_bucket ON items (bucket)")
	c.order = "(" + c.order + ") + 0"
	for _, w := range s.workloads[2:4] {
		r.points = append(r.points, w.measure(c.searcher(&w), point{System: btree, Name: btree}))
	}
	return server
}
