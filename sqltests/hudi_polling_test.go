package sqltests

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
)

var pollingSeeds = flag.Int("polling-seeds", 12, "how many seeded histories the polling tests try")

// modelGroup is a file group as its committed writes have left it. One write at a time may hold it, as under Hudi's locks.
type modelGroup struct {
	id, base string
	rows     map[int64]huditest.Row
	isHeld   bool
}

// hudiWriters runs writes that finish in any order.
type hudiWriters struct {
	*rand.Rand
	table   *huditest.Table
	clock   int
	groups  []*modelGroup
	pending []func()
}

func (w *hudiWriters) tick() string {
	w.clock++
	return instant(w.clock)
}

func (w *hudiWriters) begin() {
	at := w.IntN(len(w.groups))
	group := w.groups[at]
	if group.isHeld {
		return
	}
	next := &modelGroup{id: group.id, base: group.base, rows: maps.Clone(group.rows)}
	action := []string{"deltacommit", "deltacommit", "deltacommit", "commit", "compaction", "replacecommit"}[w.IntN(6)]
	if group.base == "" {
		action = "commit"
	}
	commit := w.table.Begin(w.tick(), action)
	var blocks [][]byte
	for i := 0; i < 3 && (action == "commit" || action == "deltacommit"); i++ {
		// A key that is deleted is not used again, since Hudi's order of merging would let its old row return.
		changed := huditest.Row{Time: commit.Instant, ID: int64(1000*at + w.IntN(6)), TS: 1 + w.Int64N(9), Name: fmt.Sprint("n", w.IntN(1000))}
		if i == 0 {
			changed.ID = int64(1000*at + 10 + w.clock)
		} else if doomed := slices.Max(slices.Collect(maps.Keys(next.rows))); i == 2 && doomed%1000 >= 10 && w.IntN(2) == 0 {
			delete(next.rows, doomed)
			blocks = append(blocks, commit.Delete(doomed, 0))
			continue
		}
		if blocks = append(blocks, commit.Data(changed)); changed.TS >= next.rows[changed.ID].TS {
			next.rows[changed.ID] = changed
		}
	}
	switch action {
	case "deltacommit":
		commit.Log(group.id, group.base, blocks...)
	case "replacecommit":
		commit.Operation, commit.Replaced, next.id, next.base = "CLUSTER", []string{group.id}, "g"+commit.Instant, ""
		fallthrough
	default:
		commit.Base(next.id, next.base, slices.Collect(maps.Values(next.rows))...)
		next.base = commit.Instant
	}
	group.isHeld = true
	w.pending = append(w.pending, func() {
		if group.isHeld = false; w.IntN(8) == 0 {
			w.table.Remove(w.table.Timeline(commit.Instant + ".*")) // a rollback that leaves its files
			return
		}
		commit.Complete(w.tick())
		w.groups[at] = next
	})
}

func (w *hudiWriters) finish() {
	at := w.IntN(len(w.pending))
	w.pending[at]()
	w.pending = slices.Delete(w.pending, at, at+1)
}

func (w *hudiWriters) committed() map[string]string {
	rows := map[string]string{}
	for _, group := range w.groups {
		for id, r := range group.rows {
			rows[strconv.FormatInt(id, 10)] = r.Name + "/" + r.Time
		}
	}
	return rows
}

func (c hudiClient) pairs(query string, args ...any) map[string]string {
	c.Helper()
	pairs := map[string]string{}
	for pair := range slices.Chunk(strings.Fields(c.words(query, args...)), 2) {
		require.NotContains(c, pairs, pair[0], "%s gives a key twice", query)
		pairs[pair[0]] = pair[1]
	}
	return pairs
}

