//go:build interop

// Package fdw tests the gateway as the remote side of PostgreSQL's own postgres_fdw.
package fdw

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"lancegate/internal/fdw"
	"lancegate/sqltests/internal/harness"
)

func TestPostgresFDW(t *testing.T) {
	postgres := harness.StartPostgres(t, "fsync=off", "jit=off", "autovacuum=off")
	for name, test := range map[string]func(*testing.T, harness.Server){
		"Searches": searches, "SearchRelations": searchRelations, "Reads": reads, "Snapshots": snapshots, "Writes": writes, "Cancel": cancel,
		"Import": importSchema, "SetUpTwice": setUpTwice, "WithoutPgvector": withoutPgvector, "PgvectorElsewhere": pgvectorElsewhere,
		"Password": password, "TextOrder": textOrder, "Manual": manual,
	} {
		t.Run(name, func(t *testing.T) { test(t, postgres) })
	}
}

// client is a connection to PostgreSQL or to a gateway.
type client struct {
	*pgconn.PgConn
	t       *testing.T
	notices []string
}

func connect(t *testing.T, server harness.Server, user, database, password string) *client {
	t.Helper()
	config, err := pgconn.ParseConfig(server.URL())
	require.NoError(t, err)
	c := &client{t: t}
	config.User, config.Database, config.Password = user, database, password
	config.OnNotice = func(_ *pgconn.PgConn, notice *pgconn.Notice) {
		c.notices = append(c.notices, notice.Severity+": "+notice.Message)
	}
	c.PgConn, err = pgconn.ConnectConfig(t.Context(), config)
	require.NoError(t, err)
	t.Cleanup(func() { _ = c.Close(context.Background()) })
	return c
}

// try runs statements, and returns the rows of all, a line each.
func (c *client) try(statements string) (string, error) {
	results, err := c.Exec(c.t.Context(), statements).ReadAll()
	var lines []string
	for _, result := range results {
		for _, row := range result.Rows {
			values := make([]string, len(row))
			for i, value := range row {
				if values[i] = string(value); value == nil {
					values[i] = "NULL"
				}
			}
			lines = append(lines, strings.Join(values, "|"))
		}
	}
	return strings.Join(lines, "\n"), err
}

func (c *client) run(statements string) string {
	c.t.Helper()
	output, err := c.try(statements)
	require.NoError(c.t, err, "%.500s", statements)
	return output
}

// failure returns the SQLSTATE of statements that must fail.
func (c *client) failure(statements string) string {
	c.t.Helper()
	_, err := c.try(statements)
	report, failed := errors.AsType[*pgconn.PgError](err)
	require.True(c.t, failed, "%.500s gave %v", statements, err)
	return report.Code
}

var remoteSQL = regexp.MustCompile(`Remote SQL: (.*)`)

// sent returns what PostgreSQL would send to the gateway for a statement.
func (c *client) sent(statement string) (queries []string) {
	c.t.Helper()
	for _, match := range remoteSQL.FindAllStringSubmatch(c.run("EXPLAIN VERBOSE "+statement), -1) {
		queries = append(queries, match[1])
	}
	require.NotEmpty(c.t, queries, statement)
	return queries
}

// pair is a new gateway and a new database of PostgreSQL.
type pair struct {
	t                 *testing.T
	postgres, gateway harness.Server
	database          string
	local, remote     *client
}

// newPair takes what follows the name in CREATE DATABASE.
func newPair(t *testing.T, postgres harness.Server, options harness.Options, databaseOptions string) *pair {
	t.Helper()
	p := &pair{t: t, postgres: postgres, gateway: harness.StartGatewayWith(t, t.TempDir(), options), database: t.Name()}
	connect(t, postgres, "postgres", "postgres", "").run(fmt.Sprintf("CREATE DATABASE %q %s", p.database, databaseOptions))
	p.local, p.remote = p.connectAs("postgres"), connect(t, p.gateway, "postgres", "lake", options.Wire.Password)
	return p
}

