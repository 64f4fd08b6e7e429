package pgtypes

import (
	"encoding/binary"
	"math"
	"unsafe"
)

const (
	everyByte = 0x0101010101010101
	// A plain element has one digit, a point and up to maxFraction digits, so that its digits fit 63 bits.
	maxFraction = 18
	// plainWindow bytes are looked at, both before and after an element's start.
	plainWindow = 24
)

// fractions describes each number of digits after the point.
var fractions = func() (all [maxFraction + 1]struct {
	// keep marks those digits in the three words before the comma, from the last word back.
	keep  [3]uint64
	power int64
	scale float64
}) {
	for digits, power := 0, int64(1); digits < len(all); digits, power = digits+1, power*10 {
		all[digits].power, all[digits].scale = power, 1/float64(power)
		for word := range all[digits].keep {
			all[digits].keep[word] = ^(^uint64(0) >> (8 * max(digits-8*word, 0)))
		}
	}
	return all
}()

func word(text []byte) uint64 { return binary.LittleEndian.Uint64(text) }

// bytesBeforeComma returns 8 if a word has none.
func bytesBeforeComma(word uint64) int {
	word ^= ',' * everyByte
	commas := (word - everyByte) &^ word & (0x80 * everyByte)
	return int((commas - 1) &^ commas >> 7 & everyByte * everyByte >> 56)
}

// joinDigits returns the number that 8 digits spell, by joining neighbours: single digits, pairs and fours.
func joinDigits(word uint64) int64 {
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(word * (10000<<32 + 1) >> 32)
}

// appendPlainElements reads numbers such as -0.0123, each with its comma, from a position in a vector's text, and
// returns where it stopped: at any other spelling, near either end, or where the rounding is in doubt.
// No branch depends on a sign or on the length of a usual number, which makes it several times faster than strconv.
func appendPlainElements(elements []float32, body string, at int) (_ []float32, end int) {
	text := unsafe.Slice(unsafe.StringData(body), len(body))
	for at >= plainWindow && at+plainWindow <= len(text) {
		ahead := (*[plainWindow]byte)(text[at:])
		length := bytesBeforeComma(word(ahead[:]))
		if length += bytesBeforeComma(word(ahead[8:])) & -(length >> 3); length == 16 {
			length += bytesBeforeComma(word(ahead[16:]))
		}
		head, digits := word(ahead[:]), length-2
		if byte(head) == ' ' {
			head, digits = head>>8, digits-1
		}
		negative := (uint64(byte(head)^'-') - 1) >> 63
		head, digits = head>>(8*negative&63), digits-int(negative)
		whole := byte(head) - '0'
		if whole > 9 || byte(head>>8) != '.' || uint(digits) > maxFraction {
			break
		}
		behind, fraction := (*[plainWindow]byte)(text[at+length-plainWindow:]), &fractions[digits]
		low, middle := (word(behind[16:])^'0'*everyByte)&fraction.keep[0], (word(behind[8:])^'0'*everyByte)&fraction.keep[1]
		mantissa, strays := int64(whole)*fraction.power+joinDigits(middle)*1e8+joinDigits(low), notDigits(low)|notDigits(middle)
		if digits > 16 {
			high := (word(behind[:]) ^ '0'*everyByte) & fraction.keep[2]
			mantissa, strays = mantissa+joinDigits(high)*1e16, strays|notDigits(high)
		}
		// The product is within three steps of the truth. That matters only near the middle between two float32s.
		const droppedBits, doubt = 29, 8
		product := float64(mantissa) * fraction.scale
		if strays != 0 || mantissa < 0 || math.Float64bits(product)&(1<<droppedBits-1)-(1<<(droppedBits-1)-doubt) <= 2*doubt {
			break
		}
		elements, at = append(elements, math.Float32frombits(math.Float32bits(float32(product))|uint32(negative)<<31)), at+length+1
	}
	return elements, at
}

// appendWholeElements is appendPlainElements for numbers of up to seven digits and nothing else, such as pixels and counts.
func appendWholeElements(elements []float32, body string, at int) (_ []float32, end int) {
	text := unsafe.Slice(unsafe.StringData(body), len(body))
	for at+8 <= len(text) {
		head := word(text[at:])
		length := bytesBeforeComma(head)
		digits := (head ^ '0'*everyByte) << (64 - 8*uint(length))
		if length == 0 || length == 8 || notDigits(digits) != 0 {
			break
		}
		elements, at = append(elements, float32(joinDigits(digits))), at+length+1
	}
	return elements, at
}

// notDigits is 0 if all bytes are below 10.
func notDigits(word uint64) uint64 { return (word + (0x80-10)*everyByte | word) & (0x80 * everyByte) }
