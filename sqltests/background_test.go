package sqltests

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/sqltests/internal/harness"
)

const nearestIDs = "SELECT id FROM items ORDER BY embedding <-> $1 LIMIT 10"

var indexing = harness.Options{IndexDelay: 2 * time.Millisecond}

func (l *searchLake) local() *store.Local {
	local, err := store.OpenLocal(l.folder)
	require.NoError(l, err)
	return local
}

// through returns the same lake as another gateway serves it.
func (l *searchLake) through(server harness.Server) *searchLake {
	other := *l
	other.connection = server.Connect(l)
	return &other
}

func (l *searchLake) await(what string, holds func() bool) {
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		require.True(l, time.Now().Before(deadline), what)
	}
}

func (l *searchLake) awaitCoverage() {
	l.await("the index covers every row", func() bool {
		plan := l.explain(nearestIDs, l.vector(1))
		return strings.Contains(plan, "Vector Search using") && !strings.Contains(plan, "Unindexed")
	})
}

func (l *searchLake) indexCommits() string {
	return l.query("SELECT count(*) FROM commits('items') WHERE operation = 'create_index'")[0]
}

// requireNoOrphans allows for files that a gateway is still removing.
func (l *searchLake) requireNoOrphans() {
	l.await("each index folder belongs to a version", func() bool {
		folders, err := l.local().List(l.Context(), "items.lance/_indices")
		require.NoError(l, err)
		return fmt.Sprint(len(folders)) == l.indexCommits()
	})
}

// watched counts the looks at a table, and lets a test step in when a build is about to write its last file.
type watched struct {
	store.Store
	looks  atomic.Int64
	finish func(ctx context.Context) error
}

func (w *watched) List(ctx context.Context, folder string) ([]store.Entry, error) {
	if folder == "items.lance/_versions" {
		w.looks.Add(1)
	}
	return w.Store.List(ctx, folder)
}

func (w *watched) Create(ctx context.Context, key string) (store.Upload, error) {
	if w.finish != nil && strings.HasSuffix(key, "/index.idx") {
		if err := w.finish(ctx); err != nil {
			return nil, err
		}
	}
	return w.Store.Create(ctx, key)
}

// paused holds up each build until release is closed.
func paused(lake store.Store) (_ *watched, reached, release chan struct{}) {
	reached, release = make(chan struct{}, 1000), make(chan struct{})
	return &watched{Store: lake, finish: func(ctx context.Context) error {
		reached <- struct{}{}
		select {
		case <-release:
		case <-ctx.Done():
		}
		return ctx.Err()
	}}, reached, release
}

func newLaggingLake(t *testing.T) *searchLake {
	t.Helper()
	l := newSearchLake(t, "vector", 8)
	l.query("CREATE INDEX near ON items USING ivf_rq (embedding) INCLUDE (id)")
	l.add(200, true)
	return l
}

func TestNewRowsAreIndexedInTheBackgroundOnceTheyMatter(t *testing.T) {
	l := newLaggingLake(t)
	lake := &watched{Store: l.local()}
	harness.StartGatewayOn(t, lake, indexing)
	l.awaitCoverage()
	for range 20 {
		l.add(1, false)
	}
	looks := lake.looks.Load()
	l.await("the table is looked at again", func() bool { return lake.looks.Load() > looks+5 })
	require.Equal(t, "2", l.indexCommits(), "small inserts make no version")
	for range 12 {
		l.add(1, false)
	}
	l.awaitCoverage()

	for range 5 {
		l.add(1100, true)
		l.awaitCoverage()
	}
	require.Equal(t, "8", l.indexCommits())
	require.LessOrEqual(t, len(l.segments()), 2, "segments merge")
	version := l.version()
	l.query("DELETE FROM items WHERE id % 20 > 0")
	l.await("dead segments are built again", func() bool {
		return l.query("SELECT count(*) FROM commits('items') WHERE cursor::int > " + version)[0] == "2"
	})
	l.query("SET lancegate.recall = 1")
	vector := l.vector(2)
	require.Equal(t, l.query("SELECT id FROM items ORDER BY (embedding <-> $1) + 0 LIMIT 10", vector), l.query(nearestIDs, vector))
}

func TestTwoGatewaysIndexTheSameRowsOnce(t *testing.T) {
	l := newLaggingLake(t)
	lake, reached, release := paused(l.local())
	harness.StartGatewayOn(t, lake, indexing)
	harness.StartGatewayOn(t, lake, indexing)
	<-reached
	<-reached
	l.query("BEGIN")
	l.query("UPDATE items SET shelf = -1 WHERE id < 9")
	close(release)
	other := l.through(harness.StartGateway(t, l.folder))
	other.awaitCoverage()
	l.query("COMMIT")
	l.requireNoOrphans()
	require.Equal(t, "2", l.indexCommits())
	require.Equal(t, []string{"8"}, l.query("SELECT count(*) FROM items WHERE shelf = -1"))
}

