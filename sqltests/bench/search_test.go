//go:build bench

package bench

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/table"
	"lancegate/sqltests/internal/harness"
)

var (
	withPeers = flag.Bool("peers", true, "measure the peers of the search benchmark too; they take most of its time")
	without   = flag.String("without", "", "leave out some of the peers' indexes: HnswSq, IvfSq, IvfRq or FAISS, with commas between")
	keptIn    = flag.String("keep", "", "keep the search benchmark's tables and the peers' indexes in this folder, and use those of an earlier run")
	plotFile  = flag.String("plot", "", "write the search benchmark's plot to this SVG file")
)

// cacheBytes lets the largest index fit, as the peers' do.
const cacheBytes = 8 << 30

// vectorSet is a data set, and once prepared its table and workloads. The first of those has no filter.
type vectorSet struct {
	name      string
	metric    knn.Metric
	dimension int

	// work holds the table as it was written, and the peers' indexes. Lancegate gets a copy in lake.
	work, lake string
	queries    [][]float32
	encoded    [][]byte
	workloads  []workload
}

var vectorSets = []vectorSet{
	{name: "fashion", metric: knn.L2, dimension: 784},
	{name: "words", metric: knn.Cosine, dimension: 300},
	{name: "sentences", metric: knn.Cosine, dimension: 384},
	{name: "million", metric: knn.L2, dimension: 768},
}

func (s *vectorSet) metricName() string { return []string{"l2", "cosine"}[s.metric] }

func (s *vectorSet) operator() string { return []string{"<->", "<=>"}[s.metric] }

func (s *vectorSet) arguments(b *testing.B) []string {
	b.Helper()
	return []string{harness.Peer(b, "vectors/"+s.name), s.metricName(), s.work}
}

// prepare writes a table of the set's first rows, or with 0 of all.
func (s *vectorSet) prepare(b *testing.B, rows int) {
	b.Helper()
	folder := *keptIn
	if folder == "" {
		folder = b.TempDir()
	}
	s.work = filepath.Join(folder, s.name+strconv.Itoa(rows))
	if _, err := os.Stat(filepath.Join(s.work, "workloads.json")); err != nil {
		harness.Python(b, "-B", slices.Concat([]string{"search_lance.py", "prepare"}, s.arguments(b), []string{strconv.Itoa(rows)})...)
	}
	s.lake = filepath.Join(b.TempDir(), "lake")
	require.NoError(b, os.CopyFS(s.lake, os.DirFS(filepath.Join(s.work, "lake"))))
	queries, err := os.ReadFile(filepath.Join(s.work, "queries"))
	require.NoError(b, err)
	for vector := range slices.Chunk(columnar.View[float32](queries), s.dimension) {
		s.queries, s.encoded = append(s.queries, vector), append(s.encoded, encodeVector(vector))
	}
	workloads, err := os.ReadFile(filepath.Join(s.work, "workloads.json"))
	require.NoError(b, err)
	require.NoError(b, json.Unmarshal(workloads, &s.workloads))
	syscall.Sync() // so that no build waits for earlier writes
}

func (s *vectorSet) createIndex() string {
	return "CREATE INDEX ON items USING ivf_rq (embedding vector_" + s.metricName() + "_ops) INCLUDE (id, title, bucket, region)"
}

// measureLancegate runs each workload with the default settings, and then climbs.
func (s *vectorSet) measureLancegate(b *testing.B, r *report) harness.Server {
	b.Helper()
	const exactQueries = 100
	server, _ := startLancegate(b, s.lake, "--cache-size", strconv.Itoa(cacheBytes))
	c, unfiltered := s.connect(b, server), &s.workloads[0]
	few := unfiltered.first(exactQueries)
	r.points = append(r.points, few.measure(c.searcher(few), point{System: exactScan, Name: "Lancegate without an index"}))

	index := point{System: ours, Name: "Lancegate", Build: execute(b, c.Conn, s.createIndex()), Setting: untuned}
	for i := range s.workloads {
		r.points = append(r.points, s.workloads[i].measure(c.searcher(&s.workloads[i]), index))
	}
	for i := range s.workloads {
		r.points = append(r.points, c.climb(&s.workloads[i], index, recallLadder)...)
	}
	r.points = append(r.points, s.climbWithoutWire(b)...)
	return server
}

