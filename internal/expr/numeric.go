package expr

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
)

// PostgreSQL's NUMERIC_MIN_SIG_DIGITS and NUMERIC_MAX_DISPLAY_SCALE, which bound the scale of an inexact result.
const (
	minSignificantDigits = 16
	maxResultScale       = 1000
)

func scaleOf(d *apd.Decimal) int32 { return -d.Exponent }

func isFiniteNumeric(v value) bool { return v.Numeric().Form == apd.Finite }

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

// specialNumeric converts NaN, an infinity or a small whole number.
func specialNumeric(f float64) (value, error) { return pgtypes.FloatAsNumeric(f, 2) }

// numericOperation takes the result from floats if an operand is not finite; numerics follow the same rules there.
func numericOperation(a, b value, special func(a, b float64) float64, finite func(a, b *apd.Decimal) value) (value, error) {
	if !isFiniteNumeric(a) || !isFiniteNumeric(b) {
		return specialNumeric(special(approximate(a.Numeric()), approximate(b.Numeric())))
	}
	return pgtypes.CheckNumeric(finite(a.Numeric(), b.Numeric()))
}

// aligned applies an operation to two coefficients at the larger scale.
func aligned(operation func(z, x, y *big.Int) *big.Int) func(a, b *apd.Decimal) value {
	return func(a, b *apd.Decimal) value {
		scale := max(scaleOf(a), scaleOf(b))
		x := pgtypes.Coefficient(a, scale)
		return pgtypes.NumericOf(operation(x, x, pgtypes.Coefficient(b, scale)), scale)
	}
}

func addNumeric(a, b value) (value, error) {
	x, y, scale, ok := pgtypes.SmallPair(a.Numeric(), b.Numeric())
	if sum, exact := addExactly(x, y); ok && exact {
		return pgtypes.SmallNumeric(sum, scale), nil
	}
	return numericOperation(a, b, func(a, b float64) float64 { return a + b }, aligned((*big.Int).Add))
}

func subtractNumeric(a, b value) (value, error) {
	x, y, scale, ok := pgtypes.SmallPair(a.Numeric(), b.Numeric())
	if difference, exact := addExactly(x, -y); ok && exact {
		return pgtypes.SmallNumeric(difference, scale), nil
	}
	return numericOperation(a, b, func(a, b float64) float64 { return a - b }, aligned((*big.Int).Sub))
}

// smallProduct multiplies two numerics if the coefficient of the result fits in an int64.
func smallProduct(a, b *apd.Decimal) (product int64, scale int32, ok bool) {
	x, xFits := pgtypes.SmallCoefficient(a, scaleOf(a))
	y, yFits := pgtypes.SmallCoefficient(b, scaleOf(b))
	high, low := bits.Mul64(uint64(max(x, -x)), uint64(max(y, -y)))
	scale = scaleOf(a) + scaleOf(b)
	return x * y, scale, xFits && yFits && high == 0 && low <= math.MaxInt64 && scale <= pgtypes.MaxScale
}

func multiplyNumeric(a, b value) (value, error) {
	if product, scale, ok := smallProduct(a.Numeric(), b.Numeric()); ok {
		return pgtypes.SmallNumeric(product, scale), nil
	}
	return numericOperation(a, b, func(a, b float64) float64 { return a * b }, func(a, b *apd.Decimal) value {
		product := &apd.Decimal{Exponent: a.Exponent + b.Exponent, Negative: a.Sign()*b.Sign() < 0}
		if product.Coeff.Mul(&a.Coeff, &b.Coeff); scaleOf(product) > pgtypes.MaxScale {
			return pgtypes.NumericOf(pgtypes.Coefficient(product, pgtypes.MaxScale), pgtypes.MaxScale)
		}
		return value{Ref: product}
	})
}

// leadingGroup returns a numeric's first base-10000 digit and its weight.
func leadingGroup(d *apd.Decimal) (digit, weight int64) {
	if d.IsZero() {
		return 0, 0
	}
	var room [48]byte
	digits := d.Coeff.Append(room[:0], 10)
	whole := int64(len(digits)) + int64(d.Exponent)
	weight = pgtypes.FloorDiv(whole-1, 4)
	digit, _ = strconv.ParseInt(string(append(digits, "000"...)[:whole-4*weight]), 10, 64)
	return digit, weight
}

// resultScale gives an inexact result whose first digit is worth about 10^weight enough digits, and no fewer than an operand has.
func resultScale(weight int64, operands ...*apd.Decimal) int32 {
	scale := max(minSignificantDigits-weight, 0)
	for _, operand := range operands {
		scale = max(scale, int64(scaleOf(operand)))
	}
	return int32(min(scale, maxResultScale))
}

// divideNumeric judges the size of the quotient in base 10000, as PostgreSQL's select_div_scale does.
func divideNumeric(a, b value) (value, error) {
	if b.Numeric().IsZero() && a.Numeric().Form != apd.NaN {
		return a, errDivisionByZero()
	}
	return numericOperation(a, b, func(a, b float64) float64 { return a / b }, func(a, b *apd.Decimal) value {
		digitA, weightA := leadingGroup(a)
		digitB, weightB := leadingGroup(b)
		weight := weightA - weightB
		if digitA <= digitB {
			weight--
		}
		scale := resultScale(4*weight, a, b)
		if quotient, ok := pgtypes.SmallQuotient(a, b, scale); ok {
			return quotient
		}
		common := max(scaleOf(a), scaleOf(b))
		return pgtypes.NumericOf(pgtypes.DivideRounding(pgtypes.Coefficient(a, common+scale), pgtypes.Coefficient(b, common)), scale)
	})
}

