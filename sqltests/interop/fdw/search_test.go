//go:build interop

package fdw

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"lancegate/sqltests/internal/harness"
)

// reach is how much of a search postgres_fdw sends.
type reach string

const (
	pulled  reach = "no sort"
	sorted  reach = "the sort without its LIMIT"
	limited reach = "the sort and its LIMIT"
)

// shape is a search, with what must be arranged before it. In its texts, ? is the probe.
type shape struct {
	name, before, query string
	reach               reach
}

const (
	nearest      = "SELECT id, title FROM items ORDER BY embedding <-> ? LIMIT 10"
	withFilter   = "SELECT id, title FROM items WHERE kind = 7 ORDER BY embedding <-> ? LIMIT 10"
	noEstimates  = "ALTER SERVER lake OPTIONS (SET use_remote_estimate 'false');"
	noStatistics = "DROP FOREIGN TABLE items; IMPORT FOREIGN SCHEMA public LIMIT TO (items) FROM SERVER lake INTO lake;"
	generic      = "SET LOCAL plan_cache_mode = force_generic_plan; PREPARE search "
	byGroup      = "SELECT id, title, min(embedding <-> ?) FROM items GROUP BY id, title ORDER BY 3 LIMIT "
	joined       = "SELECT id, name FROM items JOIN kinds USING (kind) ORDER BY embedding <-> ? LIMIT "
	halves       = `CREATE TABLE public.parted (LIKE items) PARTITION BY RANGE (id); CREATE VIEW mirror.parted AS TABLE mirror.items;
		CREATE FOREIGN TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (9000) SERVER lake OPTIONS (schema_name 'public');
		CREATE FOREIGN TABLE high PARTITION OF parted DEFAULT SERVER lake OPTIONS (schema_name 'public');`
)