func TestHudiSnapshotPlusChangesIsTheLaterSnapshot(t *testing.T) {
	const selectList = "SELECT id, name || '/' || _hoodie_commit_time FROM "
	for seed := range *pollingSeeds {
		lake := t.TempDir()
		c := hudiClient{t, harness.StartGateway(t, lake).Connect(t)}
		w := &hudiWriters{Rand: rand.New(rand.NewPCG(uint64(seed), 7)), table: huditest.New(t, filepath.Join(lake, "t"), []int{6, 8, 9}[seed%3])}
		w.table.GroupRows = 3
		cursor, copied := insert(w.table, 0), map[string]string{}
		for w.clock = 1; len(w.groups) < 4; {
			w.groups = append(w.groups, &modelGroup{id: fmt.Sprint("f", len(w.groups)), rows: map[int64]huditest.Row{}})
		}
		for step := 0; step < 50 || len(w.pending) > 0; step++ {
			if len(w.pending) == 0 || step < 50 && w.IntN(2) == 0 {
				w.begin()
				continue
			}
			w.finish()
			require.Equal(t, w.committed(), c.pairs(selectList+"t"), "seed %d", seed)
			next := c.words("SELECT max(cursor) FROM commits('t')")
			later := c.pairs(selectList+"as_of('t', $1)", next)
			for id, changed := range c.pairs(selectList+"changes('t', $1, $2)", cursor, next) {
				require.NotEqual(t, copied[id], changed, "seed %d: a change came twice", seed)
				copied[id] = changed
			}
			maps.DeleteFunc(copied, func(id, _ string) bool { return later[id] == "" }) // changes() has no deleted rows
			require.Equal(t, later, copied, "seed %d", seed)
			cursor = next
			since, want := instant(w.IntN(w.clock)), w.committed()
			maps.DeleteFunc(want, func(_, value string) bool { return value[strings.Index(value, "/")+1:] <= since })
			require.Equal(t, want, c.pairs(selectList+"t WHERE _hoodie_commit_time > $1", since), "seed %d", seed)
		}
		assert.Equal(t, w.committed(), copied, "seed %d", seed)
	}
}

func TestLanceSnapshotPlusChangesIsTheLaterSnapshot(t *testing.T) {
	for seed := range *pollingSeeds {
		c, random := hudiClient{t, harness.StartGateway(t, t.TempDir()).Connect(t)}, rand.New(rand.NewPCG(uint64(seed), 7))
		c.words("CREATE TABLE t (id int, v int)")
		cursor, copied := 1, map[string]string{}
		for step := range 20 {
			c.words([]string{
				fmt.Sprintf("INSERT INTO t SELECT 10 * %d + n, %[1]d FROM generate_series(1, 6) n", step),
				fmt.Sprintf("UPDATE t SET v = %d WHERE id %% 3 = %d", step, random.IntN(3)),
				fmt.Sprintf("DELETE FROM t WHERE id %% 5 = %d", random.IntN(5)),
				"OPTIMIZE t",
				fmt.Sprintf("CALL restore('t', '%d')", 1+random.IntN(cursor)),
			}[random.IntN(9)%5])
			if random.IntN(2) == 0 {
				continue
			}
			next, err := strconv.Atoi(c.words("SELECT max(cursor::int) FROM commits('t')"))
			require.NoError(t, err)
			for id := range c.pairs("SELECT id, v FROM changes('t', $1::int, $2::int, true) WHERE _deleted", cursor, next) {
				require.Contains(t, copied, id, "seed %d", seed)
				delete(copied, id)
			}
			maps.Copy(copied, c.pairs("SELECT id, v FROM changes('t', $1::int)", cursor))
			require.Equal(t, c.pairs("SELECT id, v FROM t"), copied, "seed %d", seed)
			cursor = next
		}
	}
}

func TestHudiPollingMissesNoWriteOfRivalGateways(t *testing.T) {
	const writers, commits = 3, 15
	lake := t.TempDir()
	c := hudiClient{t, harness.StartGateway(t, lake).Connect(t)}
	c.words("CREATE TABLE t (id int) USING hudi")
	var running sync.WaitGroup
	for writer := range writers {
		connection := harness.StartGateway(t, lake).Connect(t)
		running.Go(func() {
			for i := range commits {
				_, err := connection.Exec(t.Context(), "INSERT INTO t VALUES ($1)", writer*commits+i)
				assert.NoError(t, err)
			}
		})
	}
	done := make(chan struct{})
	go func() { running.Wait(); close(done) }()
	var arrived []string
	for cursor, isLast := "0", false; !isLast; {
		select {
		case <-done:
			isLast = true
		default:
		}
		next := c.words("SELECT coalesce(max(cursor), '0') FROM commits('t')")
		cursor, arrived = next, append(arrived, strings.Fields(c.words("SELECT id FROM changes('t', $1, $2)", cursor, next))...)
	}
	assert.Len(t, arrived, writers*commits)
	assert.ElementsMatch(t, strings.Fields(c.words("SELECT id FROM t")), arrived)
}
