//go:build interop

package interop

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

func TestLoad(t *testing.T) {
	program := harness.BuildProgram(t, t.TempDir())

	t.Run("OfficialReaders", func(t *testing.T) {
		t.Log(harness.Python(t, "-B", "load_files.py", program))
	})

	t.Run("S3", func(t *testing.T) {
		endpoint, lake := harness.StartSeaweedFS(t).Endpoint, "s3://"+harness.Bucket+"/loaded"
		for range 2 {
			load := exec.CommandContext(t.Context(), program, "load", lake, "t", "-", "--s3-endpoint", endpoint)
			load.Stdin = strings.NewReader("id;price\n1;2,5\n")
			harness.Run(t, load)
		}
		const statements = "INSERT INTO t VALUES (2, 1); SELECT count(*), sum(price) FROM t"
		output := harness.Run(t, exec.CommandContext(t.Context(), program, "sql", lake, statements, "--format", "csv", "--s3-endpoint", endpoint))
		require.Equal(t, "count,sum\n3,6\n", output)
	})
}
