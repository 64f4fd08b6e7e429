//go:build interop

package interop

import (
	"crypto/tls"
	"encoding/pem"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/pgwire"
	"lancegate/sqltests/internal/harness"
)

// fixtureOnBoth starts PostgreSQL 17, the release that the gateway announces, and a gateway, with the same tables.
func fixtureOnBoth(t *testing.T) (postgres, gateway harness.Server) {
	t.Helper()
	postgres = harness.StartPostgres17(t, "fsync=off")
	harness.Run(t, psqlCommand(t, postgres, "-c", "CREATE SCHEMA sales; ALTER DATABASE template1 ALLOW_CONNECTIONS false", "-f", "client_fixture.sql"))
	return postgres, fixtureOnGateway(t)
}

func fixtureOnGateway(t *testing.T) harness.Server {
	t.Helper()
	lake := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(lake, "sales"), 0o700))
	gateway := harness.StartGateway(t, lake)
	harness.Run(t, psqlCommand(t, gateway, "-f", "client_fixture.sql"))
	return gateway
}

// requireSameOutput runs a client on both servers. They may differ only in the names of their access methods.
func requireSameOutput(t *testing.T, client func(server harness.Server) string) string {
	t.Helper()
	postgres, gateway := fixtureOnBoth(t)
	want := strings.NewReplacer("hnsw", "ivf_rq", "heap", "lance").Replace(client(postgres))
	require.Contains(t, want, "\n")
	require.Equal(t, want, client(gateway))
	return want
}

func runPeer(t *testing.T, program string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), harness.Peer(t, program), args...)
	command.Env = append(os.Environ(), "TZ=UTC", "LC_ALL=C.UTF-8")
	return harness.Run(t, command)
}

func TestClientPsqlDescribes(t *testing.T) {
	const commands = `\d
\d items
\d+ items
\d "Mixed Case"
\d sales.*
\d items_near
\d+ items_near
\d pg_catalog.pg_tables
\dt
\dt sales.*
\dtS pg_a*
\di
\dv
\dm
\ds
\dE
\dp
\dp sales.*
\dn
\df vector_norm
\df public.l2_norm* halfvec
\da public.avg
\do <#> vector vector
\dT *.halfvec
\dD
\dy
\dd sales.*
\dD+
\des+
\det+
\dRp
\dX
\dP
\des
\drg
\drds
\ddp
\db
\dAc * vector*nothing
\dconfig max_index*
SELECT id, price, embedding FROM items \gdesc
\copy (SELECT * FROM items ORDER BY id) TO STDOUT CSV HEADER
\copy sales.orders FROM STDIN
4	2	\N
\.
\copy sales.orders TO STDOUT
`
	requireSameOutput(t, func(server harness.Server) string {
		command := psqlCommand(t, server, "-P", "tuples_only=off")
		command.Stdin = strings.NewReader(commands)
		return harness.Run(t, command)
	})
}