func (p *pair) connectAs(role string) *client { return connect(p.t, p.postgres, role, p.database, "") }

// setup returns what `lancegate fdw` makes of --server alone.
func (p *pair) setup() *fdw.Setup {
	address := netip.MustParseAddrPort(p.gateway.Address)
	return &fdw.Setup{Server: "lake", Host: address.Addr().String(), Port: address.Port(), Schema: "public", Into: "lake"}
}

func (c *client) attach(setup *fdw.Setup) {
	c.t.Helper()
	statements, err := setup.SQL()
	require.NoError(c.t, err)
	c.notices = nil
	c.run(statements)
}

const (
	itemCount = 20_000
	// probe is a query vector. All have whole numbers, so that both servers compute the same distances.
	probe = "'[500,120,730,410,905,260,615,88]'"
)

const shopTables = `
CREATE TABLE items (id bigint PRIMARY KEY, title text, kind integer, price numeric(8, 2), made timestamptz, tags text[], embedding vector(8));
CREATE TABLE kinds (kind integer, name text, since date);
INSERT INTO kinds SELECT i, 'kind ' || i, date '2024-01-01' + i FROM generate_series(0, 59) i`

// loadShop makes the same tables on any server.
func (c *client) loadShop() {
	c.t.Helper()
	var rows strings.Builder
	random := rand.New(rand.NewPCG(1, 2))
	for id := 1; id <= itemCount; id++ {
		vector := make([]string, 8)
		for i := range vector {
			vector[i] = fmt.Sprint(random.IntN(1000))
		}
		fmt.Fprintf(&rows, "%d\titem %d\t%d\t%d.25\t2024-01-%02d 12:00Z\t{t%d}\t[%s]\n", id, id, random.IntN(50), random.IntN(900), 1+id%28, id%3, strings.Join(vector, ","))
	}
	c.run(shopTables)
	_, err := c.CopyFrom(c.t.Context(), strings.NewReader(rows.String()), "COPY items FROM STDIN")
	require.NoError(c.t, err)
}

// newShop attaches a lake whose tables the database also has, in its schema mirror. Its table wishes is only local.
func newShop(t *testing.T, postgres harness.Server) *pair {
	t.Helper()
	p := newPair(t, postgres, harness.Options{}, "")
	p.remote.loadShop()
	p.remote.run("CREATE INDEX near ON items USING ivf_rq (embedding) INCLUDE (id, title, kind); CREATE INDEX angle ON items USING ivf_rq (embedding vector_cosine_ops)")
	p.local.run("CREATE EXTENSION vector; CREATE SCHEMA mirror; SET search_path = mirror, public")
	p.local.loadShop()
	p.local.run("CREATE TABLE public.wishes AS SELECT id AS item, embedding AS wanted FROM items WHERE id IN (7, 700, 7000); ANALYZE")
	setup := p.setup()
	setup.Settings = []string{"lancegate.probes=100000"} // which takes the ways of an approximate search, and misses nothing
	p.local.attach(setup)
	p.local.run("SET search_path = lake, public")
	return p
}

// requireSame runs statements on the foreign tables and on their mirror.
func (p *pair) requireSame(statements string) {
	p.t.Helper()
	want := p.local.run("SET search_path = mirror, public; " + statements)
	require.NotEmpty(p.t, want, statements)
	require.Equal(p.t, want, p.local.run("SET search_path = lake, public; "+statements), statements)
}

var parameter = regexp.MustCompile(`\$\d+::([\w.]+(?: with time zone)?(?:\(\d+\))?(?:\[\])?)`)

// remotePlan returns the gateway's plan for a query, whose parameters are left open as postgres_fdw leaves them.
func (p *pair) remotePlan(query string) string {
	p.t.Helper()
	return p.remote.run("EXPLAIN " + parameter.ReplaceAllString(query, "((SELECT null::$1)::$1)"))
}
