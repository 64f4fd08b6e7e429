package pgtypes

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
	"strconv"
)

// A float32 is its mantissa, with a leading 1, over 2 to the power of unitExponent less its exponent.
const (
	mantissaBits = 23
	unitExponent = 127 + mantissaBits
	// deepestShift is that power for 0.0001, below which a float is written with an exponent.
	deepestShift = 37
)

// decimalPlaces holds, for each such power, the fewest decimal places whose step is no wider than the float's, and 5 to the power of that.
var decimalPlaces = func() (all [deepestShift + 1]struct {
	count uint
	fives uint64
}) {
	for shift := range all {
		for all[shift].fives = 1; all[shift].fives<<all[shift].count < 1<<shift; all[shift].count++ {
			all[shift].fives *= 5
		}
	}
	return all
}()

// spreadDigits is the inverse of joinDigits.
func spreadDigits(n uint64) uint64 {
	word := n/10000 | n%10000<<32
	high := word * 10486 >> 20 & 0x0000007f0000007f // a hundredth of each half
	word = high | (word-100*high)<<16
	high = word * 103 >> 10 & 0x000f000f000f000f // a tenth of each quarter
	return high | (word-10*high)<<8
}

// appendFloat32 is appendFloat for 32 bits. Where no exponent is written, all the arithmetic is exact in one
// word, and takes a fraction of strconv's time.
func appendFloat32(dst []byte, x float32) []byte {
	raw := math.Float32bits(x)
	magnitude, shift := math.Float32frombits(raw&math.MaxInt32), unitExponent-uint(raw>>mantissaBits&0xff)
	if raw == 0 {
		return append(dst, '0')
	} else if isPlain := magnitude > 1e-4 && magnitude < 1e6; !isPlain {
		return appendFloat(dst, float64(x), 32)
	}
	mantissa, places := uint64(raw&(1<<mantissaBits-1)|1<<mantissaBits), &decimalPlaces[shift]
	whole := mantissa >> shift
	isWhole := whole<<shift == mantissa
	if mantissa == 1<<mantissaBits && !isWhole {
		return appendFloat(dst, float64(x), 32) // its lower neighbour is nearer than its upper one
	}
	const longest = len("-999999.") + 16
	dst = append(slices.Grow(dst, longest), '-')[:len(dst)+int(raw>>31)]
	if whole < 10 {
		dst = append(dst, '0'+byte(whole))
	} else {
		dst = strconv.AppendUint(dst, whole, 10)
	}
	if isWhole {
		return dst
	}

	// In steps of the last place, the decimals that read back as x lie within less than ten. So at most one ends
	// in a zero, which is then the shortest. Otherwise the nearest is taken, or of two the even one.
	down, middle := shift+1-places.count, 2*mantissa*places.fives
	digits := (middle + 1<<(down-1) - 1 + middle>>down&1) >> down
	if round := (middle + places.fives) >> down / 10 * 10; round > (middle-places.fives)>>down {
		digits = round
	}
	fraction := (digits - whole*smallPowersOfTen[places.count]) * smallPowersOfTen[16-places.count]
	first, second := spreadDigits(fraction/1e8), spreadDigits(fraction%1e8)
	zeros := bits.LeadingZeros64(second) / 8
	zeros += bits.LeadingZeros64(first) / 8 & -(zeros >> 3)
	dst = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(append(dst, '.'), first|'0'*everyByte), second|'0'*everyByte)
	return dst[:len(dst)-zeros]
}

// formatInteger spares strconv's copy for numbers of up to 8 digits.
func formatInteger(dst []byte, v Value, _ *Env) []byte {
	if v.Int <= 0 || v.Int >= 1e8 {
		return strconv.AppendInt(dst, v.Int, 10)
	}
	digits := spreadDigits(uint64(v.Int))
	zeros := bits.TrailingZeros64(digits) / 8
	return binary.LittleEndian.AppendUint64(dst, (digits|'0'*everyByte)>>(8*zeros))[:len(dst)+8-zeros]
}
