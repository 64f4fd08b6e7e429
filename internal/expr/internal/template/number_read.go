package template

import (
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// numberReader gathers the sign and digits of a text. Each place of a template takes one character, whatever that is.
type numberReader struct {
	*Number
	rest, sign      string
	digits          []byte
	decimals, count int
	afterPoint      bool
}

// Parse is to_number.
func (n *Number) Parse(text string) (pgtypes.Value, error) {
	if n.isScientific {
		return pgtypes.Null, sqlerr.Unsupported(`"EEEE" not supported for input`)
	}
	r := numberReader{Number: n, rest: text}
	for _, node := range n.nodes {
		if r.rest == "" {
			break
		} else if node.isPlace() {
			r.readPlace(node.pattern == "9" || node.pattern == "0")
		} else if node.pattern != "RN" {
			r.readOther(node)
		} else if !r.readRoman() {
			return pgtypes.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "invalid Roman numeral")
		}
	}
	v, err := pgtypes.Numeric.Info().Parse(r.sign+string(r.digits), nil)
	if err != nil {
		return v, err
	} else if d := v.Numeric(); !d.IsZero() && d.NumDigits()+int64(d.Exponent) > int64(n.whole+n.shift) && !n.isRoman {
		return v, sqlerr.New(sqlerr.NumericValueOutOfRange, "numeric field overflow")
	} else if n.hasV {
		// PostgreSQL multiplies by a power of ten that has 16 significant digits.
		scale := int32(min(16+n.shift, 1000))
		return pgtypes.NumericOf(pgtypes.Coefficient(d, scale-int32(n.shift)), scale), nil
	}
	return v, nil
}

// takeSign reads one of some signs.
func (r *numberReader) takeSign(signs ...string) bool {
	sign, rest := cutAny(r.rest, signs...)
	if sign != "" {
		r.sign, r.rest = strings.Replace(sign, "<", "-", 1), rest
	}
	return sign != ""
}

// skipOrnament skips up to some characters that cannot be part of a number.
func (r *numberReader) skipOrnament(count int) {
	for ; count > 0 && r.rest != "" && !strings.Contains("0123456789.,+-", r.rest[:1]); count-- {
		_, r.rest = cutCharacter(r.rest)
	}
}

func (r *numberReader) readOther(node numberNode) {
	switch node.pattern {
	case "":
		for range node.text {
			_, r.rest = cutCharacter(r.rest)
		}
	case ",", "G":
		if !r.fill {
			r.rest = strings.TrimPrefix(r.rest, ",")
		}
	case "L":
		r.skipOrnament(1)
	case "TH":
		if !r.isRoman && !r.hasPoint {
			r.skipOrnament(2)
		}
	case "MI", "PL", "SG":
		if taken := node.pattern != "PL" && r.takeSign("-") || node.pattern != "MI" && r.takeSign("+"); !taken {
			r.skipOrnament(1)
		}
	}
}

func (r *numberReader) readPlace(isDigitPlace bool) {
	if r.rest = strings.TrimPrefix(r.rest, " "); r.sign == "" && isDigitPlace && r.count == 0 {
		if !r.takeSign("-", "+") && r.hasBrackets {
			r.takeSign("<")
		}
	}
	if r.rest == "" {
		return
	}
	c := r.rest[0]
	if r.rest = r.rest[1:]; isDigit(c) && r.afterPoint && r.decimals == r.fraction {
		return
	}
	isTaken := r.take(c)
	switch {
	case r.sign != "" || r.count == 0:
	case r.hasS && isTaken:
		r.takeSign("-", "+")
	case !r.hasS && !isTaken && (r.hasPlus || r.hasMinus) && (c == '-' || c == '+'):
		r.sign = string(c)
	}
}

// take adds a digit or the first point.
func (r *numberReader) take(c byte) bool {
	switch {
	case isDigit(c) && r.afterPoint:
		r.count, r.decimals = r.count+1, r.decimals+1
	case isDigit(c):
		r.count++
	case c == '.' && r.hasPoint && !r.afterPoint:
		r.afterPoint = true
	default:
		return false
	}
	r.digits = append(r.digits, c)
	return true
}

// readRoman accepts only the standard form of a numeral.
func (r *numberReader) readRoman() bool {
	const longest = len("MMMDCCCLXXXVIII")
	text := strings.TrimLeft(r.rest, " \t\n\v\f\r")
	length := min(len(text)-len(strings.TrimLeft(text, "IVXLCDMivxlcdm")), longest)
	numeral, worth := strings.ToUpper(text[:length]), int64(0)
	rest := numeral
	for _, digit := range romanDigits {
		for ; strings.HasPrefix(rest, digit.letters); rest = rest[len(digit.letters):] {
			worth += digit.worth
		}
	}
	r.rest, r.digits = text[length:], pgtypes.Int8.Info().AppendText(r.digits, pgtypes.Value{Int: worth}, nil)
	return worth > 0 && worth <= maxRoman && roman(worth) == numeral
}