// What these commands show is the gateway's own.
func TestClientPsqlDescribesTheServer(t *testing.T) {
	gateway := fixtureOnGateway(t)
	harness.Run(t, psqlCommand(t, gateway, "-c", `CREATE INDEX covering ON items USING ivf_rq (embedding) INCLUDE (id, title)`))
	for command, want := range map[string]string{
		`\l`:              `^postgres\|postgres\|UTF8\|libc\|C\|C.UTF-8\|\|\|\n$`,
		`\l+`:             `\|\d+ (bytes|kB)\|pg_default\|\n$`,
		`\dn+`:            `^public\|pg_database_owner\|(.*\n)*.*\|the root of the lake\nsales\|postgres\|\|\n$`,
		`\du`:             `^postgres\|\n$`,
		`\dx`:             `^vector\|0.8.1\|0.8.1\|public\|vector and halfvec`,
		`\dt+ items`:      `^public\|items\|table\|postgres\|permanent\|lance\|[1-9]\d* (bytes|kB)\|\n$`,
		`\di+ cover*`:     `^public\|covering\|index\|postgres\|items\|permanent\|ivf_rq\|[1-9]\d* (bytes|kB)\|\n$`,
		`\d covering`:     `^embedding\|vector\(3\)\|yes\|embedding\nid\|bigint\|no\|id\ntitle\|text\|no\|title\n$`,
		`\df`:             `(?m)^public\|l2_distance\|double precision\|vector, vector\|func$`,
		`\df+ l2_dist*`:   `(?m)^public\|l2_distance\|double precision\|halfvec, halfvec\|func\|stable\|safe\|postgres\|`,
		`\dfS concat`:     `^pg_catalog\|concat\|text\|VARIADIC "any"\|func\n$`,
		`\sf vector_norm`: `RETURNS double precision`,
		`\dx+`:            `(?ms)^access method ivf_rq$.*^function l2_distance\(vector,vector\)$.*^type vector$`,
		`\dA`:             `(?m)^ivf_rq\|Index\n(.*\n)*lance\|Table$`,
		`\dAc ivf_rq`:     `(?m)^ivf_rq\|vector\|\|vector_cosine_ops\|no$`,
		`\dC vector`:      `(?m)^vector\|halfvec\|`,
		`\dOS`:            `(?m)^pg_catalog\|C\|libc\|`,
	} {
		assert.Regexp(t, want, harness.Run(t, psqlCommand(t, gateway, "-c", command)), command)
	}
	assert.Contains(t, harness.Run(t, psqlCommand(t, gateway, "-P", "tuples_only=off", "-c", `\d items`)),
		`"covering" ivf_rq (embedding vector_l2_ops) INCLUDE (id, title)`)
}

func TestClientPgDump(t *testing.T) {
	dump := requireSameOutput(t, func(server harness.Server) string {
		dump := runPeer(t, "postgres/bin/pg_dump", "--no-comments", "--restrict-key=key", "-d", server.URL())
		return regexp.MustCompile(`-- Dumped from .*`).ReplaceAllString(dump, "")
	})
	assert.Contains(t, dump, "COPY sales.orders (id, item, quantity) FROM stdin;\n1\t1\t2\n")
}

func TestClientPgDumpRestoresViewsAndComments(t *testing.T) {
	postgres, gateway := harness.StartPostgres17(t, "fsync=off"), harness.StartGateway(t, t.TempDir())
	harness.Run(t, psqlCommand(t, gateway, "-c", `CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS a, 2 AS b;
		CREATE VIEW z AS SELECT * FROM s.t; CREATE VIEW a (total) AS SELECT sum(a + b) FROM z;
		ALTER TABLE s.t RENAME b TO c; ALTER TABLE s.t ADD d int; ALTER TABLE s.t RENAME TO u; ALTER VIEW z RENAME a TO first;
		COMMENT ON SCHEMA s IS 'one'; COMMENT ON VIEW a IS 'two'; COMMENT ON COLUMN s.u.c IS 'three'`))
	restore := psqlCommand(t, postgres)
	restore.Stdin = strings.NewReader(runPeer(t, "postgres/bin/pg_dump", "--no-table-access-method", "-d", gateway.URL()))
	harness.Run(t, restore)
	const query = `SELECT to_json(z), total, obj_description('s'::regnamespace), obj_description('a'::regclass), col_description('s.u'::regclass, 2) FROM z, a`
	for _, server := range []harness.Server{postgres, gateway} {
		assert.Equal(t, `{"first":1,"b":2}|3|one|two|three`+"\n", harness.Run(t, psqlCommand(t, server, "-c", query)))
	}
}

func runJDBC(t *testing.T, server harness.Server, options string, args ...string) string {
	t.Helper()
	url := "jdbc:postgresql://" + server.Address + "/postgres?user=postgres" + options
	java := []string{"-Dfile.encoding=UTF-8", "-Duser.timezone=UTC", "-cp", harness.Peer(t, "jdbc/postgresql.jar"), "client_jdbc.java", url}
	return harness.Run(t, exec.CommandContext(t.Context(), "java", append(java, args...)...))
}

