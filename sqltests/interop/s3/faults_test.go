//go:build interop

package s3

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/store/storetest"
	"lancegate/sqltests/internal/harness"
)

func lostCommits(t *testing.T) {
	p, location := startProxy(t, cached), newLocation()
	c, rival := connect(t, location, p.options), connect(t, location, store.S3Options{})
	c.run("CREATE TABLE t (a int)")

	var puts atomic.Int64
	p.on(isCommit, func(w http.ResponseWriter, r *http.Request) {
		puts.Add(1)
		p.loseReply(w, r)
	})
	c.run("INSERT INTO t VALUES (1)")
	require.EqualValues(t, 1, puts.Load(), "a commit that had landed was sent again")

	p.on(once(isCommit), func(http.ResponseWriter, *http.Request) { hangUp() })
	c.run("INSERT INTO t VALUES (10)")

	p.on(once(isCommit), func(http.ResponseWriter, *http.Request) {
		_, err := rival.Exec(t.Context(), "INSERT INTO t VALUES (100)")
		assert.NoError(t, err)
		hangUp()
	})
	c.run("INSERT INTO t VALUES (1000)")

	p.on(once(isCommit), answer(http.StatusConflict, "ConditionalRequestConflict"))
	c.run("INSERT INTO t VALUES (10000)")
	require.Equal(t, 11111, c.number("SELECT sum(a) FROM t"))
	require.Equal(t, 11111, rival.number(`SELECT sum(a) FROM "t@6"`))
}

// A request that was given up can still land, so the files that it lists must stay.
func lateCommit(t *testing.T) {
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	p, location := startProxy(t, cached), newLocation()
	c := connect(t, location, p.options)
	c.run("CREATE TABLE t (a int)")
	var delayed atomic.Pointer[http.Request]
	p.on(isCommit, func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		kept := r.Clone(context.Background())
		kept.Body = io.NopCloser(bytes.NewReader(body))
		delayed.Store(kept)
		hangUp()
	})
	c.fails("INSERT INTO t VALUES (7)", "08007")
	require.Equal(t, http.StatusOK, p.forward(delayed.Load()).Code)
	require.Equal(t, 7, connect(t, location, cached).number("SELECT sum(a) FROM t"))
}

func flakyServer(t *testing.T) {
	p, location := startProxy(t, store.S3Options{}), newLocation()
	faults := []http.HandlerFunc{
		answer(http.StatusInternalServerError, "InternalError"), answer(http.StatusServiceUnavailable, "SlowDown"), p.loseReply, p.truncateReply,
	}
	for i, fault := range faults {
		// Each request fails once, and passes when it is repeated.
		var failed sync.Map
		p.on(func(r *http.Request) bool {
			_, repeated := failed.LoadOrStore(r.Method+r.URL.String(), true)
			return !repeated
		}, fault)
		lake, data := open(t, location, p.options), storetest.Noise(byte(i), 17<<20)
		require.NoError(t, store.WriteAll(t.Context(), lake, fmt.Sprint("large", i), data))
		storetest.Holds(t.Context(), t, lake, fmt.Sprint("large", i), data)
		c := connect(t, location, p.options)
		c.run("CREATE TABLE t (a int); INSERT INTO t VALUES (1)")
		c.run("INSERT INTO t VALUES (2)")
		require.Equal(t, 3, c.number("SELECT sum(a) FROM t"))
		c.run("DROP TABLE t")
	}
	require.Equal(t, []string{"large0", "large1", "large2", "large3"}, keysIn(t, location))
}

func ignoredCondition(t *testing.T) {
	p, location := startProxy(t, cached), newLocation()
	connect(t, location, cached).run("CREATE TABLE t (a int); INSERT INTO t VALUES (1)")
	before := keysIn(t, location)
	overwrite := func(w http.ResponseWriter, r *http.Request) {
		if reply := p.forward(r); reply.Code != http.StatusPreconditionFailed {
			w.WriteHeader(reply.Code)
		}
	}
	for _, fault := range []http.HandlerFunc{overwrite, answer(http.StatusNotImplemented, "NotImplemented")} {
		p.on(func(r *http.Request) bool { return r.Header.Get("If-None-Match") != "" }, fault)
		c := connect(t, location, p.options)
		for _, statement := range []string{"INSERT INTO t VALUES (2)", "CREATE TABLE u (a int)", "DROP TABLE t"} {
			require.Contains(t, c.fails(statement, "0A000").Message, "does not honour conditional writes")
		}
		require.Equal(t, 1, c.number("SELECT sum(a) FROM t"))
		require.Equal(t, before, keysIn(t, location))
	}
}

