//go:build interop && slow

package formats

import (
	"os/exec"
	"testing"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/recorded"
)

func TestSparkMakesTables(t *testing.T) {
	lake := t.TempDir()
	harness.Run(t, exec.CommandContext(t.Context(), harness.Peer(t, "formats-spark/bin/python"), "-B", "make_spark.py", lake, harness.Peer(t, "formats-jars")))
	if recorded.Check(t, lake); *keep && !t.Failed() {
		recorded.Keep(t, lake, "spark")
	}
}
