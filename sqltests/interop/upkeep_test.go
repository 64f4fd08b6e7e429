//go:build interop

package interop

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// Without stable row ids, official compaction cannot remap a covering index, and drops the moved rows from it.
func TestCoverageLostToOfficialCompactionComesBack(t *testing.T) {
	const (
		write = `import sys, lance, numpy as np, pyarrow as pa
vectors = pa.FixedSizeListArray.from_arrays(np.random.default_rng(1).random(3000 * 8, np.float32), 8)
lance.write_dataset(pa.table({"id": range(3000), "v": vectors}), sys.argv[1], max_rows_per_file=500)`
		compact = "import sys, lance\nlance.dataset(sys.argv[1]).optimize.compact_files()"
		search  = "SELECT id FROM t ORDER BY v <-> '[0,0,0,0,1,1,1,1]' LIMIT 10"
	)
	lake := t.TempDir()
	harness.Python(t, "-c", write, filepath.Join(lake, "t.lance"))
	c := harness.StartGateway(t, lake).Connect(t).PgConn()
	isCovered := func() bool {
		plan := strings.Join(rowsAsText(t, c, "EXPLAIN "+search), "\n")
		return strings.Contains(plan, "Covered Vector Search") && !strings.Contains(plan, "Unindexed")
	}
	nearest := rowsAsText(t, c, search)
	rowsAsText(t, c, "CREATE INDEX ON t USING ivf_rq (v) INCLUDE (id); SET lancegate.recall = 1")
	require.True(t, isCovered())

	harness.Python(t, "-c", compact, filepath.Join(lake, "t.lance"))
	require.False(t, isCovered())
	require.Equal(t, nearest, rowsAsText(t, c, search))

	harness.StartGatewayWith(t, lake, harness.Options{IndexDelay: 2 * time.Millisecond})
	require.Eventually(t, isCovered, 2*time.Minute, 10*time.Millisecond)
	require.Equal(t, nearest, rowsAsText(t, c, search))
}
