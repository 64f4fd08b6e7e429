// Package expr is typed scalar expressions: their tree, their evaluation, and the one table of
// functions, operators and casts that gives them PostgreSQL's meaning.
package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
)

// Kind says what a node does.
type Kind uint8

// The kinds of node. All that is not a Call needs its own rule for which arguments are evaluated.
const (
	Const    Kind = iota // Value
	Param                // parameter Index, from 0
	Subquery             // the statement's subquery Index, given Args
	Column               // input column Index
	Call                 // Function of Args
	And
	Or
	Case // pairs of a condition and a result, then the ELSE
	Coalesce
	Let     // the second of Args, in which Subject is the value of the first
	Subject // what the nearest Let has computed
)

// Node is an expression. Nodes are shared between plans and never change.
type Node struct {
	Kind     Kind
	Type     pgtypes.Type
	Args     []*Node
	Value    pgtypes.Value
	Index    int
	Name     string
	Function *Function
	// Location is the parser's offset in the statement, for errors.
	Location int32
}

// Constant returns a node for a value.
func Constant(t pgtypes.Type, v pgtypes.Value) *Node {
	return &Node{Kind: Const, Type: t, Value: v, Location: -1}
}

// TypeOf returns a column's type.
func TypeOf(column tabledef.Column) pgtypes.Type {
	return pgtypes.Type{OID: column.TypeOID, Mod: column.TypeMod}
}

// Apply returns a call, whose arguments already have the function's types.
func (f *Function) Apply(args ...*Node) *Node {
	n := &Node{Kind: Call, Type: f.Result, Function: f, Args: args, Location: -1}
	if len(args) > 0 {
		n.Location = args[0].Location
	}
	return n
}

// Find returns the first node, parents first, that satisfies a test, or nil. n may be nil.
func (n *Node) Find(test func(*Node) bool) *Node {
	if n == nil || test(n) {
		return n
	}
	for _, arg := range n.Args {
		if found := arg.Find(test); found != nil {
			return found
		}
	}
	return nil
}

// IsConstant reports whether the value is the same for all rows of a statement.
func (n *Node) IsConstant() bool {
	return n.Find(func(n *Node) bool {
		return n.Kind == Column || n.Kind == Subject || n.Kind == Call && (n.Function.Volatile || n.Function.Body == nil)
	}) == nil
}

// IsVolatile reports whether two evaluations on one row may differ, or have effects.
func (n *Node) IsVolatile() bool {
	return n.Find(func(n *Node) bool { return n.Kind == Call && n.Function.Volatile }) != nil
}

// Exceeds reports whether a tree has more than some nodes, counting a shared one each time.
func (n *Node) Exceeds(nodes int) bool {
	return n.Find(func(*Node) bool { nodes--; return nodes < 0 }) != nil
}

// Conjuncts returns the conditions that must all hold for one to hold, which may be nil.
func Conjuncts(condition *Node) (all []*Node) {
	if condition == nil {
		return nil
	} else if condition.Kind != And {
		return []*Node{condition}
	}
	for _, arg := range condition.Args {
		all = append(all, Conjuncts(arg)...)
	}
	return all
}

// AllOf is the inverse of Conjuncts.
func AllOf(conditions []*Node) *Node {
	switch len(conditions) {
	case 0:
		return nil
	case 1:
		return conditions[0]
	}
	return &Node{Kind: And, Type: pgtypes.Bool, Args: conditions, Location: conditions[0].Location}
}

// Columns adds the input columns that some nodes read to a sorted set.
func Columns(set []int, nodes ...*Node) []int {
	for _, node := range nodes {
		node.Find(func(n *Node) bool {
			if at, found := slices.BinarySearch(set, n.Index); n.Kind == Column && !found {
				set = slices.Insert(set, at, n.Index)
			}
			return false
		})
	}
	return set
}

// Replace returns the tree with the nodes for which with returns something replaced. n may be nil.
func (n *Node) Replace(with func(*Node) *Node) *Node {
	if n == nil {
		return nil
	} else if replacement := with(n); replacement != nil {
		return replacement
	}
	result := n
	for i, arg := range n.Args {
		if replaced := arg.Replace(with); replaced != arg {
			if result == n {
				result = new(*n)
				result.Args = slices.Clone(n.Args)
			}
			result.Args[i] = replaced
		}
	}
	return result
}

// Equal reports whether two trees compute the same thing in the same way. Either may be nil.
func Equal(a, b *Node) bool {
	switch {
	case a == nil || b == nil || a == b:
		return a == b
	case a.Kind != b.Kind || a.Type != b.Type || a.Index != b.Index:
		return false
	case a.Kind == Const:
		return a.Value.Null == b.Value.Null && (a.Value.Null || string(a.Type.Info().AppendBinary(nil, a.Value)) == string(b.Type.Info().AppendBinary(nil, b.Value)))
	case a.Kind == Call && (a.Function.Volatile || a.Function.Name != b.Function.Name || a.Function.Form != b.Function.Form):
		return false
	}
	return slices.EqualFunc(a.Args, b.Args, Equal)
}

// OnlyIf is a value where a condition holds, and otherwise NULL.
func OnlyIf(condition, n *Node) *Node {
	return &Node{Kind: Case, Type: n.Type, Args: []*Node{condition, n, Constant(n.Type, pgtypes.Null)}, Location: n.Location}
}
