package sqltests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/cases"
	"lancegate/sqltests/internal/harness"
)

func wireConnect(t *testing.T) *pgx.Conn {
	t.Helper()
	return harness.StartGateway(t, t.TempDir()).Connect(t)
}

func wireExec(t *testing.T, c *pgx.Conn, text string) {
	t.Helper()
	_, err := c.Exec(t.Context(), text)
	require.NoError(t, err, text)
}

func wireValue[T any](t *testing.T, c *pgx.Conn, text string, args ...any) (value T) {
	t.Helper()
	require.NoError(t, c.QueryRow(t.Context(), text, args...).Scan(&value))
	return value
}

// wireFailure expects an error after which the connection still answers.
func wireFailure(t *testing.T, c *pgx.Conn, code, text string, args ...any) pgconn.PgError {
	t.Helper()
	var report *pgconn.PgError
	_, err := c.Exec(t.Context(), text, args...)
	require.ErrorAs(t, err, &report, "%.80s", text)
	require.Equal(t, code, report.Code, "%.80s: %s", text, report.Message)
	require.Equal(t, 1, wireValue[int](t, c, "SELECT 1"))
	return *report
}

func TestWireValuesInBothFormats(t *testing.T) {
	c := wireConnect(t)
	text, binary := []int16{pgx.TextFormatCode}, []int16{pgx.BinaryFormatCode}
	for i, sample := range cases.Samples {
		t.Run(sample.Type+" "+sample.Text, func(t *testing.T) {
			run := func(query string, in, out []int16, params ...[]byte) [][][]byte {
				result := c.PgConn().ExecParams(t.Context(), fmt.Sprintf(query, i), params, nil, in, out).Read()
				require.NoError(t, result.Err)
				return result.Rows
			}
			run("CREATE TABLE t%d (x "+sample.Type+")", nil, nil)
			run("INSERT INTO t%d VALUES ($1)", text, nil, []byte(sample.Text))
			encoded := run("SELECT x FROM t%d", nil, binary)[0][0]
			run("INSERT INTO t%d VALUES ($1), ($2)", binary, nil, encoded, nil)
			assert.Equal(t, [][][]byte{{[]byte(sample.Text)}, {[]byte(sample.Text)}, {nil}}, run("SELECT x FROM t%d", nil, text))
		})
	}
}

func TestWireParameterInference(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, "CREATE TABLE t (id bigint, tag varchar(8), at timestamptz, v vector(2))")
	for text, want := range map[string]string{
		"SELECT $1, $2::int2, $3 + 1.5":                                        "text, smallint, numeric",
		"SELECT id FROM t WHERE tag = $2 ORDER BY v <=> $1 LIMIT $3 OFFSET $4": "vector, text, bigint, bigint",
		"SELECT v <-> $1 FROM t WHERE v <-> $1 < $2 ORDER BY v <-> $1":         "vector, double precision",
		"SELECT 1 FROM t WHERE id = ANY ($1) AND id IN ($2, $3) AND $4":        "bigint[], bigint, bigint, boolean",
		"SELECT 1 FROM t WHERE at BETWEEN $1 AND $2 AND tag LIKE '%' || $3":    "timestamp with time zone, timestamp with time zone, text",
		"SELECT coalesce($1, id), (SELECT v FROM t WHERE id = $2) FROM t":      "bigint, bigint",
		"INSERT INTO t VALUES ($1, $2, $3, $4)":                                "bigint, character varying, timestamp with time zone, vector",
		"SELECT 1 FROM t WHERE $1::text IS NULL OR tag = $1":                   "text",
	} {
		described, err := c.PgConn().Prepare(t.Context(), "", text, nil)
		require.NoError(t, err, text)
		var got []string
		for _, oid := range described.ParamOIDs {
			got = append(got, wireValue[string](t, c, "SELECT format_type($1, NULL)", oid))
		}
		assert.Equal(t, want, strings.Join(got, ", "), text)
	}
	declared, err := c.PgConn().Prepare(t.Context(), "", "SELECT $1 + $2", []uint32{pgtype.Float8OID, 0})
	require.NoError(t, err)
	assert.Equal(t, []uint32{pgtype.Float8OID, pgtype.Float8OID}, declared.ParamOIDs)
	wireFailure(t, c, "42P18", "SELECT $2::int", 1, 2)
}

func TestWireErrorPositionsCountCharacters(t *testing.T) {
	c := wireConnect(t)
	for _, test := range []struct{ code, before, from string }{
		{"42601", "SELECT 'é🚀' ", "1"}, {"42601", "SELECT 'é' +", ""}, {"42703", "SELECT 'é🚀'; SELECT ", "nope"},
		{"42P01", "SELECT 'é' FROM ", "nope"}, {"22P02", "SELECT 'é', 1 + ", "'x'"}, {"42883", "SELECT 'é', 1 ", "+ true"},
	} {
		assert.EqualValues(t, len([]rune(test.before))+1, wireFailure(t, c, test.code, test.before+test.from).Position, test.before)
	}
}

