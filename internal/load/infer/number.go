package infer

import (
	"math"
	"strconv"
	"strings"

	"golang.org/x/text/width"
)

// Mark is the character between a number's whole part and its fraction.
type Mark uint8

// The marks. With either, the other one may separate thousands.
const (
	Point Mark = iota + 1
	Comma
)

// number is a spelling of a number, taken apart.
type number struct {
	// plain is the number as PostgreSQL reads it.
	plain           string
	whole, fraction string
	exponent        int
	// group is what separated the thousands, or empty.
	group                string
	hasMark, hasExponent bool
	// isSpecial marks NaN and the infinities.
	isSpecial bool
}

var (
	groupsWith = [...][]string{Point: {",", " ", "\u00a0", "\u202f", "'", "’"}, Comma: {".", " ", "\u00a0", "\u202f", "'", "’"}}
	marks      = [...]string{Point: ".", Comma: ","}
)

func cutDigits(text string) (digits, rest string) {
	n := 0
	for n < len(text) && text[n]-'0' < 10 {
		n++
	}
	return text[:n], text[n:]
}

func cutSign(text string) (sign, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[:1], text[1:]
	} else if rest, ok := strings.CutPrefix(text, "−"); ok {
		return "-", rest
	}
	return "", text
}

// scanNumber reads text that has no spaces around it.
func scanNumber(text string, mark Mark) (n number, ok bool) {
	if strings.IndexByte(text, "１"[0]) >= 0 { // all full-width characters start with that byte
		text = width.Narrow.String(text)
	}
	sign, rest := cutSign(text)
	if n.whole, rest = cutDigits(rest); n.whole == "" && (strings.EqualFold(rest, "inf") || strings.EqualFold(rest, "infinity") || strings.EqualFold(text, "nan")) {
		return number{plain: sign + rest, isSpecial: true}, true
	}
	if rest != "" && rest[:1] != marks[mark] && len(n.whole) >= 1 && len(n.whole) <= 3 && n.whole[0] != '0' {
		if rest, ok = n.cutGroups(rest, mark); !ok {
			return n, false
		}
	}
	if rest, n.hasMark = strings.CutPrefix(rest, marks[mark]); n.hasMark {
		n.fraction, rest = cutDigits(rest)
	}
	if n.hasExponent = rest != ""; n.hasExponent {
		exponent, err := strconv.ParseInt(rest[1:], 10, 14) // which keeps it within what a numeric holds
		if n.exponent = int(exponent); err != nil || rest[0]|0x20 != 'e' {
			return n, false
		}
	}
	if n.plain = text; n.group != "" || n.hasMark && mark == Comma || sign == "-" && text[0] != '-' {
		if n.plain = sign + n.whole; n.hasMark {
			n.plain += "." + n.fraction
		}
		n.plain += rest
	}
	return n, n.whole != "" || n.fraction != ""
}

// cutGroups adds groups of three digits to the whole part.
func (n *number) cutGroups(text string, mark Mark) (rest string, ok bool) {
	for _, group := range groupsWith[mark] {
		if !strings.HasPrefix(text, group) {
			continue
		}
		whole := []byte(n.whole)
		for strings.HasPrefix(text, group) {
			var digits string
			if digits, text = cutDigits(text[len(group):]); len(digits) != 3 {
				return "", false
			}
			whole = append(whole, digits...)
		}
		n.whole, n.group = string(whole), group
		break
	}
	return text, true
}

// isCode reports a spelling that says more than its number does, as with a postcode or a telephone number.
func (n number) isCode() bool {
	return len(n.whole) > 1 && n.whole[0] == '0' || n.plain[0] == '+' && n.isInteger()
}

func (n number) isInteger() bool { return !n.hasMark && !n.hasExponent && !n.isSpecial }

// significant returns the digits without zeros at either end, and the power of ten of the last.
func (n number) significant() (digits string, power int) {
	all := n.whole + n.fraction
	digits = strings.TrimRight(all, "0")
	return strings.TrimLeft(digits, "0"), n.exponent - len(n.fraction) + len(all) - len(digits)
}

// fitsFloat reports whether the nearest float of 32 or 64 bits gives back every digit that was written.
func (n number) fitsFloat(bits int) bool {
	safeDigits := 15
	if bits == 32 {
		safeDigits = 6
	}
	if n.isSpecial || !n.hasExponent && len(n.whole)+len(n.fraction) <= safeDigits {
		return true
	}
	if bits == 32 && !n.hasExponent && len(n.whole)+len(n.fraction) <= 14 && n.isNearFloat32() {
		return true
	}
	digits, _ := n.significant()
	f, err := strconv.ParseFloat(n.plain, bits)
	if err != nil || digits == "" || f == 0 {
		return digits == ""
	}
	var buffer [40]byte
	for _, precision := range []int{-1, len(digits) - 1} {
		printed, _, _ := strings.Cut(string(strconv.AppendFloat(buffer[:0], math.Abs(f), 'e', precision, bits)), "e")
		if printed[0] == digits[0] && printed[min(2, len(printed)):] == digits[1:] {
			return true
		}
	}
	// A float32 that was printed as a float64.
	wide, _ := strconv.ParseFloat(n.plain, 64)
	return bits == 32 && wide == f && n.fitsFloat(64)
}

// isNearFloat32 is the quick test for the items of vectors, whose digits a float64 holds with some to spare.
// It reports whether a float32 lies well within half a unit of the last digit.
func (n number) isNearFloat32() bool {
	var units float64
	for _, digits := range [2]string{n.whole, n.fraction} {
		for i := range len(digits) {
			units = 10*units + float64(digits[i]-'0')
		}
	}
	scale := math.Pow10(len(n.fraction))
	return math.Abs(float64(float32(units/scale))*scale-units) < 0.45
}

// integer returns a whole number's digits, however it was written.
func (n number) integer() (text string, ok bool) {
	const longest = 40
	if n.isInteger() {
		return n.plain, true
	}
	digits, power := n.significant()
	if n.isSpecial || digits != "" && (power < 0 || power > longest) {
		return "", false
	} else if digits == "" {
		return "0", true
	}
	sign, _ := cutSign(n.plain)
	return sign + digits + strings.Repeat("0", power), true
}
