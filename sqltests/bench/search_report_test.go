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
	points  []point
	settled map[string]settled
}

// settled is a server at its best setting, measured in turn with the other.
type settled struct {
	point
	throughput, roundTrip float64
}

const untuned = "lancegate.recall = DEFAULT"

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
		return p.Workload != workload || p.System == blas || p.System == exactScan || p.Setting == untuned
	})
}

func unlessNaN(format string, x float64) string {
	if math.IsNaN(x) {
		return ""
	}
	return fmt.Sprintf(format, x)
}

func milliseconds(seconds float64) string { return unlessNaN("%.3f ms", 1000*seconds) }

// print leaves out the ratios to peers that did not run, or never reached the recall.
func (r *report) print(workloads []workload) {
	r.printIndexes(workloads[0].Name)
	r.printFilters(workloads[1:])
	r.printRatios(workloads[0].Name)
}

func (r *report) printIndexes(unfiltered string) {
	fmt.Println("\n| Index | Setting | Recall@10 | Median | Build |\n|---|---|---|---|---|")
	line := func(p point) {
		fmt.Printf("| %s | `%s` | %.3f | %s | %.1f s |\n", p.Name, p.Setting, p.Recall, milliseconds(p.Median), p.Build)
	}
	var names []string
	for _, p := range r.points {
		if p.Workload != unfiltered || slices.Contains(names, p.Name) {
			continue
		}
		names = append(names, p.Name)
		if p.Setting == untuned {
			line(p)
		}
		if final, isServer := r.settled[p.System]; isServer {
			line(final.point)
		} else if best := r.bestOf(func(other point) bool { return other.Name == p.Name && other.Workload == unfiltered }); best.Name != "" {
			line(best)
		} else {
			fmt.Printf("| %s | none has the recall | | | %.1f s |\n", p.Name, p.Build)
		}
	}
}

func (r *report) printFilters(workloads []workload) {
	fmt.Println("\n| Filter keeps | Our recall, untuned | Lancegate | LanceDB | pgvector | Ratio (target 5) | B-tree |\n|---|---|---|---|---|---|---|")
	for _, w := range workloads {
		byDefault := r.points[slices.IndexFunc(r.points, func(p point) bool { return p.System == ours && p.Workload == w.Name })]
		own := r.best(ours, w.Name)
		peer := r.bestOf(func(p point) bool { return (p.System == lanceDB || p.System == pgvector) && p.Workload == w.Name })
		fmt.Printf("| %s | %.3f | %s | %s | %s | %s | %s |\n", w.Name, byDefault.Recall, milliseconds(own.Median), milliseconds(r.best(lanceDB, w.Name).Median),
			milliseconds(r.best(pgvector, w.Name).Median), unlessNaN("%.1f", peer.Median/own.Median), milliseconds(r.best(btree, w.Name).Median))
	}
}

func (r *report) printRatios(unfiltered string) {
	fastestBuild := math.NaN()
	for _, p := range r.points {
		if p.System == lanceDB && !(fastestBuild <= p.Build) {
			fastestBuild = p.Build
		}
	}
	own, postgres, median := r.settled[ours], r.settled[pgvector], func(system string) float64 { return r.best(system, unfiltered).Median }
	fmt.Println("\n| Measure | Figure | Target |\n|---|---|---|")
	for _, line := range []struct {
		measure string
		figure  float64
		target  string
	}{
		{"LanceDB's median over ours", median(lanceDB) / own.Median, "10"},
		{"pgvector's median over ours", postgres.Median / own.Median, "4"},
		{"FAISS's median over ours without the wire", median(faiss) / median(wireless), "1"},
		{"Our queries a second for 16 clients", own.throughput, ""},
		{"Those over pgvector's", own.throughput / postgres.throughput, "4"},
		{"pgvector's build over ours", postgres.Build / own.Build, "10"},
		{"LanceDB's fastest build over ours", fastestBuild / own.Build, "5"},
		{"Our search without an index over a BLAS pass", median(exactScan) / median(blas), "at most 1.5"},
		{"Microseconds for a query that does nothing", 1e6 * own.roundTrip, ""},
		{"Those of PostgreSQL", 1e6 * postgres.roundTrip, ""},
	} {
		if line.figure > 0 && !math.IsInf(line.figure, 0) {
			fmt.Printf("| %s | %.1f | %s |\n", line.measure, line.figure, line.target)
		}
	}
	fmt.Println()
}
