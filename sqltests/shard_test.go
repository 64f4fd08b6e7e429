package sqltests

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/sqltests/internal/harness"
)

// inShards returns what a query gives in each shard.
func (l *searchLake) inShards(shards int, sql string, params ...string) (answers [][]string) {
	defer l.query("RESET lancegate.shard")
	for i := range shards {
		l.query(fmt.Sprintf("SET lancegate.shard = '%d/%d'", i+1, shards))
		answers = append(answers, l.query(sql, params...))
	}
	return answers
}

// requireExactShards holds the shards to be a division of the rows, and each way to search one to agree with a sort of its rows.
func (l *searchLake) requireExactShards(shards int) {
	const all = "SELECT id, title, shelf FROM items"
	require.Equal(l, slices.Sorted(slices.Values(l.query(all))), slices.Sorted(slices.Values(slices.Concat(l.inShards(shards, all)...))))
	vector := l.vector(3)
	for _, shape := range []string{
		"SELECT id, title, embedding FROM items ORDER BY # LIMIT 7 OFFSET 2",
		"SELECT id FROM items ORDER BY #",
		"SELECT id FROM items WHERE id % 41 < 6 ORDER BY #, id DESC LIMIT 50",
		"SELECT title FROM items WHERE shelf = 7 OR embedding IS NULL ORDER BY # LIMIT 20",
		"SELECT id FROM items WHERE title IN ('item 5', 'item 700', 'item 1500') ORDER BY # LIMIT 2",
		"SELECT id FROM items WHERE # < 0.5 ORDER BY id",
	} {
		for operator := range searchOperators {
			pushed, sorted := strings.ReplaceAll(shape, "#", "embedding "+operator+" $1"), strings.ReplaceAll(shape, "#", "(embedding "+operator+" $1) + 0")
			require.Equal(l, l.inShards(shards, sorted, vector), l.inShards(shards, pushed, vector), pushed)
		}
	}
	for _, counted := range []string{"SELECT count(*) FROM items", "SELECT count(*) FROM items WHERE title = 'item 700'"} {
		total := 0
		for _, answer := range l.inShards(shards, counted) {
			count, _ := strconv.Atoi(answer[0])
			total += count
		}
		require.Equal(l, l.query(counted), []string{strconv.Itoa(total)})
	}
}

func TestShardsDivideATableWhateverAnswersAQuery(t *testing.T) {
	t.Parallel()
	l := newSearchLake(t, "vector", 40)
	l.query("SET lancegate.recall = 1")
	for _, step := range []struct {
		added     int
		statement string
	}{
		{0, "SELECT 'empty'"},
		{2, "CREATE INDEX near ON items USING ivf_rq (embedding) INCLUDE (id)"},
		{2500, "SELECT 'mostly unindexed'"},
		{0, "OPTIMIZE"},
		{0, "CREATE INDEX angle ON items USING ivf_rq (embedding vector_cosine_ops)"},
		{0, "CREATE INDEX ON items (title)"},
		{1100, "OPTIMIZE"},
		{60, "UPDATE items SET title = 'changed', embedding = (SELECT embedding FROM items WHERE id = 9) WHERE id % 20 = 0"},
		{0, "DELETE FROM items WHERE id % 7 = 1"},
		{0, "OPTIMIZE"},
		{0, "DROP INDEX near"},
		{0, "DROP INDEX angle"},
		{0, "CREATE INDEX one ON items USING ivf_rq (embedding vector_ip_ops) WITH (lists = 2)"},
		{0, "UPDATE items SET embedding = NULL"},
		{0, "REINDEX INDEX one"},
	} {
		l.add(step.added, true)
		l.query(step.statement)
		t.Log(step.statement)
		l.requireExactShards(3)
	}
}

