package template

import (
	"slices"
	"strings"

	"lancegate/internal/sqlerr"
)

// numberNode is a pattern in upper case with its spelling, or else literal text.
type numberNode struct{ pattern, text string }

// Number is a template for numbers. It is safe for concurrent use.
type Number struct {
	nodes []numberNode
	// whole and fraction count the digits on each side of the point, and shift those after a V.
	whole, fraction, shift int
	// Leading zeros are written from the place firstZero on, and FM keeps trailing ones up to lastZero.
	padsZeros           bool
	firstZero, lastZero int
	// An S is written next to the digits. wholeBeforeS counts the digits before one that is left of the point.
	hasS, isSBeforePoint bool
	wholeBeforeS         int

	hasPoint, fill, blank, hasV, hasMinus, hasPlus, hasBrackets, isRoman, isScientific bool
}

var numberPatterns = strings.Fields(`, . 0 9 B C D EEEE FM G L MI PL PR RN SG SP S TH V b c d eeee fm g l mi pl pr rn sg sp s th v`)

// NewNumber reads a template. What is no pattern is literal text.
func NewNumber(template string) (*Number, error) {
	if err := checkLength(template); err != nil {
		return nil, err
	}
	n := new(Number)
	for template != "" {
		var node numberNode
		if node.text, template = cutAny(template, numberPatterns...); node.text == "" {
			node.text, template, _ = cutLiteral(template)
		} else if node.pattern = strings.ToUpper(node.text); n.conflictsWith(node.pattern) {
			return nil, sqlerr.New(sqlerr.SyntaxError, "%q cannot follow the patterns before it in a number's template", node.text)
		} else if n.add(node.pattern); n.isRoman && (n.padsZeros || n.hasPoint || n.blank || n.hasV || n.hasS || n.hasOtherSign() || n.isScientific) {
			return nil, sqlerr.New(sqlerr.SyntaxError, `"RN" goes only with "FM" in a number's template`)
		}
		n.nodes = append(n.nodes, node)
	}
	return n, nil
}

func (n *Number) hasOtherSign() bool { return n.hasMinus || n.hasPlus || n.hasBrackets }

func (n *Number) conflictsWith(pattern string) bool {
	var rivals []bool
	switch pattern {
	case "9", "0":
		rivals = []bool{n.hasBrackets}
	case ".", "D":
		rivals = []bool{n.hasPoint, n.hasV}
	case "V":
		rivals = []bool{n.hasPoint}
	case "S":
		rivals = []bool{n.hasS, n.hasOtherSign()}
	case "MI", "PL", "SG":
		rivals = []bool{n.hasS}
	case "PR":
		rivals = []bool{n.hasS, n.hasMinus, n.hasPlus}
	case "RN":
		rivals = []bool{n.isRoman}
	case "EEEE":
		rivals = []bool{n.blank, n.fill, n.hasS, n.hasOtherSign(), n.isRoman, n.hasV}
	}
	return n.isScientific || slices.Contains(rivals, true)
}

func (n *Number) add(pattern string) {
	switch pattern {
	case "9", "0":
		n.addDigit(pattern == "0")
	case "B":
		n.blank = n.blank || n.whole+n.fraction == 0
	case ".", "D":
		n.hasPoint = true
	case "FM":
		n.fill = true
	case "S":
		n.hasS, n.isSBeforePoint, n.wholeBeforeS = true, !n.hasPoint, n.whole
	case "MI":
		n.hasMinus = true
	case "PL":
		n.hasPlus = true
	case "SG":
		n.hasMinus, n.hasPlus = true, true
	case "PR":
		n.hasBrackets = true
	case "RN":
		n.isRoman = true
	case "V":
		n.hasV = true
	case "EEEE":
		n.isScientific = true
	}
}

func (n *Number) addDigit(isZero bool) {
	if isZero && !n.padsZeros && !n.hasPoint {
		n.padsZeros, n.firstZero = true, n.whole
	}
	switch {
	case n.hasV && !isZero:
		n.shift++
	case n.hasPoint:
		n.fraction++
	default:
		n.whole++
	}
	if isZero {
		n.lastZero = n.whole + n.fraction
	}
}

func (node numberNode) isPlace() bool {
	return node.pattern == "9" || node.pattern == "0" || node.pattern == "." || node.pattern == "D"
}
