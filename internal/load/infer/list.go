package infer

import (
	"strings"

	"lancegate/internal/load/textfile"
	"lancegate/internal/pgtypes"
)

// embeddingSize is the length from which lists of floats are taken for embeddings, whose last digits
// mean nothing. Shorter ones, such as coordinates, become vectors only if no digit is lost.
const embeddingSize = 16

// Lists is what a column's lists of numbers have in common.
type Lists struct {
	// Irregular is set if lengths differ, or an item is NULL, not finite or not a number.
	Irregular bool
	// Rounded is set if float32 would lose a digit of some item.
	Rounded bool
	length  int
}

// AddLength notes one list.
func (l *Lists) AddLength(n int) {
	l.Irregular = l.Irregular || n == 0 || l.length != 0 && l.length != n
	l.length = n
}

// Vector returns the vector type that the lists have, if any.
func (l *Lists) Vector() (t pgtypes.Type, ok bool) {
	ok = !l.Irregular && l.length >= 2 && l.length <= pgtypes.MaxDimensions && (!l.Rounded || l.length >= embeddingSize)
	return pgtypes.Type{OID: pgtypes.Vector.OID, Mod: int32(l.length)}, ok
}

// numberItems returns the items of a list of numbers, with commas between them or, as NumPy prints it, spaces.
func numberItems(text string, into []string) (items []string, ok bool) {
	body, opened := strings.CutPrefix(text, "[")
	body, closed := strings.CutSuffix(body, "]")
	if !opened || !closed {
		return nil, false
	} else if !strings.Contains(body, ",") {
		return strings.Fields(body), true
	}
	for item := range strings.SplitSeq(body, ",") {
		into = append(into, strings.TrimSpace(item))
	}
	return into, true
}

// listProfile is what a column's lists hold.
type listProfile struct {
	Lists
	numbers numberProfile
	// kinds has a bit for the Kind of each item that is not NULL.
	kinds   uint
	scratch []string
}

// add reports whether the cell is a list. In delimited text, only one of numbers counts.
func (p *listProfile) add(text string, isJSON bool) bool {
	items, ok := numberItems(text, p.scratch[:0])
	if !ok {
		return false
	}
	p.scratch = items
	for _, item := range items {
		n, ok := scanNumber(item, Point)
		if !ok || n.isCode() {
			return isJSON && p.addMixed(text)
		}
		p.addNumber(n)
	}
	p.AddLength(len(items))
	return true
}

func (p *listProfile) addNumber(n number) {
	p.kinds |= 1 << textfile.Number
	if p.Irregular = p.Irregular || n.isSpecial; !p.Rounded && !n.fitsFloat(32) {
		p.Rounded = true
	}
	// A whole number is an id or a count, and one past float32's range cannot be rounded into it.
	if len(n.whole)+n.exponent > 7 && !n.fitsFloat(32) {
		p.Irregular = true
	}
	p.numbers.add(n)
}

func (p *listProfile) addMixed(text string) bool {
	items, ok := textfile.Items(text)
	p.Irregular = true
	for _, item := range items {
		if item.Kind == textfile.Number {
			n, isNumber := scanNumber(item.Text, Point)
			if ok = ok && isNumber; isNumber {
				p.addNumber(n)
			}
		} else if item.Kind != textfile.Null {
			p.kinds |= 1 << item.Kind
		}
	}
	return ok
}

func (p *listProfile) listType() pgtypes.Type {
	if vector, ok := p.Vector(); ok {
		return vector
	}
	var item pgtypes.Type
	switch p.kinds {
	case 1 << textfile.Number:
		item = p.numbers.numberType()
	case 1 << textfile.String:
		item = pgtypes.Text
	case 1 << textfile.Boolean:
		item = pgtypes.Bool
	default:
		return pgtypes.JSONB
	}
	array, _ := item.Array()
	return array
}
