//go:build interop

package fdw

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// readCases pairs each query with a pattern for what postgres_fdw sends of it.
var readCases = [][2]string{
	{"SELECT * FROM items ORDER BY id", `^SELECT id, .* ORDER BY id ASC NULLS LAST$`},
	{"SELECT 1 FROM kinds", `^SELECT NULL FROM`},
	{"SELECT id FROM items WHERE title LIKE '%999' OR title ILIKE 'ITEM 12' ORDER BY id DESC", `~~ .* ~~\* .* DESC NULLS FIRST`},
	{"SELECT id FROM items WHERE id IN (3, 5) AND tags && '{t0,t2}' ORDER BY 1 LIMIT 1 OFFSET 1", `= ANY .* LIMIT 1::bigint OFFSET 1::bigint`},
	{`SELECT kind FROM kinds WHERE since > '2024-02-20' AND name <> 'a\b''c' ORDER BY 1`, `E'a\\\\b''c'`},
	{"SELECT count(*) FROM items WHERE made >= '2024-01-28' AND price * 2 - 1 > 1500 AND CASE WHEN kind < 5 THEN true ELSE tags[1] = 't1' END", `^SELECT count.*CASE`},
	{"SELECT id, name FROM items JOIN kinds USING (kind) WHERE id < 9 ORDER BY 1", `r1 INNER JOIN`},
	{"SELECT name, count(id) FROM kinds LEFT JOIN items USING (kind) GROUP BY 1 ORDER BY 1", `LEFT JOIN .* GROUP BY 1`},
	{"SELECT count(*) FROM (SELECT * FROM kinds WHERE kind > 5) a FULL JOIN (SELECT * FROM items WHERE id < 99) b USING (kind)", `FULL JOIN \(SELECT`},
	{"SELECT name FROM kinds k WHERE EXISTS (SELECT FROM items WHERE kind = k.kind AND price > 10) ORDER BY 1", `EXISTS \(SELECT NULL`},
	{"SELECT k, id FROM items i LEFT JOIN kinds k ON k.kind = i.id WHERE id BETWEEN 58 AND 61 ORDER BY id", `\.\*\)::text IS NOT NULL THEN ROW\(`},
	{"SELECT count(*), sum(price), avg(kind), min(made), max(title) FROM items", `^SELECT count\(\*\), sum`},
	{"SELECT avg(embedding), sum(embedding) FROM items WHERE id <= 4", `^SELECT public.avg`},
	{"SELECT count(DISTINCT kind), sum(price) FILTER (WHERE kind = 3) FROM items", `DISTINCT kind.* FILTER`},
	{"SELECT kind, array_agg(id ORDER BY id DESC) FROM items WHERE id < 60 GROUP BY 1 HAVING count(*) > 1 ORDER BY 1", `GROUP BY 1 HAVING`},
	{"SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY kind) FROM items", `WITHIN GROUP`},
	{"SELECT DISTINCT kind FROM items ORDER BY 1", `^SELECT kind FROM`},
	{"SELECT kind, count(*) FROM items GROUP BY ROLLUP (1) ORDER BY 1", `^SELECT kind FROM`},
	{"SELECT date_trunc('week', made), count(*) FROM items GROUP BY 1 ORDER BY 1", `^SELECT made FROM`},
	// A join to a few local rows becomes a cursor for each.
	{"SELECT item, title FROM wishes JOIN items ON id = item ORDER BY 1", `id = \$1::bigint`},
	{"SELECT item, (SELECT count(*) FROM items WHERE id < item) FROM wishes ORDER BY 1", `id < \$1::bigint`},
}

