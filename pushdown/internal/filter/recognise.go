package filter

import (
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// outcomes says whether a row is kept when its left side is less than, equal to and greater than its right.
type outcomes [3]bool

var comparisons = map[string]outcomes{
	"=": {1: true}, "<>": {true, false, true}, "<": {0: true}, "<=": {true, true}, ">": {2: true}, ">=": {false, true, true},
}

// kernelFor returns nil if there is none.
func (p *Program) kernelFor(node *expr.Node, wanted bool) kernel {
	switch {
	case node.Kind == expr.Column:
		return p.compare(node, expr.Constant(pgtypes.Bool, pgtypes.BoolValue(wanted)), comparisons["="])
	case isCall(node, expr.PostfixForm, 1):
		return p.nullTest(node.Function.Name, node.Args[0], wanted)
	case !isCall(node, expr.OperatorForm, 2):
		return nil
	}
	left, right := node.Args[0], node.Args[1]
	switch name := node.Function.Name; name {
	case "= ANY", "<> ALL":
		return p.membership(left, right, wanted == (name == "= ANY"))
	case "~~", "!~~":
		return p.like(left, right, wanted == (name == "~~"))
	default:
		keep, ok := comparisons[name]
		if !ok {
			return nil
		} else if !wanted {
			keep = outcomes{!keep[0], !keep[1], !keep[2]}
		}
		if left.Kind == expr.Const {
			return p.compare(right, left, outcomes{keep[2], keep[1], keep[0]})
		}
		return p.compare(left, right, keep)
	}
}

func (p *Program) nullTest(name string, column *expr.Node, wanted bool) kernel {
	if name != "IS NULL" && name != "IS NOT NULL" || column.Kind != expr.Column {
		return nil
	}
	at, keepsNulls := p.position(column), wanted == (name == "IS NULL")
	if p.types[at].ID() == arrow.NULL {
		return nil
	}
	return func(in *input, rows []int32) ([]int32, bool) {
		return keepNulls(in.Columns[at], rows, keepsNulls), true
	}
}

// keepNulls keeps the rows that are NULL, or else those that are not.
func keepNulls(column arrow.Array, rows []int32, nulls bool) []int32 {
	if column.NullN() == 0 {
		return rows[:len(rows)*count(!nulls)]
	}
	n, valid, first, flip := 0, column.NullBitmapBytes(), column.Data().Offset(), count(nulls)
	for _, row := range rows {
		bit := first + int(row)
		rows[n] = row
		n += int(valid[bit>>3]>>(bit&7))&1 ^ flip
	}
	return rows[:n]
}

// sharesOrder reports whether the comparator of one type also serves for a value of the other.
func sharesOrder(a, b pgtypes.Type) bool { return a.Is(b) || isFloat(a) && isFloat(b) }

func (p *Program) compare(left, right *expr.Node, keep outcomes) kernel {
	if !sharesOrder(left.Type, right.Type) || right.Kind == expr.Const && right.Value.Null {
		return nil
	}
	if x := p.numberOf(left); x != nil {
		if right.Kind == expr.Const {
			return x.within(x.intervalsOf(right.Value, keep))
		}
		return compareNumbers(x, p.numberOf(right), keep)
	} else if x := p.textOf(left); x != nil {
		if right.Kind == expr.Const {
			return x.against(right.Value.Text, keep)
		}
		return compareTexts(x, p.textOf(right), keep)
	}
	return nil
}

// maxListItems bounds the work of compiling. The row evaluator searches a longer list in logarithmic time.
const maxListItems = 1024

// membership keeps the rows that are in a list, or else those that are not.
func (p *Program) membership(left, list *expr.Node, inside bool) kernel {
	if list.Kind != expr.Const || list.Value.Null || !list.Type.IsArray() || !sharesOrder(left.Type, list.Type.Elem()) {
		return nil
	}
	items, isFlat := list.Value.Ref.([]pgtypes.Value)
	// In an empty list, even a NULL is known to be absent.
	if !isFlat || len(items) == 0 || len(items) > maxListItems {
		return nil
	}
	known := slices.DeleteFunc(slices.Clone(items), func(item pgtypes.Value) bool { return item.Null })
	if len(known) < len(items) && !inside {
		return nil
	}
	if x := p.numberOf(left); x != nil {
		return x.within(x.intervalsOfList(known, inside))
	} else if x := p.textOf(left); x != nil {
		return x.among(known, inside)
	}
	return nil
}

// like takes the patterns whose only wildcard is %.
func (p *Program) like(left, pattern *expr.Node, matching bool) kernel {
	if pattern.Kind != expr.Const || pattern.Value.Null || strings.ContainsAny(pattern.Value.Text, `_\`) {
		return nil
	}
	x := p.textOf(left)
	if x == nil {
		return nil
	}
	return x.like(strings.Split(pattern.Value.Text, "%"), matching)
}

// underCasts returns the node below the casts that a test allows, and those casts from the innermost.
// A cast with a modifier may round or cut a value, and is never allowed.
func underCasts(node *expr.Node, allows func(from, to pgtypes.Type) bool) (base *expr.Node, casts []*expr.Node) {
	for ; isCall(node, expr.CastForm, 1) && node.Type.Mod < 0 && allows(node.Args[0].Type, node.Type); node = node.Args[0] {
		casts = slices.Insert(casts, 0, node)
	}
	return node, casts
}

func isOneOf(t pgtypes.Type, family ...pgtypes.Type) bool { return slices.ContainsFunc(family, t.Is) }

func isFloat(t pgtypes.Type) bool { return isOneOf(t, pgtypes.Float4, pgtypes.Float8) }
