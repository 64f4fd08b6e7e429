package sqltests

import (
	"context"
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/access"
	"lancegate/internal/session"
	"lancegate/sqltests/internal/harness"
)

const guardedLake = `CREATE SCHEMA hr; CREATE SCHEMA scratch;
	CREATE TABLE items (id serial PRIMARY KEY, v vector(2)); INSERT INTO items (v) VALUES ('[1,2]');
	CREATE INDEX near ON items USING ivf_rq (v vector_l2_ops); CREATE VIEW listed AS SELECT id FROM items;
	CREATE TABLE events (id int) USING hudi; INSERT INTO events VALUES (1);
	CREATE TABLE hr.salaries (salary_id serial PRIMARY KEY, salary_v vector(2)); INSERT INTO hr.salaries (salary_v) VALUES ('[1,2]');
	CREATE INDEX salary_near ON hr.salaries USING ivf_rq (salary_v vector_l2_ops); COMMENT ON TABLE hr.salaries IS 'salary';
	CREATE TABLE hr.salary_events (id int) USING hudi; INSERT INTO hr.salary_events VALUES (1);
	CREATE VIEW window_on_hr AS SELECT 1 AS one FROM hr.salaries`

// guarded is a gateway on that lake. The password of every user is "secret".
type guarded struct {
	*testing.T
	folder   string
	server   harness.Server
	sessions *session.Manager
}

func (g *guarded) setUsers(grants ...string) {
	verifier, err := access.NewVerifier("secret")
	require.NoError(g, err)
	text := "users:\n"
	for _, user := range append(grants, "root: {admin: true}") {
		text += "  " + strings.Replace(user, "{", `{password: "`+access.FormatVerifier(verifier)+`", `, 1) + "\n"
	}
	users, err := access.ParseUsers([]byte(text))
	require.NoError(g, err)
	g.sessions.SetUsers(users)
}

func startGuarded(t *testing.T) *guarded {
	t.Helper()
	g := &guarded{T: t, folder: t.TempDir()}
	g.server = harness.StartGatewayWith(t, g.folder, harness.Options{Prepare: func(sessions *session.Manager) { g.sessions = sessions }})
	g.setUsers("analyst: {read: public.*, write: scratch.*}")
	require.Equal(t, "", outcome(t, g.as("root"), guardedLake))
	require.Equal(t, "", outcome(t, g.as("root"), "CALL create_tag('hr.salaries', 'old')")+outcome(t, g.as("root"), "CALL create_tag('items', 'old')"))
	return g
}

func (g *guarded) logIn(user, password string) (*pgx.Conn, error) {
	connection, err := pgx.Connect(g.Context(), "postgres://"+user+":"+password+"@"+g.server.Address+"/lake?sslmode=disable")
	if err == nil {
		g.Cleanup(func() { _ = connection.Close(context.Background()) })
	}
	return connection, err
}

func (g *guarded) as(user string) *pgx.Conn {
	connection, err := g.logIn(user, "secret")
	require.NoError(g, err)
	return connection
}

// outcome returns all values of all results with spaces between them, or the SQLSTATE.
func outcome(t *testing.T, connection *pgx.Conn, statements string) string {
	t.Helper()
	results, err := connection.PgConn().Exec(t.Context(), statements).ReadAll()
	if err != nil {
		var report *pgconn.PgError
		require.ErrorAs(t, err, &report, statements)
		return report.Code
	}
	var values []string
	for _, result := range results {
		for _, row := range result.Rows {
			for _, value := range row {
				values = append(values, string(value))
			}
		}
	}
	return strings.Join(values, " ")
}

func filesIn(t *testing.T, folder string) (paths []string) {
	t.Helper()
	require.NoError(t, fs.WalkDir(os.DirFS(folder), ".", func(path string, _ fs.DirEntry, err error) error {
		paths = append(paths, path)
		return err
	}))
	return paths
}

func TestGrantsRefuseEveryOtherWayIn(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	text, err := os.ReadFile("testdata/denied")
	require.NoError(t, err)
	analyst, root, before := g.as("analyst"), g.as("root"), filesIn(t, g.folder)
	var statements []string
	for line := range strings.Lines(string(text)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			statements = append(statements, line)
			assert.Equal(t, "42501", outcome(t, analyst, line), line)
		}
	}
	assert.Equal(t, "", outcome(t, analyst, "OPTIMIZE; VACUUM (OLDER_THAN '0 s')"), "passes over what the user may not write")
	assert.Equal(t, before, filesIn(t, g.folder))
	for _, statement := range statements {
		if !strings.HasPrefix(statement, "COPY items FROM") {
			assert.NotRegexp(t, "^(42|0A)...$", outcome(t, root, "BEGIN; "+statement), "only a grant is missing: %s", statement)
			outcome(t, root, "ROLLBACK")
		}
	}
}