var shapes = []shape{
	{"vector is not listed", "ALTER SERVER lake OPTIONS (DROP extensions);", nearest, pulled},
	{"as set up", "", nearest, limited},
	{"analysed", noEstimates, nearest, limited},
	{"never analysed", noEstimates + noStatistics, nearest, limited},
	{"filter, never analysed", noEstimates + noStatistics, withFilter, pulled},
	{"filter, analysed", noEstimates, withFilter, limited},
	{"filter, remote estimates", noStatistics, withFilter, limited},
	{"filter of few rows", noEstimates, "SELECT id FROM items WHERE id IN (5, 6, 7) ORDER BY embedding <-> ? LIMIT 10", pulled},
	{"vector parameter", generic + "(vector) AS SELECT id FROM items ORDER BY embedding <-> $1 LIMIT 10;", "EXECUTE search(?)", limited},
	{"array parameter", generic + "(real[]) AS SELECT id FROM items ORDER BY embedding <-> $1::vector LIMIT 10;", "EXECUTE search('{1,2,3,4,5,6,7,8}')", limited},
	{"subquery", "", "SELECT id FROM items ORDER BY embedding <-> (SELECT wanted FROM wishes WHERE item = 7) LIMIT 10", limited},
	{"lateral", "", "SELECT item, id FROM wishes, LATERAL (SELECT id FROM items ORDER BY embedding <-> wanted LIMIT 5) AS found ORDER BY 1, 2", limited},
	{"offset", "", nearest + " OFFSET 30", limited},
	{"tie-breaker", "", "SELECT id FROM items ORDER BY embedding <-> ?, id LIMIT 10", limited},
	{"similarity", "", "SELECT id FROM items ORDER BY 1 - (embedding <=> ?) DESC LIMIT 10", limited},
	{"function", "", "SELECT id FROM items ORDER BY l2_distance(embedding, ?) LIMIT 10", limited},
	{"halfvec", "", "SELECT id FROM items ORDER BY embedding::halfvec(8) <-> ? LIMIT 10", limited},
	{"remote join", "", joined + "10", limited},
	{"text parameter", generic + "(text) AS SELECT id FROM items ORDER BY embedding <-> $1::vector LIMIT 10;", "EXECUTE search(?)", pulled},
	{"vector from a local join", "", "SELECT id FROM items, wishes WHERE item = 7 ORDER BY embedding <-> wanted LIMIT 10", pulled},
	{"joined to a local table", "", "SELECT id FROM items JOIN wishes ON kind = item ORDER BY embedding <-> ? LIMIT 10", sorted},
	{"limit parameter", generic + "(int) AS SELECT id FROM items ORDER BY embedding <-> ? LIMIT $1;", "EXECUTE search(10)", sorted},
	{"limit parameter, far into the cursor", generic + "(int) AS SELECT id FROM items ORDER BY embedding <-> ?, id LIMIT $1;", "EXECUTE search(9000)", sorted},
	{"limit parameter, remote join", generic + "(int) AS " + joined + "$1;", "EXECUTE search(150)", sorted},
	{"limit parameter, groups", generic + "(int) AS " + byGroup + "$1;", "EXECUTE search(150)", sorted},
	{"with ties", "", "SELECT id FROM items ORDER BY embedding <-> ? FETCH FIRST 10 ROWS WITH TIES", sorted},
	{"window", "", "SELECT id, rank() OVER (ORDER BY embedding <-> ?) FROM items ORDER BY embedding <-> ? LIMIT 10", sorted},
	{"now()", "", "SELECT id FROM items WHERE made < now() ORDER BY embedding <-> ? LIMIT 10", sorted},
	{"now() in a subquery", "", "SELECT id FROM items WHERE made < (SELECT now()) ORDER BY embedding <-> ? LIMIT 10", limited},
	{"groups", "", byGroup + "10", limited},
	{"groups with a filter", "", "SELECT kind, min(embedding <-> ?) FROM items WHERE price < 300 GROUP BY 1 ORDER BY 2 LIMIT 10", limited},
	{"groups with a filter, never analysed", noEstimates + noStatistics, "SELECT kind FROM items WHERE price = 300.25 GROUP BY 1 ORDER BY min(embedding <-> ?) LIMIT 10", sorted},
	{"groups under an Append", "", "SELECT * FROM ((" + byGroup + "3) UNION ALL (" + byGroup + "2)) AS found ORDER BY 3", limited},
	{"partitions", halves, "SELECT id FROM parted ORDER BY embedding <-> ? LIMIT 10", sorted},
	{"one partition", halves, "SELECT id FROM parted WHERE id < 5000 ORDER BY embedding <-> ? LIMIT 10", sorted},
}

// Every shape gives PostgreSQL's own answer, and comes from an index wherever its sort is sent.
func searches(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newShop(t, postgres)
	p.remote.run("CREATE VIEW low AS SELECT * FROM items WHERE id < 9000; CREATE VIEW high AS SELECT * FROM items WHERE id >= 9000")
	for _, s := range shapes {
		fill := strings.NewReplacer("?", probe).Replace
		p.local.run("BEGIN; " + fill(s.before))
		p.requireSame(fill(s.query))
		sent := p.local.sent(fill(s.query))[0]
		got := pulled
		if strings.Contains(sent, " LIMIT ") {
			got = limited
		} else if strings.Contains(sent, " ORDER BY ") {
			got = sorted
		}
		if assert.Equal(t, s.reach, got, "%s: %s", s.name, sent); got != pulled {
			plan := p.remotePlan(sent)
			assert.Contains(t, plan, "Vector Search using", "%s: %s", s.name, sent)
			assert.Equal(t, got == sorted, strings.Contains(plan, "Cursor: complete, in rounds"), "%s: %s", s.name, plan)
		}
		p.local.run("ROLLBACK; DEALLOCATE ALL")
	}
}

