package template

import (
	"bytes"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// FormatNumeric is to_char of a numeric or an integer.
func (n *Number) FormatNumeric(d *apd.Decimal) (string, error) {
	switch isFinite := d.Form == apd.Finite; {
	case n.isRoman && isFinite:
		whole, _ := pgtypes.Coefficient(d, 0).Float64()
		return n.formatRoman(whole), nil
	case n.isRoman:
		return n.formatRoman(0), nil
	case n.isScientific && isFinite:
		return n.scientific(d), nil
	case n.isScientific:
		return n.scientificOverflow(), nil
	case !isFinite:
		return n.layOut(d.String(), n.fraction)
	}
	scale := int32(min(n.fraction, pgtypes.MaxScale))
	rounded, err := pgtypes.CheckNumeric(pgtypes.NumericOf(pgtypes.Coefficient(d, scale+int32(n.shift)), scale))
	if err != nil {
		return "", err
	}
	return n.layOut(rounded.Numeric().Text('f'), n.fraction)
}

// FormatFloat is to_char of a float of 32 or 64 bits. It writes no more decimals than the type is sure of.
func (n *Number) FormatFloat(f float64, bits int) (string, error) {
	sureDigits := 15
	if f *= math.Pow10(n.shift); bits == 32 {
		f, sureDigits = float64(float32(f)), 6
	}
	switch isFinite := !math.IsInf(f, 0) && !math.IsNaN(f); {
	case n.isRoman:
		return n.formatRoman(math.RoundToEven(f)), nil
	case n.isScientific && isFinite:
		return fmt.Sprintf("% .*e", min(n.fraction, 350), f), nil
	case n.isScientific:
		return n.scientificOverflow(), nil
	}
	text := func(f float64, decimals int) string {
		return strings.TrimPrefix(strings.Replace(strconv.FormatFloat(f, 'f', decimals, 64), "Inf", "Infinity", 1), "+")
	}
	decimals := max(min(n.fraction, sureDigits-len(text(math.Abs(f), 0))), 0)
	return n.layOut(text(f, decimals), decimals)
}

// IsScientific reports whether the template ends in EEEE.
func (n *Number) IsScientific() bool { return n.isScientific }

// Shift returns the power of ten by which a V multiplies.
func (n *Number) Shift() int { return n.shift }

func (n *Number) scientific(d *apd.Decimal) string {
	exponent, scale := int32(0), int32(min(n.fraction, pgtypes.MaxScale))
	if !d.IsZero() {
		exponent = int32(d.NumDigits()) + d.Exponent - 1
	}
	mantissa := pgtypes.Coefficient(d, scale-exponent)
	sign := " "
	if mantissa.Sign() < 0 {
		sign = "-"
	}
	return fmt.Sprintf("%s%se%+03d", sign, pgtypes.NumericOf(new(big.Int).Abs(mantissa), scale).Numeric().Text('f'), exponent)
}

func (n *Number) scientificOverflow() string {
	return " " + strings.Repeat("#", n.whole) + "." + strings.Repeat("#", n.fraction+4)
}

func (n *Number) formatRoman(whole float64) string {
	const width = 15
	numeral := strings.Repeat("#", width)
	if whole >= 1 && whole <= maxRoman {
		numeral = roman(int64(whole))
	}
	w := numberWriter{Number: n}
	for _, node := range n.nodes {
		if node.pattern == "RN" {
			w.pad(strings.Repeat(" ", width-len(numeral)))
			w.text = append(w.text, inCaseOf(node.text, numeral)...)
		} else if !node.isPlace() {
			w.writeOther(node)
		}
	}
	return string(w.text)
}

// numberWriter fills the places of a template with digits.
type numberWriter struct {
	*Number
	text []byte
	// digits has no sign, and next indexes it. blanks counts the places before the first digit.
	digits       string
	next, blanks int
	decimals     int
	// lastKept is where FM stops writing digits, or -1.
	lastKept int
	// place counts the places written, and closingPlace is the one after which a sign or bracket goes.
	place, closingPlace int
	sign                byte
	// isSignDue is set until the sign that goes before the digits is written.
	isSignDue, isSignLast, inBrackets bool
	// afterDigit says that the last place held a digit, so that a group separator may follow.
	afterDigit bool
}

// layOut writes a number that is already rounded to some decimals. One that is too long becomes hash signs.
func (n *Number) layOut(number string, decimals int) (string, error) {
	w := numberWriter{Number: n, sign: '+', decimals: decimals}
	if w.digits = strings.TrimPrefix(number, "-"); w.digits != number {
		w.sign = '-'
	}
	whole, _, _ := strings.Cut(w.digits, ".")
	places := n.whole + n.shift
	if w.blanks = max(places-len(whole), 0); len(whole) > places {
		w.digits = strings.Repeat("#", places) + "." + strings.Repeat("#", decimals)
	}
	w.plan(places)
	for _, node := range n.nodes {
		switch {
		case node.isPlace():
			w.writePlace(node.pattern == "0")
		case node.pattern != "TH":
			w.writeOther(node)
		case w.digits[0] == '#' || w.sign == '-' || n.hasPoint:
		case !isDigit(w.digits[len(w.digits)-1]):
			return "", sqlerr.New(sqlerr.InvalidTextRepresentation, "%q is not a number", w.digits)
		default:
			w.text = append(w.text, ordinal([]byte(w.digits), node.text)...)
		}
	}
	text, _, _ := bytes.Cut(w.text, []byte{0})
	return string(text), nil
}

func (w *numberWriter) plan(places int) {
	isBare := w.sign == '+' && w.fill
	w.isSignDue = !w.hasMinus && (w.hasPlus || w.hasS || !isBare)
	w.inBrackets = w.hasBrackets && (w.hasPlus || w.hasMinus || !isBare)
	w.isSignLast = w.hasS && (!w.isSBeforePoint || w.wholeBeforeS == places)
	if w.closingPlace = places + w.decimals - 2; w.isSignDue || w.blanks > 0 {
		w.closingPlace++
	}
	if w.hasPoint {
		w.closingPlace++
	}
	if w.lastKept = -1; w.fill && w.hasPoint && strings.Contains(w.digits, ".") {
		w.lastKept = max(len(strings.TrimRight(w.digits, "0"))-1, min(w.lastZero-w.blanks, len(w.digits)-1))
	}
}

func (w *numberWriter) pad(spaces string) {
	if !w.fill {
		w.text = append(w.text, spaces...)
	}
}

func (w *numberWriter) writeOther(node numberNode) {
	switch {
	case node.pattern == "":
		w.text = append(w.text, node.text...)
	case node.pattern == "L":
		w.text = append(w.text, ' ')
	case (node.pattern == "," || node.pattern == "G") && w.afterDigit:
		w.text = append(w.text, ',')
	case node.pattern == "SG", node.pattern == "MI" && w.sign == '-', node.pattern == "PL" && w.sign == '+':
		w.text = append(w.text, w.sign)
	case node.pattern == ",", node.pattern == "G", node.pattern == "MI", node.pattern == "PL":
		w.pad(" ")
	}
}

func (w *numberWriter) writePlace(isZero bool) {
	// The zero of 0.5 is left out, unless FM leaves nothing after the point.
	isLoneZero := !w.padsZeros && w.next == 0 && w.digits[0] == '0' && w.decimals != 0
	endsAtPoint := w.lastKept >= 0 && w.digits[w.lastKept] == '.'
	isPadded := w.padsZeros && w.place >= w.firstZero
	if w.isSignDue && (w.place >= w.blanks || isPadded) && (!isLoneZero || endsAtPoint) {
		w.writeLeadingSign()
	}
	switch w.afterDigit = false; {
	case w.place >= w.blanks:
		w.writeDigit(isZero, isLoneZero, endsAtPoint)
	case isPadded:
		w.text, w.afterDigit = append(w.text, '0'), true
	default:
		w.pad(" ")
	}
	if w.place == w.closingPlace && w.next != w.lastKept {
		if w.inBrackets && !w.isSignDue {
			w.writeBracket('>')
		} else if w.isSignLast {
			w.text = append(w.text, w.sign)
		}
	}
	w.place++
}

// writeDigit writes a zero byte once the digits have run out, which ends the result.
func (w *numberWriter) writeDigit(isZero, isLoneZero, endsAtPoint bool) {
	var digit byte
	if w.next < len(w.digits) {
		digit = w.digits[w.next]
	}
	switch {
	case digit == '.':
		w.text = append(w.text, '.')
	case w.lastKept >= 0 && w.next > w.lastKept && !isZero:
	case isLoneZero && endsAtPoint:
		w.text = append(w.text, '0')
	case isLoneZero:
		w.pad(" ")
	default:
		w.text, w.afterDigit = append(w.text, digit), true
	}
	w.next = min(w.next+1, len(w.digits))
}

func (w *numberWriter) writeLeadingSign() {
	switch {
	case w.isSignLast:
		return
	case w.inBrackets:
		w.writeBracket('<')
	case w.hasS || w.sign == '-':
		w.text = append(w.text, w.sign)
	default:
		w.pad(" ")
	}
	w.isSignDue = false
}

func (w *numberWriter) writeBracket(bracket byte) {
	if w.sign == '+' {
		bracket = ' '
	}
	w.text = append(w.text, bracket)
}
