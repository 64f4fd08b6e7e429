//go:build bench

package bench

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

const (
	k            = 10
	targetRecall = 0.95
	// highRecall ends a curve without a filter.
	highRecall                  = 0.99
	glanceQueries, glanceRecall = 50, 0.88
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

func (w *workload) first(queries int) *workload {
	few := *w
	few.Truth = few.Truth[:min(queries, len(few.Truth))]
	return &few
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

// ladder is ever costlier values of a setting.
type ladder struct {
	setting string
	values  []float64
	// slowest, if positive, is the median at which a climb is given up.
	slowest float64
}

var recallLadder = ladder{setting: "lancegate.recall", values: []float64{0.7, 0.8, 0.85, 0.88, 0.9, 0.92, 0.93, 0.94, 0.95, 0.96, 0.97, 0.98, 0.99, 0.995}}

func graphLadder() ladder {
	l := ladder{setting: "hnsw.ef_search"}
	for value := k; value < 1000; value += value / 6 {
		l.values = append(l.values, float64(value))
	}
	l.values = append(l.values, 1000)
	return l
}

// climb measures a ladder until a value has enough recall. It passes over those that a few queries show to be far from it.
func (w *workload) climb(search searcher, p point, l ladder, set func(value float64)) (points []point) {
	for i, value := range l.values {
		set(value)
		p.Setting = fmt.Sprintf("%s = %v", l.setting, value)
		if glance := w.first(glanceQueries).pass(search, p); l.slowest > 0 && glance.Median > l.slowest && w.first(glanceQueries).pass(search, p).Median > l.slowest {
			break
		} else if glance.Recall < glanceRecall && i < len(l.values)-1 {
			continue
		}
		p = w.measure(search, p)
		if points = append(points, p); p.Recall >= highRecall || p.Recall >= targetRecall && w.Filter != "" {
			break
		}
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
	return c.sender(statement)
}

func (c *client) sender(statement *pgconn.StatementDescription) searcher {
	// A context that cannot end spares the client a watcher for each query.
	ctx, inBinary, hasRegion := context.WithoutCancel(c.Context()), []int16{pgx.BinaryFormatCode}, len(statement.ParamOIDs) > 1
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

func (c *client) climb(w *workload, p point, l ladder) []point {
	return w.climb(c.searcher(w), p, l, func(value float64) { execute(c.B, c.Conn, fmt.Sprintf("SET %s = %v", l.setting, value)) })
}

// roundTrip returns the median time of a query that takes a vector's bytes and does nothing.
func (c *client) roundTrip() float64 {
	statement, err := c.Prepare(c.Context(), "", "SELECT 1::bigint WHERE $1::bytea IS NULL")
	require.NoError(c, err)
	return c.set.workloads[0].measure(c.sender(statement), point{}).Median
}

// turns is how often the two servers are measured in turn, since the machine's speed drifts.
const turns = 5

// inTurns measures each server at its best setting, for one client and for 16. The medians of the turns stand.
func (s *vectorSet) inTurns(b *testing.B, r *report, servers map[string]harness.Server) {
	b.Helper()
	w, passes, rates, trips := &s.workloads[0], map[string][]point{}, map[string][]float64{}, map[string][]float64{}
	for range turns {
		for system, server := range servers {
			if best := r.best(system, w.Name); best.Setting != "" {
				c := s.connect(b, server)
				execute(b, c.Conn, "SET "+best.Setting)
				passes[system], trips[system] = append(passes[system], w.measure(c.searcher(w), best)), append(trips[system], c.roundTrip())
				rates[system] = append(rates[system], s.throughput(b, server, best))
			}
		}
	}
	for system, measured := range passes {
		slices.SortFunc(measured, func(x, y point) int { return cmp.Compare(x.Median, y.Median) })
		slices.Sort(rates[system])
		slices.Sort(trips[system])
		r.settled[system] = settled{point: measured[turns/2], throughput: rates[system][turns/2], roundTrip: trips[system][turns/2]}
	}
}

// throughput returns the queries a second that 16 clients get together at a point's setting.
func (s *vectorSet) throughput(b *testing.B, server harness.Server, at point) float64 {
	b.Helper()
	const clients, duration = 16, 1500 * time.Millisecond
	var (
		group sync.WaitGroup
		done  atomic.Int64
	)
	w, searchers := &s.workloads[0], make([]searcher, clients)
	for i := range searchers {
		c := s.connect(b, server)
		execute(b, c.Conn, "SET "+at.Setting)
		searchers[i] = c.searcher(w)
		w.first(glanceQueries).pass(searchers[i], at)
		defer func() { require.NoError(b, c.Close(b.Context())) }()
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
