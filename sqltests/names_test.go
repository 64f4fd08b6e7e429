package sqltests

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/engine"
	"lancegate/sqltests/internal/harness"
)

// visibleFolders returns the tables' folders and the schemas' in a lake.
func visibleFolders(t *testing.T, lake string) (folders []string) {
	t.Helper()
	for _, pattern := range []string{"[^_]*", "*/*.lance"} {
		found, err := filepath.Glob(filepath.Join(lake, pattern))
		require.NoError(t, err)
		for _, folder := range found {
			folders = append(folders, strings.TrimPrefix(folder, lake+"/"))
		}
	}
	return folders
}

func TestFoldersFollowNames(t *testing.T) {
	lake := t.TempDir()
	c := harness.StartGateway(t, lake).Connect(t)
	wireExec(t, c, "CREATE TABLE a AS SELECT 'a' AS was; CREATE TABLE b AS SELECT 'b' AS was; CREATE TABLE c AS SELECT 'c' AS was; CREATE TABLE d (n int)")
	wireExec(t, c, "DROP TABLE d")
	wireExec(t, c, "BEGIN; CREATE SCHEMA undone; CREATE TABLE undone.t AS SELECT '[1]'::vector(1) AS v; CREATE INDEX ON undone.t USING ivf_rq (v); ROLLBACK")
	require.NoDirExists(t, filepath.Join(lake, "undone"))
	require.NoDirExists(t, filepath.Join(lake, "_lancegate"), "folders alone can say all of this")

	wireExec(t, c, "ALTER TABLE a RENAME TO x; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b; ALTER TABLE x RENAME TO c")
	wireExec(t, c, "CREATE SCHEMA empty; CREATE SCHEMA s; ALTER TABLE c SET SCHEMA s; CREATE TABLE c AS SELECT 'new' AS was")
	require.Equal(t, []string{"a.lance", "b.lance", "c.lance", "empty", "s", "s/c.lance"}, visibleFolders(t, lake))
	require.NoError(t, os.RemoveAll(filepath.Join(lake, "_lancegate")))
	require.Equal(t, "b c new a", wireValue[string](t, c, "SELECT concat_ws(' ', a.was, b.was, c.was, d.was) FROM a, b, c, s.c d"))

	halfDeleted := filepath.Join(lake, "s", ".dropped-ABC")
	require.NoError(t, os.MkdirAll(filepath.Join(halfDeleted, "data"), 0o700))
	wireExec(t, c, "VACUUM")
	require.NoDirExists(t, halfDeleted)

	notes := filepath.Join(lake, "s", "notes.txt")
	require.NoError(t, os.WriteFile(notes, nil, 0o600))
	wireExec(t, c, "DROP SCHEMA s, empty CASCADE")
	require.Equal(t, []string{"a.lance", "b.lance", "c.lance", "s"}, visibleFolders(t, lake))
	require.FileExists(t, notes)
	wireFailure(t, c, "3F000", "CREATE TABLE s.t (n int)")
	require.NoError(t, os.Rename(filepath.Join(lake, "a.lance"), filepath.Join(lake, "s", "back.lance")))
	require.Equal(t, "b", wireValue[string](t, c, "SELECT was FROM s.back"))
	require.Equal(t, []string{"s"}, texts(t, c, "SELECT nspname FROM pg_namespace WHERE nspname IN ('s', 'empty', '_lancegate')"))
}