func reads(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newShop(t, postgres)
	for _, c := range readCases {
		p.requireSame(c[0])
		assert.Regexp(t, c[1], p.local.sent(c[0])[0])
	}
	p.local.run("ALTER SERVER lake OPTIONS (SET use_remote_estimate 'false')")
	for _, c := range readCases {
		p.requireSame(c[0])
	}

	p.local.run("SET default_statistics_target = 10")
	for _, method := range []string{"auto", "system", "random", "off"} {
		p.local.notices = nil
		p.local.run("ALTER FOREIGN TABLE items OPTIONS (ADD analyze_sampling '" + method + "'); ANALYZE VERBOSE items; ALTER FOREIGN TABLE items OPTIONS (DROP analyze_sampling)")
		assert.Regexp(t, `table contains 20000 rows, [23]\d\d\d rows in sample`, strings.Join(p.local.notices, "\n"), method)
		assert.Equal(t, "20000|t|50", p.local.run(`SELECT reltuples, relpages > 0, n_distinct FROM pg_class, pg_stats
			WHERE oid = 'items'::regclass AND schemaname = 'lake' AND tablename = 'items' AND attname = 'kind'`), method)
	}
}

func snapshots(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newShop(t, postgres)
	for _, level := range []string{"READ COMMITTED", "SERIALIZABLE"} {
		count := p.local.run("BEGIN ISOLATION LEVEL " + level + "; SELECT count(*) FROM items")
		first := p.local.run("DECLARE up CURSOR FOR SELECT id FROM items ORDER BY id; FETCH 1 FROM up")
		p.remote.run("DELETE FROM items WHERE id < " + first + " + 300; OPTIMIZE items")
		p.local.run("DECLARE down SCROLL CURSOR FOR SELECT id FROM items ORDER BY id DESC; DECLARE near CURSOR FOR SELECT id FROM items ORDER BY embedding <-> " + probe)
		assert.Equal(t, "20000\n19999\n20000", p.local.run("FETCH 2 FROM down; MOVE 500 IN down; FETCH ABSOLUTE 1 FROM down"))
		assert.Equal(t, count, p.local.run("SELECT count(*) FROM lake_search.items_embedding WHERE k = 99999 AND query = "+probe))
		all := strings.Count(p.local.run("FETCH ALL FROM near"), "\n")
		assert.Equal(t, all-1, strings.Count(p.local.run("FETCH ALL FROM up"), "\n"))
		assert.Equal(t, count, p.local.run("SELECT count(*) FROM items; COMMIT"))
		assert.NotEqual(t, count, p.local.run("SELECT count(*) FROM items"))
	}
}

// writeCases pairs each statement with a pattern for what is sent. random() keeps one from being sent whole.
var writeCases = [][2]string{
	{"INSERT INTO items (id, title, embedding) SELECT -i, 'new', " + probe + " FROM generate_series(1, 2500) i", `^INSERT INTO .* VALUES \(\$1`},
	{"INSERT INTO items (id, tags) VALUES (-2501, '{\"a b\",NULL}') RETURNING *", `RETURNING`},
	{"INSERT INTO items (id) VALUES (1), (-2502) ON CONFLICT DO NOTHING RETURNING id", `ON CONFLICT DO NOTHING`},
	{"UPDATE items SET price = price + 1 WHERE id IN (4, -4) RETURNING id * 0", `^UPDATE .* = ANY`},
	{"UPDATE items SET title = name FROM kinds WHERE kinds.kind = items.kind AND since < '2024-01-03'", `^UPDATE .* FROM public.kinds`},
	{"DELETE FROM items USING kinds WHERE kinds.kind = items.kind AND name = 'kind 9'", `^DELETE .* USING public.kinds`},
	{"UPDATE items SET price = 1 + 0 * random() WHERE id BETWEEN -250 AND 250", `^UPDATE .* WHERE ctid = \$1`},
	{"UPDATE items SET price = price + 1 + 0 * random() WHERE id BETWEEN -350 AND 150", `^UPDATE .* WHERE ctid = \$1`},
	{"UPDATE items SET embedding = wanted FROM wishes WHERE id = item + 1 RETURNING price * 0", `WHERE ctid = \$1 RETURNING`},
	{"UPDATE items SET title = name || left(random()::text, 0) FROM kinds WHERE kinds.kind = items.id", `WHERE ctid = \$1`},
	{"DELETE FROM items WHERE id % 100 = 0 AND random() < 2", `^DELETE .* WHERE ctid = \$1`},
	{"DELETE FROM items WHERE id IN (SELECT item FROM wishes)", `^DELETE .* WHERE ctid = \$1`},
}