func failedUpload(t *testing.T) {
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	p, location := startProxy(t, cached), newLocation()
	unfinished := func() int {
		reply, err := server.Client.ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: new(harness.Bucket)})
		require.NoError(t, err)
		return len(reply.Uploads)
	}
	before := unfinished()
	p.on(func(r *http.Request) bool { return r.URL.Query().Get("partNumber") == "1" }, answer(http.StatusInternalServerError, "InternalError"))
	upload, err := open(t, location, p.options).Create(t.Context(), "large")
	require.NoError(t, err)
	taken, err := upload.Write(make([]byte, 200<<20))
	refused(t, err, sqlerr.IOError, "500 (InternalError)", "try again")
	require.LessOrEqual(t, taken, 64<<20, "it ran ahead of a part that had not landed")
	require.Error(t, upload.Finish())
	require.Equal(t, before+1, unfinished())
	upload.Abort()
	require.Equal(t, before, unfinished())
	require.Empty(t, keysIn(t, location))
}

func brokenDrop(t *testing.T) {
	p, location := startProxy(t, cached), newLocation()
	c, other := connect(t, location, p.options), connect(t, location, store.S3Options{})
	deleting := func(suffix string) func(*http.Request) bool {
		return func(r *http.Request) bool {
			return r.Method == http.MethodDelete && strings.HasSuffix(r.URL.Path, suffix)
		}
	}
	meanwhile := func(statements ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			for _, statement := range statements {
				_, err := other.Exec(t.Context(), statement)
				assert.NoError(t, err)
			}
			p.real.ServeHTTP(w, r)
		}
	}
	const second, third = "18446744073709551613.manifest", "18446744073709551612.manifest"
	fill := func(table string) {
		c.run("CREATE TABLE " + table + " (a int)")
		c.run("INSERT INTO " + table + " VALUES (1)")
		c.run("INSERT INTO " + table + " VALUES (2)")
	}
	fill("t")
	p.on(func(r *http.Request) bool { return r.Method == http.MethodPut }, answer(http.StatusForbidden, "AccessDenied"))
	c.fails("DROP TABLE t", "42501")
	require.Equal(t, 3, other.number("SELECT sum(a) FROM t"))

	// Once the record has the drop, files that cannot be deleted are neither a table nor in the way of one.
	for i, manifest := range []string{second, third} {
		table := fmt.Sprint("stuck", i)
		p.mend()
		fill(table)
		p.on(deleting(manifest), answer(http.StatusForbidden, "AccessDenied"))
		c.run("DROP TABLE " + table)
		other.fails("SELECT * FROM "+table, "42P01")
		other.run("CREATE TABLE " + table + " AS SELECT 5 AS a")
		require.Equal(t, 5, other.number("SELECT sum(a) FROM "+table))
	}

	other.run("BEGIN; INSERT INTO t VALUES (3)")
	p.on(once(deleting(third)), meanwhile("COMMIT"))
	c.run("DROP TABLE t")
	other.fails("SELECT * FROM t", "42P01")

	c.run("CREATE TABLE t (a int); INSERT INTO t VALUES (1)")
	p.on(once(deleting(".lance")), meanwhile("CREATE TABLE t (a int); INSERT INTO t VALUES (9)"))
	c.run("DROP TABLE t")
	require.Equal(t, 9, c.number("SELECT sum(a) FROM t"))
}

// While the store fails, the catalog must not pass for one with fewer tables or columns.
func outage(t *testing.T) {
	t.Setenv("AWS_MAX_ATTEMPTS", "2")
	p, location := startProxy(t, store.S3Options{}), newLocation()
	require.NoError(t, store.WriteAll(t.Context(), open(t, location, cached), "sales/readme", nil))
	c := connect(t, location, p.options)
	c.run("CREATE TABLE sales.t (a int)")
	const columns = "SELECT count(*) FROM information_schema.columns WHERE table_schema = 'sales'"
	for _, part := range []string{"sales%2F_versions", "t.lance%2F_versions", ".manifest"} {
		p.on(func(r *http.Request) bool { return strings.Contains(r.URL.String(), part) }, answer(http.StatusBadGateway, "BadGateway"))
		c.fails(columns, "58030")
	}
	p.on(always, answer(http.StatusServiceUnavailable, "SlowDown"))
	c.fails("SELECT * FROM sales.t", "53000")
	p.mend()
	require.Equal(t, 1, c.number(columns))
}

func wrongRegion(t *testing.T) {
	p := startProxy(t, cached)
	for status, code := range map[int]string{http.StatusMovedPermanently: "PermanentRedirect", http.StatusBadRequest: "AuthorizationHeaderMalformed"} {
		p.on(always, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("X-Amz-Bucket-Region", "eu-north-1")
			answer(status, code)(w, r)
		})
		_, err := store.OpenS3(t.Context(), newLocation(), p.options)
		refused(t, err, sqlerr.IOError, `not in region "us-east-1"`, "Set AWS_REGION to eu-north-1")
	}
}