func TestNamesStayInsideTheLake(t *testing.T) {
	c := harness.StartGateway(t, t.TempDir()).Connect(t)
	wireExec(t, c, "CREATE TABLE t (a int)")
	for _, name := range []string{`"../out"`, `".hidden"`, `"a/b"`, `".."`} {
		for _, statement := range []string{"ALTER TABLE t RENAME TO %s", "CREATE SCHEMA %s", "CREATE VIEW %s AS SELECT 1", "CREATE TEMP TABLE %s (a int)"} {
			wireFailure(t, c, "42602", fmt.Sprintf(statement, name))
		}
	}
	wireFailure(t, c, "42602", `CREATE SCHEMA _lancegate`)
	wireFailure(t, c, "42602", `CREATE SCHEMA "t.lance"`)
	wireFailure(t, c, "42602", `ALTER TABLE t RENAME TO "t@1"`)
	wireFailure(t, c, "2BP01", `DROP SCHEMA public CASCADE`)
	wireFailure(t, c, "42501", `ALTER TABLE t SET SCHEMA pg_catalog`)
	wireFailure(t, c, "42501", `ALTER TABLE pg_class RENAME TO mine`)
	wireFailure(t, c, "42501", `COMMENT ON TABLE pg_class IS 'x'`)
}

// Each case is a transaction, what another gateway commits before it ends, and the SQLSTATE of its COMMIT.
func TestRivalChangesOfNames(t *testing.T) {
	for _, test := range [][3]string{
		{"ALTER TABLE t RENAME TO x", "ALTER TABLE u RENAME TO y; INSERT INTO t VALUES (2)", ""},
		{"ALTER TABLE t RENAME TO x", "CREATE VIEW w AS SELECT a FROM t", ""},
		{"DROP TABLE t CASCADE", "DROP TABLE u CASCADE", ""},
		{"ALTER TABLE t RENAME TO x", "CREATE TABLE x (a int)", "42P07"},
		{"CREATE TABLE x (a int)", "CREATE VIEW x AS SELECT 1", "42P07"},
		{"CREATE TABLE x (a int)", "ALTER TABLE u RENAME TO x", "42P07"},
		{"CREATE VIEW x AS SELECT 1", "CREATE TABLE x (a int)", "42P07"},
		{"CREATE VIEW x AS SELECT * FROM lone", "DROP TABLE lone", "40001"},
		{"DROP TABLE lone", "CREATE VIEW w AS SELECT * FROM lone", "2BP01"},
		{"DROP TABLE lone", "ALTER TABLE lone RENAME TO kept; CREATE TABLE lone (a int)", "40001"},
		{"INSERT INTO lone VALUES (2)", "ALTER TABLE lone RENAME TO kept; ALTER TABLE u RENAME TO lone", "40001"},
		{"CREATE TABLE s.x (a int)", "DROP SCHEMA s", "3F000"},
		{"DROP SCHEMA s", "CREATE TABLE s.x (a int)", "2BP01"},
	} {
		t.Run(test[0]+" after "+test[1], func(t *testing.T) {
			lake := t.TempDir()
			c, rival := harness.StartGateway(t, lake).Connect(t), harness.StartGateway(t, lake).Connect(t)
			wireExec(t, c, `CREATE SCHEMA s; CREATE TABLE t AS SELECT 1 AS a; CREATE TABLE u AS SELECT 1 AS a; CREATE TABLE lone AS SELECT 1 AS a;
				CREATE VIEW both_tables AS SELECT t.a FROM t, u`)
			wireExec(t, c, "BEGIN; "+test[0])
			wireExec(t, rival, test[1])
			const listing = "SELECT table_schema || '.' || table_name FROM information_schema.tables WHERE table_schema IN ('public', 's') ORDER BY 1"
			if before := texts(t, rival, listing); test[2] == "" {
				wireExec(t, c, "COMMIT")
			} else {
				wireFailure(t, c, test[2], "COMMIT")
				require.Equal(t, before, texts(t, rival, listing))
			}
			for _, name := range texts(t, rival, listing) {
				wireExec(t, rival, "SELECT * FROM "+name)
			}
		})
	}
}