func writes(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newShop(t, postgres)
	const (
		contents = "; SELECT count(*), md5(string_agg(items::text, ',' ORDER BY id)) FROM items"
		versions = "SELECT count(*) FROM commits('items')"
	)
	next := p.remote.run("SELECT count(*) + 1 FROM commits('items')")
	p.local.run("BEGIN")
	for _, c := range writeCases {
		p.requireSame(c[0] + contents)
		assert.Regexp(t, c[1], p.local.sent(c[0])[0])
	}
	p.requireSame("SELECT id FROM items WHERE id = 2 FOR UPDATE; SELECT id FROM items WHERE id = 3 FOR SHARE")
	p.requireSame("SAVEPOINT a; DELETE FROM items WHERE id < 50 AND random() < 2; SAVEPOINT b; TRUNCATE items" + contents + "; ROLLBACK TO b" + contents + "; ROLLBACK TO a" + contents)
	assert.Equal(t, "23505", p.local.failure("SAVEPOINT c; INSERT INTO items (id) VALUES (-9000), (2)"))
	p.local.run("ROLLBACK TO c; RELEASE c; COMMIT")
	p.requireSame(contents)
	assert.Equal(t, next, p.remote.run(versions), "the transaction is one commit")

	tag, err := p.local.CopyFrom(t.Context(), strings.NewReader(strings.Repeat("99\tcopied\t\\N\n", 2500)), "COPY kinds FROM STDIN")
	require.NoError(t, err)
	assert.Equal(t, "COPY 2500", tag.String())
	assert.Equal(t, "2500", p.remote.run("SELECT count(*) FROM kinds WHERE name = 'copied'"))
	p.local.run("TRUNCATE kinds")
	assert.Equal(t, "0", p.remote.run("SELECT count(*) FROM kinds"))

	// An error ends the remote transaction, and the connection goes on.
	assert.Equal(t, "23502", p.local.failure("INSERT INTO items (id) VALUES (-9000); INSERT INTO items (title) VALUES ('no key')"))
	assert.Equal(t, "42P10", p.local.failure("INSERT INTO items (id) VALUES (2) ON CONFLICT (id) DO UPDATE SET title = ''"))
	p.local.run("BEGIN; DELETE FROM items WHERE id < 50 AND random() < 2; ROLLBACK")
	p.requireSame(contents)
	assert.Equal(t, next, p.remote.run(versions))

	p.local.run("BEGIN; UPDATE items SET price = 5 + 0 * random() WHERE id = 2")
	p.remote.run("UPDATE items SET price = 6 WHERE id = 2")
	assert.Equal(t, "40001", p.local.failure("COMMIT"))
	assert.Equal(t, "6.00", p.local.run("SELECT price FROM items WHERE id = 2"))
}

func cancel(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newPair(t, postgres, harness.Options{}, "")
	p.remote.run("CREATE TABLE quick AS SELECT 1 AS n; CREATE VIEW slow AS SELECT pg_sleep(600)::text AS slept")
	p.local.attach(p.setup())
	const backend = "SELECT remote_backend_pid FROM postgres_fdw_get_connections()"
	before := p.local.run("SELECT FROM lake.quick WHERE n = 0; " + backend)
	require.NotEmpty(t, before)
	assert.Equal(t, "57014", p.local.failure("SET statement_timeout = 500; SELECT * FROM lake.slow"))
	assert.Equal(t, "1", p.local.run("SELECT * FROM lake.quick"))
	assert.Equal(t, before, p.local.run(backend), "a connection that ignores a cancel request is replaced")
}
