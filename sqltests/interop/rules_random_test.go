//go:build interop

package interop

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strconv"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

const linkedTables = `DROP TABLE IF EXISTS a, b, c;
	CREATE TABLE a (id int PRIMARY KEY, up int REFERENCES a ON DELETE SET NULL ON UPDATE CASCADE);
	CREATE TABLE b (id bigint PRIMARY KEY, a smallint REFERENCES a ON DELETE CASCADE ON UPDATE CASCADE CHECK (a <> 7));
	CREATE TABLE c (b int REFERENCES b ON DELETE CASCADE, n int)`

// Each ? becomes a small number. No statement gives two rows a key, whose order PostgreSQL would mind.
var linkedStatements = []string{
	"INSERT INTO a VALUES (?, NULL)", "INSERT INTO a VALUES (?, ?), (?, ?) ON CONFLICT DO NOTHING", "INSERT INTO a SELECT generate_series(0, ?) ON CONFLICT DO NOTHING",
	"INSERT INTO b VALUES (?, ?) ON CONFLICT (id) DO UPDATE SET a = excluded.a", "INSERT INTO b SELECT id, id FROM a WHERE id < ? ON CONFLICT DO NOTHING",
	"INSERT INTO c VALUES (?, ?)", "INSERT INTO c SELECT id, ? FROM b WHERE id > ?",
	"UPDATE a SET id = ? WHERE id = ?", "UPDATE a SET up = ? WHERE id > ?", "UPDATE b SET id = ? WHERE id = ?", "UPDATE b SET a = ? WHERE id < ?", "UPDATE c SET b = ? WHERE n = ?",
	"DELETE FROM a WHERE id IN (?, ?)", "DELETE FROM b WHERE a = ?", "DELETE FROM c WHERE n < ?",
	"MERGE INTO b USING (VALUES (?)) v(n) ON id = n WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (n, ?)",
	"BEGIN; SAVEPOINT s", "ROLLBACK TO s", "ROLLBACK TO s", "COMMIT", "COMMIT",
}

func TestRandomWritesToLinkedTables(t *testing.T) {
	const seeds, steps = 3, 300
	theirs, ours := harness.StartPostgres(t, "fsync=off").Connect(t).PgConn(), harness.StartGateway(t, t.TempDir()).Connect(t).PgConn()
	outcome := func(c *pgconn.PgConn, statement string) string {
		results, err := c.Exec(t.Context(), statement).ReadAll()
		if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
			return refusal.Code
		}
		require.NoError(t, err)
		last := results[len(results)-1]
		return fmt.Sprintf("%s %q", last.CommandTag, last.Rows)
	}
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		agree := func(statement string) {
			require.Equal(t, outcome(theirs, statement), outcome(ours, statement), "seed %d: %s", seed, statement)
		}
		agree("ROLLBACK; " + linkedTables)
		for range steps {
			agree(regexp.MustCompile(`\?`).ReplaceAllStringFunc(linkedStatements[random.IntN(len(linkedStatements))], func(string) string { return strconv.Itoa(random.IntN(10)) }))
			agree("SELECT 'a', * FROM a UNION ALL SELECT 'b', * FROM b UNION ALL SELECT 'c', * FROM c ORDER BY 1, 2, 3")
		}
	}
}
