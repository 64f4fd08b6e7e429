//go:build interop

package s3

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/catalog"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/sqltests/internal/harness"
)

// twoReleases commits "items" as a table whose rows add up to 1, tags that, and commits it as another with 20.
func twoReleases(r *repository) (first string) {
	connect(r.t, "s3://"+r.name+"/main", store.S3Options{}).run("CREATE SCHEMA data; CREATE TABLE data.old AS SELECT 1 AS n; CREATE TABLE data.new AS SELECT 20 AS n")
	r.define("main", "items", "data/old.lance")
	first = r.commit("main")
	r.expose("v1.2", first)
	r.define("main", "items", "data/new.lance")
	r.commit("main")
	return first
}

func pinnedRefs(t *testing.T) {
	r := newRepository(t, store.S3Options{})
	first := twoReleases(r)
	c, writer := r.connect(true), r.connect(true)
	for ref, want := range map[string]int{"main": 20, "main@": 20, "main$": 20, "v1.2": 1, "main~1": 1} {
		require.Equal(t, want, c.number(`SELECT sum(n) FROM "`+ref+`".items`), ref)
	}
	for _, ref := range []string{"public", "nowhere", "nowhere$", "main~2", "main~9", "main~x", "a/../b", "v1.2?x", first[:20] + "%"} {
		c.fails(`SELECT * FROM "`+ref+`".items`, "42P01")
	}
	require.Equal(t, 1, c.number("SELECT count(*) FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"))
	c.run(`SET search_path = "v1.2"`)
	require.Equal(t, 1, c.number("SELECT sum(n) FROM items"))
	require.Equal(t, 1, c.number("SELECT count(*) FROM information_schema.columns WHERE table_schema = 'v1.2'"))
	c.run("RESET search_path")

	// One commit serves the whole transaction, also for tables and parents that it had not asked for.
	c.run("BEGIN")
	require.Equal(t, 20, c.number("SELECT sum(n) FROM main.items"))
	writer.run(`INSERT INTO "main$".items VALUES (300); CREATE TABLE "main$".later AS SELECT 1 AS n`)
	require.Equal(t, 20, writer.number("SELECT sum(n) FROM main.items"), "it is not committed in lakeFS yet")
	r.commit("main")
	require.Equal(t, 320, writer.number("SELECT sum(n) FROM main.items"))
	require.Equal(t, 20, c.number("SELECT sum(n) FROM main.items"))
	require.Equal(t, 1, c.number(`SELECT sum(n) FROM "main~1".items`))
	require.Equal(t, 0, c.number("SELECT count(*) FROM pg_tables WHERE tablename = 'later'"))
	c.fails("SELECT * FROM main.later", "42P01")
	c.run("ROLLBACK")
	require.Equal(t, 321, c.number("SELECT sum(i.n) + max(l.n) FROM main.items i, main.later l"))

	for _, statement := range []string{"INSERT INTO main.items VALUES (1)", `DELETE FROM "v1.2".items`, "CREATE TABLE main.t (a int)", "DROP TABLE main.later", "VACUUM main.later"} {
		require.Contains(t, c.fails(statement, "25006").Hint, "main$", statement)
	}
	c.fails("CREATE TABLE t (a int)", "3F000")
	c.fails("CREATE SCHEMA s", "0A000")
	c.fails(`DROP TABLE "main$".later`, "55000")
	r.commit("_lancegate")
	c.run(`CREATE VIEW main.totals AS SELECT sum(n) FROM main.items; DROP TABLE "main$".later`)
	require.Equal(t, 320, writer.number("SELECT * FROM main.totals"))
	require.Equal(t, 1, writer.number("SELECT n FROM main.later"))
	c.run("VACUUM")

	refs, err := store.OpenLakeFS(r.direct, r.options.Endpoint+"/api/v1/")
	require.NoError(t, err)
	names := catalog.NewWith(r.direct, nil, catalog.Options{LakeFS: refs}).Draft()
	state, err := names.State(t.Context())
	require.NoError(t, err)
	for ref, want := range map[string]string{"main~1": "main", "main$": "main", "main": "main", "v1.2": "v1.2"} {
		base, err := state.BaseOf(t.Context(), tabledef.Name{Schema: ref, Table: "items@1"})
		require.NoError(t, err)
		require.Equal(t, tabledef.Name{Schema: want, Table: "items"}, base)
	}
}