func TestWireMistakesLeaveTheConnectionUsable(t *testing.T) {
	lake := t.TempDir()
	c := harness.StartGateway(t, lake).Connect(t)
	wireExec(t, c, "CREATE TABLE t (id int, v vector(2)); INSERT INTO t VALUES (1, '[1,2]')")
	const search = "SELECT id FROM t ORDER BY v <-> $1 LIMIT 1"
	assert.Equal(t, "different vector dimensions 2 and 3", wireFailure(t, c, "22000", search, "[1,2,3]").Message)
	assert.Equal(t, `invalid input syntax for type vector: "[1,x]"`, wireFailure(t, c, "22P02", search, "[1,x]").Message)
	assert.Equal(t, `relation "nope" does not exist`, wireFailure(t, c, "42P01", "SELECT * FROM nope").Message)

	files, err := filepath.Glob(filepath.Join(lake, "t.lance", "data", "*"))
	require.NoError(t, err)
	require.Len(t, files, 1)
	require.NoError(t, os.Truncate(files[0], 20))
	c = harness.StartGateway(t, lake).Connect(t)
	assert.Contains(t, wireFailure(t, c, "XX001", search, "[1,2]").Message, filepath.Base(files[0]))
	wireExec(t, c, "DROP TABLE t")
}

func TestWireDeepStatementsAreRefused(t *testing.T) {
	c := wireConnect(t)
	const n = 30_000
	repeat := strings.Repeat
	for _, text := range []string{
		"1" + repeat("+1", n), repeat("(", n) + "1" + repeat(")", n), repeat("NOT ", n) + "true", "1" + repeat("::int", n), "1" + repeat(" ISNULL", n),
		"1" + repeat(" UNION SELECT 1, 1", n), "1 FROM t" + repeat(" JOIN t ON a AND b", n), repeat("CASE WHEN true THEN ", n) + "1" + repeat(" END", n),
		"t.or" + repeat("+t.or", n), "t.and" + repeat("+t./**/and", n), repeat("f(", 100) + "1" + repeat(repeat("+1", 900)+", 1)", 100),
		repeat("(", 40) + "true" + repeat(" BETWEEN false AND true)", 40),
	} {
		wireFailure(t, c, "54001", "SELECT "+text)
	}
	// Length alone is no reason to refuse.
	assert.Equal(t, 1001, wireValue[int](t, c, "SELECT 1"+repeat("+1", 1000)))
	assert.True(t, wireValue[bool](t, c, "SELECT 2 IN ("+repeat("(-1), ", n)+"2)"))
	assert.True(t, wireValue[bool](t, c, "SELECT "+repeat("1 = 2 OR ", n)+"true"))
	wireFailure(t, c, "22P02", "SELECT $1::text::jsonb", repeat("[", 1_000_000))
}

func TestWireCancel(t *testing.T) {
	c := wireConnect(t)
	ended := make(chan error)
	go func() { ended <- c.PgConn().Exec(t.Context(), "SELECT pg_sleep(3600)").Close() }()
	// A request that arrives before the statement starts is ignored, so it is repeated.
	var err error
	for err == nil {
		select {
		case err = <-ended:
			require.Error(t, err)
		case <-time.After(10 * time.Millisecond):
			require.NoError(t, c.PgConn().CancelRequest(t.Context()))
		}
	}
	assert.ErrorContains(t, err, "due to user request (SQLSTATE 57014)")
	assert.Equal(t, 1, wireValue[int](t, c, "SELECT 1"))
}

func TestWireStatementTimeout(t *testing.T) {
	c := wireConnect(t)
	report := wireFailure(t, c, "57014", "CREATE TABLE t (a int); SET LOCAL statement_timeout = 5; SELECT pg_sleep(3600)")
	assert.Equal(t, "canceling statement due to statement timeout", report.Message)
	wireFailure(t, c, "42P01", "SELECT * FROM t")
}

func TestWireCursorsOutliveAnotherStatementsTimeout(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, "CREATE TABLE t AS SELECT 0::float8 AS pause FROM generate_series(1, 3); INSERT INTO t VALUES (3600)")
	wireExec(t, c, "DECLARE held CURSOR WITH HOLD FOR SELECT pg_sleep(pause)::text FROM t")
	wireExec(t, c, "FETCH held")
	wireFailure(t, c, "57014", "SET LOCAL statement_timeout = 5; SELECT pg_sleep(3600)")
	wireExec(t, c, "FETCH 2 FROM held")
	wireFailure(t, c, "57014", "SET LOCAL statement_timeout = 5; FETCH held")
}

