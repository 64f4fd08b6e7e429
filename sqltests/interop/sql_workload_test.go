//go:build interop

package interop

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/randomsql"
)

// effect is all that a client learns from a write.
type effect struct {
	Code, Tag string
	Rows      []string
	Status    byte
}

func effectOf(t *testing.T, c *pgconn.PgConn, write randomsql.Write) (e effect, message string) {
	t.Helper()
	var (
		last = &pgconn.Result{}
		err  error
	)
	if write.Input != "" {
		last.CommandTag, err = c.CopyFrom(t.Context(), strings.NewReader(write.Input), write.SQL)
	} else if results, failure := c.Exec(t.Context(), write.SQL).ReadAll(); failure == nil {
		last = results[len(results)-1]
	} else {
		err = failure
	}
	if report, ok := errors.AsType[*pgconn.PgError](err); ok {
		return effect{Code: report.Code, Status: c.TxStatus()}, report.Message
	}
	require.NoError(t, err)
	for _, row := range last.Rows {
		line := ""
		for i, value := range row {
			line += fmt.Sprintf("%s=%s ", last.FieldDescriptions[i].Name, map[bool]string{true: "NULL", false: fmt.Sprintf("%q", value)}[value == nil])
		}
		e.Rows = append(e.Rows, line)
	}
	slices.Sort(e.Rows)
	e.Tag, e.Status = last.CommandTag.String(), c.TxStatus()
	return e, ""
}

func relationsIn(t *testing.T, c *pgx.Conn) []randomsql.Relation {
	t.Helper()
	rows, _ := c.Query(t.Context(), `SELECT relname::text, relkind = 'v', array_remove(array_agg(attname::text ORDER BY attnum), 'k')
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0 AND NOT attisdropped
		WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'v') GROUP BY 1, 2 ORDER BY 1`)
	relations, err := pgx.CollectRows(rows, pgx.RowToStructByPos[randomsql.Relation])
	require.NoError(t, err)
	return relations
}

// isAboutARow holds for the errors that one row raises and another may not.
func isAboutARow(code string) bool {
	return len(code) == 5 && slices.Contains([]string{"21", "22", "23"}, code[:2])
}

// To try other seeds:
//
//	go test -tags interop ./sqltests/interop -run TestRandomWrites -seed 1000 -seeds 100
func TestRandomWrites(t *testing.T) {
	const writes = 300
	oracle := harness.StartPostgres(t, "fsync=off", "jit=off").Connect(t)
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			lake, workload := t.TempDir(), randomsql.NewWorkload(seed)
			gateway := harness.StartGateway(t, lake).Connect(t)
			require.NoError(t, oracle.PgConn().Exec(t.Context(), "ROLLBACK").Close())
			require.NoError(t, oracle.PgConn().Exec(t.Context(), "DROP SCHEMA public CASCADE; CREATE SCHEMA public").Close())
			var (
				history   strings.Builder
				relations []randomsql.Relation
				succeeded int
			)
			compare := func(gateway *pgx.Conn, write randomsql.Write) effect {
				expected, reason := effectOf(t, oracle.PgConn(), write)
				actual, message := effectOf(t, gateway.PgConn(), write)
				if write.InAnyOrder && isAboutARow(expected.Code) && isAboutARow(actual.Code) {
					actual.Code = expected.Code
				}
				if !assert.Equal(t, expected, actual, "%s\nPostgreSQL: %s\nthe gateway: %s", write.SQL, reason, message) {
					t.Fatalf("after:\n%s", &history)
				}
				return actual
			}
			compareRows := func(gateway *pgx.Conn) {
				for _, relation := range relations {
					compare(gateway, randomsql.Write{SQL: "SELECT * FROM " + relation.Name})
				}
			}
			for i := 0; i < writes || oracle.PgConn().TxStatus() != 'I'; i++ {
				write := workload.Next(relations, oracle.PgConn().TxStatus())
				outcome := compare(gateway, write)
				if fmt.Fprintf(&history, "%s; -- %s%s %q\n", write.SQL, outcome.Tag, outcome.Code, write.Input); outcome.Code == "" {
					succeeded++
				}
				if outcome.Status != 'E' {
					relations = relationsIn(t, oracle)
				}
				if upkeep := workload.Upkeep(relations); upkeep != "" && outcome.Status == 'I' {
					fmt.Fprintf(&history, "%s;\n", upkeep)
					require.NoError(t, gateway.PgConn().Exec(t.Context(), upkeep).Close(), history.String())
				}
				// A read ends the transaction's data file, so not every write is followed by one.
				if outcome.Status == 'I' || outcome.Status == 'T' && i%4 == 0 {
					compareRows(gateway)
				}
			}
			restarted := harness.StartGateway(t, lake).Connect(t)
			compareRows(restarted)
			assert.Equal(t, relations, relationsIn(t, restarted))
			assert.Greater(t, succeeded, writes/2)
			harness.Python(t, "-c", "import glob, lance, sys\nfor table in glob.glob(sys.argv[1] + '/*.lance'): lance.dataset(table).validate()", lake)
		})
	}
}