func failingRefs(t *testing.T) {
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	r := newRepository(t, cached)
	twoReleases(r)
	c := r.connect(true)
	isAPI := func(request *http.Request) bool { return strings.HasPrefix(request.URL.Path, "/api/") }
	for status, code := range map[int]string{503: "58030", 401: "42501", 302: "58030", 404: "58030", 200: "58030"} {
		r.on(always, func(w http.ResponseWriter, request *http.Request) {
			if !isAPI(request) {
				r.serve(w, request)
				return
			}
			w.Header().Set("Location", "/elsewhere")
			answer(status, "NotLakeFS")(w, request)
		})
		require.NotContains(t, c.fails("SELECT * FROM main.items", code).Message, "dummy")
	}
	r.on(always, r.serve)
	for ref, want := range map[string]int{"main": 20, "main~1": 1} {
		require.Equal(t, want, c.number(`SELECT n FROM "`+ref+`".items`))
		r.requests.Store(0)
		require.Equal(t, want, c.number(`SELECT n FROM "`+ref+`".items WHERE n > 0`))
		require.Zero(t, r.requests.Load())
	}

	_, err := store.OpenLakeFS(open(t, "s3://"+r.name+"/main", cached), r.options.Endpoint)
	require.ErrorContains(t, err, "whole repository")
}

func refsWithoutTheAPI(t *testing.T) {
	r := newRepository(t, store.S3Options{})
	r.expose("main~1", twoReleases(r))
	c := r.connect(false)
	c.run("INSERT INTO main.items VALUES (300)")
	for ref, want := range map[string]int{"main": 320, "v1.2": 1, "main~1": 1} {
		require.Equal(t, want, c.number(`SELECT sum(n) FROM "`+ref+`".items`), ref)
	}
	c.fails("SELECT * FROM nowhere.items", "42P01")
	c.fails("SELECT * FROM items", "42P01")
	require.Equal(t, 1, c.number("SELECT count(*) FROM pg_tables WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"))

	// A branch that cannot be listed is not taken for an empty one.
	r.on(always, func(w http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.URL.Query().Get("prefix"), "main/") {
			answer(http.StatusBadRequest, "BadRequest")(w, request)
		} else {
			r.serve(w, request)
		}
	})
	c.fails("SELECT * FROM main.items", "58030")
}

func allowedRoots(t *testing.T) {
	location, allowed, outside := newLocation(), newLocation(), newLocation()
	for _, other := range []string{allowed, outside} {
		connect(t, other, cached).run("CREATE TABLE t AS SELECT 1 AS n, '[1,2]'::vector(2) AS v")
	}
	local, err := store.OpenLocal(t.TempDir())
	require.NoError(t, err)
	for i, own := range []store.Store{open(t, location, cached), local} {
		lake, err := store.WithRoots(t.Context(), own, []string{allowed}, cached)
		require.NoError(t, err)
		c := client{Conn: harness.StartGatewayOn(t, lake, harness.Options{}).Connect(t), t: t}
		c.run("CREATE TABLE t AS SELECT 100 AS n")
		for name, path := range map[string]string{"near": strings.Replace(allowed, "s3:", "s3a:", 1), "far": outside, "beside": allowed + "2"} {
			require.NoError(t, lake.Put(t.Context(), "_lakefs_tables/"+name+".yaml", []byte("name: "+name+"\ntype: lance\npath: "+path+"/t.lance")))
		}
		c.run("INSERT INTO near VALUES (1, '[3,4]'); CREATE INDEX IF NOT EXISTS by_v ON near USING ivf_rq (v) INCLUDE (n)")
		require.Equal(t, 2+i, c.number("SELECT sum(n) FROM (SELECT n FROM near ORDER BY v <-> '[0,0]' LIMIT 9) nearest"))
		require.Equal(t, 100, c.number("SELECT sum(n) FROM t"))
		c.fails("SELECT * FROM far", "42501")
		c.fails("SELECT * FROM beside", "42501")
	}
	require.Equal(t, 3, connect(t, allowed, cached).number("SELECT sum(n) FROM t"))
}
