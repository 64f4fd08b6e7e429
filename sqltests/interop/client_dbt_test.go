//go:build interop

package interop

import (
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// dbtSources holds the statements that come before each run.
var dbtSources = []string{`CREATE SCHEMA raw;
	CREATE TABLE raw.customers AS VALUES (1, 'north', timestamp '2026-01-01'), (2, 'south', '2026-01-01');
	ALTER TABLE raw.customers RENAME column1 TO id; ALTER TABLE raw.customers RENAME column2 TO region; ALTER TABLE raw.customers RENAME column3 TO changed;
	CREATE TABLE raw.orders (id int, customer int, amount numeric(8,2), changed date, embedding vector(2));
	INSERT INTO raw.orders VALUES (1, 1, 10, '2026-01-01', '[1,2]'), (2, 2, 20, '2026-01-01', '[3,4]'), (3, 2, 0, '2026-01-01', NULL)`,
	`INSERT INTO raw.customers VALUES (3, 'north', '2026-01-02'); UPDATE raw.customers SET region = 'north', changed = '2026-01-02' WHERE id = 2;
	INSERT INTO raw.orders VALUES (4, 3, 40, '2026-01-02', '[5,6]'); UPDATE raw.orders SET amount = 15, changed = '2026-01-02' WHERE id = 1`,
}

const dbtResults = `SELECT table_schema, table_name, table_type FROM information_schema.tables WHERE table_schema LIKE 'analytics%' ORDER BY 1, 2;
	SELECT table_name, column_name, data_type, character_maximum_length FROM information_schema.columns WHERE table_schema = 'analytics' ORDER BY 1, ordinal_position;
	SELECT relname, objsubid, description FROM pg_description JOIN pg_class c ON c.oid = objoid WHERE relnamespace = 'analytics'::regnamespace ORDER BY 1, 2;
	SELECT * FROM analytics_reports.report ORDER BY 1;
	SET search_path = analytics, public;
	SELECT * FROM revenue ORDER BY 1; SELECT * FROM contracted ORDER BY 1;
	SELECT * FROM appended ORDER BY 1, 2; SELECT * FROM merged ORDER BY 1; SELECT * FROM replaced ORDER BY 1;
	SELECT id, region, dbt_valid_from, dbt_valid_to FROM customer_history ORDER BY 1, 3;`

// runDbt builds the project twice, and returns what the database holds after each time.
func runDbt(t *testing.T, server harness.Server) (results string) {
	t.Helper()
	address, err := url.Parse(server.URL())
	require.NoError(t, err)
	project := t.TempDir()
	require.NoError(t, os.CopyFS(project, os.DirFS("testdata/dbt")))
	dbt := func(args ...string) string {
		command := exec.CommandContext(t.Context(), harness.Peer(t, "dbt/bin/dbt"), args...)
		command.Dir, command.Env = project, append(os.Environ(), "PGPORT="+address.Port(), "DO_NOT_TRACK=1")
		return harness.Run(t, command)
	}
	for i, changes := range dbtSources {
		harness.Run(t, psqlCommand(t, server, "-c", changes))
		require.Contains(t, dbt("build", "--vars", fmt.Sprintf("{run: %d}", i+1)), "PASS=13 WARN=0 ERROR=0 SKIP=0")
		read := psqlCommand(t, server)
		read.Stdin = strings.NewReader(dbtResults)
		results += harness.Run(t, read)
	}
	dbt("docs", "generate", "--vars", "{run: 2}")
	described, err := os.ReadFile(filepath.Join(project, "target", "catalog.json"))
	require.NoError(t, err)
	require.Contains(t, string(described), `"comment": "Where they live."`)
	return results
}

func TestClientDbt(t *testing.T) {
	t.Parallel()
	lake := t.TempDir()
	want := runDbt(t, harness.StartPostgres17(t, "fsync=off"))
	require.Contains(t, want, "north|N1|75.00|3\n")
	assert.Equal(t, want, runDbt(t, harness.StartGateway(t, lake)))

	folders, err := filepath.Glob(filepath.Join(lake, "analytics", "*"))
	require.NoError(t, err)
	for i := range folders {
		folders[i] = strings.TrimSuffix(filepath.Base(folders[i]), ".lance")
	}
	assert.Equal(t, strings.Fields("appended contracted customer_history merged people regions replaced revenue"), folders)
}
