package sqltests

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/internal/store/storetest"
	"lancegate/sqltests/internal/harness"
)

// gatedLake stops each commit just before its manifest is written, while it is closed.
type gatedLake struct {
	store.Store

	isOpen  chan struct{}
	arrived chan struct{}
	verdict chan error
}

func (g *gatedLake) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	select {
	case <-g.isOpen:
	case g.arrived <- struct{}{}:
		if err := <-g.verdict; err != nil {
			return err
		}
	}
	return g.Store.PutIfAbsent(ctx, key, data)
}

// crowd is a table t of four rows, and statements that wait in a known order behind a commit that has stalled.
type crowd struct {
	t      *testing.T
	folder string
	lake   *gatedLake
	server harness.Server
	// remote is a connection to another gateway.
	remote   *pgx.Conn
	clients  []*pgx.Conn
	running  sync.WaitGroup
	answered atomic.Int32
	// outcomes holds each statement's tag or SQLSTATE.
	outcomes []*string
}

func gather(t *testing.T, statements ...string) *crowd {
	t.Helper()
	c := &crowd{t: t, folder: t.TempDir()}
	local, err := store.OpenLocal(c.folder)
	require.NoError(t, err)
	c.lake = &gatedLake{Store: local, isOpen: make(chan struct{}), arrived: make(chan struct{}), verdict: make(chan error)}
	c.server, c.remote = harness.StartGatewayOn(t, c.lake, harness.Options{}), harness.StartGateway(t, c.folder).Connect(t)
	wireExec(t, c.remote, "CREATE TABLE t (k int PRIMARY KEY, n int DEFAULT 0, id serial); INSERT INTO t SELECT generate_series(1, 4)")
	c.start("UPDATE t SET n = 100 WHERE k = 4")
	<-c.lake.arrived
	for i, statement := range statements {
		c.start(statement)
		require.Eventually(t, func() bool { return waitingCommits() == i+1 }, time.Minute, time.Millisecond)
	}
	return c
}

func (c *crowd) start(statement string) {
	client, outcome := c.server.Connect(c.t), new("")
	c.clients, c.outcomes = append(c.clients, client), append(c.outcomes, outcome)
	c.running.Go(func() {
		tag, err := client.Exec(c.t.Context(), statement)
		c.answered.Add(1)
		if *outcome = tag.String(); err != nil {
			*outcome = err.Error()
		}
		if report, ok := errors.AsType[*pgconn.PgError](err); ok {
			*outcome = report.Code
		}
	})
}

// waitingCommits counts the goroutines that wait in a queue of commits, which no client can see.
func waitingCommits() int {
	stacks := make([]byte, 4<<20)
	count := 0
	for stack := range bytes.SplitSeq(stacks[:runtime.Stack(stacks, true)], []byte("\n\n")) {
		if bytes.Contains(stack, []byte("[select")) && bytes.Contains(stack, []byte("(*Queue).await")) {
			count++
		}
	}
	return count
}

// advance lets the stalled commit land, and stalls the next.
func (c *crowd) advance() {
	c.lake.verdict <- nil
	<-c.lake.arrived
}

// finish ends the stalled commit, lets all others through, and returns the outcomes of the statements that had waited.
func (c *crowd) finish(verdict error) string {
	close(c.lake.isOpen)
	c.lake.verdict <- verdict
	c.running.Wait()
	var outcomes []string
	for _, outcome := range c.outcomes[1:] {
		outcomes = append(outcomes, *outcome)
	}
	return strings.Join(outcomes, ", ")
}

func (c *crowd) rows() string {
	return wireValue[string](c.t, c.remote, "SELECT string_agg(k || ':' || n, ' ' ORDER BY k) FROM t")
}

func countFiles(t *testing.T, pattern ...string) int {
	t.Helper()
	files, err := filepath.Glob(filepath.Join(pattern...))
	require.NoError(t, err)
	return len(files)
}

