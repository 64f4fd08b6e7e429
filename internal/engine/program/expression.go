package program

import (
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// maxNativeDepth is where the rest of an expression goes to Go, whose stack grows as DuckDB's cannot.
const maxNativeDepth = 50

// maxNativeArgs sends a long OR or CASE to Go, since DuckDB takes some 20 kB to plan each of its parts.
const maxNativeArgs = 1000

func (p *printer) mayBeNative(n *expr.Node) bool {
	return p.depth < maxNativeDepth && len(n.Args) <= maxNativeArgs
}

// expression prints a whole expression.
func (p *printer) expression(n *expr.Node) operand { return p.node(p.prepared(n)) }

func (p *printer) expressions(nodes []*expr.Node) []operand {
	operands := make([]operand, len(nodes))
	for i, n := range nodes {
		operands[i] = p.expression(n)
	}
	return operands
}

func (p *printer) nodes(nodes []*expr.Node) []operand {
	operands := make([]operand, len(nodes))
	for i, n := range nodes {
		operands[i] = p.node(n)
	}
	return operands
}

// node prints a part of a folded expression.
func (p *printer) node(n *expr.Node) operand {
	if n.Kind == expr.Const {
		return literal(n.Type, n.Value)
	}
	branching := p.branching
	p.depth, p.branching = p.depth+1, branching || n.Kind == expr.Case || n.Kind == expr.Coalesce
	o, ok := p.leaf(n)
	if !ok && p.mayBeNative(n) && !n.IsVolatile() { // DuckDB may compute an operand twice
		o, ok = p.native(n)
	}
	if !ok {
		o = p.inGo(n)
	}
	p.depth, p.branching = p.depth-1, branching
	o.sql, o.t = p.checkSize(o.sql), n.Type
	return o
}

func (p *printer) isCorrelated(n *expr.Node) bool {
	return n.Kind == expr.Subquery && !p.plan.Subqueries[n.Index].Independent
}

// leaf prints the nodes whose values Go code cannot compute from their parts.
func (p *printer) leaf(n *expr.Node) (operand, bool) {
	switch {
	case n.Kind == expr.Column:
		return p.column(n), true
	case p.isCorrelated(n):
		return p.subquery(n, false), true
	case n.Kind == expr.Call && n.Function.Distance != nil:
		return p.scannedDistance(n)
	}
	return operand{}, false
}

func (p *printer) column(n *expr.Node) operand {
	if o, ok := p.columns[n.Index]; ok {
		return o
	} else if table := p.tables[n.Index]; table != nil {
		return p.scanned(table, n)
	}
	p.fail(fmt.Errorf("column %s is out of reach", n.Name))
	return literal(n.Type, pgtypes.Null)
}

// inGo has package expr evaluate a whole tree, given its leaves.
func (p *printer) inGo(n *expr.Node) operand {
	var inputs inputs
	trees := inputs.extract(p, n)
	return p.evaluate(trees[0], inputs.operands)
}

// evaluate is a call of a tree whose columns count some operands.
func (p *printer) evaluate(tree *expr.Node, inputs []operand) operand {
	env := &p.run.Env
	return p.call(tree.Type, formOf(tree.Type), tree.IsVolatile(), inputs, func() Body {
		frame := newArgumentFrame(env, len(inputs))
		return func(args []pgtypes.Value) (pgtypes.Value, error) {
			frame.args = args
			return frame.Eval(tree)
		}
	})
}

// applied is a call of a node's own function on arguments that are already printed.
func (p *printer) applied(n *expr.Node, args []operand) operand {
	tree, inputs := *n, []operand(nil)
	tree.Args = slices.Clone(n.Args)
	for i, arg := range n.Args {
		if arg.Kind != expr.Const {
			tree.Args[i], inputs = &expr.Node{Kind: expr.Column, Type: arg.Type, Index: len(inputs)}, append(inputs, args[i])
		}
	}
	return p.evaluate(&tree, inputs)
}

// inputs gathers the values that DuckDB hands to Go code.
type inputs struct {
	nodes    []*expr.Node
	operands []operand
}

// extract returns folded trees whose columns count the inputs.
func (in *inputs) extract(p *printer, trees ...*expr.Node) []*expr.Node {
	extracted := make([]*expr.Node, len(trees))
	for i, tree := range trees {
		extracted[i] = tree.Replace(func(n *expr.Node) *expr.Node {
			at := slices.IndexFunc(in.nodes, func(other *expr.Node) bool { return expr.Equal(n, other) })
			if at < 0 {
				o, isLeaf := p.leaf(n)
				if !isLeaf {
					return nil
				}
				at, in.nodes, in.operands = len(in.nodes), append(in.nodes, n), append(in.operands, o)
			}
			return &expr.Node{Kind: expr.Column, Type: n.Type, Index: at}
		})
	}
	return extracted
}

// argumentFrame evaluates trees whose columns are a call's arguments.
type argumentFrame struct {
	expr.Frame
	args []pgtypes.Value
}

func newArgumentFrame(env *expr.Env, arguments int) *argumentFrame {
	frame := &argumentFrame{Frame: expr.Frame{Env: env, Readers: make([]pgtypes.Reader, arguments)}}
	for i := range arguments {
		frame.Readers[i] = func(int) (pgtypes.Value, error) { return frame.args[i], nil }
	}
	return frame
}

// native prints a node as DuckDB's own operation, if it has one with PostgreSQL's meaning.
func (p *printer) native(n *expr.Node) (operand, bool) {
	switch n.Kind {
	case expr.And, expr.Or:
		if slices.ContainsFunc(n.Args[1:], func(arg *expr.Node) bool { return arg.Find(mayFail) != nil }) {
			return operand{}, false
		}
		return connective(n, p.node), true
	case expr.Coalesce:
		args, common := p.alike(n.Type, p.nodes(n.Args))
		return common.spelled("COALESCE(%s)", list(args)), true
	case expr.Case:
		return p.choice(n), true
	case expr.Call:
		return p.nativeCall(n)
	default:
		return operand{}, false
	}
}

func (p *printer) choice(n *expr.Node) operand {
	var conditions, results []operand
	for i, arg := range n.Args {
		if i%2 == 0 && i < len(n.Args)-1 {
			conditions = append(conditions, p.condition(arg))
		} else {
			results = append(results, p.node(arg))
		}
	}
	results, common := p.alike(n.Type, results)
	var branches strings.Builder
	for i, condition := range conditions {
		fmt.Fprintf(&branches, "WHEN %s THEN %s ", condition, results[i])
	}
	return common.spelled("CASE %sELSE %s END", &branches, results[len(conditions)])
}
