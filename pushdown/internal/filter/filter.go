// Package filter evaluates a condition over Arrow columns, a column at a time.
//
// A condition becomes a tree of steps that each narrow a selection of rows. A step keeps the rows in
// which its part is exactly true, or under a NOT exactly false, so NULL needs no value of its own. A
// part without a kernel is left to expr's row evaluator. Parts run in the order written, and none
// sees a row that the row evaluator would have spared it, so a guard protects what follows it.
package filter

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
)

// Program is a condition compiled for columns of certain Arrow types. It may be used concurrently.
type Program struct {
	columns []int
	types   []arrow.DataType
	env     *expr.Env
	root    step
}

// step narrows ascending rows in place.
type step func(in *input, rows []int32) ([]int32, error)

// kernel is a step that cannot fail. It may decline a batch, and then returns the rows that are still undecided.
type kernel func(in *input, rows []int32) (kept []int32, ok bool)

// input is one batch. What a step takes from scratch lasts until the next kernel starts.
type input struct {
	columnar.Batch

	scratch *columnar.Arena
}

// Compile prepares a condition, whose constants are folded, for batches like the given one.
// columns holds the table's number for each of the batch's columns.
func Compile(condition *expr.Node, env *expr.Env, columns []int, like columnar.Batch) *Program {
	p := &Program{columns: columns, env: env}
	for _, column := range like.Columns {
		p.types = append(p.types, column.DataType())
	}
	p.root = p.compile(condition, true)
	return p
}

// Fits reports whether a batch has the types that the program was compiled for.
func (p *Program) Fits(batch columnar.Batch) bool {
	return slices.EqualFunc(p.types, batch.Columns, func(t arrow.DataType, column arrow.Array) bool {
		return t == column.DataType() || arrow.TypeEqual(t, column.DataType())
	})
}

// Narrow keeps, in place, those of some ascending rows for which the condition is true.
func (p *Program) Narrow(batch columnar.Batch, rows []int32) ([]int32, error) {
	scratch := columnar.BorrowArena()
	defer scratch.Return()
	return p.root(&input{Batch: batch, scratch: scratch}, rows)
}

// compile returns the step that keeps the rows in which a node has the wanted value.
func (p *Program) compile(node *expr.Node, wanted bool) step {
	switch {
	case node.Kind == expr.And || node.Kind == expr.Or:
		parts := make([]step, len(node.Args))
		for i, arg := range node.Args {
			parts[i] = p.compile(arg, wanted)
		}
		if wanted == (node.Kind == expr.And) {
			return allOf(parts)
		}
		return anyOf(parts)
	case isCall(node, expr.OperatorForm, 1) && node.Function.Name == "NOT":
		return p.compile(node.Args[0], !wanted)
	}
	fast, slow := p.kernelFor(node, wanted), p.byRow(node, wanted)
	if fast == nil {
		return slow
	}
	return func(in *input, rows []int32) ([]int32, error) {
		in.scratch.Reset()
		rows, ok := fast(in, rows)
		if ok {
			return rows, nil
		}
		return slow(in, rows)
	}
}

func isCall(node *expr.Node, form expr.Form, args int) bool {
	return node.Kind == expr.Call && node.Function.Form == form && len(node.Args) == args
}

// position returns the place of a column's node in a batch.
func (p *Program) position(column *expr.Node) int { return slices.Index(p.columns, column.Index) }

func allOf(parts []step) step {
	return func(in *input, rows []int32) (_ []int32, err error) {
		for i := 0; i < len(parts) && len(rows) > 0 && err == nil; i++ {
			rows, err = parts[i](in, rows)
		}
		return rows, err
	}
}

// anyOf gives each part the rows that none before it has kept.
func anyOf(parts []step) step {
	return func(in *input, rows []int32) ([]int32, error) {
		own := columnar.BorrowArena()
		defer own.Return()
		passed, open, tried := columnar.Alloc[byte](own, in.Rows), columnar.Alloc[int32](own, len(rows)), columnar.Alloc[int32](own, len(rows))
		clear(passed)
		copy(open, rows)
		for i := 0; i < len(parts) && len(open) > 0; i++ {
			kept, err := parts[i](in, append(tried[:0], open...))
			if err != nil {
				return nil, err
			}
			for _, row := range kept {
				passed[row] = 1
			}
			open = keepMarked(open, passed, 0)
		}
		return keepMarked(rows, passed, 1), nil
	}
}

func keepMarked(rows []int32, marks []byte, mark byte) []int32 {
	n := 0
	for _, row := range rows {
		rows[n] = row
		n += count(marks[row] == mark)
	}
	return rows[:n]
}

// count compiles to no branch, so a loop that advances by it runs as fast for any pattern of matches.
func count(holds bool) int {
	if holds {
		return 1
	}
	return 0
}
