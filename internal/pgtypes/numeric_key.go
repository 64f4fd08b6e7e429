package pgtypes

import (
	"bytes"
	"strconv"

	"github.com/cockroachdb/apd/v3"
)

// The first byte of a numeric's key.
const (
	keyMinusInfinity = iota
	keyNegative
	keyZero
	keyPositive
	keyInfinity
	keyNaN
)

// appendNumericKey appends bytes that order as compareNumerics does. No key is a prefix of another.
func appendNumericKey(dst []byte, v Value) []byte {
	var (
		d      = v.Numeric()
		buffer [40]byte
		digits []byte
	)
	switch {
	case d.Form == apd.NaN:
		return append(dst, keyNaN)
	case d.Form == apd.Infinite && d.Negative:
		return append(dst, keyMinusInfinity)
	case d.Form == apd.Infinite:
		return append(dst, keyInfinity)
	case d.Coeff.IsUint64():
		digits = strconv.AppendUint(buffer[:0], d.Coeff.Uint64(), 10)
	default:
		digits = d.Coeff.Append(nil, 10)
	}
	return appendDigitsKey(dst, d.Negative, digits, int(d.Exponent))
}

// appendDigitsKey appends the key of digits times 10^exponent: the sign, the place of the first digit, the
// digits in pairs counted from 1, and a zero. All after the sign is inverted for a negative number.
func appendDigitsKey(dst []byte, negative bool, digits []byte, exponent int) []byte {
	if digits = bytes.TrimLeft(digits, "0"); len(digits) == 0 {
		return append(dst, keyZero)
	}
	sign, flip := byte(keyPositive), byte(0)
	if negative {
		sign, flip = keyNegative, 0xff
	}
	place := len(digits) + exponent + 1<<23
	dst = append(dst, sign, byte(place>>16)^flip, byte(place>>8)^flip, byte(place)^flip)
	digits = bytes.TrimRight(digits, "0")
	for i := 0; i < len(digits); i += 2 {
		pair := 1 + 10*(digits[i]-'0')
		if i+1 < len(digits) {
			pair += digits[i+1] - '0'
		}
		dst = append(dst, pair^flip)
	}
	return append(dst, flip)
}