// climbWithoutWire searches the index through its Go interface, for ids alone, as FAISS is searched.
func (s *vectorSet) climbWithoutWire(b *testing.B) []point {
	b.Helper()
	lake, err := store.OpenLocal(s.lake)
	require.NoError(b, err)
	snapshot, err := table.Table{Lake: lake, Cache: store.NewCache(cacheBytes), Folder: "items.lance"}.Latest(b.Context())
	require.NoError(b, err)
	choice, err := indexes.Find(b.Context(), snapshot, snapshot.Fields[len(snapshot.Fields)-1], s.metric)
	require.NoError(b, err)
	ctx, query := b.Context(), indexes.Query{}
	search := func(_ *workload, i int) func() []int64 {
		top := &knn.TopK{K: k}
		query.Vector = s.queries[i]
		_, err := choice.Usable[0].Search(ctx, &query, top)
		hits := top.Sorted()
		return func() []int64 {
			require.NoError(b, err)
			ids, err := choice.Usable[0].Fetch(ctx, snapshot.Fields[:1], nil, hits)
			require.NoError(b, err)
			return slices.Clone(columnar.View[int64](ids.Columns[0].Data().Buffers()[1].Bytes())[:ids.Rows])
		}
	}
	return s.workloads[0].climb(search, point{System: wireless, Name: "Lancegate without the wire"}, recallLadder, func(recall float64) { query.Recall = recall })
}

func (r *report) addPrinted(b *testing.B, output string) {
	b.Helper()
	var points []point
	require.NoError(b, json.Unmarshal([]byte(output), &points))
	r.points = append(r.points, points...)
}

func runBenchPython(b *testing.B, args ...string) string {
	b.Helper()
	return harness.Run(b, exec.CommandContext(b.Context(), harness.Peer(b, "bench/bin/python"), append([]string{"-B"}, args...)...))
}

func BenchmarkSearch(b *testing.B) {
	b.Setenv("LANCE_CPU_THREADS", strconv.Itoa(runtime.NumCPU())) // by default it leaves two cores to I/O
	// Under -keep, the plot also shows the sets of earlier runs.
	curves := *keptIn
	if curves == "" {
		curves = b.TempDir()
	}
	for _, s := range vectorSets {
		b.Run(s.name, func(b *testing.B) {
			r := &report{settled: map[string]settled{}}
			if s.prepare(b, 0); *withPeers {
				r.addPrinted(b, harness.Python(b, "-B", slices.Concat([]string{"search_lance.py", "measure"}, s.arguments(b), []string{*without})...))
				r.addPrinted(b, runBenchPython(b, slices.Concat([]string{"search_faiss.py"}, s.arguments(b), []string{*without})...))
				syscall.Sync()
			}
			servers := map[string]harness.Server{ours: s.measureLancegate(b, r)}
			if *withPeers {
				servers[pgvector] = s.measurePgvector(b, servers[ours], r)
			}
			s.inTurns(b, r, servers)
			r.print(s.workloads)
			encoded, err := json.Marshal(r.curves(s.workloads[0].Name))
			require.NoError(b, err)
			require.NoError(b, os.WriteFile(filepath.Join(curves, s.name+".json"), encoded, 0o600))
		})
	}
	if *plotFile != "" {
		runBenchPython(b, "search_plot.py", curves, *plotFile)
	}
}

// BenchmarkTenTimesTheRows builds each index in a server of its own, so that its peak memory is the build's.
func BenchmarkTenTimesTheRows(b *testing.B) {
	fmt.Println("\n| Rows | Build | Peak memory | Setting | Recall@10 | Median |\n|---|---|---|---|---|---|")
	var results []point
	for _, rows := range []int{100_000, 1_000_000} {
		s := vectorSets[len(vectorSets)-1]
		s.prepare(b, rows)
		builder, process := startLancegate(b, s.lake)
		index := point{System: ours, Build: execute(b, builder.Connect(b), s.createIndex())}
		server, _ := startLancegate(b, s.lake, "--cache-size", strconv.Itoa(cacheBytes))
		r := report{points: s.connect(b, server).climb(&s.workloads[0], index, recallLadder)}
		best := r.best(ours, s.workloads[0].Name)
		results = append(results, best)
		fmt.Printf("| %d | %.1f s | %d MB | `%s` | %.3f | %s |\n", rows, best.Build, peakMemory(b, process)>>20, best.Setting, best.Recall, milliseconds(best.Median))
	}
	fmt.Printf("\nThe build takes %.1f times as long (target 12), and a search %.1f times (target 4).\n\n",
		results[1].Build/results[0].Build, results[1].Median/results[0].Median)
}