func TestMergedShardsMeetTheRecallTarget(t *testing.T) {
	t.Parallel()
	l := newSearchLake(t, "vector", 64)
	l.add(12000, false)
	l.query("CREATE INDEX ON items USING ivf_rq (embedding) INCLUDE (id, shelf)")
	distanceOf := func(row string) float64 { d, _ := strconv.ParseFloat(row[:strings.Index(row, "|")], 64); return d }
	for _, filter := range []string{"", "WHERE shelf >= 40", "WHERE title LIKE '%1%'"} {
		search, found := "SELECT embedding <-> $1, id FROM items "+filter+" ORDER BY 1 LIMIT 10", 0
		for cluster := range 100 {
			vector := l.vector(cluster % 50)
			merged := slices.Concat(l.inShards(4, search, vector)...)
			require.Len(t, merged, 40)
			slices.SortFunc(merged, func(a, b string) int { return cmp.Compare(distanceOf(a), distanceOf(b)) })
			l.query("SET lancegate.recall = 1")
			found += len(slices.DeleteFunc(l.query(search, vector), func(row string) bool { return !slices.Contains(merged[:10], row) }))
			l.query("RESET lancegate.recall")
		}
		require.Greater(t, found, 950, filter) // which allows for the chance in a hundred queries
	}
}

// metered counts the bytes that are read from a lake.
type metered struct {
	store.Store
	bytes atomic.Int64
}

type meteredObject struct {
	store.Object
	bytes *atomic.Int64
}

func (m *metered) Open(ctx context.Context, key string) (store.Object, error) {
	object, err := m.Store.Open(ctx, key)
	return meteredObject{Object: object, bytes: &m.bytes}, err
}

func (o meteredObject) counting(ctx context.Context) context.Context {
	return store.Observe(ctx, func(_ string, bytes int64) { o.bytes.Add(bytes) })
}

func (o meteredObject) Read(ctx context.Context, extents ...store.Extent) ([][]byte, error) {
	return o.Object.Read(o.counting(ctx), extents...)
}

func (o meteredObject) ReadInto(ctx context.Context, room func(int) []byte, extents ...store.Extent) ([][]byte, error) {
	return o.Object.ReadInto(o.counting(ctx), room, extents...)
}

func TestAShardReadsAndCachesOnlyItsShare(t *testing.T) {
	t.Parallel()
	l := newSearchLake(t, "vector", 256)
	l.add(6000, false)
	start := func(shard string) (*searchLake, *metered) {
		lake := &metered{Store: l.local()}
		server := harness.StartGatewayOn(t, lake, harness.Options{})
		server.Setting = "lancegate.shard=" + shard
		return l.through(server), lake
	}
	searchAll := func(gateway *searchLake) {
		for cluster := range 50 {
			gateway.query("SET lancegate.recall = " + []string{"1", "DEFAULT"}[min(cluster%5, 1)])
			gateway.query(nearestIDs, l.vector(cluster))
		}
	}
	measure := func(shard string) (read, cached float64) {
		gateway, lake := start(shard)
		searchAll(gateway)
		cached, err := strconv.ParseFloat(gateway.query("SELECT pg_prewarm('items')")[0], 64)
		require.NoError(t, err)
		return float64(lake.bytes.Load()), cached
	}
	for _, statement := range []string{"SELECT 'one fragment'", "CREATE INDEX ON items USING ivf_rq (embedding) INCLUDE (id)"} {
		l.query(statement)
		allRead, allCached := measure("")
		require.Greater(t, allRead, 6000*256*4.0)
		for _, shard := range []string{"1/3", "2/3", "3/3"} {
			read, cached := measure(shard)
			require.InDelta(t, 1.0/3, read/allRead, 0.06, "%s after %s", shard, statement)
			require.InDelta(t, 1.0/3, cached/allCached, 0.03, "%s after %s", shard, statement)
		}
	}

	gateway, lake := start("2/3")
	gateway.query("SELECT pg_prewarm('items')")
	warm := lake.bytes.Load()
	l.add(60, false)
	l.query("DELETE FROM items WHERE id % 100 = 0")
	searchAll(gateway)
	require.Less(t, lake.bytes.Load()-warm, warm/10, "a write leaves the share where it was")
}
