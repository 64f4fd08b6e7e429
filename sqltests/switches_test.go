package sqltests

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"hash"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/session"
	"lancegate/sqltests/internal/harness"
)

var (
	workloadSeed  = flag.Int("workload-seed", 0, "first seed of the workload of writes, upkeep and searches")
	workloadSeeds = flag.Int("workload-seeds", 6, "number of its seeds; six give each metric on each type")
)

// noAssembly makes the kernels take their Go twins, as on a processor without AVX2.
const noAssembly = "cpu.avx2=off"

var digestLine = regexp.MustCompile(`digest of the answers: \w+`)

// workload changes a table at random, and after each step asks the same searches with each switch on and off.
type workload struct {
	*searchLake
	// uncached has no cache, and its builds spill.
	uncached          *searchLake
	vectorType, class string
	hasNote           bool
	answers           hash.Hash
	indexedPlans      int
}

func TestSwitchesChangeNoAnswer(t *testing.T) {
	answers := sha256.New()
	for seed := *workloadSeed; seed < *workloadSeed+*workloadSeeds; seed++ {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { runWorkload(t, seed, answers) })
	}
	digest := fmt.Sprintf("digest of the answers: %x", answers.Sum(nil))
	if t.Log(digest); t.Failed() || os.Getenv("GODEBUG") == noAssembly {
		return
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.v", "-test.run", "^"+t.Name()+"$",
		fmt.Sprint("-workload-seed=", *workloadSeed), fmt.Sprint("-workload-seeds=", *workloadSeeds))
	again.Env = append(os.Environ(), "GODEBUG="+noAssembly)
	require.Equal(t, digest, digestLine.FindString(harness.Run(t, again)), "without assembly")
}

func runWorkload(t *testing.T, seed int, answers hash.Hash) {
	t.Helper()
	const steps = 12
	w := &workload{vectorType: []string{"vector", "halfvec"}[seed%2], class: []string{"l2_ops", "cosine_ops", "ip_ops"}[seed%3], answers: answers}
	w.searchLake = newSearchLake(t, w.vectorType, []int{48, 5, 33, 64, 100}[seed%5])
	w.random = rand.New(rand.NewPCG(uint64(seed), 3))
	// Odd seeds also race with background indexing.
	options := harness.Options{CacheBytes: -1, Builds: &session.Builds{MemoryBytes: 200 << 10, NoticeAfter: time.Hour}, IndexDelay: time.Duration(seed%2) * 5 * time.Millisecond}
	w.uncached = w.through(harness.StartGatewayWith(t, w.folder, options))
	w.add(400, true)
	w.createIndex()
	for range steps {
		w.step()
		w.search()
	}
	require.Positive(t, w.indexedPlans)
}

// write takes either gateway, and tries again where it has met the other's background indexing.
func (w *workload) write(format string, args ...any) {
	sql, through := fmt.Sprintf(format, args...), []*searchLake{w.searchLake, w.uncached}[w.random.IntN(2)]
	w.Log(sql[:min(len(sql), 100)])
	w.await(sql, func() bool {
		_, err := through.try(sql)
		if err != nil {
			require.ErrorContains(w, err, "40001", sql)
		}
		return err == nil
	})
}

func (w *workload) createIndex() {
	w.write("DROP INDEX IF EXISTS near")
	w.write("CREATE INDEX near ON items USING ivf_rq (embedding %s_%s) %s", w.vectorType, w.class,
		[]string{"", "INCLUDE (id)", "INCLUDE (id, shelf)", "INCLUDE (id, title, shelf)"}[w.random.IntN(4)])
}

