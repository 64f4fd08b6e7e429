package expr

import (
	"cmp"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
)

// The functions here choose the scale of a result from an estimate of its size, as PostgreSQL does, and
// then compute it in binary with digits to spare.
const (
	spareDigits = 16
	// maxExponential is where exp overflows, and its negative where it becomes zero.
	maxExponential = 6000
	maxWholeDigits = 1 << 17
)

func addNumericPowers(t table) {
	number := pgtypes.Numeric
	one, pair := types{number}, types{number, number}
	t.function("sqrt", one, number, unary(func(a value) (value, error) {
		if d := a.Numeric(); approximate(d) < 0 {
			return a, errNegativeRoot()
		} else if d.Form == apd.Finite {
			_, weight := leadingGroup(d)
			return squareRoot(d, resultScale(2*weight+1, d)), nil
		}
		return a, nil
	}))
	t.function("exp", one, number, unary(func(a value) (value, error) {
		d := a.Numeric()
		if d.Form != apd.Finite {
			return specialNumeric(math.Exp(approximate(d)))
		}
		return exponential(func(bits uint) *big.Float { return toBigFloat(d, bits) }, d)
	}))
	t.function("ln", one, number, unary(func(a value) (value, error) {
		d := a.Numeric()
		if err := checkLogarithm(approximate(d)); err != nil || d.Form != apd.Finite {
			return a, err
		}
		scale := resultScale(logarithmWeight(d), d)
		return fromBigFloat(bigLog(toBigFloat(d, bitsFor(int64(scale)))), scale)
	}))
	t.function("log", pair, number, binary(logarithmNumeric))
	for _, name := range []string{"log", "log10"} {
		t.function(name, one, number, unary(func(a value) (value, error) { return logarithmNumeric(pgtypes.SmallNumeric(10, 0), a) }))
	}
	t.power(pair, powerNumeric)
}

// squareRoot rounds half up, by way of one digit more.
func squareRoot(d *apd.Decimal, scale int32) value {
	exact := max(scale+1, scaleOf(d))
	root := pgtypes.Coefficient(d, 2*exact)
	return pgtypes.NumericOf(pgtypes.DivideRounding(root.Sqrt(root), pgtypes.PowerOfTen(exact-scale)), scale)
}

// decimalLog estimates log10 of the size of a numeric that is not zero, from its first digits in base 10000.
func decimalLog(d *apd.Decimal, groups int) float64 {
	digits := d.Coeff.String()
	absent := -(len(digits) + int(d.Exponent)) & 3 // from the first group
	kept := strings.TrimRight(digits[:min(len(digits), 4*groups-absent)], "0")
	leading, _ := strconv.ParseFloat(kept, 64)
	return math.Log10(leading) + float64(len(digits)-len(kept)+int(d.Exponent))
}

// logarithmWeight estimates the place of the first digit of ln(d).
func logarithmWeight(d *apd.Decimal) int64 {
	if d.Cmp(apd.New(9, -1)) < 0 || d.Cmp(apd.New(11, -1)) > 0 {
		return int64(math.Log10(math.Abs(decimalLog(d, 2) * math.Ln10)))
	}
	excess := aligned((*big.Int).Sub)(d, apd.New(1, 0)).Numeric()
	if excess.IsZero() {
		return 0
	}
	return excess.NumDigits() + int64(excess.Exponent) - 1
}

func logarithmNumeric(base, x value) (value, error) {
	b, d := base.Numeric(), x.Numeric()
	if b.Form == apd.NaN || d.Form == apd.NaN {
		return specialNumeric(math.NaN())
	} else if err := cmp.Or(checkLogarithm(approximate(b)), checkLogarithm(approximate(d))); err != nil {
		return x, err
	} else if b.Form != apd.Finite || d.Form != apd.Finite {
		return specialNumeric(approximate(d) / approximate(b))
	}
	baseWeight, weight := logarithmWeight(b), logarithmWeight(d)
	scale := resultScale(weight-baseWeight, b, d)
	bits := bitsFor(int64(scale) + 2*max(-baseWeight, 0) + max(weight, 0))
	divisor := bigLog(toBigFloat(b, bits))
	if divisor.Sign() == 0 {
		return x, errDivisionByZero()
	}
	return fromBigFloat(divisor.Quo(bigLog(toBigFloat(d, bits)), divisor), scale)
}

// exponential returns e to the power of a number that can be computed to any precision.
func exponential(exponent func(bits uint) *big.Float, operands ...*apd.Decimal) (value, error) {
	estimate, _ := exponent(bitsFor(0)).Float64()
	if estimate >= maxExponential {
		return pgtypes.Null, pgtypes.NumericOverflow()
	} else if estimate <= -maxExponential {
		return pgtypes.SmallNumeric(0, maxResultScale), nil
	}
	weight := int64(estimate * 0.434294481903252) // PostgreSQL's rounding of log10(e)
	scale := resultScale(weight, operands...)
	return fromBigFloat(bigExp(exponent(bitsFor(max(int64(scale)+weight, 0)))), scale)
}

// likeness returns a float that behaves as a numeric does in a power with NaN or an infinity:
// one of the same sign, on the same side of 1 and, for an exponent, as whole and as odd.
func likeness(d *apd.Decimal, isExponent bool) float64 {
	sign := approximate(d)
	switch {
	case d.Form != apd.Finite:
		return sign
	case !isExponent:
		return math.Ldexp(sign, new(apd.Decimal).Abs(d).Cmp(apd.New(1, 0)))
	case leastScale(d) > 0:
		return sign / 2
	}
	return sign * float64(2-pgtypes.Coefficient(d, 0).Bit(0))
}