const addOneTo = "INSERT INTO t (k) VALUES (%d) ON CONFLICT (k) DO UPDATE SET n = t.n + 1"

func TestWaitingWritersShareAVersionAndAFile(t *testing.T) {
	c := gather(t, "INSERT INTO t VALUES (5)", "UPDATE t SET n = 7 WHERE k = 1", "DELETE FROM t WHERE k = 2",
		fmt.Sprintf(addOneTo, 3), fmt.Sprintf(addOneTo, 6), "BEGIN; INSERT INTO t VALUES (7); UPDATE t SET n = 9 WHERE k = 7; COMMIT")
	c.advance()
	assert.LessOrEqual(t, c.answered.Load(), int32(1), "nobody is answered before the version is durable")
	assert.Equal(t, "INSERT 0 1, UPDATE 1, DELETE 1, INSERT 0 1, INSERT 0 1, COMMIT", c.finish(nil))
	assert.Equal(t, "1:7 3:1 4:100 5:0 6:0 7:9", c.rows())
	assert.Equal(t, 3, countFiles(t, c.folder, "t.lance/_versions/*.manifest"))
	assert.Equal(t, 3, countFiles(t, c.folder, "t.lance/data/*"))
	wireExec(t, c.remote, "INSERT INTO t VALUES (8)")
	assert.Equal(t, 7, wireValue[int](t, c.remote, "SELECT count(DISTINCT id) FROM t"), "the version records the numbers that all have taken")
}

func TestAClashAmongWaitingWritersCostsOnlyTheLaterOne(t *testing.T) {
	c := gather(t,
		"INSERT INTO t VALUES (5, 1)", "INSERT INTO t VALUES (5, 2)", "BEGIN; INSERT INTO t VALUES (5, 3); COMMIT",
		"UPDATE t SET n = n + 1 WHERE k = 1", "UPDATE t SET n = n + 1 WHERE k = 1", "BEGIN; DELETE FROM t WHERE k = 1; COMMIT",
		fmt.Sprintf(addOneTo, 6), fmt.Sprintf(addOneTo, 6), "UPDATE t SET k = 6 WHERE k = 2",
		"UPDATE t SET n = n + 1 WHERE k = 4", "DELETE FROM t WHERE k = 3")
	assert.Equal(t, "INSERT 0 1, 23505, 40001, UPDATE 1, UPDATE 1, 40001, INSERT 0 1, INSERT 0 1, 23505, UPDATE 1, DELETE 1", c.finish(nil))
	assert.Equal(t, "1:2 2:0 4:101 5:1 6:1", c.rows())
}

func TestAnotherGatewayOvertakesOnlySomeWhoShare(t *testing.T) {
	for rival, wanted := range map[string][2]string{
		"UPDATE t SET n = 50 WHERE k = 1": {"40001, COMMIT, COMMIT, COMMIT", "1:50 3:0 4:100 5:1 6:1"},
		"INSERT INTO t VALUES (5, 50, 0)": {"COMMIT, 40001, COMMIT, COMMIT", "1:1 3:0 4:100 5:50 6:1"},
		"INSERT INTO t VALUES (7, 50)":    {"COMMIT, COMMIT, 40001, COMMIT", "1:1 3:0 4:100 5:1 7:50"},
	} {
		c := gather(t, "BEGIN; UPDATE t SET n = 1 WHERE k = 1; COMMIT", "BEGIN; INSERT INTO t VALUES (5, 1, 0); COMMIT",
			"BEGIN; INSERT INTO t VALUES (6, 1); COMMIT", "BEGIN; DELETE FROM t WHERE k = 2; COMMIT")
		c.advance()
		wireExec(t, c.remote, rival)
		assert.Equal(t, wanted, [2]string{c.finish(nil), c.rows()}, rival)
		assert.Equal(t, 4, countFiles(t, c.folder, "t.lance/data/*"), "the attempt that lost leaves no file")
	}
}

