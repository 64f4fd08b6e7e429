package pgtypes

import (
	"encoding/binary"
	"math"
	"math/big"
	"math/bits"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// Most numerics have a coefficient that fits in an int64. The functions here serve those without big integers.

var smallPowersOfTen = func() (powers [19]uint64) {
	for i := range powers {
		powers[i] = uint64(math.Pow10(i))
	}
	return powers
}()

// SmallCoefficient is Coefficient where the numeric is finite and the result fits.
func SmallCoefficient(d *apd.Decimal, scale int32) (n int64, ok bool) {
	shift := int(scale + d.Exponent)
	if d.Form != apd.Finite || !d.Coeff.IsInt64() || max(shift, -shift) >= len(smallPowersOfTen) {
		return 0, false
	}
	var overflow uint64
	magnitude := d.Coeff.Uint64()
	if shift >= 0 {
		overflow, magnitude = bits.Mul64(magnitude, smallPowersOfTen[shift])
	} else {
		magnitude = (magnitude + smallPowersOfTen[-shift]/2) / smallPowersOfTen[-shift]
	}
	if n = int64(magnitude); d.Negative {
		n = -n
	}
	return n, overflow == 0 && magnitude <= math.MaxInt64
}

func formatNumeric(dst []byte, v Value, _ *Env) []byte {
	d := v.Numeric()
	scale := int(-d.Exponent)
	if d.Form != apd.Finite || !d.Coeff.IsUint64() || scale < 1 || scale >= len(smallPowersOfTen) {
		return d.Append(dst, 'f')
	} else if d.Negative {
		dst = append(dst, '-')
	}
	n, unit := d.Coeff.Uint64(), smallPowersOfTen[scale]
	dst = formatInteger(dst, Value{Int: int64(n / unit)}, nil)
	point := len(dst)
	dst = formatInteger(dst, Value{Int: int64(unit + n%unit)}, nil)
	dst[point] = '.' // over the 1 that keeps the fraction's zeros
	return dst
}

// SmallPair returns two numerics' coefficients at the larger scale, if both fit.
func SmallPair(a, b *apd.Decimal) (x, y int64, scale int32, ok bool) {
	scale = -min(a.Exponent, b.Exponent)
	if x, ok = SmallCoefficient(a, scale); ok {
		y, ok = SmallCoefficient(b, scale)
	}
	return x, y, scale, ok
}

// SmallNumeric returns coefficient / 10^scale.
func SmallNumeric(coefficient int64, scale int32) Value {
	if scale < 0 {
		return NumericOf(big.NewInt(coefficient), scale)
	}
	return Value{Ref: apd.New(coefficient, -scale)}
}

// NumericAsFloat converts a numeric to a float of 32 or 64 bits if its coefficient and the power of ten are
// both exact in that type. One division then rounds as parsing the text would.
func NumericAsFloat(d *apd.Decimal, size int) (f float64, ok bool) {
	scale := -d.Exponent
	n, ok := SmallCoefficient(d, scale)
	if size == 32 {
		return float64(float32(n) / float32(math.Pow10(int(scale)))), ok && max(n, -n) <= 1<<24 && scale <= 10
	}
	return float64(n) / math.Pow10(int(scale)), ok && max(n, -n) <= 1<<53 && scale <= 22
}

// FloatAsNumeric rounds a float to at most 18 significant digits, and drops the zeros that end a fraction.
func FloatAsNumeric(f float64, digits int) (Value, error) {
	var room [32]byte
	text := strconv.AppendFloat(room[:0], math.Abs(f), 'e', digits-1, 64)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return parseNumeric(strconv.FormatFloat(f, 'g', -1, 64), nil)
	}
	text[1] = text[0] // over the decimal point
	coefficient, _ := strconv.ParseInt(string(text[1:digits+1]), 10, 64)
	exponent, _ := strconv.Atoi(string(text[digits+2:]))
	scale := int32(digits - 1 - exponent)
	for ; scale > 0 && coefficient%10 == 0; scale-- {
		coefficient /= 10
	}
	if f < 0 {
		coefficient = -coefficient
	}
	return SmallNumeric(coefficient, scale), nil
}

// SmallQuotient returns a / b rounded to a scale, if the work fits in 128 bits. b must not be zero.
func SmallQuotient(a, b *apd.Decimal, scale int32) (Value, bool) {
	const maxShift = int32(len(smallPowersOfTen) - 1)
	shift := scale + a.Exponent - b.Exponent
	// Of the digits to append, the coefficient takes as many as it has to while it is still one word.
	dividend, fits := SmallCoefficient(a, max(shift-maxShift, 0)-a.Exponent)
	if !fits || shift < 0 || !b.Coeff.IsInt64() {
		return Null, false
	}
	divisor := b.Coeff.Uint64()
	high, low := bits.Mul64(uint64(max(dividend, -dividend)), smallPowersOfTen[min(shift, maxShift)])
	low, carry := bits.Add64(low, divisor/2, 0)
	high += carry
	low, _ = bits.Div64(high%divisor, low, divisor)
	high /= divisor
	quotient := &apd.Decimal{Exponent: -scale, Negative: a.Negative != b.Negative && high|low != 0}
	if quotient.Coeff.SetUint64(low); high > 0 {
		var words [16]byte
		quotient.Coeff.SetBytes(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(words[:0], high), low))
	}
	return Value{Ref: quotient}, true
}
