//go:build interop

package interop

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// psqlCommand ignores the user's own psqlrc and locale, and stops at the first error.
func psqlCommand(t *testing.T, server harness.Server, args ...string) *exec.Cmd {
	t.Helper()
	args = append([]string{"-XAt", "-v", "ON_ERROR_STOP=1", "-v", "VERBOSITY=verbose", "-d", server.URL()}, args...)
	command := exec.CommandContext(t.Context(), harness.Peer(t, "postgres/bin/psql"), args...)
	command.Env = []string{"PGCLIENTENCODING=UTF8"}
	return command
}

// The corpus holds queries with PostgreSQL's answers. Each must get that answer.
func TestSQLCorpus(t *testing.T) {
	corpus, err := os.ReadFile(harness.Root("..", "shared", "sql", "open.jsonl"))
	require.NoError(t, err)
	server := harness.StartGateway(t, t.TempDir())
	harness.Run(t, psqlCommand(t, server, "-f", harness.Root("..", "shared", "sql", "setup.sql")))
	errorCode := regexp.MustCompile(`ERROR:  (\w{5}):`)

	check := func(t *testing.T) {
		t.Helper()
		for line := range bytes.Lines(corpus) {
			var query struct{ SQL, Out, SQLState string }
			require.NoError(t, json.Unmarshal(line, &query))
			var stdout, stderr bytes.Buffer
			command := psqlCommand(t, server, "-c", query.SQL)
			command.Stdout, command.Stderr = &stdout, &stderr
			command.Env = append(command.Env, "PGOPTIONS=-c lancegate.recall=1")
			code := ""
			if err := command.Run(); err != nil {
				match := errorCode.FindStringSubmatch(stderr.String())
				require.NotNil(t, match, "%v: %s", err, &stderr)
				code = match[1]
			}
			if assert.Equal(t, query.SQLState, code, "%s\n%s", query.SQL, &stderr) {
				assert.Equal(t, query.Out, stdout.String(), query.SQL)
			}
		}
	}
	t.Run("without indexes", check)
	for _, class := range []string{"vector_l2_ops", "vector_cosine_ops", "vector_ip_ops"} {
		harness.Run(t, psqlCommand(t, server, "-c", "CREATE INDEX ON items USING ivf_rq (embedding "+class+") INCLUDE (id, category, price, in_stock)"))
	}
	t.Run("with indexes", check)
}