func TestAFailedSharedCommitFailsAllItsMembers(t *testing.T) {
	c := gather(t, "INSERT INTO t VALUES (5, 1)", "DELETE FROM t WHERE k = 1", "INSERT INTO t VALUES (5, 2)")
	c.advance()
	assert.Equal(t, "53100, 53100, INSERT 0 1", c.finish(&os.PathError{Op: "publish", Err: syscall.ENOSPC}))
	assert.Equal(t, "1:0 2:0 3:0 4:100 5:2", c.rows())
}

func TestAWaitingWriterCanBeCancelled(t *testing.T) {
	c := gather(t, "INSERT INTO t VALUES (5)", "INSERT INTO t VALUES (6)")
	require.NoError(t, c.clients[1].PgConn().CancelRequest(t.Context()))
	require.Eventually(t, func() bool { return waitingCommits() == 1 }, time.Minute, time.Millisecond)
	assert.Equal(t, "57014, INSERT 0 1", c.finish(nil))
	assert.Equal(t, "1:0 2:0 3:0 4:100 6:0", c.rows())
}

func TestManyUpdatesInATransactionMakeOneFile(t *testing.T) {
	const rows = 500
	lake := t.TempDir()
	c := harness.StartGateway(t, lake).Connect(t)
	wireExec(t, c, fmt.Sprintf("CREATE TABLE t (k int PRIMARY KEY, n int DEFAULT 0); INSERT INTO t SELECT generate_series(0, %d)", rows-1))
	wireExec(t, c, "BEGIN")
	for i := range rows {
		wireExec(t, c, fmt.Sprintf("UPDATE t SET n = n + k WHERE k = %d", i*7%rows))
		wireExec(t, c, fmt.Sprintf(addOneTo, i*2))
		if i%50 == 49 {
			wireExec(t, c, "SAVEPOINT s"+strings.Repeat("; UPDATE t SET n = -1 WHERE k % 9 = 0", 10)+"; ROLLBACK TO s")
		}
	}
	assert.Equal(t, 1, countFiles(t, lake, "t.lance/data/*"), "nothing is written before the commit")
	wireExec(t, c, "COMMIT")
	assert.Equal(t, 2, countFiles(t, lake, "t.lance/data/*"))
	assert.Equal(t, rows+rows/2, wireValue[int](t, c, fmt.Sprintf("SELECT count(*) FROM t WHERE n = CASE WHEN k < %d THEN k + 1 - k %% 2 ELSE 0 END", rows)))
}

func TestSmallFilesThatOutgrowMemoryStillFollowSavepoints(t *testing.T) {
	lake := t.TempDir()
	c := harness.StartGateway(t, lake).Connect(t)
	wireExec(t, c, "CREATE TABLE t (k int, noise bytea); BEGIN")
	noise := storetest.Noise(1, 9<<20)
	insert := func(from, to int) {
		for k := from; k < to; k++ {
			_, err := c.Exec(t.Context(), "INSERT INTO t VALUES ($1, $2)", k, noise[k<<20:(k+1)<<20-k])
			require.NoError(t, err)
			require.Equal(t, k+1, wireValue[int](t, c, "SELECT count(*) FROM t"))
		}
	}
	insert(0, 4)
	wireExec(t, c, "SAVEPOINT s")
	insert(4, 8)
	assert.Equal(t, 1, countFiles(t, lake, "t.lance/data/*"))
	wireExec(t, c, "ROLLBACK TO s")
	assert.Zero(t, countFiles(t, lake, "t.lance/data/*"))
	insert(4, 9)
	wireExec(t, c, "COMMIT")
	assert.Equal(t, 2, countFiles(t, lake, "t.lance/data/*"))
	assert.Equal(t, "0 1 2 3 4 5 6 7 8", wireValue[string](t, c, "SELECT string_agg(k::text, ' ') FROM t WHERE length(noise) + k = 1 << 20"))
}