func TestClientJDBC(t *testing.T) {
	requireSameOutput(t, func(server harness.Server) string { return runJDBC(t, server, "") })
}

func TestClientJDBCLogsInWithSCRAMOverTLS(t *testing.T) {
	// The standard library's test server is a ready source of a certificate for the loopback address.
	donor := httptest.NewTLSServer(nil)
	donor.Close()
	root := filepath.Join(t.TempDir(), "root.pem")
	require.NoError(t, os.WriteFile(root, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}), 0o600))
	gateway := harness.StartGatewayWith(t, t.TempDir(), harness.Options{Wire: pgwire.Options{Password: "secret", TLS: &tls.Config{Certificates: donor.TLS.Certificates}}})
	assert.Equal(t, "[PostgreSQL, 17, postgres, true]\n", runJDBC(t, gateway, "&password=secret&sslmode=verify-full&sslrootcert="+root, "login"))
}

func TestClientODBC(t *testing.T) {
	requireSameOutput(t, func(server harness.Server) string {
		host, port, _ := net.SplitHostPort(server.Address)
		return runPeer(t, "odbc/bin/python", "client_odbc.py", harness.Peer(t, "odbc/lib/psqlodbcw.so"), host, port)
	})
}

func TestClientAsyncpg(t *testing.T) {
	requireSameOutput(t, func(server harness.Server) string {
		return runPeer(t, "clients/bin/python", "client_asyncpg.py", server.URL())
	})
}

func TestClientSQLAlchemyAndPandas(t *testing.T) {
	for _, driver := range []string{"psycopg", "psycopg2"} {
		t.Run(driver, func(t *testing.T) {
			requireSameOutput(t, func(server harness.Server) string {
				return runPeer(t, "clients/bin/python", "client_sqlalchemy.py", server.URL(), driver)
			})
		})
	}
}

func TestClientLangchain(t *testing.T) {
	t.Setenv("LANGSMITH_TRACING", "false")
	requireSameOutput(t, func(server harness.Server) string {
		return runPeer(t, "langchain/bin/python", "client_langchain.py", server.URL())
	})
}

// One PostgreSQL imports the tables of each server, and must find the same in both.
func TestClientPostgresFDW(t *testing.T) {
	const script = `CREATE EXTENSION IF NOT EXISTS postgres_fdw;
CREATE SERVER lake FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host :'host', port :'port', dbname 'postgres', extensions 'vector', fetch_size '2');
CREATE USER MAPPING FOR CURRENT_USER SERVER lake OPTIONS (user 'postgres');
IMPORT FOREIGN SCHEMA public FROM SERVER lake INTO public;
IMPORT FOREIGN SCHEMA sales LIMIT TO (orders) FROM SERVER lake INTO public OPTIONS (import_default 'true');
\d items
\d "Mixed Case"
SELECT * FROM items ORDER BY id;
SELECT id FROM items ORDER BY embedding <=> '[0,1,0]' LIMIT 2;
SELECT title, sum(quantity) FROM items JOIN orders ON item = items.id GROUP BY 1 ORDER BY 1;
ANALYZE items;
SELECT reltuples FROM pg_class WHERE relname = 'items';
ALTER SERVER lake OPTIONS (ADD use_remote_estimate 'true');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SAVEPOINT before;
SELECT count(*) FROM items WHERE title LIKE '%e%' AND id IN (SELECT item FROM orders);
ROLLBACK TO before;
COMMIT;
DROP SERVER lake CASCADE;
`
	local := harness.StartPostgres(t, "fsync=off", "client_min_messages=warning")
	requireSameOutput(t, func(server harness.Server) string {
		host, port, _ := net.SplitHostPort(server.Address)
		command := psqlCommand(t, local, "-v", "host="+host, "-v", "port="+port)
		command.Stdin = strings.NewReader(script)
		return harness.Run(t, command)
	})
}
