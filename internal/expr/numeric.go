package expr

import (
	"math"
	"math/big"
	"strconv"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
)

func scaleOf(d *apd.Decimal) int32 { return -d.Exponent }

// approximate stands in for a numeric where the other operand is NaN or infinite, so that only its sign matters.
func approximate(d *apd.Decimal) float64 {
	switch d.Form {
	case apd.Finite:
		return float64(d.Sign())
	case apd.Infinite:
		return math.Inf(d.Sign())
	default:
		return math.NaN()
	}
}

// numericOperation takes the result from floats if an operand is not finite; numerics follow the same rules there.
func numericOperation(special func(a, b float64) float64, finite func(a, b *apd.Decimal) (value, error)) func(a, b value) (value, error) {
	return func(a, b value) (value, error) {
		x, y := a.Numeric(), b.Numeric()
		if x.Form != apd.Finite || y.Form != apd.Finite {
			return pgtypes.Numeric.Info().Parse(strconv.FormatFloat(special(approximate(x), approximate(y)), 'g', -1, 64), nil)
		}
		result, err := finite(x, y)
		if err != nil {
			return result, err
		}
		return pgtypes.CheckNumeric(result)
	}
}

// aligned applies an operation to two coefficients at the larger scale.
func aligned(operation func(z, x, y *big.Int) *big.Int) func(a, b *apd.Decimal) (value, error) {
	return func(a, b *apd.Decimal) (value, error) {
		scale := max(scaleOf(a), scaleOf(b))
		x := pgtypes.Coefficient(a, scale)
		return pgtypes.NumericOf(operation(x, x, pgtypes.Coefficient(b, scale)), scale), nil
	}
}

var addNumeric = numericOperation(func(a, b float64) float64 { return a + b }, aligned((*big.Int).Add))

// leadingGroup returns a numeric's first base-10000 digit and its weight.
func leadingGroup(d *apd.Decimal) (digit, weight int64) {
	if d.IsZero() {
		return 0, 0
	}
	whole := d.NumDigits() + int64(d.Exponent)
	weight = pgtypes.FloorDiv(whole-1, 4)
	digit, _ = strconv.ParseInt((d.Coeff.String() + "000")[:whole-4*weight], 10, 64)
	return digit, weight
}

// divideNumeric gives at least 16 significant digits, judged in base 10000 as PostgreSQL's select_div_scale does.
func divideNumeric(a, b value) (value, error) {
	if b.Numeric().IsZero() && a.Numeric().Form != apd.NaN {
		return a, errDivisionByZero()
	}
	return numericOperation(func(a, b float64) float64 { return a / b }, func(a, b *apd.Decimal) (value, error) {
		digitA, weightA := leadingGroup(a)
		digitB, weightB := leadingGroup(b)
		weight := weightA - weightB
		if digitA <= digitB {
			weight--
		}
		scale := min(max(int32(16-4*weight), scaleOf(a), scaleOf(b), 0), 1000)
		common := max(scaleOf(a), scaleOf(b))
		return pgtypes.NumericOf(pgtypes.DivideRounding(pgtypes.Coefficient(a, common+scale), pgtypes.Coefficient(b, common)), scale), nil
	})(a, b)
}

func roundNumeric(a value, digits int64) (value, error) {
	if a.Numeric().Form != apd.Finite {
		return a, nil
	}
	scale := int32(min(max(digits, -1<<17), pgtypes.MaxScale))
	return pgtypes.CheckNumeric(pgtypes.NumericOf(pgtypes.Coefficient(a.Numeric(), scale), scale))
}

// toWhole rounds down, or up if direction is 1.
func toWhole(direction int) body {
	return unary(func(a value) (value, error) {
		nearest, err := roundNumeric(a, 0)
		if err != nil || a.Numeric().Form != apd.Finite || a.Numeric().Cmp(nearest.Numeric()) != direction {
			return nearest, err
		}
		return addNumeric(nearest, value{Ref: apd.New(int64(direction), 0)})
	})
}

func addNumerics(t table) {
	number := pgtypes.Numeric
	one, pair := types{number}, types{number, number}
	t.operator("+", pair, number, binary(addNumeric))
	t.operator("-", pair, number, binary(numericOperation(func(a, b float64) float64 { return a - b }, aligned((*big.Int).Sub))))
	t.operator("*", pair, number, binary(numericOperation(func(a, b float64) float64 { return a * b }, func(a, b *apd.Decimal) (value, error) {
		product, scale := pgtypes.Coefficient(a, scaleOf(a)), scaleOf(a)+scaleOf(b)
		return roundNumeric(pgtypes.NumericOf(product.Mul(product, pgtypes.Coefficient(b, scaleOf(b))), scale), int64(scale))
	})))
	t.operator("/", pair, number, binary(divideNumeric))
	t.operator("%", pair, number, binary(func(a, b value) (value, error) {
		if b.Numeric().IsZero() && a.Numeric().Form != apd.NaN {
			return a, errDivisionByZero()
		} else if a.Numeric().Form == apd.Finite && b.Numeric().Form == apd.Infinite {
			return a, nil
		}
		return numericOperation(math.Mod, aligned((*big.Int).Rem))(a, b)
	}))
	t.operator("-", one, number, unary(func(a value) (value, error) {
		if a.Numeric().Form == apd.NaN {
			return a, nil
		}
		return value{Ref: new(apd.Decimal).Neg(a.Numeric())}, nil
	}))
	t.function("abs", one, number, unary(func(a value) (value, error) { return value{Ref: new(apd.Decimal).Abs(a.Numeric())}, nil }))
	t.function("round", one, number, unary(func(a value) (value, error) { return roundNumeric(a, 0) }))
	t.function("round", types{number, pgtypes.Int4}, number, binary(func(a, b value) (value, error) { return roundNumeric(a, b.Int) }))
	t.function("floor", one, number, toWhole(-1))
	t.function("ceil", one, number, toWhole(1))
	t.function("ceiling", one, number, toWhole(1))
}
