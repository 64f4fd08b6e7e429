// Package prune decides, from what is known of some rows' values, whether a filter can pass any of them.
package prune

import (
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// Bounds is what is known of one column in some rows. The zero value knows nothing.
type Bounds struct {
	// Min and Max, unless nil, enclose the values that are not NULL.
	Min, Max *pgtypes.Value
	// NoNulls and OnlyNulls are set where that is certain.
	NoNulls, OnlyNulls bool
	// Lacks, unless nil, is true only for values that no row has.
	Lacks func(v pgtypes.Value) bool
}

// And returns what two bounds of the same rows say together.
func (b Bounds) And(other Bounds, t pgtypes.Type) Bounds {
	if other.Min != nil && (b.Min == nil || t.Info().Comparator()(*other.Min, *b.Min) > 0) {
		b.Min = other.Min
	}
	if other.Max != nil && (b.Max == nil || t.Info().Comparator()(*other.Max, *b.Max) < 0) {
		b.Max = other.Max
	}
	if b.Lacks == nil {
		b.Lacks = other.Lacks
	}
	b.NoNulls, b.OnlyNulls = b.NoNulls || other.NoNulls, b.OnlyNulls || other.OnlyNulls
	return b
}

// Exactly returns the bounds of a column that has one value throughout.
func Exactly(v pgtypes.Value) Bounds {
	if v.Null {
		return Bounds{OnlyNulls: true}
	}
	return Bounds{Min: &v, Max: &v, NoNulls: true}
}

// MayPass is false only if a filter, which may be nil, is true for no row within the bounds of its columns.
func MayPass(filter *expr.Node, env *expr.Env, bounds func(column int) Bounds) bool {
	return filter == nil || (&judge{env: env, bounds: bounds}).may(filter, true)
}

// Compares reports whether a filter, which may be nil, asks more of a column than whether it is NULL.
func Compares(filter *expr.Node, column int) bool {
	if filter == nil || isNullTest(filter) {
		return false
	}
	return filter.Kind == expr.Column && filter.Index == column ||
		slices.ContainsFunc(filter.Args, func(arg *expr.Node) bool { return Compares(arg, column) })
}

func operatorOf(n *expr.Node) string {
	if n.Kind != expr.Call || n.Function.Form == expr.FunctionForm {
		return ""
	}
	return n.Function.Name
}

func isNullTest(n *expr.Node) bool {
	return (operatorOf(n) == "IS NULL" || operatorOf(n) == "IS NOT NULL") && n.Args[0].Kind == expr.Column
}

// Sides says which of the values below, equal to and above a constant each comparison keeps.
var Sides = map[string][3]bool{
	"=": {1: true}, "<>": {true, false, true}, "<": {0: true}, "<=": {true, true}, ">": {2: true}, ">=": {false, true, true},
}

// Widenings lists types in chains. A cast along a chain never puts two values in the opposite order.
var Widenings = [][]pgtypes.Type{
	{pgtypes.Int2, pgtypes.Int4, pgtypes.Int8, pgtypes.Numeric, pgtypes.Float4, pgtypes.Float8},
	{pgtypes.Date, pgtypes.Timestamp},
	{pgtypes.Date, pgtypes.Timestamptz},
	{pgtypes.Varchar, pgtypes.Text},
}

// Widens reports whether a node is a cast along one of the Widenings.
func Widens(n *expr.Node) bool {
	return n.Kind == expr.Call && n.Function.Form == expr.CastForm && len(n.Args) == 1 && n.Type.Mod < 0 &&
		slices.ContainsFunc(Widenings, func(chain []pgtypes.Type) bool {
			at := slices.IndexFunc(chain, n.Args[0].Type.Is)
			return at >= 0 && slices.ContainsFunc(chain[at:], n.Type.Is)
		})
}

type judge struct {
	env    *expr.Env
	bounds func(column int) Bounds
}

// may reports whether a node can have the wanted value.
func (j *judge) may(n *expr.Node, wanted bool) bool {
	switch name := operatorOf(n); {
	case n.Kind == expr.Const:
		return !n.Value.Null && n.Value.IsTrue() == wanted
	case n.Kind == expr.And && wanted, n.Kind == expr.Or && !wanted:
		return !slices.ContainsFunc(n.Args, func(arg *expr.Node) bool { return !j.may(arg, wanted) })
	case n.Kind == expr.And, n.Kind == expr.Or:
		return slices.ContainsFunc(n.Args, func(arg *expr.Node) bool { return j.may(arg, wanted) })
	case n.Kind == expr.Column:
		return j.bounds(n.Index).reach(n.Type, pgtypes.BoolValue(wanted), Sides["="])
	case name == "NOT":
		return j.may(n.Args[0], !wanted)
	case isNullTest(n) && wanted == (name == "IS NULL"):
		return !j.bounds(n.Args[0].Index).NoNulls
	case isNullTest(n):
		return !j.bounds(n.Args[0].Index).OnlyNulls
	case name != "" && len(n.Args) == 2:
		return j.mayCompare(name, n.Args[0], n.Args[1], wanted)
	}
	return true
}

func (j *judge) mayCompare(name string, left, right *expr.Node, wanted bool) bool {
	name, isAny := strings.CutSuffix(name, " ANY")
	keep, isComparison := Sides[name]
	if left.Kind == expr.Const && !isAny {
		left, right, keep = right, left, [3]bool{keep[2], keep[1], keep[0]}
	}
	if !isComparison || right.Kind != expr.Const || isAny && !wanted {
		return true
	} else if right.Value.Null {
		return false
	}
	constants, t := []pgtypes.Value{right.Value}, right.Type
	if isAny {
		var isFlat bool
		if constants, isFlat = right.Value.Ref.([]pgtypes.Value); !isFlat {
			return true
		}
		t = t.Elem()
	}
	bounds, keep := j.of(left), [3]bool{keep[0] == wanted, keep[1] == wanted, keep[2] == wanted}
	return !t.Is(left.Type) || slices.ContainsFunc(constants, func(v pgtypes.Value) bool { return !v.Null && bounds.reach(t, v, keep) })
}

// of returns the bounds of an expression.
func (j *judge) of(n *expr.Node) Bounds {
	if n.Kind == expr.Column {
		return j.bounds(n.Index)
	} else if !Widens(n) {
		return Bounds{}
	}
	bounds := j.of(n.Args[0])
	bounds.Lacks = nil
	for _, end := range []**pgtypes.Value{&bounds.Min, &bounds.Max} {
		if *end != nil {
			cast, err := (&expr.Frame{Env: j.env}).Eval(n.Function.Apply(expr.Constant(n.Args[0].Type, **end)))
			if *end = &cast; err != nil {
				*end = nil
			}
		}
	}
	return bounds
}

// reach reports whether a value within the bounds can lie on one of the kept sides of a constant.
func (b Bounds) reach(t pgtypes.Type, constant pgtypes.Value, keep [3]bool) bool {
	low, high, compare := -1, 1, t.Info().Comparator()
	if b.Min != nil {
		low = compare(*b.Min, constant)
	}
	if b.Max != nil {
		high = compare(*b.Max, constant)
	}
	return !b.OnlyNulls && (keep[0] && low < 0 || keep[2] && high > 0 || keep[1] && low <= 0 && high >= 0 && (b.Lacks == nil || !b.Lacks(constant)))
}
