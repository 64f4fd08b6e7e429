package fastpath

import (
	"context"
	"fmt"
	"math"
	"strings"
	"time"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/pushdown"
)

// Costs are in PostgreSQL's units, with its defaults for a row and for an operator.
const (
	rowCost      = 0.01
	operatorCost = 0.0025
	// filterSelectivity is PostgreSQL's guess for an inequality; no statistics are kept.
	filterSelectivity = 1.0 / 3
)

// measured counts and times a stage for EXPLAIN ANALYZE.
type measured struct {
	Rows
	rows         int
	first, total time.Duration
}

func (m *measured) Next(ctx context.Context) ([]pgtypes.Value, error) {
	start := time.Now()
	row, err := m.Rows.Next(ctx)
	if m.total += time.Since(start); m.rows == 0 {
		m.first = m.total
	}
	if err == nil {
		m.rows++
	}
	return row, err
}

// explainNode is one line of a plan with the lines under it.
type explainNode struct {
	title          string
	startup, total float64
	rows           float64
	details        [][2]string
	actual         *measured
}

// Explain returns the lines of a query's plan, in PostgreSQL's text form.
func (r *Run) Explain(ctx context.Context, q *Query, options *plan.Explain) (Fixed, error) {
	start := time.Now()
	e, err := r.plan(ctx, q, &pushdown.Stats{})
	if err != nil {
		return nil, err
	}
	planning, actual := time.Since(start), map[stage]*measured{}
	if options.Analyze {
		rows, err := e.open(ctx, func(s stage, rows Rows) Rows {
			actual[s] = &measured{Rows: rows}
			return actual[s]
		})
		if err == nil {
			err = Drain(ctx, rows, func([]pgtypes.Value) error { return nil })
		}
		if err != nil {
			return nil, err
		}
	}
	running := time.Since(start) - planning
	lines := e.render(e.describe(actual), options)
	if options.Summary {
		lines = append(lines, fmt.Sprintf("Planning Time: %.3f ms", milliseconds(planning)))
		if options.Analyze {
			lines = append(lines, fmt.Sprintf("Execution Time: %.3f ms", milliseconds(running)))
		}
	}
	output := make(Fixed, len(lines))
	for i, line := range lines {
		output[i] = []pgtypes.Value{{Text: line}}
	}
	return output, nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

// describe returns the nodes from the top down.
func (e *execution) describe(actual map[stage]*measured) []explainNode {
	nodes := []explainNode{e.describeSource(actual[sourceStage] != nil)}
	nodes[0].actual = actual[sourceStage]
	for _, s := range []stage{aggregateStage, sortStage, limitStage} {
		if !e.has(s) {
			continue
		}
		below := nodes[0]
		node := explainNode{title: "Aggregate", startup: below.total + below.rows*operatorCost, rows: 1, actual: actual[s]}
		switch node.total = node.startup; s {
		case sortStage:
			node.title, node.rows, node.details = "Sort", below.rows, [][2]string{{"Sort Key", e.printOrder(e.Order)}}
			node.startup += below.rows * math.Log2(below.rows+1) * 2 * operatorCost
			node.total = node.startup + below.rows*operatorCost
		case limitStage:
			node.title, node.rows = "Limit", max(min(below.rows-float64(e.offset), float64(e.limit)), 1)
			node.startup, node.total = below.startup, below.startup+(below.total-below.startup)*min(float64(e.needed())/below.rows, 1)
		default:
		}
		nodes = append([]explainNode{node}, nodes...)
	}
	return nodes
}

func (e *execution) print(n *expr.Node) string { return expr.Print(e.frame.Fold(n), &e.env.Env) }

func (e *execution) printOrder(order []plan.SortKey) string {
	var keys []string
	for _, key := range order {
		text := e.print(key.Value)
		if key.Descending {
			text += " DESC"
		}
		if key.NullsFirst != key.Descending {
			text += map[bool]string{true: " NULLS FIRST", false: " NULLS LAST"}[key.NullsFirst]
		}
		keys = append(keys, text)
	}
	return strings.Join(keys, ", ")
}

func (e *execution) describeSource(analyzed bool) explainNode {
	if e.source == nil {
		return explainNode{title: "Result", total: rowCost, rows: 1}
	}
	access := e.access
	node := explainNode{title: string(access.Method), rows: float64(access.TableRows), total: float64(access.ExaminedRows) * rowCost}
	if access.Index != "" {
		node.title += " using " + expr.Identifier(access.Index)
	}
	node.title += " on " + expr.Identifier(e.From.Name.Table)
	add := func(label, format string, args ...any) {
		node.details = append(node.details, [2]string{label, fmt.Sprintf(format, args...)})
	}
	if search := e.narrowed.Search; search != nil {
		add("Order By", "%s", e.printOrder([]plan.SortKey{search.Key}))
	}
	if e.Filter != nil {
		add("Filter", "%s", e.print(e.Filter))
		node.rows *= filterSelectivity
	}
	if node.rows = max(math.Round(node.rows), 1); e.request.Nearest != nil {
		node.rows = max(min(node.rows, float64(e.request.Limit)), 1)
		node.startup, node.total = node.total, node.total+node.rows*rowCost
	}
	var names []string
	for _, column := range e.request.Columns {
		names = append(names, expr.Identifier(e.From.Definition.Columns[column].Name))
	}
	if names != nil {
		add("Columns", "%s", strings.Join(names, ", "))
	}
	if access.Details != nil {
		node.details = append(node.details, access.Details()...)
	}
	if stats := e.request.Stats; analyzed {
		if access.Index != "" {
			add("Lists Probed", "%d", stats.ListsProbed.Load())
			add("Rows Estimated", "%d", stats.RowsEstimated.Load())
			add("Rows Re-ranked", "%d", stats.RowsReranked.Load())
		}
		if scored := stats.RowsScored.Load(); scored > 0 {
			add("Table Rows Scored", "%d", scored)
		}
		add("Index Files", "reads=%d bytes=%d", stats.IndexReads.Load(), stats.IndexBytes.Load())
		add("Data Files", "reads=%d bytes=%d", stats.DataReads.Load(), stats.DataBytes.Load())
	}
	return node
}

func (e *execution) width() int {
	const unknownWidth = 32 // PostgreSQL's guess for a value that varies
	width := 0
	for _, target := range e.Targets {
		if size := int(target.Type.Info().Size); size > 0 {
			width += size
		} else if target.Type.IsVector() && target.Type.Mod > 0 {
			width += 8 + 4*int(target.Type.Mod)
		} else {
			width += unknownWidth
		}
	}
	return width
}

func (e *execution) render(nodes []explainNode, options *plan.Explain) []string {
	var lines []string
	for depth, node := range nodes {
		line := node.title
		if depth > 0 {
			line = strings.Repeat(" ", 6*depth-4) + "->  " + line
		}
		if options.Costs {
			line += fmt.Sprintf("  (cost=%.2f..%.2f rows=%.0f width=%d)", node.startup, node.total, node.rows, e.width())
		}
		if m := node.actual; m != nil && options.Timing {
			line += fmt.Sprintf(" (actual time=%.3f..%.3f rows=%d loops=1)", milliseconds(m.first), milliseconds(m.total), m.rows)
		} else if m != nil {
			line += fmt.Sprintf(" (actual rows=%d loops=1)", m.rows)
		}
		lines = append(lines, line)
		for _, detail := range node.details {
			lines = append(lines, strings.Repeat(" ", 6*depth+2)+detail[0]+": "+detail[1])
		}
	}
	return lines
}