func remainderNumeric(a, b value) (value, error) {
	if b.Numeric().IsZero() && a.Numeric().Form != apd.NaN {
		return a, errDivisionByZero()
	} else if isFiniteNumeric(a) && b.Numeric().Form == apd.Infinite {
		return a, nil
	} else if x, y, scale, ok := pgtypes.SmallPair(a.Numeric(), b.Numeric()); ok {
		return pgtypes.SmallNumeric(x%y, scale), nil
	}
	return numericOperation(a, b, math.Mod, aligned((*big.Int).Rem))
}

// roundingScale bounds a number of digits to what can make a difference.
func roundingScale(digits int64) int32 { return int32(min(max(digits, -1<<17-1), pgtypes.MaxScale)) }

func roundNumeric(a value, digits int64) (value, error) {
	scale := roundingScale(digits)
	if !isFiniteNumeric(a) || scale == scaleOf(a.Numeric()) {
		return a, nil
	} else if n, ok := pgtypes.SmallCoefficient(a.Numeric(), scale); ok {
		return pgtypes.SmallNumeric(n, scale), nil
	}
	return pgtypes.CheckNumeric(pgtypes.NumericOf(pgtypes.Coefficient(a.Numeric(), scale), scale))
}

// roundTowards rounds up if direction is 1, and down if it is -1.
func roundTowards(a value, digits int64, direction int) (value, error) {
	if !isFiniteNumeric(a) {
		return a, nil
	}
	scale := roundingScale(digits)
	var nearest value
	if n, ok := pgtypes.SmallCoefficient(a.Numeric(), scale); ok {
		nearest = pgtypes.SmallNumeric(n, scale)
	} else {
		nearest = pgtypes.NumericOf(pgtypes.Coefficient(a.Numeric(), scale), scale)
	}
	if a.Numeric().Cmp(nearest.Numeric()) == direction {
		return addNumeric(nearest, pgtypes.SmallNumeric(int64(direction), scale))
	}
	return pgtypes.CheckNumeric(nearest)
}

func addNumerics(t table) {
	number := pgtypes.Numeric
	one, pair, withDigits := types{number}, types{number, number}, types{number, pgtypes.Int4}
	t.operator("+", pair, number, binary(addNumeric))
	t.operator("-", pair, number, binary(subtractNumeric))
	t.operator("*", pair, number, binary(multiplyNumeric))
	t.operator("/", pair, number, binary(divideNumeric))
	t.operator("%", pair, number, binary(remainderNumeric))
	t.function("mod", pair, number, binary(remainderNumeric))
	t.operator("-", one, number, unary(func(a value) (value, error) {
		if a.Numeric().Form == apd.NaN {
			return a, nil
		}
		return value{Ref: new(apd.Decimal).Neg(a.Numeric())}, nil
	}))
	t.absolute(number, unary(func(a value) (value, error) { return value{Ref: new(apd.Decimal).Abs(a.Numeric())}, nil }))
	t.function("round", one, number, unary(func(a value) (value, error) { return roundNumeric(a, 0) }))
	t.function("round", withDigits, number, binary(func(a, digits value) (value, error) { return roundNumeric(a, digits.Int) }))
	t.function("trunc", withDigits, number, binary(func(a, digits value) (value, error) {
		if a.Numeric().IsZero() {
			return roundNumeric(a, digits.Int)
		}
		return roundTowards(a, digits.Int, -a.Numeric().Sign())
	})).Defaults = []value{{}}
	for name, direction := range map[string]int{"floor": -1, "ceil": 1, "ceiling": 1} {
		t.function(name, one, number, unary(func(a value) (value, error) { return roundTowards(a, 0, direction) }))
	}
	addNumericDigits(t)
	addNumericPowers(t)
}

// addNumericDigits adds the exact functions beyond arithmetic.
func addNumericDigits(t table) {
	number := pgtypes.Numeric
	one, pair := types{number}, types{number, number}
	t.function("sign", one, number, unary(func(a value) (value, error) { return specialNumeric(min(max(approximate(a.Numeric()), -1), 1)) }))
	t.function("div", pair, number, binary(func(a, b value) (value, error) {
		if b.Numeric().IsZero() && a.Numeric().Form != apd.NaN {
			return a, errDivisionByZero()
		}
		return numericOperation(a, b, func(a, b float64) float64 { return a / b }, func(a, b *apd.Decimal) value {
			scale := max(scaleOf(a), scaleOf(b))
			return pgtypes.NumericOf(new(big.Int).Quo(pgtypes.Coefficient(a, scale), pgtypes.Coefficient(b, scale)), 0)
		})
	}))
	for name, operation := range map[string]func(z, x, y *big.Int) *big.Int{"gcd": greatestDivisor, "lcm": leastMultiple} {
		t.function(name, pair, number, binary(func(a, b value) (value, error) {
			return numericOperation(a, b, func(_, _ float64) float64 { return math.NaN() }, aligned(operation))
		}))
	}
	for name, measure := range map[string]func(*apd.Decimal) int32{"scale": scaleOf, "min_scale": leastScale} {
		t.function(name, one, pgtypes.Int4, unary(func(a value) (value, error) {
			return value{Int: int64(measure(a.Numeric())), Null: !isFiniteNumeric(a)}, nil
		}))
	}
	t.function("trim_scale", one, number, unary(func(a value) (value, error) { return roundNumeric(a, int64(leastScale(a.Numeric()))) }))
}

func leastScale(d *apd.Decimal) int32 {
	if d.Coeff.Sign() == 0 {
		return 0
	}
	digits := d.Coeff.String()
	return max(scaleOf(d)-int32(len(digits)-len(strings.TrimRight(digits, "0"))), 0)
}
