package filter

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// operation computes a key from two. It gives up on whatever is near an edge, which the row evaluator then judges.
type operation func(a, b int64) (result int64, ok bool)

var exactOperations = map[string]operation{
	"+": func(a, b int64) (int64, bool) { return a + b, (a+b > a) == (b > 0) },
	"-": func(a, b int64) (int64, bool) { return a - b, (a-b < a) == (b > 0) },
	"*": func(a, b int64) (int64, bool) { return a * b, math.Abs(float64(a)*float64(b)) < 0x1p62 },
	"/": func(a, b int64) (int64, bool) { return a / max(b, 1), b > 0 },
	"%": func(a, b int64) (int64, bool) { return a % max(b, 1), b > 0 },
}

// floatOperations also say whether a result of zero is no underflow.
var floatOperations = map[string]func(a, b float64) (result float64, mayBeZero bool){
	"+": func(a, b float64) (float64, bool) { return a + b, true },
	"-": func(a, b float64) (float64, bool) { return a - b, true },
	"*": func(a, b float64) (float64, bool) { return a * b, a == 0 || b == 0 },
	"/": func(a, b float64) (float64, bool) { return a / b, a == 0 },
}

// ordinaryDays is well within the range of dates, on both sides of 1970.
const ordinaryDays = 2_000_000

// keySource is number.keys.
type keySource func(in *input, rows []int32) (keys []int64, ok bool)

// term is an operand of arithmetic: a number or a constant.
type term struct {
	*number

	node *expr.Node
}

// arithmetic returns + - * / or % on two terms as a number without casts, or nil.
func (p *Program) arithmetic(node *expr.Node) *number {
	name := node.Function.Name
	x, terms := &number{}, make([]term, len(node.Args))
	for i, arg := range node.Args {
		if terms[i] = (term{p.numberOf(arg), arg}); terms[i].number != nil {
			x.reads = append(x.reads, terms[i].reads...)
		} else if arg.Kind != expr.Const || arg.Value.Null {
			return nil
		}
	}
	a, b, operate := terms[0], terms[1], exactOperations[name]
	allAre := func(family ...pgtypes.Type) bool {
		return isOneOf(node.Type, family...) && isOneOf(a.node.Type, family...) && isOneOf(b.node.Type, family...)
	}
	var left, right keySource
	switch x.stored = node.Type.ArrowType(); {
	case operate == nil:
		return nil
	case allAre(pgtypes.Int2, pgtypes.Int4, pgtypes.Int8):
		left, right = a.exact(0), b.exact(0)
	case allAre(pgtypes.Date, pgtypes.Int4):
		left, right, operate = a.exact(0), b.exact(0), onOrdinaryDays(operate)
	case allAre(pgtypes.Numeric) && name == "*":
		x.stored = &arrow.Decimal128Type{Scale: a.scale() + b.scale()}
		left, right = a.exact(a.scale()), b.exact(b.scale())
	case allAre(pgtypes.Numeric) && name != "/":
		x.stored = &arrow.Decimal128Type{Scale: max(a.scale(), b.scale())}
		left, right = a.exact(x.decimals()), b.exact(x.decimals())
	case allAre(pgtypes.Float4, pgtypes.Float8) && node.Type.Is(pgtypes.Float8) && name != "%":
		left, right, operate = a.float(), b.float(), onFloats(floatOperations[name])
	}
	if left == nil || right == nil || x.decimals() > maxDecimals {
		return nil
	}
	x.computed = combine(left, right, operate, domains[x.stored.ID()])
	return x
}

// maxDecimals is far below the scale at which a numeric is rounded.
const maxDecimals = 100

func combine(left, right keySource, operate operation, domain interval) keySource {
	return func(in *input, rows []int32) ([]int64, bool) {
		a, leftOK := left(in, rows)
		b, rightOK := right(in, rows)
		keys, ok := columnar.Alloc[int64](in.scratch, in.Rows), leftOK && rightOK
		for i := 0; i < len(rows) && ok; i++ {
			row := rows[i]
			keys[row], ok = operate(a[row], b[row])
			ok = ok && domain.holds(keys[row])
		}
		return keys, ok
	}
}

func onOrdinaryDays(operate operation) operation {
	ordinary := interval{-ordinaryDays, ordinaryDays}
	return func(a, b int64) (int64, bool) {
		result, ok := operate(a, b)
		return result, ok && ordinary.holds(a) && ordinary.holds(b) && ordinary.holds(result)
	}
}

func onFloats(operate func(a, b float64) (float64, bool)) operation {
	return func(a, b int64) (int64, bool) {
		result, mayBeZero := operate(floatOf(a), floatOf(b))
		return floatKey(result), math.Abs(result) <= math.MaxFloat64 && (result != 0 || mayBeZero)
	}
}

// scale returns the digits after the point of a term that is numeric.
func (t term) scale() int32 {
	if t.number != nil {
		return t.decimals()
	}
	return -t.node.Value.Numeric().Exponent
}

// exact returns the keys of a term that is no float, with some digits after the point. It is nil if they cannot be had.
func (t term) exact(decimals int32) keySource {
	if t.number == nil {
		key, fits := t.node.Value.Int, true
		if d, ok := t.node.Value.Ref.(*apd.Decimal); ok {
			key, fits = pgtypes.SmallCoefficient(d, decimals)
		}
		if !fits {
			return nil
		}
		return repeated(key)
	}
	factor := t.factor(decimals)
	if factor == 0 {
		return nil
	}
	return func(in *input, rows []int32) ([]int64, bool) { return t.scaledKeys(in, rows, factor) }
}

// float returns the keys of a term whose type is a float, or nil.
func (t term) float() keySource {
	switch {
	case t.number == nil:
		return repeated(floatKey(t.node.Value.Float()))
	case isFloat(t.base.Type):
		return t.keys
	case t.decimals() != 0 || slices.ContainsFunc(t.casts, func(cast *expr.Node) bool { return cast.Type.Is(pgtypes.Float4) }):
		return nil
	}
	return func(in *input, rows []int32) ([]int64, bool) {
		whole, ok := t.keys(in, rows)
		keys := columnar.Alloc[int64](in.scratch, in.Rows)
		for _, row := range rows {
			keys[row] = floatKey(float64(whole[row]))
		}
		return keys, ok
	}
}

func repeated(key int64) keySource {
	return func(in *input, rows []int32) ([]int64, bool) {
		keys := columnar.Alloc[int64](in.scratch, in.Rows)
		for _, row := range rows {
			keys[row] = key
		}
		return keys, true
	}
}
