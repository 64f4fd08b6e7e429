package pgtypes

import (
	"math"
	"math/bits"
	"strings"
)

// maxPlainDigits fit 64 bits, and their power of ten is exact in a float64.
const maxPlainDigits = 19

var wholePowersOfTen, floatPowersOfTen = func() (whole [maxPlainDigits + 1]uint64, floats [maxPlainDigits + 1]float64) {
	for i, power := 0, uint64(1); i < len(whole); i, power = i+1, power*10 {
		whole[i], floats[i] = power, float64(power)
	}
	return whole, floats
}()

// leadingDigits returns the number that the digits at the start of 8 bytes spell, and how many they are.
func leadingDigits(text string) (value uint64, count int) {
	const everyByte = 0x0101010101010101
	_ = text[7]
	word := uint64(text[0]) | uint64(text[1])<<8 | uint64(text[2])<<16 | uint64(text[3])<<24 |
		uint64(text[4])<<32 | uint64(text[5])<<40 | uint64(text[6])<<48 | uint64(text[7])<<56
	word ^= '0' * everyByte
	count = bits.TrailingZeros64((word+(0x80-10)*everyByte|word)&(0x80*everyByte)) / 8
	// The last digit moves to the top. Then neighbours are joined: single digits, pairs and fours.
	word <<= 64 - 8*uint(count)
	word = (word*10 + word>>8) & 0x00ff00ff00ff00ff
	word = (word*100 + word>>16) & 0x0000ffff0000ffff
	return (word*10000 + word>>32) & math.MaxUint32, count
}

// plainElement reads a number such as -0.0123 and the comma after it, in a third of the time that strconv takes.
// It returns a size of 0 for any other spelling, near the end of the text, and where the rounding is in doubt.
func plainElement(text string) (x float32, size int) {
	const window = 48
	if len(text) < window {
		return 0, 0
	}
	// Finding the end first lets the processor start on the next element before this one is done.
	comma := strings.IndexByte(text[:window], ',')
	at, negative := 0, 0
	if text[0] == ' ' {
		at = 1
	}
	if text[at] == '-' {
		negative = 1
	}
	at += negative
	var mantissa uint64
	start := at
	for ; text[at]-'0' < 10 && at-start < 8; at++ {
		mantissa = mantissa*10 + uint64(text[at]-'0')
	}
	digits, scale := at-start, 0
	if digits == 0 {
		return 0, 0
	} else if mantissa == 0 {
		digits = 0
	}
	if text[at] == '.' {
		// The second step finds nothing after a short first one, which costs less than a branch that goes either way.
		first, firstCount := leadingDigits(text[at+1:])
		second, secondCount := leadingDigits(text[at+1+firstCount:])
		mantissa, scale = (mantissa*wholePowersOfTen[firstCount]+first)*wholePowersOfTen[secondCount]+second, firstCount+secondCount
		for at += 1 + scale; text[at]-'0' < 10 && scale < maxPlainDigits; at, scale = at+1, scale+1 {
			mantissa = mantissa*10 + uint64(text[at]-'0')
		}
	}
	if at != comma || digits+scale > maxPlainDigits || mantissa > math.MaxInt64 {
		return 0, 0
	}
	// The quotient is within two steps of the truth. That matters only near the middle between two float32s.
	const droppedBits, doubt = 29, 4
	quotient := float64(int64(mantissa)) / floatPowersOfTen[scale]
	if math.Float64bits(quotient)&(1<<droppedBits-1)-(1<<(droppedBits-1)-doubt) <= 2*doubt {
		return 0, 0
	}
	return math.Float32frombits(math.Float32bits(float32(quotient)) | uint32(negative)<<31), comma + 1
}
