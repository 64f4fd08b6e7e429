package sqltests

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/sqltests/internal/harness"
)

const (
	familyTables = `CREATE TABLE parent (id int PRIMARY KEY); INSERT INTO parent SELECT generate_series(1, 8);
		CREATE TABLE child (parent int REFERENCES parent ON DELETE CASCADE, note text)`
	countOrphans = "SELECT count(*) FROM child WHERE parent NOT IN (SELECT id FROM parent)"
)

func TestACommitChecksForeignKeysAgain(t *testing.T) {
	for name, c := range map[string]struct{ open, rival string }{
		"the parent went":        {"INSERT INTO child VALUES (1)", "DELETE FROM parent WHERE id = 1"},
		"the parent changed":     {"INSERT INTO child VALUES (1)", "UPDATE parent SET id = 9 WHERE id = 1"},
		"a child came":           {"DELETE FROM parent WHERE id = 1", "INSERT INTO child VALUES (1)"},
		"a child came meanwhile": {"TRUNCATE parent CASCADE", "INSERT INTO child VALUES (1)"},
		"a foreign key came":     {"DELETE FROM parent WHERE id = 1", "CREATE TABLE late (id int REFERENCES parent); INSERT INTO late VALUES (1)"},
		"under a new key":        {"CREATE TABLE late AS SELECT 1 AS id; ALTER TABLE late ADD FOREIGN KEY (id) REFERENCES parent", "DELETE FROM parent"},
		"under a new check":      {"ALTER TABLE parent ADD CHECK (id > 0)", "INSERT INTO parent VALUES (0)"},
		"a check came":           {"INSERT INTO parent VALUES (0)", "ALTER TABLE parent ADD CHECK (id > 0)"},
	} {
		t.Run(name, func(t *testing.T) {
			lake := t.TempDir()
			first, second := harness.StartGateway(t, lake).Connect(t), harness.StartGateway(t, lake).Connect(t)
			wireExec(t, first, familyTables)
			wireExec(t, first, "BEGIN ISOLATION LEVEL REPEATABLE READ; "+c.open)
			wireExec(t, second, c.rival)
			wireFailure(t, first, "40001", "COMMIT")
			assert.Zero(t, wireValue[int](t, first, countOrphans))
		})
	}
}

func TestWritesToOtherValuesOfAForeignKeyDoNotConflict(t *testing.T) {
	server := harness.StartGateway(t, t.TempDir())
	first, second := server.Connect(t), server.Connect(t)
	wireExec(t, first, familyTables)
	wireExec(t, first, "BEGIN; INSERT INTO child VALUES (1); DELETE FROM parent WHERE id = 2")
	wireExec(t, second, "INSERT INTO child VALUES (3); DELETE FROM parent WHERE id = 4")
	wireExec(t, first, "COMMIT")
	assert.Equal(t, 4, wireValue[int](t, first, "SELECT sum(parent) FROM child"))
}

func TestRacingWritersOfOneGatewayLeaveNoOrphans(t *testing.T) {
	const rounds, writers = 40, 4
	server := harness.StartGateway(t, t.TempDir())
	c := server.Connect(t)
	wireExec(t, c, familyTables+"; INSERT INTO parent SELECT generate_series(9, 99); INSERT INTO child SELECT id FROM parent")
	statements := []string{
		"DELETE FROM parent WHERE id = $1", "INSERT INTO child VALUES ($1)", "INSERT INTO child SELECT id FROM parent WHERE id = $1",
		"UPDATE child SET note = 'changed' WHERE parent = $1",
	}
	var run [writers]func(id int)
	for writer := range writers {
		c := server.Connect(t)
		run[writer] = func(id int) {
			_, err := c.Exec(t.Context(), statements[writer], id)
			if refusal, ok := errors.AsType[*pgconn.PgError](err); !ok || refusal.Code != "23503" || writer == 0 {
				assert.NoError(t, err)
			}
		}
	}
	for id := range rounds {
		var group sync.WaitGroup
		for _, writer := range rand.Perm(writers) {
			group.Go(func() { run[writer](id + 1) })
		}
		group.Wait()
	}
	assert.Equal(t, 99-rounds, wireValue[int](t, c, "SELECT count(*) FROM parent"))
	assert.Equal(t, 99-rounds, wireValue[int](t, c, "SELECT count(*) FROM child"))
}

func TestACascadeThatStopsHalfWayLeavesNoOrphans(t *testing.T) {
	lake := t.TempDir()
	local, err := store.OpenLocal(lake)
	require.NoError(t, err)
	wireExec(t, harness.StartGateway(t, lake).Connect(t), familyTables+"; INSERT INTO child VALUES (1), (2)")
	c := harness.StartGatewayOn(t, &oneCommitStore{Store: local}, harness.Options{}).Connect(t)
	wireFailure(t, c, "08007", "DELETE FROM parent WHERE id = 1")
	assert.Zero(t, wireValue[int](t, c, countOrphans))
}

// oneCommitStore is full after its first commit.
type oneCommitStore struct {
	store.Store
	isFull atomic.Bool
}

func (s *oneCommitStore) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	if s.isFull.Swap(true) {
		return syscall.ENOSPC
	}
	return s.Store.PutIfAbsent(ctx, key, data)
}

func TestARestartedSequenceFailsThoseWhoTookNumbersBefore(t *testing.T) {
	lake := t.TempDir()
	server := harness.StartGateway(t, lake)
	first, second, remote := server.Connect(t), server.Connect(t), harness.StartGateway(t, lake).Connect(t)
	wireExec(t, first, "CREATE TABLE t (id serial)")
	wireExec(t, first, "BEGIN; INSERT INTO t DEFAULT VALUES")
	wireExec(t, second, "SELECT setval('t_id_seq', 50)")
	wireExec(t, first, "COMMIT")
	assert.Equal(t, 51, wireValue[int](t, remote, "SELECT nextval('t_id_seq')"))

	wireExec(t, first, "BEGIN; INSERT INTO t DEFAULT VALUES")
	wireExec(t, remote, "SELECT setval('t_id_seq', 10)")
	wireFailure(t, first, "40001", "COMMIT")
	assert.Equal(t, 11, wireValue[int](t, first, "INSERT INTO t DEFAULT VALUES RETURNING id"))
}
