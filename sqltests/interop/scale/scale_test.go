//go:build interop

// Package scale tests three gateways on a real SeaweedFS, with PostgreSQL before them and Spark beside them.
// It is a package of its own because it sets the process's AWS_* variables.
package scale

import (
	"bytes"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// These are set while TestScale runs.
var (
	objects  harness.ObjectStore
	postgres harness.Server
	program  string
)

func TestScale(t *testing.T) {
	program = harness.BuildProgram(t, t.TempDir())
	objects, postgres = harness.StartSeaweedFS(t), harness.StartPostgres(t, "fsync=off")
	// The first sets a variable of the process. The others run in parallel.
	t.Run("pylance", pylance)
	t.Run("without pgvector", withoutPgvector)
	t.Run("spark", spark)
	t.Run("equal answers", equalAnswers)
	t.Run("one version", oneVersion)
	t.Run("shares", shares)
	t.Run("warm", warm)
	t.Run("at once", atOnce)
	t.Run("dead shard", deadShard)
	t.Run("set up again", setUpAgain)
	t.Run("replicas", replicas)
}

// client is a connection to a gateway or to PostgreSQL.
type client struct {
	*testing.T
	*pgx.Conn
}

func (c client) try(sql string, params ...string) (rows []string, _ error) {
	var values [][]byte
	for _, param := range params {
		values = append(values, []byte(param))
	}
	result := c.PgConn().ExecParams(c.Context(), sql, values, nil, nil, nil).Read()
	for _, row := range result.Rows {
		rows = append(rows, string(bytes.Join(row, []byte("|"))))
	}
	return rows, result.Err
}

func (c client) query(sql string, params ...string) []string {
	rows, err := c.try(sql, params...)
	require.NoError(c, err, sql)
	return rows
}

func (c client) run(statements string) {
	_, err := c.Exec(c.Context(), statements)
	require.NoError(c, err, "%.200s", statements)
}

// gateway is the real program, behind a proxy that watches its reads of the lake.
type gateway struct {
	harness.Server
	process *exec.Cmd
	// read holds each kilobyte of an object that it has asked for.
	read sync.Map
	// before, unless nil, is called ahead of each request to the store.
	before atomic.Pointer[func(*http.Request)]
}

func startGateway(t *testing.T, lake string, flags ...string) *gateway {
	t.Helper()
	target, err := url.Parse(objects.Endpoint)
	require.NoError(t, err)
	g, forward := &gateway{}, httputil.NewSingleHostReverseProxy(target)
	forward.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if before := g.before.Load(); before != nil {
			(*before)(r)
		}
		var first, last int
		if _, err := fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-%d", &first, &last); err == nil {
			for at := first; at <= last; at += 1024 {
				g.read.Store(fmt.Sprint(r.URL.Path, " ", at/1024), true)
			}
		}
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)
	g.process = exec.CommandContext(t.Context(), program, append([]string{"serve", lake, "--listen", "127.0.0.1:0", "--s3-endpoint", proxy.URL}, flags...)...)
	g.Address = start(t, g.process)
	return g
}

var listening = regexp.MustCompile(`listening address=(\S+) `)

// start returns the address that a gateway has taken. One that was chosen for it could go to a test beside this one.
func start(t *testing.T, process *exec.Cmd) string {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	require.NoError(t, err)
	process.Stderr = log
	require.NoError(t, process.Start())
	require.NoError(t, log.Close())
	said := func() string { text, _ := os.ReadFile(log.Name()); return string(text) }
	t.Cleanup(func() {
		if _ = process.Wait(); t.Failed() {
			t.Log("a gateway said:", said())
		}
	})
	require.Eventually(t, func() bool { return listening.MatchString(said()) }, time.Minute, 10*time.Millisecond, "the gateway did not start")
	return listening.FindStringSubmatch(said())[1]
}

// bytesRead counts a byte once, however often it was asked for.
func (g *gateway) bytesRead() (bytes int) {
	for range g.read.Range {
		bytes += 1024
	}
	return bytes
}

// cluster is a lake with table items (id, title, shelf, v), its gateways, and an empty database of PostgreSQL.
type cluster struct {
	*testing.T
	location string
	gateways []*gateway
	// lake is a connection to a gateway of its own, and local one to the database.
	lake, local client
	database    string
	random      *mathrand.Rand
	dimension   int
	rows        int
}

func newCluster(t *testing.T, dimension int, flags ...string) *cluster {
	t.Helper()
	c := &cluster{
		T: t, location: "s3://" + harness.Bucket + "/" + rand.Text(), database: "d" + strings.ToLower(rand.Text()),
		random: mathrand.New(mathrand.NewPCG(1, 2)), dimension: dimension,
	}
	c.lake = client{T: t, Conn: startGateway(t, c.location, "--background-indexing=false", "--s3-delay=0").Connect(t)}
	c.lake.run(fmt.Sprintf("CREATE TABLE items (id bigint, title text, shelf int, v vector(%d))", dimension))
	c.restart(flags...)
	client{T: t, Conn: postgres.Connect(t)}.run("CREATE DATABASE " + c.database)
	c.local = c.connect("postgres")
	c.local.run("CREATE EXTENSION vector")
	return c
}

// restart puts three gateways with empty caches in place of any others.
func (c *cluster) restart(flags ...string) {
	c.gateways = nil
	for range 3 {
		c.gateways = append(c.gateways, startGateway(c.T, c.location, append([]string{"--background-indexing=false"}, flags...)...))
	}
}

func (c *cluster) connect(role string) client {
	connection, err := pgx.Connect(c.Context(), fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", role, postgres.Address, c.database))
	require.NoError(c, err)
	c.Cleanup(func() { _ = connection.Close(c.Context()) })
	return client{T: c.T, Conn: connection}
}

func (c *cluster) setUpSQL(flags ...string) string {
	for _, g := range c.gateways {
		flags = append(flags, "--server", g.Address)
	}
	return harness.Run(c, exec.CommandContext(c.Context(), program, append([]string{"fdw"}, flags...)...))
}

func (c *cluster) attach(flags ...string) { c.local.run(c.setUpSQL(flags...)) }

// vector lies in one of some overlapping clusters.
func (c *cluster) vector(near int) string {
	centre, elements := mathrand.New(mathrand.NewPCG(uint64(near), 3)), make([]string, c.dimension)
	for i := range elements {
		elements[i] = fmt.Sprintf("%.3f", 0.7*centre.NormFloat64()+c.random.NormFloat64())
	}
	return "[" + strings.Join(elements, ",") + "]"
}

// add makes one fragment, in which a few vectors are NULL.
func (c *cluster) add(rows int) {
	var data bytes.Buffer
	for range rows {
		shelf, vector := c.random.IntN(30), `\N`
		if c.rows++; c.rows%97 != 0 {
			vector = c.vector(shelf)
		}
		fmt.Fprintf(&data, "%d\titem %[1]d\t%d\t%s\n", c.rows, shelf, vector)
	}
	_, err := c.lake.PgConn().CopyFrom(c.Context(), &data, "COPY items FROM STDIN")
	require.NoError(c, err)
}

const createNear = "CREATE INDEX near ON items USING ivf_rq (v) INCLUDE (id, shelf)"