func powerNumeric(base, exponent value) (value, error) {
	b, e := base.Numeric(), exponent.Numeric()
	likeBase, likeExponent := likeness(b, false), likeness(e, true)
	if err := checkPower(likeBase, likeExponent); err != nil {
		return base, err
	} else if b.Form != apd.Finite || e.Form != apd.Finite {
		return specialNumeric(math.Pow(likeBase, likeExponent))
	} else if n := pgtypes.Coefficient(e, 0); leastScale(e) == 0 && n.IsInt64() && n.Int64() == int64(int32(n.Int64())) {
		return wholePower(b, e, n.Int64())
	} else if b.IsZero() {
		return pgtypes.SmallNumeric(0, minSignificantDigits), nil
	}
	size := new(apd.Decimal).Abs(b)
	lost := bitsFor(max(-logarithmWeight(size), 0))
	result, err := exponential(func(bits uint) *big.Float {
		logarithm := bigLog(toBigFloat(size, bits+lost))
		return logarithm.Mul(logarithm, toBigFloat(e, bits))
	}, b, e)
	if err == nil && b.Negative && math.Abs(likeExponent) == 1 {
		result = value{Ref: new(apd.Decimal).Neg(result.Numeric())}
	}
	return result, err
}

func wholePower(base, exponent *apd.Decimal, n int64) (value, error) {
	weight := 0.0
	if !base.IsZero() {
		weight = float64(n) * decimalLog(base, 4)
	}
	if weight > maxWholeDigits {
		return pgtypes.Null, pgtypes.NumericOverflow()
	} else if weight+1 < -maxResultScale {
		return pgtypes.SmallNumeric(0, maxResultScale), nil
	}
	scale, count := resultScale(int64(weight), base, exponent), max(n, -n)
	if count*max(base.NumDigits(), int64(scaleOf(base))) <= maxWholeDigits {
		// Exactly, so that a result that ends in a 5 rounds away from zero.
		above, below := pgtypes.Coefficient(base, scaleOf(base)), pgtypes.PowerOfTen(scaleOf(base)*int32(count))
		if above.Exp(above, big.NewInt(count), nil); n < 0 {
			above, below = below, above
		}
		return pgtypes.CheckNumeric(pgtypes.NumericOf(pgtypes.DivideRounding(above.Mul(above, pgtypes.PowerOfTen(scale)), below), scale))
	}
	square := toBigFloat(base, bitsFor(max(int64(scale)+int64(weight), 0)+spareDigits))
	result := new(big.Float).SetPrec(square.Prec()).SetInt64(1)
	if n < 0 {
		square.Quo(result, square)
	}
	for ; count > 0; count >>= 1 {
		if count&1 == 1 {
			result.Mul(result, square)
		}
		square.Mul(square, square)
	}
	return fromBigFloat(result, scale)
}

func bitsFor(digits int64) uint { return uint(digits+spareDigits) * 10 / 3 }

func toBigFloat(d *apd.Decimal, bits uint) *big.Float {
	above, below := new(big.Float).SetInt(pgtypes.Coefficient(d, scaleOf(d))), new(big.Float).SetInt(pgtypes.PowerOfTen(scaleOf(d)))
	return new(big.Float).SetPrec(bits).Quo(above, below)
}

func fromBigFloat(f *big.Float, scale int32) (value, error) {
	f.Mul(f, new(big.Float).SetInt(pgtypes.PowerOfTen(scale)))
	coefficient, _ := f.Add(f, big.NewFloat(float64(f.Sign())/2)).Int(nil)
	return pgtypes.CheckNumeric(pgtypes.NumericOf(coefficient, scale))
}

// bigExp sums the series for a small fraction of x, and squares the sum back up. It keeps the precision of x.
func bigExp(x *big.Float) *big.Float {
	halvings := max(x.MantExp(nil)+int(math.Sqrt(float64(x.Prec()))), 0)
	bits := x.Prec() + uint(halvings)
	small := new(big.Float).SetMantExp(x, -halvings)
	sum, term, n := new(big.Float).SetPrec(bits).SetInt64(1), new(big.Float).SetPrec(bits).SetInt64(1), new(big.Float)
	for i := int64(1); term.Sign() != 0 && term.MantExp(nil) > -int(bits); i++ {
		sum.Add(sum, term.Quo(term.Mul(term, small), n.SetInt64(i)))
	}
	for range halvings {
		sum.Mul(sum, sum)
	}
	return sum
}

// bigLog refines a float's logarithm by Halley's method, which triples the correct bits at each step.
// Its error is absolute: about 2^-precision.
func bigLog(x *big.Float) *big.Float {
	mantissa := new(big.Float)
	twos := x.MantExp(mantissa)
	fraction, _ := mantissa.Float64()
	y := big.NewFloat(math.Log(2*fraction) + float64(twos-1)*math.Ln2)
	for correct := uint(30); correct < x.Prec(); correct *= 3 {
		y.SetPrec(min(3*correct, x.Prec()) + 32)
		power := bigExp(y)
		step := new(big.Float).Sub(x, power)
		step.Quo(step, power.Add(x, power))
		y.Add(y, step.SetMantExp(step, 1))
	}
	return y
}
