//go:build interop

package s3

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
)

// waves holds requests back until no more arrive, and then lets them go together. So a request that
// depends on another's reply is always in a later wave. A stall can only split a wave, never hide one.
type waves struct {
	lock     sync.Mutex
	all      [][]string
	gate     chan struct{}
	patience time.Duration
	timer    *time.Timer
}

func (w *waves) join(r *http.Request) {
	w.lock.Lock()
	if w.gate == nil {
		w.all, w.gate = append(w.all, nil), make(chan struct{})
		w.timer = time.AfterFunc(w.patience, w.release)
	}
	w.timer.Reset(w.patience)
	w.all[len(w.all)-1] = append(w.all[len(w.all)-1], r.Method+" "+path.Base(r.URL.Path)+r.URL.Query().Get("prefix"))
	gate := w.gate
	w.lock.Unlock()
	<-gate
}

func (w *waves) release() {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.gate != nil {
		close(w.gate)
		w.gate = nil
	}
}

func coldSearch(t *testing.T) {
	const dimension, roundTrips = 256, 3
	location, random := newLocation(), rand.New(rand.NewPCG(1, 2))
	vector := func() string {
		centre, items := rand.New(rand.NewPCG(random.Uint64N(40), 0)), make([]string, dimension)
		for i := range items {
			items[i] = fmt.Sprint(centre.IntN(20) + random.IntN(9))
		}
		return "[" + strings.Join(items, ",") + "]"
	}
	writer := connect(t, location, cached)
	load := func(first, end int) {
		var rows strings.Builder
		for id := first; id < end; id++ {
			fmt.Fprintf(&rows, "%d\ttitle %d\t%s\t%s\n", id, id, strings.Repeat("long ", 60+id%9), vector())
		}
		_, err := writer.PgConn().CopyFrom(t.Context(), strings.NewReader(rows.String()), "COPY t FROM STDIN")
		require.NoError(t, err)
	}
	writer.run(fmt.Sprintf("CREATE TABLE t (id bigint, title text, body text, v vector(%d))", dimension))
	load(0, 20_000)
	writer.run("CREATE INDEX ON t USING ivf_rq (v) INCLUDE (id, title, body)")
	load(20_000, 23_000)
	writer.run("OPTIMIZE t")

	for _, columns := range []string{"id", "id, title, body"} {
		query := fmt.Sprintf("SELECT %s FROM t ORDER BY v <-> '%s' LIMIT 10", columns, vector())
		var seen [][]string
		for patience := 100 * time.Millisecond; patience < 10*time.Second && (seen == nil || len(seen) > roundTrips); patience *= 4 {
			p := startProxy(t, store.S3Options{Delay: time.Hour, MemoryBytes: 128 << 20})
			c, counted := connect(t, location, p.options), &waves{patience: patience}
			c.run("SELECT id FROM t LIMIT 0") // reads the manifest, and lists the lake for the table's oid
			p.on(always, func(w http.ResponseWriter, r *http.Request) {
				counted.join(r)
				p.real.ServeHTTP(w, r)
			})
			c.run(query)
			counted.lock.Lock()
			seen = counted.all
			counted.lock.Unlock()
			p.requests.Store(0)
			c.run(query)
			require.Zero(t, p.requests.Load())
		}
		require.Len(t, seen, roundTrips)
		require.Equal(t, []string{"GET auxiliary.idx", "GET auxiliary.idx"}, seen[0], "one for each segment")
		for _, wave := range seen {
			require.Subset(t, []string{"GET auxiliary.idx", "GET index.idx"}, wave)
		}
	}
}