func TestAGatewayGivesUpABuildThatAnotherHasFinished(t *testing.T) {
	l := newLaggingLake(t)
	lake, reached, _ := paused(l.local())
	slow := l.through(harness.StartGatewayOn(t, lake, indexing))
	<-reached
	l.through(harness.StartGatewayWith(t, l.folder, indexing)).awaitCoverage()
	slow.await("the slow build ends", func() bool { return slow.query("SELECT 1 FROM pg_stat_progress_create_index") == nil })
	l.requireNoOrphans()
	require.Equal(t, "2", l.indexCommits())
}

func TestBackgroundIndexingShowsItselfAndWaitsForChangesOfDefinitions(t *testing.T) {
	l := newLaggingLake(t)
	lake, reached, release := paused(l.local())
	own := l.through(harness.StartGatewayOn(t, lake, indexing))
	<-reached
	const progress = "SELECT relid::regclass, index_relid::regclass, command, phase FROM pg_stat_progress_create_index"
	require.Equal(t, []string{"items|near|CREATE INDEX CONCURRENTLY|building index: measuring recall"}, own.query(progress))
	own.query("BEGIN")
	own.query("ALTER TABLE items ADD COLUMN note text")
	close(release)
	own.await("the build ends", func() bool { return own.query(progress) == nil })
	require.Equal(t, "1", l.indexCommits())
	own.query("COMMIT")
	l.awaitCoverage()
	l.requireNoOrphans()
}

func TestATransactionCanAlterATableThatWasIndexedSinceItsFirstWrite(t *testing.T) {
	l := newLaggingLake(t)
	lake, reached, release := paused(l.local())
	own := l.through(harness.StartGatewayOn(t, lake, indexing))
	<-reached
	own.query("BEGIN")
	own.query("INSERT INTO items (id) VALUES (-1)")
	close(release)
	l.awaitCoverage()
	own.query("ALTER TABLE items ADD COLUMN note text")
	own.query("CREATE INDEX ON items USING ivf_rq (embedding vector_ip_ops)")
	own.query("COMMIT")
}

func TestADroppedIndexTakesASegmentThatAnotherGatewayAdded(t *testing.T) {
	l := newLaggingLake(t)
	l.query("BEGIN")
	l.query("DROP INDEX near")
	l.through(harness.StartGatewayWith(t, l.folder, indexing)).awaitCoverage()
	l.query("COMMIT")
	require.Empty(t, l.query("SELECT indexname FROM pg_indexes WHERE tablename = 'items'"))
}

func TestABackgroundBuildLeavesNothingAtShutdownOrDrop(t *testing.T) {
	l := newLaggingLake(t)
	lake, reached, _ := paused(l.local())
	before, err := lake.Inventory(t.Context(), "")
	require.NoError(t, err)
	t.Run("until shutdown", func(t *testing.T) {
		harness.StartGatewayOn(t, lake, indexing)
		<-reached
	})
	after, err := lake.Inventory(t.Context(), "")
	require.NoError(t, err)
	require.ElementsMatch(t, before, after)

	own := l.through(harness.StartGatewayOn(t, lake, indexing))
	<-reached
	own.query("DROP TABLE items")
	require.NoDirExists(t, l.folder+"/items.lance")
}

func TestBackgroundIndexingTriesAgainAfterFailures(t *testing.T) {
	l := newLaggingLake(t)
	var tries atomic.Int64
	harness.StartGatewayOn(t, &watched{Store: l.local(), finish: func(context.Context) error {
		if tries.Add(1) < 3 {
			return context.DeadlineExceeded
		}
		return nil
	}}, indexing)
	l.awaitCoverage()
	l.requireNoOrphans()
	require.EqualValues(t, 3, tries.Load())
}

func TestAReadOnlyGatewayChangesNothing(t *testing.T) {
	l := newLaggingLake(t)
	l.query("CREATE TABLE numbered (id serial)")
	before, err := l.local().Inventory(t.Context(), "")
	require.NoError(t, err)
	own := l.through(harness.StartGatewayWith(t, l.folder, harness.Options{ReadOnly: true, IndexDelay: time.Millisecond}))
	for _, escape := range []string{
		"SELECT 1", "SET default_transaction_read_only = off", "SET SESSION CHARACTERISTICS AS TRANSACTION READ WRITE", "BEGIN READ WRITE",
		"SELECT set_config('default_transaction_read_only', 'false', false)", "RESET ALL", "DISCARD ALL",
	} {
		for _, write := range []string{
			"INSERT INTO items (id) VALUES (1)", "UPDATE items SET id = 1", "DELETE FROM items", "TRUNCATE items", "DROP TABLE items", "SELECT 1 INTO t",
			"OPTIMIZE", "VACUUM", "REINDEX TABLE items", "CALL create_tag('items', 'v')", "SELECT nextval('numbered_id_seq')", "EXPLAIN ANALYZE DELETE FROM items",
		} {
			own.query(escape)
			_, err := own.try(write)
			require.ErrorContains(t, err, "25006", "%s after %s", write, escape)
			own.query("ROLLBACK")
		}
	}
	require.Equal(t, []string{"on"}, own.query("SHOW transaction_read_only"))
	require.Len(t, own.query(nearestIDs, l.vector(1)), 10)
	after, err := l.local().Inventory(t.Context(), "")
	require.NoError(t, err)
	require.ElementsMatch(t, before, after)
}