func (w *workload) step() {
	some := fmt.Sprintf("id %% %d = %d", 3+w.random.IntN(20), w.random.IntN(3))
	switch w.random.IntN(13) {
	case 0, 1:
		w.dropNote()
		w.add(1+w.random.IntN(500), true)
	case 2:
		w.write("DELETE FROM items WHERE %s", some)
	case 3:
		w.write("UPDATE items SET embedding = CASE WHEN id %% 7 > 0 THEN '%s'::%s END WHERE %s", w.vector(3), w.vectorType, some)
	case 4:
		w.write("UPDATE items SET shelf = (shelf + 7) %% 50, title = nullif(title || '!', 'item 9!') WHERE %s", some)
	case 5, 6:
		w.write("OPTIMIZE %s items", []string{"", "", "FULL"}[w.random.IntN(3)])
	case 7:
		w.write("REINDEX TABLE items")
	case 8:
		w.createIndex()
	case 9:
		w.dropNote()
		w.write("ALTER TABLE items ADD COLUMN note int DEFAULT %d", w.random.IntN(100))
		if w.hasNote = true; w.random.IntN(2) == 0 {
			w.write("CREATE INDEX ON items USING ivf_rq (embedding %s_%s) INCLUDE (id, title, shelf, note)", w.vectorType, w.class)
		}
	case 10:
		w.write("ALTER TABLE items RENAME COLUMN shelf TO rack")
		w.write("UPDATE items SET rack = (rack + 1) %% 50 WHERE %s", some)
		w.write("ALTER TABLE items RENAME TO things")
		w.write("OPTIMIZE things")
		w.write("ALTER TABLE things RENAME TO items")
		w.write("ALTER TABLE items RENAME COLUMN rack TO shelf")
	case 11:
		w.write("CALL create_tag('items', 'before')")
		w.write("DELETE FROM items WHERE %s", some)
		w.write("UPDATE items SET shelf = 3, embedding = '%s' WHERE id %% 11 = 0", w.vector(8))
		w.write("OPTIMIZE items")
		w.write("CALL restore('items', 'before')")
		w.write("CALL drop_tag('items', 'before')")
	default:
		w.write("VACUUM (OLDER_THAN '1 hour', FULL) items")
	}
}

// dropNote also drops an index that carries the column.
func (w *workload) dropNote() {
	if w.hasNote {
		w.write("ALTER TABLE items DROP COLUMN note")
		w.hasNote = false
	}
}

func (w *workload) search() {
	operator := map[string]string{"l2_ops": "<->", "cosine_ops": "<=>", "ip_ops": "<#>"}[w.class]
	own, distance := spellings["vector_"+w.class], "<embedding "+operator+" $1>"
	filter := []string{"true", "shelf < 25", "shelf = 3 OR embedding IS NULL", "title LIKE '%1'", "id % 41 < 5", "id < 0"}[w.random.IntN(6)]
	for _, marked := range []string{
		own[w.random.IntN(len(own))], own[w.random.IntN(len(own))],
		fmt.Sprintf("SELECT *, %s FROM items WHERE %s ORDER BY %[1]s, id LIMIT %[3]d", distance, filter, 1<<w.random.IntN(11)),
	} {
		if w.vectorType == "halfvec" {
			marked = strings.ReplaceAll(marked, "::vector", "::halfvec")
		}
		vector := w.vector(3)
		if w.random.IntN(8) == 0 {
			vector = "[0" + strings.Repeat(",0", w.dimension-1) + "]"
		}
		w.compare(marked, vector)
	}
}

func (w *workload) compare(marked, vector string) {
	// Unlike adding 0, this hides a distance from pushdown and keeps the sign of a zero.
	query, unpushed := markedDistance.ReplaceAllString(marked, "($1)"), markedDistance.ReplaceAllString(marked, "(($1) * 1)")
	want := w.answer(w.searchLake, unpushed, vector)
	_, _ = fmt.Fprintln(w.answers, want) // a hash takes all
	for _, through := range []*searchLake{w.searchLake, w.uncached} {
		for _, settings := range [][]string{{}, {"enable_indexscan = off"}, {"lancegate.fast_path = off"}} {
			through.query("RESET ALL")
			for _, setting := range append(settings, "lancegate.recall = 1") {
				through.query("SET " + setting)
			}
			require.Equal(w, want, w.answer(through, query, vector), "%s for %s with %v, cached: %t", query, vector, settings, through != w.uncached)
		}
	}
	if plan, _ := w.try("EXPLAIN "+query, vector); strings.Contains(strings.Join(plan, ""), "Vector Search using") {
		w.indexedPlans++
	}
}

// answer keeps only what the query determines.
func (w *workload) answer(through *searchLake, query, vector string) []string {
	rows := through.query(query, vector)
	switch isOrdered := strings.Contains(query, "ORDER BY"); {
	case !isOrdered && strings.Contains(query, "LIMIT"):
		return []string{fmt.Sprint(len(rows))}
	case !isOrdered, strings.Contains(query, "WITH TIES"):
		slices.Sort(rows)
	}
	return rows
}
