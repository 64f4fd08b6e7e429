//go:build bench

package bench

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

const (
	k            = 10
	targetRecall = 0.95
	// highRecall ends a curve without a filter.
	highRecall = 0.99
)

// point is one index at one setting, on one workload. Times are in seconds.
type point struct {
	System, Name, Workload, Setting string
	Recall, Median, Mean, Build     float64
}

// workload is the first queries of a set under one filter, in which $2 is the region of each.
type workload struct {
	Name, Filter string
	Regions      []uint32
	Truth        [][]int64
}

// searcher runs a query of a workload. What it returns gives the ids, once the clock has stopped.
type searcher func(w *workload, query int) (ids func() []int64)

// pass runs each query once, and gives a point its recall and times.
func (w *workload) pass(search searcher, p point) point {
	found, times := 0, make([]float64, len(w.Truth))
	p.Workload, p.Mean = w.Name, 0
	for i, truth := range w.Truth {
		start := time.Now()
		ids := search(w, i)
		times[i] = time.Since(start).Seconds()
		found += len(slices.DeleteFunc(ids(), func(id int64) bool { return !slices.Contains(truth, id) }))
		p.Mean += times[i] / float64(len(times))
	}
	slices.Sort(times)
	p.Recall, p.Median = float64(found)/float64(k*len(times)), times[len(times)/2]
	return p
}

// measure times the second of two passes.
func (w *workload) measure(search searcher, p point) point { return w.pass(search, w.pass(search, p)) }

// climb measures ever higher values of a setting until one has enough recall.
func (w *workload) climb(search searcher, p point, setting string, first, last int, set func(value int)) (points []point) {
	for value := first; value <= last; value += max(value/6, 1) {
		set(value)
		p.Setting = setting + " = " + strconv.Itoa(value)
		if p = w.measure(search, p); p.Recall >= highRecall || p.Recall >= targetRecall && w.Filter != "" {
			last = 0
		}
		points = append(points, p)
	}
	return points
}

// client is a connection that sends searches as prepared statements with binary values.
type client struct {
	*testing.B
	*pgx.Conn
	set *vectorSet
	// order is the ORDER BY of its searches.
	order string
}

func (s *vectorSet) connect(b *testing.B, server harness.Server) *client {
	b.Helper()
	return &client{B: b, Conn: server.Connect(b), set: s, order: "embedding " + s.operator() + " $1"}
}

// searcher prepares a workload's statement.
func (c *client) searcher(w *workload) searcher {
	where := ""
	if w.Filter != "" {
		where = "WHERE " + w.Filter
	}
	text := fmt.Sprintf("SELECT id, title FROM items %s ORDER BY %s LIMIT %d", where, c.order, k)
	statement, err := c.Prepare(c.Context(), text, text)
	require.NoError(c, err)
	// A context that cannot end spares the client a watcher for each query.
	ctx, inBinary, hasRegion := context.WithoutCancel(c.Context()), []int16{pgx.BinaryFormatCode}, strings.Contains(where, "$2")
	return func(w *workload, query int) func() []int64 {
		params := [][]byte{c.set.encoded[query]}
		if hasRegion {
			params = append(params, binary.BigEndian.AppendUint32(nil, w.Regions[query]))
		}
		result := c.PgConn().ExecStatement(ctx, statement, params, inBinary, inBinary).Read()
		return func() (ids []int64) {
			assert.NoError(c, result.Err)
			for _, row := range result.Rows {
				ids = append(ids, int64(binary.BigEndian.Uint64(row[0])))
			}
			return ids
		}
	}
}

func (c *client) climb(w *workload, p point, setting string, first, last int) []point {
	return w.climb(c.searcher(w), p, setting, first, last, func(value int) { execute(c.B, c.Conn, fmt.Sprintf("SET %s = %d", setting, value)) })
}

// throughput returns the queries a second that 16 clients get together at a point's setting.
func (s *vectorSet) throughput(b *testing.B, server harness.Server, at point) float64 {
	b.Helper()
	const clients, duration = 16, 4 * time.Second
	var (
		group sync.WaitGroup
		done  atomic.Int64
	)
	w, searchers := &s.workloads[0], make([]searcher, clients)
	for i := range searchers {
		c := s.connect(b, server)
		execute(b, c.Conn, "SET "+at.Setting)
		searchers[i] = c.searcher(w)
		w.pass(searchers[i], at)
	}
	start := time.Now()
	for i, search := range searchers {
		group.Go(func() {
			for query := i * len(w.Truth) / clients; time.Since(start) < duration; query++ {
				search(w, query%len(w.Truth))()
				done.Add(1)
			}
		})
	}
	group.Wait()
	return float64(done.Load()) / time.Since(start).Seconds()
}

func encodeVector(vector []float32) []byte {
	encoded := binary.BigEndian.AppendUint32(nil, uint32(len(vector))<<16)
	for _, x := range vector {
		encoded = binary.BigEndian.AppendUint32(encoded, math.Float32bits(x))
	}
	return encoded
}
