//go:build interop

package interop

import (
	"os"
	"os/exec"
	"testing"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/tpch"
)

// lanceScript runs a script's unit tests against a gateway that serves the folder.
func lanceScript(t *testing.T, script, folder string) {
	t.Helper()
	t.Log(harness.Python(t, "-B", script, harness.StartGateway(t, folder).URL(), folder))
}

func TestLanceFixturesOfLanceDB(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	generate := exec.CommandContext(t.Context(), "node", harness.Root("..", "shared", "lance", "gen.mjs"), folder)
	generate.Env = append(os.Environ(), "NODE_PATH="+harness.Peer(t, "node/node_modules"))
	harness.Run(t, generate)
	lanceScript(t, "lance_fixtures.py", folder)
}

func TestLanceReadsOfficialTables(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_read.py", t.TempDir())
}

func TestLanceWritesForOfficialReaders(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_write.py", t.TempDir())
}

func TestLanceFilesAreAsSmallAsOfficialOnes(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_sizes.py", tpch.Generate(t, t.TempDir(), 0.01).Lake)
}

func TestLanceSharesIndexes(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_index.py", t.TempDir())
}

func TestLanceChangesRowsBesideOfficialWriters(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_change.py", t.TempDir())
}

func TestLanceAndTwoGatewaysWriteAtOnce(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("OTHER_GATEWAY", harness.StartGateway(t, folder).URL())
	lanceScript(t, "lance_together.py", folder)
}

func TestLanceUpkeep(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_upkeep.py", t.TempDir())
}

func TestLanceReadsAlteredTables(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_alter.py", t.TempDir())
}

func TestLanceQueriesRoundTrip(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_query.py", t.TempDir())
}

func TestLanceSharesScalarIndexes(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_scalar.py", t.TempDir())
}

func TestLanceOfficialIndexesServeSearches(t *testing.T) {
	t.Parallel()
	lanceScript(t, "lance_official.py", t.TempDir())
}