// A query may come to files that have just moved, but it never finds no table, or one that is half made.
func TestSwapsUnderReadersAndWriters(t *testing.T) {
	const swaps = 25
	lake := t.TempDir()
	swapper, other := harness.StartGateway(t, lake).Connect(t), harness.StartGateway(t, lake)
	wireExec(t, swapper, "CREATE TABLE t AS SELECT 0 AS run, 0 AS added")
	var (
		group        sync.WaitGroup
		done         atomic.Bool
		acknowledged int
	)
	repeat := func(c *pgx.Conn, step func(c *pgx.Conn) error) {
		group.Go(func() {
			for !done.Load() {
				if report, ok := errors.AsType[*pgconn.PgError](step(c)); ok {
					assert.Equal(t, "58P01", report.Code, report.Message)
				}
			}
		})
	}
	latest := 0
	repeat(other.Connect(t), func(c *pgx.Conn) error {
		run := latest
		err := c.QueryRow(t.Context(), "SELECT run FROM t WHERE added = 0").Scan(&run)
		assert.NotErrorIs(t, err, pgx.ErrNoRows)
		assert.GreaterOrEqual(t, run, latest)
		latest = run
		return err
	})
	repeat(other.Connect(t), func(c *pgx.Conn) error {
		_, err := c.Exec(t.Context(), "INSERT INTO t VALUES (NULL, 1)")
		if err == nil {
			acknowledged++
		}
		return err
	})
	all := []string{"SELECT added FROM t"}
	for run := 1; run <= swaps; run++ {
		wireExec(t, swapper, fmt.Sprintf("CREATE TABLE fresh AS SELECT %d AS run, 0 AS added; ALTER TABLE t RENAME TO old%[1]d; ALTER TABLE fresh RENAME TO t", run))
		all = append(all, fmt.Sprint("SELECT added FROM old", run))
	}
	done.Store(true)
	group.Wait()
	assert.Equal(t, acknowledged, wireValue[int](t, swapper, "SELECT sum(added) FROM ("+strings.Join(all, " UNION ALL ")+") s"))
}

func TestTemporaryTablesAreASessionsOwn(t *testing.T) {
	lake, temp := t.TempDir(), t.TempDir()
	server := harness.StartGatewayWith(t, lake, harness.Options{Engine: engine.Options{TempFolder: temp}})
	owner, other := server.Connect(t), server.Connect(t)
	wireExec(t, owner, "CREATE TEMP TABLE t AS SELECT 1 AS a; CREATE VIEW v AS SELECT a FROM t")
	require.Equal(t, 1, wireValue[int](t, owner, "SELECT a FROM v"))
	wireFailure(t, other, "42P01", "SELECT a FROM v")
	wireExec(t, other, "CREATE TEMP TABLE t AS SELECT 2 AS a")
	require.Equal(t, 2, wireValue[int](t, other, "SELECT a FROM t"))
	require.Equal(t, 1, wireValue[int](t, owner, "SELECT a FROM t"))
	left := func(folder, pattern string) int {
		found, _ := filepath.Glob(filepath.Join(folder, pattern))
		return len(found)
	}
	require.Zero(t, left(lake, "*"))
	require.Equal(t, 2, left(temp, "*/t.lance"))
	require.NoError(t, errors.Join(owner.Close(t.Context()), other.Close(t.Context())))
	require.Eventually(t, func() bool { return left(temp, "lancegate-tables-*") == 0 }, time.Minute, time.Millisecond)
}

func TestViewsCannotGrowWithoutBound(t *testing.T) {
	c := harness.StartGateway(t, t.TempDir()).Connect(t)
	wireExec(t, c, "CREATE VIEW v0 AS SELECT '"+strings.Repeat("x", 100_000)+"' AS a")
	for level := 1; level < 8; level++ {
		wireExec(t, c, fmt.Sprintf("CREATE VIEW v%d AS TABLE v%d UNION ALL TABLE v%[2]d", level, level-1))
	}
	wireFailure(t, c, "54001", "CREATE VIEW v8 AS TABLE v7 UNION ALL TABLE v7")
}
