//go:build bench

package bench

import (
	"fmt"
	"math"
	"slices"
)

// The systems of the search benchmark. The last three are named by its Python scripts.
const (
	ours      = "Lancegate"
	wireless  = "Lancegate without the wire"
	exactScan = "Lancegate without an index"
	pgvector  = "pgvector"
	btree     = "PostgreSQL's B-tree and a sort"
	lanceDB   = "LanceDB"
	faiss     = "FAISS"
	blas      = "BLAS"
)

// report is all that was measured on one data set.
type report struct {
	points     []point
	throughput map[string]float64
}

// bestOf returns the fastest of some points that has enough recall. Its times are NaN if there is none.
func (r *report) bestOf(isCandidate func(point) bool) point {
	best := point{Median: math.NaN(), Build: math.NaN()}
	for _, p := range r.points {
		if isCandidate(p) && p.Recall >= targetRecall && !(best.Median <= p.Median) {
			best = p
		}
	}
	return best
}

func (r *report) best(system, workload string) point {
	return r.bestOf(func(p point) bool { return p.System == system && p.Workload == workload })
}

// curves returns the points of the plot.
func (r *report) curves(workload string) []point {
	return slices.DeleteFunc(slices.Clone(r.points), func(p point) bool {
		return p.Workload != workload || p.System == blas || p.System == exactScan || p.Setting == "lancegate.recall = DEFAULT"
	})
}

func milliseconds(seconds float64) string { return fmt.Sprintf("%.3f ms", 1000*seconds) }

func (r *report) print(workloads []workload) {
	unfiltered := workloads[0].Name
	fmt.Println("\n| Index | Setting | Recall@10 | Median | Build |\n|---|---|---|---|---|")
	var names []string
	fastestBuild := math.Inf(1)
	for _, p := range r.points {
		if p.System == lanceDB {
			fastestBuild = min(fastestBuild, p.Build)
		}
		if p.Workload != unfiltered || slices.Contains(names, p.Name) {
			continue
		}
		names = append(names, p.Name)
		best := r.bestOf(func(other point) bool { return other.Name == p.Name && other.Workload == unfiltered })
		if p.System == ours {
			fmt.Printf("| %s | `%s` | %.3f | %s | %.1f s |\n", p.Name, p.Setting, p.Recall, milliseconds(p.Median), p.Build)
		}
		fmt.Printf("| %s | `%s` | %.3f | %s | %.1f s |\n", p.Name, best.Setting, best.Recall, milliseconds(best.Median), p.Build)
	}

	fmt.Println("\n| Filter keeps | Our recall | Our median | Fastest peer | Its median | Times ours (target 5) |\n|---|---|---|---|---|---|")
	for _, w := range workloads[1:] {
		own := r.points[slices.IndexFunc(r.points, func(p point) bool { return p.System == ours && p.Workload == w.Name })]
		peer := r.bestOf(func(p point) bool { return p.System != ours && p.Workload == w.Name })
		fmt.Printf("| %s | %.3f | %s | %s | %s | %.1f |\n", w.Name, own.Recall, milliseconds(own.Median), peer.Name, milliseconds(peer.Median), peer.Median/own.Median)
	}

	own, median := r.best(ours, unfiltered), func(system string) float64 { return r.best(system, unfiltered).Median }
	fmt.Println("\n| Measure | Ratio | Target |\n|---|---|---|")
	for _, line := range []struct {
		measure string
		ratio   float64
		target  string
	}{
		{"LanceDB's median over ours", median(lanceDB) / own.Median, "10"},
		{"pgvector's median over ours", median(pgvector) / own.Median, "4"},
		{"FAISS's median over ours without the wire", median(faiss) / median(wireless), "1"},
		{fmt.Sprintf("Our %.0f queries a second for 16 clients over pgvector's", r.throughput[ours]), r.throughput[ours] / r.throughput[pgvector], "4"},
		{"pgvector's build over ours", r.best(pgvector, unfiltered).Build / own.Build, "10"},
		{"LanceDB's fastest build over ours", fastestBuild / own.Build, "5"},
		{"Our search without an index over a BLAS pass", median(exactScan) / median(blas), "at most 1.5"},
	} {
		fmt.Printf("| %s | %.1f | %s |\n", line.measure, line.ratio, line.target)
	}
	fmt.Println()
}