func TestWireReportsChangedSettings(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, "BEGIN; SET TIME ZONE 'Asia/Tokyo'")
	assert.Equal(t, "Asia/Tokyo", c.PgConn().ParameterStatus("TimeZone"))
	wireExec(t, c, "ROLLBACK")
	assert.Equal(t, "UTC", c.PgConn().ParameterStatus("TimeZone"))
}

func TestWireCopyFrom(t *testing.T) {
	c := wireConnect(t)
	wireExec(t, c, "CREATE TABLE t (id bigint, tags text[], at timestamptz, price numeric(10,2))")
	type row struct {
		ID    int64
		Tags  []string
		At    time.Time
		Price float64
	}
	want := make([]row, 20_000)
	for i := range want {
		want[i] = row{int64(i), []string{fmt.Sprint(i), ""}, time.UnixMicro(int64(i) * 1e9), float64(i) / 4}
	}
	n, err := c.CopyFrom(t.Context(), pgx.Identifier{"t"}, []string{"price", "id", "tags", "at"}, pgx.CopyFromSlice(len(want), func(i int) ([]any, error) {
		return []any{want[i].Price, want[i].ID, want[i].Tags, want[i].At}, nil
	}))
	require.NoError(t, err)
	assert.EqualValues(t, len(want), n)
	rows, _ := c.Query(t.Context(), "SELECT * FROM t ORDER BY id")
	got, err := pgx.CollectRows(rows, pgx.RowToStructByPos[row])
	require.NoError(t, err)
	assert.Equal(t, want, got)
}

func TestWireCachedPlanFollowsItsTable(t *testing.T) {
	lake := t.TempDir()
	c, other := harness.StartGateway(t, lake).Connect(t), harness.StartGateway(t, lake).Connect(t)
	wireExec(t, other, "CREATE TABLE t (a int, b int); INSERT INTO t VALUES (1, 2)")
	_, err := c.Prepare(t.Context(), "s", "SELECT b FROM t")
	require.NoError(t, err)
	assert.Equal(t, 2, wireValue[int](t, c, "s"))

	// Each new table repeats the version number of the last.
	for i, columns := range []string{"a int, b int", "b int, a int"} {
		wireExec(t, other, "DROP TABLE t")
		wireFailure(t, c, "42P01", "s")
		wireExec(t, other, fmt.Sprintf("CREATE TABLE t (%s); INSERT INTO t (a, b) VALUES (9, %d)", columns, i))
		assert.Equal(t, i, wireValue[int](t, c, "s"))
	}
	wireExec(t, other, "DROP TABLE t; CREATE TABLE t (b text); INSERT INTO t VALUES ('x')")
	assert.Equal(t, "cached plan must not change result type", wireFailure(t, c, "0A000", "s").Message)
	assert.Equal(t, "x", wireValue[string](t, c, "SELECT b FROM t"))
}

func TestWireTwoGatewaysShareATable(t *testing.T) {
	lake := t.TempDir()
	a, b := harness.StartGateway(t, lake).Connect(t), harness.StartGateway(t, lake).Connect(t)
	wireExec(t, a, "CREATE TABLE t (n int)")
	var writers sync.WaitGroup
	for _, c := range []*pgx.Conn{a, b} {
		writers.Go(func() {
			for n := range 20 {
				_, err := c.Exec(t.Context(), "INSERT INTO t VALUES ($1)", n+1)
				assert.NoError(t, err)
			}
		})
	}
	writers.Wait()
	const count = "SELECT count(*) FROM t"
	assert.Equal(t, 2*210, wireValue[int](t, b, "SELECT sum(n) FROM t"))

	for level, seen := range map[string]int{"READ COMMITTED": 2, "REPEATABLE READ": 1} {
		wireExec(t, a, "BEGIN ISOLATION LEVEL "+level)
		before := wireValue[int](t, a, count)
		wireExec(t, a, "INSERT INTO t VALUES (0)")
		wireExec(t, b, "INSERT INTO t VALUES (0)")
		assert.Equal(t, before+1, wireValue[int](t, b, count), level)
		assert.Equal(t, before+seen, wireValue[int](t, a, count), level)
		wireExec(t, a, "COMMIT")
		assert.Equal(t, before+2, wireValue[int](t, b, count), level)
	}

	// Rows must not land in another table of the same name, nor one new table over another.
	wireExec(t, a, "BEGIN; INSERT INTO t VALUES (1)")
	wireExec(t, b, "DROP TABLE t")
	wireExec(t, b, "CREATE TABLE t (n int)")
	wireFailure(t, a, "40001", "COMMIT")
	assert.Zero(t, wireValue[int](t, a, count))
	wireExec(t, a, "BEGIN; CREATE TABLE u (n int); INSERT INTO u VALUES (1)")
	wireExec(t, b, "CREATE TABLE u (n int); INSERT INTO u VALUES (2)")
	wireFailure(t, a, "42P07", "COMMIT")
	assert.Equal(t, 2, wireValue[int](t, a, "SELECT sum(n) FROM u"))
}