func TestGrantsAllowTheirOwn(t *testing.T) {
	t.Parallel()
	analyst := startGuarded(t).as("analyst")
	for _, step := range [][2]string{
		{"SELECT id FROM items ORDER BY v <-> '[0,0]' LIMIT 1; SELECT * FROM listed; SELECT id FROM events_ro; SELECT id FROM changes('items', NULL)", "1 1 1 1"},
		{"CREATE TABLE scratch.t AS SELECT * FROM items; CREATE TEMP TABLE u (a serial); INSERT INTO u DEFAULT VALUES; SELECT * FROM u", "1"},
		{"ALTER TABLE scratch.t RENAME TO s; UPDATE scratch.s SET id = 2; CREATE VIEW scratch.w AS SELECT id FROM scratch.s; TABLE scratch.w", "2"},
		{"SELECT has_table_privilege('items', 'select'), has_table_privilege('items', 'insert'), has_table_privilege('scratch.s', 'insert')", "t f t"},
		{"SELECT has_schema_privilege('public', 'usage'), has_schema_privilege('public', 'create'), has_schema_privilege('scratch', 'create')", "t f t"},
		{"SELECT privilege_type FROM information_schema.table_privileges WHERE table_name = 'items'", "SELECT"},
		{"SELECT id FROM old.items", "1"},
		{"DROP SCHEMA scratch CASCADE", ""},
	} {
		assert.Equal(t, step[1], outcome(t, analyst, step[0]), step[0])
	}
}

func TestTheCatalogHidesWhatAUserMayNotRead(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	analyst, root := g.as("analyst"), g.as("root")
	oid := outcome(t, root, "SELECT 'hr.salaries'::regclass::oid")
	outcome(t, root, "DROP VIEW window_on_hr; SELECT 'salary'")
	shown := 0
	for relation := range strings.FieldsSeq(outcome(t, root, "SELECT oid::regclass FROM pg_class WHERE oid < 16384 AND relname !~ 'timezone'")) {
		assert.NotRegexp(t, `salar|\bhr\b|`+oid, outcome(t, analyst, "TABLE "+relation), relation)
		shown += min(strings.Count(outcome(t, root, "TABLE "+relation), "salar"), 1)
	}
	assert.Greater(t, shown, 15)
	for _, query := range []string{"to_regclass('hr.salaries')", "obj_description(" + oid + ")", "pg_relation_size(" + oid + ")", "to_regnamespace('hr')"} {
		assert.Empty(t, outcome(t, analyst, "SELECT "+query), query)
		assert.NotEmpty(t, outcome(t, root, "SELECT "+query), query)
	}
	for _, query := range []string{"TABLE hr.salaries_salary_id_seq", "SELECT pg_prewarm(" + oid + ")"} {
		assert.Equal(t, "42P01", outcome(t, analyst, query), query)
	}
	const sameForAll = "SELECT 'items'::regclass::oid"
	assert.Equal(t, outcome(t, root, sameForAll), outcome(t, analyst, sameForAll))
}

func TestNewUsersApplyToOpenSessions(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	for _, login := range [][2]string{{"analyst", "wrong"}, {"stranger", "secret"}} {
		_, err := g.logIn(login[0], login[1])
		require.ErrorContains(t, err, "28P01")
	}
	analyst := g.as("analyst")
	require.Equal(t, "1", outcome(t, analyst, "PREPARE p AS SELECT id FROM items; EXECUTE p; BEGIN; CREATE TABLE scratch.t (a int)"))
	g.setUsers("analyst: {read: [hr.salaries, scratch.*]}")
	assert.Equal(t, "42501", outcome(t, analyst, "INSERT INTO scratch.t VALUES (1)"))
	assert.Equal(t, "42501", outcome(t, analyst, "ROLLBACK; EXECUTE p"))
	assert.Equal(t, "1", outcome(t, analyst, "SELECT salary_id FROM hr.salaries"))
	g.setUsers("analyst: {read: old.*}")
	for _, query := range []string{"TABLE old.items", "SELECT * FROM commits('old.items')"} {
		assert.Equal(t, "42501", outcome(t, analyst, query), "a tag is no schema to grant: %s", query)
	}
	g.setUsers()
	_, err := analyst.PgConn().ReceiveMessage(t.Context())
	require.ErrorContains(t, err, "57P01")
}

func TestOnlyAnAdminSeesAndStopsOthers(t *testing.T) {
	t.Parallel()
	g := startGuarded(t)
	analyst, root := g.as("analyst"), g.as("root")
	own, other := outcome(t, analyst, "SELECT pg_backend_pid()"), outcome(t, root, "SELECT pg_backend_pid()")
	assert.Equal(t, "SELECT pg_backend_pid()", outcome(t, root, "SELECT query FROM pg_stat_activity WHERE pid = "+own))
	assert.Equal(t, "<insufficient privilege>", outcome(t, analyst, "SELECT query FROM pg_stat_activity WHERE pid = "+other))
	assert.Equal(t, "42501", outcome(t, analyst, "SELECT pg_terminate_backend("+other+")"))
	assert.Equal(t, "t", outcome(t, root, "SELECT pg_terminate_backend("+own+")"))
	_, err := analyst.PgConn().ReceiveMessage(t.Context())
	require.ErrorContains(t, err, "57P01")
}
