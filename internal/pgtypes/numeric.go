package pgtypes

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/sqlerr"
)

// A numeric's exponent is minus its display scale, and never positive. These are PostgreSQL's limits.
const (
	maxWholeDigits = 131072
	MaxScale       = 16383
)

// The sign word of the binary form.
const (
	numericNegative = 0x4000
	numericNaN      = 0xc000
	numericInfinity = 0xd000
	numericMinusInf = 0xf000
)

// infinityScale means nothing, but is what PostgreSQL sends.
const infinityScale = 0x20

// NumericOf returns coefficient / 10^scale.
func NumericOf(coefficient *big.Int, scale int32) Value {
	if scale < 0 {
		coefficient, scale = new(big.Int).Mul(coefficient, PowerOfTen(-scale)), 0
	}
	return Value{Ref: apd.NewWithBigInt(new(apd.BigInt).SetMathBigInt(coefficient), -scale)}
}

// PowerOfTen returns 10^n for n >= 0.
func PowerOfTen(n int32) *big.Int {
	if int(n) < len(smallPowersOfTen) {
		return new(big.Int).SetUint64(smallPowersOfTen[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// Coefficient returns a finite numeric times 10^scale, rounded half away from zero.
func Coefficient(d *apd.Decimal, scale int32) *big.Int {
	n := d.Coeff.MathBigInt()
	if shift := scale + d.Exponent; shift > 0 {
		n.Mul(n, PowerOfTen(shift))
	} else if shift < 0 {
		n = DivideRounding(n, PowerOfTen(-shift))
	}
	if d.Negative {
		n.Neg(n)
	}
	return n
}

// DivideRounding returns a / b rounded half away from zero.
func DivideRounding(a, b *big.Int) *big.Int {
	quotient, remainder := new(big.Int).QuoRem(a, b, new(big.Int))
	if remainder.Lsh(remainder, 1).CmpAbs(b) >= 0 {
		quotient.Add(quotient, big.NewInt(int64(a.Sign()*b.Sign())))
	}
	return quotient
}

// CheckNumeric refuses a numeric beyond PostgreSQL's limits.
func CheckNumeric(v Value) (Value, error) {
	if d := v.Numeric(); d.NumDigits()+int64(d.Exponent) > maxWholeDigits || -d.Exponent > MaxScale {
		return Null, NumericOverflow()
	}
	return v, nil
}

// NumericOverflow is the error for a value that no numeric can hold.
func NumericOverflow() error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "value overflows numeric format")
}

func parseNumeric(text string, _ *Env) (Value, error) {
	sign, digits, base := splitRadix(strings.ToLower(strings.Trim(text, spaces)))
	switch {
	case base == 10 && digits == "nan" && sign == "":
		return Value{Ref: &apd.Decimal{Form: apd.NaN}}, nil
	case base == 10 && (digits == "inf" || digits == "infinity"):
		return Value{Ref: &apd.Decimal{Form: apd.Infinite, Negative: sign == "-"}}, nil
	case len(digits) > 2*(maxWholeDigits+MaxScale):
		return Null, NumericOverflow()
	}
	scale := 0
	if base == 10 {
		mantissa, power, hasPower := strings.Cut(digits, "e")
		whole, fraction, _ := strings.Cut(mantissa, ".")
		exponent, err := strconv.Atoi(power)
		if digits = whole + fraction; hasPower && errors.Is(err, strconv.ErrSyntax) || strings.ContainsAny(digits, "+-") {
			return Null, badSyntax("numeric", text)
		}
		if scale = len(fraction) - exponent; exponent > 2*maxWholeDigits || exponent < -MaxScale {
			return Null, NumericOverflow()
		}
	}
	if small, err := strconv.ParseInt(sign+digits, base, 64); err == nil && scale >= 0 && scale <= MaxScale {
		return Value{Ref: apd.New(small, int32(-scale))}, nil
	}
	coefficient, ok := new(big.Int).SetString(sign+digits, base)
	if !ok {
		return Null, badSyntax("numeric", text)
	}
	return CheckNumeric(NumericOf(coefficient, int32(scale)))
}

func compareNumerics(a, b Value) int {
	x, y := a.Numeric(), b.Numeric()
	if m, n, _, ok := SmallPair(x, y); ok {
		return cmp.Compare(m, n)
	} else if x.Form == apd.NaN || y.Form == apd.NaN {
		return cmp.Compare(BoolValue(x.Form == apd.NaN).Int, BoolValue(y.Form == apd.NaN).Int)
	}
	return x.Cmp(y)
}

func fitNumeric(v Value, mod int32, _ bool) (Value, error) {
	d := v.Numeric()
	precision, scale := Type{Mod: mod}.PrecisionAndScale()
	if d.Form == apd.NaN {
		return v, nil
	}
	if d.Form == apd.Finite {
		if n, ok := SmallCoefficient(d, scale); ok && d.Exponent != -scale {
			v = SmallNumeric(n, scale)
		} else if d.Exponent != -scale {
			v = NumericOf(Coefficient(d, scale), scale)
		}
		if d = v.Numeric(); d.IsZero() || d.NumDigits()+int64(d.Exponent) <= int64(precision-scale) {
			return v, nil
		}
	}
	return Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow").WithDetail(
		"A field with precision %d, scale %d must round to an absolute value less than 10^%d.", precision, scale, precision-scale)
}

// sendNumeric writes a count of base-10000 digits, the weight of the first, the sign, the scale and the digits.
func sendNumeric(dst []byte, v Value) []byte {
	d := v.Numeric()
	var sign, weight int
	scale := -d.Exponent
	var groups []uint16
	switch {
	case d.Form == apd.NaN:
		sign = numericNaN
	case d.Form == apd.Infinite && d.Negative:
		sign, scale = numericMinusInf, infinityScale
	case d.Form == apd.Infinite:
		sign, scale = numericInfinity, infinityScale
	case !d.IsZero():
		if d.Negative {
			sign = numericNegative
		}
		digits := d.Coeff.String() + "000"[:d.Exponent&3]
		digits = "000"[:-len(digits)&3] + digits
		weight = len(digits)/4 - int(3-d.Exponent)/4 - 1
		for ; strings.TrimLeft(digits, "0") != ""; digits = digits[4:] {
			group, _ := strconv.Atoi(digits[:4])
			groups = append(groups, uint16(group))
		}
	}
	for _, word := range append([]uint16{uint16(len(groups)), uint16(weight), uint16(sign), uint16(scale)}, groups...) {
		dst = binary.BigEndian.AppendUint16(dst, word)
	}
	return dst
}

func receiveNumeric(data []byte) (Value, error) {
	word := func(i int) uint16 { return binary.BigEndian.Uint16(data[2*i:]) }
	if len(data) < 8 || len(data) != 8+2*int(word(0)) || word(3) > MaxScale {
		return Null, badBinary("numeric")
	}
	digits := []byte("0")
	switch word(2) {
	case numericNaN:
		return parseNumeric("nan", nil)
	case numericInfinity, numericMinusInf:
		return Value{Ref: &apd.Decimal{Form: apd.Infinite, Negative: word(2) == numericMinusInf}}, nil
	case numericNegative:
		digits = []byte("-0")
	case 0:
	default:
		return Null, badBinary("numeric")
	}
	for i := range int(word(0)) {
		if word(4+i) > 9999 {
			return Null, badBinary("numeric")
		}
		digits = fmt.Appendf(digits, "%04d", word(4+i))
	}
	coefficient, _ := new(big.Int).SetString(string(digits), 10)
	exact, scale := NumericOf(coefficient, 4*(int32(word(0))-int32(int16(word(1)))-1)), int32(word(3))
	return CheckNumeric(NumericOf(Coefficient(exact.Numeric(), scale), scale))
}

var numericCodec = codec{
	parse:   parseNumeric,
	format:  formatNumeric,
	receive: receiveNumeric,
	send:    sendNumeric,
	compare: compareNumerics,
	fit:     fitNumeric,
}