func searchRelations(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newShop(t, postgres)
	fill := strings.NewReplacer("?", probe, "@", "lake_search.items_embedding").Replace
	const (
		plain    = "SELECT id, title, embedding <-> ? FROM mirror.items ORDER BY 3 LIMIT 10"
		perWish  = "SELECT item, id FROM wishes, LATERAL (SELECT id FROM mirror.items ORDER BY embedding <-> wanted LIMIT 3) AS found ORDER BY 1, 2"
		prepared = "SET plan_cache_mode = force_generic_plan; PREPARE search (text, bigint) AS SELECT id, title, distance FROM @ WHERE query = $1 AND k = $2"
	)
	p.local.run(fill(prepared))
	for query, same := range map[string]string{
		"SELECT id, title, distance FROM @ WHERE query = ? AND k = 10":                                 plain,
		"SELECT id, title, distance FROM @ WHERE query_vector = ? AND k = 10 ORDER BY distance":        plain,
		"SELECT id, title, distance FROM @ WHERE query = ? AND k = 500 ORDER BY distance, id LIMIT 10": plain,
		"EXECUTE search(?, 10)": plain,
		"SELECT id FROM @ WHERE query = ? AND k = 5 AND kind = 7 AND price < 99":                                                                         "SELECT id FROM mirror.items WHERE kind = 7 AND price < 99 ORDER BY embedding <-> ? LIMIT 5",
		"SELECT id FROM @ WHERE query = ? AND k = 5 AND metric = 'cosine'":                                                                               "SELECT id FROM mirror.items ORDER BY embedding <=> ? LIMIT 5",
		"SELECT count(*), max(distance) FROM @ WHERE query = ? AND k = 10":                                                                               "SELECT count(*), max(d) FROM (" + plain + ") AS found(id, title, d)",
		"SELECT id, name FROM @ JOIN kinds USING (kind) WHERE query = ? AND k = 5 ORDER BY distance":                                                     "SELECT id, name FROM mirror.items JOIN mirror.kinds USING (kind) ORDER BY embedding <-> ? LIMIT 5",
		"SELECT item, id FROM wishes, LATERAL (SELECT id FROM @ WHERE query_vector = wanted AND k = 3 ORDER BY distance) AS found ORDER BY 1, 2":         perWish,
		"SELECT item, id FROM wishes, LATERAL (SELECT id FROM @ WHERE query = (SELECT wanted::text) AND k = 3 ORDER BY distance) AS found ORDER BY 1, 2": perWish,
	} {
		assert.Equal(t, p.local.run(fill(same)), p.local.run(fill(query)), query)
		sent := p.local.sent(fill(query))[0]
		assert.NotRegexp(t, `^SELECT .*\b(embedding|query|query_vector)\b.* FROM`, sent, "no vector comes back")
		assert.Contains(t, p.remotePlan(sent), "Vector Search using", sent)
	}

	branch := "(SELECT id FROM @ WHERE query = ? AND k = 2 AND kind = %d)"
	both := fill(fmt.Sprintf(branch+" UNION ALL "+branch, 1, 2))
	assert.Contains(t, p.local.run("EXPLAIN "+both), "Async Foreign Scan")
	assert.Equal(t, "4", p.local.run("SELECT count(DISTINCT id) FROM ("+both+") AS found"))

	// What would be a table pull is an error.
	for _, query := range []string{
		"SELECT id FROM @", "SELECT id FROM @ WHERE query = ? LIMIT 10", "SELECT id FROM @, wishes WHERE query_vector = wanted AND k = 3",
		"SELECT id FROM @ WHERE query = concat(?, '') AND k = 3",
	} {
		assert.Equal(t, "22023", p.local.failure(fill(query)), query)
	}
	assert.Equal(t, "22000", p.local.failure(fill("SELECT id FROM @ WHERE query = '[1]' AND k = 3")))

	// With remote estimates, a plain join finds the one plan that is a search.
	p.local.run(fill("ALTER FOREIGN TABLE @ OPTIONS (SET use_remote_estimate 'true')"))
	assert.Equal(t, p.local.run(fill(perWish)), p.local.run(fill("SELECT item, id FROM @, wishes WHERE query_vector = wanted AND k = 3 ORDER BY 1, 2")))
}
