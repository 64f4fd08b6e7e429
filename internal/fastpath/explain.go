package fastpath

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/pushdown"
)

// Trace gathers what EXPLAIN ANALYZE shows of a query, over all its runs.
type Trace struct {
	Stats  pushdown.Stats
	stages [stages]explain.Actual
}

// Source returns the counts of the rows that the table gave.
func (t *Trace) Source() *explain.Actual { return &t.stages[sourceStage] }

// Measure counts and times some rows as one loop of a step.
func Measure(rows Rows, into *explain.Actual) Rows {
	into.Loops.Add(1)
	return &measured{Rows: rows, into: into}
}

type measured struct {
	Rows
	into    *explain.Actual
	started bool
}

func (m *measured) Next(ctx context.Context) ([]pgtypes.Value, error) {
	start := time.Now()
	row, err := m.Rows.Next(ctx)
	m.into.Record(int(pgtypes.BoolValue(err == nil).Int), time.Since(start), !m.started)
	m.started = true
	return row, err
}

// Describe returns a query's plan, with what a trace has gathered so far.
func (r *Run) Describe(ctx context.Context, q *Query, trace *Trace) (*explain.Node, error) {
	e, err := r.plan(ctx, q, nil)
	if err != nil {
		return nil, err
	}
	node := &explain.Node{Title: "Result", Total: explain.RowCost, Rows: 1}
	if e.source != nil {
		if node, err = r.estimate(ctx, e); err != nil {
			return nil, err
		}
		e.describeSource(node, trace)
	}
	if export := e.access.Export; r.IsVerbose && export != nil {
		if encoded, err := export(); err != nil {
			return nil, err
		} else if encoded != nil {
			node.With("Lance Query", fmt.Sprintf(`\x%x`, encoded))
		}
	}
	node.Width, node.Actual = explain.Width(q.Targets), trace.Source()
	if e.has(sortStage) {
		node = explain.Sort(node, explain.Order(&e.frame, e.Order))
		if node.Actual = &trace.stages[sortStage]; e.sortsInRuns() {
			node.Title, node.Startup = "Incremental Sort", node.Children[0].Startup
		}
	}
	if e.has(limitStage) {
		node = explain.Limit(node, float64(e.limit), float64(e.offset))
		node.Actual = &trace.stages[limitStage]
	}
	return node, nil
}

func (e *execution) describeSource(node *explain.Node, trace *Trace) {
	access := e.access
	if node.Title = string(access.Method); access.Index != "" {
		node.Title += " using " + expr.Identifier(access.Index)
	}
	node.Title += " on " + expr.Identifier(e.From.Name.Table)
	if e.narrowed.Search != nil {
		node.With("Order By", explain.Order(&e.frame, e.Order[:1]))
	} else if reason := pushdown.WhyNoSearch(e.Order); reason != "" {
		node.With("Reason", reason)
	}
	if condition := access.IndexCondition; condition != nil {
		label := "Index Cond"
		if access.Method == pushdown.BitmapHeapScan {
			label = "Recheck Cond"
		}
		node.With(label, explain.Expressions(&e.frame, condition))
	}
	node.With("Filter", explain.Expressions(&e.frame, e.Filter))
	var names []string
	for _, column := range e.request.Columns {
		names = append(names, expr.Identifier(e.From.Definition.Columns[column].Name))
	}
	if node.With("Columns", strings.Join(names, ", ")); access.Details != nil {
		node.Details = append(node.Details, access.Details()...)
	}
	if trace.Source().Loops.Load() > 0 {
		describeWork(node, &trace.Stats, access.Index != "" && access.Method != pushdown.IndexScan)
	}
}

func filterWays(stats *pushdown.Stats) string {
	var ways []string
	names := []string{"exact scoring", "masked probing", "testing candidates"}
	for i, searches := range []int64{stats.MatchesScored.Load(), stats.ListsMasked.Load(), stats.CandidatesTested.Load()} {
		if searches > 0 {
			ways = append(ways, names[i])
		}
	}
	return strings.Join(ways, ", ")
}

func describeWork(node *explain.Node, stats *pushdown.Stats, indexed bool) {
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	if indexed {
		node.With("Filtered By", filterWays(stats))
		node.With("Lists Probed", number(stats.ListsProbed.Load()))
		node.With("Rows Estimated", number(stats.RowsEstimated.Load()))
		node.With("Rows Re-ranked", number(stats.RowsReranked.Load()))
	}
	if scored := stats.RowsScored.Load(); scored > 0 {
		node.With("Table Rows Scored", number(scored))
	}
	pruned := func(label string, read, skipped int64) {
		if read+skipped > 0 {
			node.With(label, fmt.Sprintf("read=%d skipped=%d", read, skipped))
		}
	}
	pruned("Files", stats.FilesRead.Load(), stats.FilesSkipped.Load())
	pruned("Row Groups", stats.RowGroupsRead.Load(), stats.RowGroupsSkipped.Load())
	pruned("Fragments", stats.FragmentsRead.Load(), stats.FragmentsSkipped.Load())
	node.With("Index Files", fmt.Sprintf("reads=%d bytes=%d", stats.IndexReads.Load(), stats.IndexBytes.Load()))
	node.With("Data Files", fmt.Sprintf("reads=%d bytes=%d", stats.DataReads.Load(), stats.DataBytes.Load()))
}
