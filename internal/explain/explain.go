// Package explain is the tree that EXPLAIN shows, and its text in PostgreSQL's form.
package explain

import (
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// Costs are in PostgreSQL's units, with its defaults for a row and for an operator.
const (
	RowCost      = 0.01
	OperatorCost = 0.0025
	// Selectivity is PostgreSQL's guess for an inequality.
	Selectivity = 1.0 / 3
)

// Node is one step of a plan.
type Node struct {
	// Label is a line above the node, such as "InitPlan 1". It may be empty.
	Label, Title   string
	Startup, Total float64
	Rows           float64
	Width          int
	// Details holds pairs of a label and a text.
	Details [][2]string
	// Actual may be nil.
	Actual   *Actual
	Children []*Node
}

// Actual counts a step's work over all its runs, which may be concurrent.
type Actual struct {
	Loops, Rows atomic.Int64
	// First and Total are the nanoseconds to the first row and to the last.
	First, Total atomic.Int64
}

// Record counts some rows and the time that they took, and whether they were the first of a loop.
func (a *Actual) Record(rows int, elapsed time.Duration, first bool) {
	a.Rows.Add(int64(rows))
	if a.Total.Add(int64(elapsed)); first {
		a.First.Add(int64(elapsed))
	}
}

// Above returns a step that handles the rows of others as they come.
func Above(title string, rows float64, children ...*Node) *Node {
	n := &Node{Title: title, Rows: max(math.Round(rows), 1), Children: children}
	for _, child := range children {
		n.Startup, n.Total, n.Width = n.Startup+child.Startup, n.Total+child.Total+child.Rows*OperatorCost, n.Width+child.Width
	}
	return n
}

// Blocking returns a step that needs all its input before it gives a row.
func Blocking(title string, rows float64, child *Node) *Node {
	n := Above(title, rows, child)
	n.Startup, n.Total = n.Total, n.Total+n.Rows*OperatorCost
	return n
}

// Sort returns a step that sorts.
func Sort(child *Node, keys string) *Node {
	n := Blocking("Sort", child.Rows, child).With("Sort Key", keys)
	comparisons := child.Rows * math.Log2(child.Rows+1) * 2 * OperatorCost
	n.Startup, n.Total = n.Startup+comparisons, n.Total+comparisons
	return n
}

// Limit returns a step that skips some rows and stops after some more.
func Limit(child *Node, limit, offset float64) *Node {
	n := Above("Limit", min(child.Rows-offset, limit), child)
	n.Total = child.Startup + (child.Total-child.Startup)*min((limit+offset)/child.Rows, 1)
	return n
}

// With adds a detail unless its text is empty, and returns n.
func (n *Node) With(label, text string) *Node {
	if text != "" {
		n.Details = append(n.Details, [2]string{label, text})
	}
	return n
}

// Width estimates the bytes in a row of some values.
func Width(values []*expr.Node) (width int) {
	const unknownWidth = 32 // PostgreSQL's guess for a value that varies
	for _, v := range values {
		if size := int(v.Type.Info().Size); size > 0 {
			width += size
		} else if v.Type.IsVector() && v.Type.Mod > 0 {
			width += 8 + 4*int(v.Type.Mod)
		} else {
			width += unknownWidth
		}
	}
	return width
}

// SendCost returns the cost of sending a row of some values as text. A vector's elements outweigh all else.
func SendCost(values []*expr.Node) float64 {
	cost := RowCost
	for _, v := range values {
		if v.Type.IsVector() {
			cost += 2 * OperatorCost * float64(max(v.Type.Mod, 1))
		}
	}
	return cost
}

// Expressions prints a list with its constant parts computed. It passes over nil.
func Expressions(frame *expr.Frame, nodes ...*expr.Node) string {
	var texts []string
	for _, n := range nodes {
		if n != nil {
			texts = append(texts, expr.Print(frame.Fold(n), &frame.Env.Env))
		}
	}
	return strings.Join(texts, ", ")
}

// Order prints the keys of a sort.
func Order(frame *expr.Frame, order []plan.SortKey) string {
	var keys []string
	for _, key := range order {
		text := Expressions(frame, key.Value)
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

// Render returns the lines of a plan, a row each.
func Render(root *Node, options *plan.Explain, planning, running time.Duration) (rows [][]pgtypes.Value) {
	lines := root.render(nil, 0, options)
	if options.Summary {
		lines = append(lines, fmt.Sprintf("Planning Time: %.3f ms", planning.Seconds()*1000))
		if options.Analyze {
			lines = append(lines, fmt.Sprintf("Execution Time: %.3f ms", running.Seconds()*1000))
		}
	}
	for _, line := range lines {
		rows = append(rows, []pgtypes.Value{{Text: line}})
	}
	return rows
}

func (n *Node) render(lines []string, indent int, options *plan.Explain) []string {
	if n.Label != "" {
		lines, indent = append(lines, strings.Repeat(" ", indent)+n.Label), indent+2
	}
	line := n.Title
	if indent > 0 {
		line, indent = strings.Repeat(" ", indent)+"->  "+line, indent+4
	}
	if options.Costs {
		line += fmt.Sprintf("  (cost=%.2f..%.2f rows=%.0f width=%d)", n.Startup, n.Total, n.Rows, n.Width)
	}
	if n.Actual != nil && options.Analyze {
		line += n.Actual.text(options.Timing)
	}
	lines = append(lines, line)
	for _, detail := range n.Details {
		lines = append(lines, strings.Repeat(" ", indent+2)+detail[0]+": "+detail[1])
	}
	for _, child := range n.Children {
		lines = child.render(lines, indent+2, options)
	}
	return lines
}

// text gives the means of a loop, as PostgreSQL does.
func (a *Actual) text(timing bool) string {
	loops := a.Loops.Load()
	if loops == 0 {
		return " (never executed)"
	}
	times := ""
	if timing {
		times = fmt.Sprintf("time=%.3f..%.3f ", float64(a.First.Load()/loops)/1e6, float64(a.Total.Load()/loops)/1e6)
	}
	return fmt.Sprintf(" (actual %srows=%d loops=%d)", times, (a.Rows.Load()+loops/2)/loops, loops)
}
