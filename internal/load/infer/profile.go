// Package infer finds the type that holds every value of a column of text, and reads cells as a type
// without changing their values.
package infer

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"lancegate/internal/load/textfile"
	"lancegate/internal/pgtypes"
)

// Example is a cell that a message can point at. The zero value is none.
type Example struct {
	File, Text string
	Line       int
}

func (e Example) exists() bool { return e.Line > 0 }

func (e Example) in(column string) string {
	return fmt.Sprintf("%s, %s: %.40q", e.File, textfile.Where(e.Line, column), e.Text)
}

// keep takes a cell as the example, unless there is one.
func (e *Example) keep(cell Example) {
	if !e.exists() {
		*e = cell
	}
}

// candidate is one way to read a column.
type candidate struct {
	fits   int
	misfit Example
}

func (c *candidate) note(fits bool, cell Example) {
	if fits {
		c.fits++
	} else {
		c.misfit.keep(cell)
	}
}

func (c *candidate) holds() bool { return c.fits > 0 && !c.misfit.exists() }

// numberProfile is what a column's numbers need.
type numberProfile struct {
	candidate
	needsFraction, needsNumeric, pastFloat, isUnbounded bool
	wholeDigits, scale                                  int
	// hasMark, hasPoints and hasSpaces say that some number has a decimal mark, or one of those between its thousands.
	hasMark, hasPoints, hasSpaces bool
}

func (p *numberProfile) add(n number) {
	if !n.isInteger() {
		p.needsFraction = true
	} else if len(n.whole) > 18 {
		_, err := strconv.ParseInt(n.plain, 10, 64)
		p.needsNumeric = p.needsNumeric || err != nil
	}
	p.pastFloat = p.pastFloat || !n.fitsFloat(64)
	p.isUnbounded = p.isUnbounded || n.isSpecial || n.hasExponent
	p.wholeDigits, p.scale = max(p.wholeDigits, len(n.whole)), max(p.scale, len(n.fraction))
	p.hasMark, p.hasPoints = p.hasMark || n.hasMark, p.hasPoints || n.group == "."
	p.hasSpaces = p.hasSpaces || n.group != "" && strings.TrimSpace(n.group) == ""
}

func (p *numberProfile) numberType() pgtypes.Type {
	const precision = 38 // the most that a decimal of 128 bits has
	switch {
	case !p.needsFraction && !p.needsNumeric:
		return pgtypes.Int8
	case !p.pastFloat && !p.needsNumeric, !p.pastFloat && p.needsFraction:
		return pgtypes.Float8
	case p.isUnbounded || p.wholeDigits+p.scale > precision:
		return pgtypes.Numeric
	}
	t, _ := pgtypes.Lookup("", "numeric", []int{precision, p.scale})
	return t
}

// Profile gathers what all the cells of one column allow. Its size does not grow with them.
type Profile struct {
	Name string
	// Type is the column's type. Unless it is given, Resolve infers it.
	Type pgtypes.Type
	// First is the first cell that is not NULL.
	First Example

	cells int
	// kinds has a bit for the Kind of each cell.
	kinds                  uint
	booleans, times, lists candidate
	list                   listProfile
	numbers                [3]numberProfile
	dates                  [3]candidate
	// twoNumbers and twoDates are cells that the marks, or the orders, read differently.
	twoNumbers, twoDates Example
	shortYear            Example
	withZone, withNoZone Example
	hasClock             bool

	mark  Mark
	order Order
}

// IsEmpty reports whether all cells were NULL.
func (p *Profile) IsEmpty() bool { return !p.First.exists() }

func (p *Profile) isInferred() bool { return p.Type == pgtypes.Type{} }

func isNumber(t pgtypes.Type) bool { return t.Info().Category == 'N' && !t.IsNamedOID() }

func isDated(t pgtypes.Type) bool {
	return t.Is(pgtypes.Date) || t.Is(pgtypes.Timestamp) || t.Is(pgtypes.Timestamptz)
}

// Add notes one cell.
func (p *Profile) Add(cell textfile.Cell, file string, line int) {
	if cell.Kind == textfile.Null {
		return
	}
	text := strings.TrimSpace(cell.Text)
	example := Example{File: file, Line: line, Text: text}
	if text == "" && cell.IsField() {
		return // NULL in any column but one of text
	}
	p.First.keep(example)
	p.cells, p.kinds = p.cells+1, p.kinds|1<<cell.Kind
	if !p.isInferred() {
		if isNumber(p.Type) && cell.Kind != textfile.Number {
			p.addNumber(textfile.Cell{Kind: textfile.Bare}, example)
		} else if isDated(p.Type) {
			p.addDate(true, example)
		}
		return
	}
	// Past this many cells, a candidate that most have failed is not worth a remark, and is no longer tried.
	const trial = 100
	isAlive := func(c *candidate) bool { return p.cells < trial || !c.misfit.exists() || 2*c.fits > p.cells }
	isText := cell.IsField() || cell.Kind == textfile.String
	p.booleans.note(cell.Kind != textfile.String && (strings.EqualFold(text, "true") || strings.EqualFold(text, "false")), example)
	if isAlive(&p.numbers[Point].candidate) || isAlive(&p.numbers[Comma].candidate) {
		p.addNumber(cell, example)
	}
	if isAlive(&p.dates[DayFirst]) || isAlive(&p.dates[MonthFirst]) {
		p.addDate(isText, example)
	}
	if isAlive(&p.times) {
		p.times.note(isText && timePattern.MatchString(text), example)
	}
	if isAlive(&p.lists) {
		p.lists.note((cell.IsField() || cell.Kind == textfile.Array) && p.list.add(text, cell.Kind == textfile.Array), example)
	}
}

func (p *Profile) addNumber(cell textfile.Cell, example Example) {
	var read [3]number
	var fits [3]bool
	if cell.IsField() || cell.Kind == textfile.Number {
		read[Point], fits[Point] = scanNumber(example.Text, Point)
		if read[Comma], fits[Comma] = read[Point], fits[Point]; cell.IsField() && strings.ContainsAny(example.Text, ".,") {
			read[Comma], fits[Comma] = scanNumber(example.Text, Comma)
		}
	}
	for mark := Point; mark <= Comma; mark++ {
		fits[mark] = fits[mark] && (!read[mark].isCode() || !p.isInferred())
		if p.numbers[mark].note(fits[mark], example); fits[mark] {
			p.numbers[mark].add(read[mark])
		}
	}
	if fits[Point] && fits[Comma] && read[Point].plain != read[Comma].plain {
		p.twoNumbers.keep(example)
	}
}

var utc = &pgtypes.Env{Zone: time.UTC}

func (p *Profile) addDate(isText bool, example Example) {
	m, ok := scanMoment(example.Text)
	if !ok && !p.isInferred() {
		return // the type's own parser has the last word
	}
	if ok = ok && isText && (!m.hasNanos || !p.isInferred()); ok && m.clock != "" {
		_, err := pgtypes.Timestamptz.Info().Parse("2000-01-01 "+m.clock+" "+m.zone, utc)
		ok, p.hasClock = err == nil, true
	}
	for order := DayFirst; order <= MonthFirst; order++ {
		p.dates[order].note(ok && m.dates[order] != "", example)
	}
	if !ok {
		return
	}
	if m.dates[DayFirst] != m.dates[MonthFirst] && m.dates[DayFirst] != "" && m.dates[MonthFirst] != "" {
		p.twoDates.keep(example)
	}
	if m.isShort {
		p.shortYear.keep(example)
	}
	if m.zone != "" {
		p.withZone.keep(example)
	} else {
		p.withNoZone.keep(example)
	}
}
