//go:build interop

// Package kill kills the real program while clients write. It is a package of its own so that it runs beside the others.
package kill

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// A writer's steps are numbered from 1, and each changes its rows in a way that depends on all before it.
// It has a row of count and total, and a pair of rows for each of its latest steps.
const (
	writers   = 6
	keptSteps = 5
)

func step(writer, n int) string {
	if writer%2 == 0 {
		return fmt.Sprintf("INSERT INTO t VALUES (%[1]d, %[2]d, %[2]d), (%[1]d, -%[2]d, %[2]d)", writer, n)
	}
	return fmt.Sprintf(`BEGIN; UPDATE t SET n = n + %[2]d WHERE writer = %[1]d AND k = 0; INSERT INTO t VALUES (%[1]d, %[2]d, %[2]d);
		DELETE FROM t WHERE writer = %[1]d AND abs(k) BETWEEN 1 AND %[2]d - %[3]d; INSERT INTO t VALUES (%[1]d, -%[2]d, %[2]d); COMMIT`, writer, n, keptSteps)
}

// rowsAfter returns a writer's rows after so many steps, by their k.
func rowsAfter(writer, steps int) map[int]int {
	rows, first := map[int]int{0: 0}, 1
	if writer%2 != 0 {
		rows[0], first = steps*(steps+1)/2, max(steps-keptSteps+1, 1)
	}
	for n := first; n <= steps; n++ {
		rows[n], rows[-n] = n, n
	}
	return rows
}

func TestKillsUnderLoadLoseNothing(t *testing.T) {
	const kills = 100
	lake, binary := t.TempDir(), harness.BuildProgram(t, t.TempDir())
	harness.Run(t, exec.CommandContext(t.Context(), binary, "sql", lake, fmt.Sprintf(
		"CREATE TABLE t (writer int, k int, n int, PRIMARY KEY (writer, k)); INSERT INTO t SELECT generate_series(0, %d), 0, 0", writers-1)))
	acknowledged, unanswered := make([]int, writers), 0
	for round := 0; round <= kills && !t.Failed(); round++ {
		t.Run(fmt.Sprint(round), func(t *testing.T) {
			address := harness.FreeAddress(t)
			command := exec.CommandContext(t.Context(), binary, "serve", lake, "--listen", address, "--background-indexing=false")
			server := harness.StartProcess(t, command, address)
			unanswered += checkRows(t, server.Connect(t), acknowledged)
			if round < kills {
				writeUntilKilled(t, server, acknowledged, round%5 == 4, func() { require.NoError(t, command.Process.Kill()) })
			}
		})
	}
	t.Logf("steps of each writer: %v, of which %d landed unanswered", acknowledged, unanswered)
	harness.Python(t, "-c", "import lance, sys; lance.dataset(sys.argv[1]).validate()", filepath.Join(lake, "t.lance"))
}

// checkRows allows each writer one whole step more than was acknowledged, and counts those.
func checkRows(t *testing.T, c *pgx.Conn, acknowledged []int) (unanswered int) {
	t.Helper()
	for writer, steps := range acknowledged {
		var k, n int
		rows, _ := c.Query(t.Context(), "SELECT k, n FROM t WHERE writer = $1", writer)
		found := map[int]int{}
		tag, err := pgx.ForEachRow(rows, []any{&k, &n}, func() error { found[k] = n; return nil })
		require.NoError(t, err)
		if _, hasLanded := found[steps+1]; hasLanded {
			acknowledged[writer]++
			unanswered++
		}
		require.Equal(t, rowsAfter(writer, acknowledged[writer]), found, "writer %d", writer)
		require.EqualValues(t, len(found), tag.RowsAffected(), "writer %d has a row twice", writer)
	}
	return unanswered
}

// writeUntilKilled kills at a random moment after a random number of answers, so that every round has some on any machine.
func writeUntilKilled(t *testing.T, server harness.Server, acknowledged []int, withUpkeep bool, kill func()) {
	t.Helper()
	var group sync.WaitGroup
	answers, killed := make(chan struct{}), make(chan struct{})
	repeat := func(next func() string, done func()) {
		c := server.Connect(t)
		group.Go(func() {
			for {
				_, err := c.Exec(t.Context(), next())
				if report, ok := errors.AsType[*pgconn.PgError](err); ok {
					assert.Equal(t, "40001", report.Code, report.Message) // a compaction has moved its rows
					_, err = c.Exec(t.Context(), "ROLLBACK")
				} else if err == nil {
					done()
				}
				if err != nil {
					return
				}
				select {
				case answers <- struct{}{}:
				case <-killed:
				}
			}
		})
	}
	for writer := range acknowledged {
		repeat(func() string { return step(writer, acknowledged[writer]+1) }, func() { acknowledged[writer]++ })
	}
	if withUpkeep {
		repeat(func() string { return "OPTIMIZE t" }, func() {})
	}
	ended := make(chan struct{})
	go func() { group.Wait(); close(ended) }()
	for range 1 + rand.N(3*writers) {
		select {
		case <-answers:
		case <-ended:
			require.Fail(t, "the server ended by itself")
		}
	}
	close(killed)
	time.Sleep(rand.N(10 * time.Millisecond))
	kill()
	<-ended
}
