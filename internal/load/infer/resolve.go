package infer

import (
	"cmp"
	"time"

	"lancegate/internal/load/textfile"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// Options settles what cells leave open. A zero Mark or Order means to find out.
type Options struct {
	Mark  Mark
	Order Order
	// Zone is that of times which name none. If nil, it is UTC, and a column that mixes both kinds is text.
	Zone *time.Location
	// Round lets a value lose the digits that its column cannot hold.
	Round bool
}

// Delimiters says which were used in the files. They tell something of the writer's decimal mark.
type Delimiters struct{ Comma, Semicolon bool }

// resolver holds what the columns say together.
type resolver struct {
	Options
	delimiters Delimiters
	// provenMarks and provenOrders are set for each that is the only reading of some column.
	provenMarks, provenOrders [3]bool
	notify                    func(*sqlerr.Error)
}

// Resolve gives each column its type and spellings, or reports the first cell that has two meanings.
func Resolve(columns []*Profile, options Options, delimiters Delimiters, notify func(*sqlerr.Error)) error {
	r := resolver{Options: options, delimiters: delimiters, notify: notify}
	for _, p := range columns {
		for i := 1; i <= 2; i++ {
			r.provenMarks[i] = r.provenMarks[i] || p.numbers[i].holds() && p.numbers[i].hasMark && !p.numbers[3-i].holds()
			r.provenOrders[i] = r.provenOrders[i] || p.dates[i].holds() && !p.dates[3-i].holds() && !p.shortYear.exists()
		}
	}
	for _, p := range columns {
		var err error
		if p.mark, err = r.markOf(p); err != nil {
			return err
		}
		if p.order, err = r.orderOf(p); err != nil {
			return err
		}
		if p.isInferred() {
			p.Type = r.typeOf(p)
		}
	}
	return nil
}

func (r *resolver) markOf(p *Profile) (Mark, error) {
	point, comma := &p.numbers[Point], &p.numbers[Comma]
	// Only a file with semicolons is expected to have decimal commas.
	usesComma := r.delimiters.Semicolon && r.provenMarks[Comma] && !r.provenMarks[Point]
	doubt := p.twoNumbers
	switch {
	case r.Mark != 0:
		return r.Mark, nil
	case !comma.holds():
		if !p.isInferred() && comma.fits > point.fits {
			return Comma, nil // so that the error is about the cell that is wrong
		}
		return Point, nil
	case !point.holds():
		// Between commas, "1,2" is as likely to be a list.
		if doubt = point.misfit; !r.delimiters.Comma || !comma.hasMark || comma.hasPoints || comma.hasSpaces || !p.isInferred() {
			return Comma, nil
		}
	case !doubt.exists():
		return Point, nil
	case usesComma:
		return Comma, nil
	case !r.provenMarks[Comma] && (r.provenMarks[Point] || !comma.hasMark && !r.delimiters.Semicolon):
		return Point, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidTextRepresentation, "%s depends on the decimal mark, which the file leaves open", doubt.in(p.Name)).
		WithHint("Pass --decimal point or --decimal comma.")
}

func (r *resolver) orderOf(p *Profile) (Order, error) {
	day, month := &p.dates[DayFirst], &p.dates[MonthFirst]
	switch {
	case r.Order != 0:
		return r.Order, nil
	case p.shortYear.exists() && p.isInferred():
		return DayFirst, nil // the column stays text
	case p.shortYear.exists():
		return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s has a year of two digits", p.shortYear.in(p.Name)).WithHint(shortYearHint)
	case !day.holds() || !month.holds() || !p.twoDates.exists():
		if month.fits > day.fits {
			return MonthFirst, nil
		}
		return DayFirst, nil
	case r.provenOrders[DayFirst] && !r.provenOrders[MonthFirst]:
		return DayFirst, nil
	case r.provenOrders[MonthFirst] && !r.provenOrders[DayFirst]:
		return MonthFirst, nil
	}
	return 0, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%s could have the day or the month first", p.twoDates.in(p.Name)).
		WithHint("Pass --date-order dmy or --date-order mdy.")
}

const shortYearHint = "If the year comes last and lies from 1970 to 2069, pass --date-order dmy or --date-order mdy."

func (r *resolver) typeOf(p *Profile) pgtypes.Type {
	numbers := &p.numbers[p.mark]
	switch {
	case p.booleans.holds():
		return pgtypes.Bool
	case numbers.holds() && !numbers.hasMark && r.Mark == 0 && (numbers.hasSpaces || numbers.hasPoints && !r.provenMarks[Comma]):
		// Telephone numbers and addresses are also written in groups of three.
		r.remark("Pass --decimal point or --decimal comma to read them as numbers.", "column %q is text, though its digits could be in groups of thousands", p.Name)
		return pgtypes.Text
	case numbers.holds() && numbers.wholeDigits+numbers.scale > 0:
		if p.mark == Comma && numbers.hasMark && r.Mark == 0 && !r.delimiters.Semicolon {
			r.remark("To keep it as text, pass --decimal point.", "column %q is read with decimal commas", p.Name)
		}
		return numbers.numberType()
	case p.dates[p.order].holds():
		return r.dateType(p)
	case p.times.holds():
		return pgtypes.Time
	case p.lists.holds() && (p.list.kinds != 0 || p.kinds == 1<<textfile.Array):
		t := p.list.listType()
		if t.IsVector() && p.list.Rounded {
			r.notify(RoundedVector(p.Name))
		}
		return t
	case p.kinds&(1<<textfile.Array|1<<textfile.Object) != 0:
		return pgtypes.JSONB
	}
	r.explainText(p)
	return pgtypes.Text
}

// RoundedVector is the notice for a column whose numbers have more digits than a vector keeps.
func RoundedVector(column string) *sqlerr.Error {
	return sqlerr.New(sqlerr.SuccessfulCompletion, "column %q is a vector, so its numbers are rounded to float32", column).
		WithHint("To keep every digit, pass --type '%s=float8[]'.", column)
}

func (r *resolver) dateType(p *Profile) pgtypes.Type {
	switch {
	case p.shortYear.exists() && r.Order == 0:
		r.remark(shortYearHint, "%s could be a date with a year of two digits; the column is text", p.shortYear.in(p.Name))
		return pgtypes.Text
	case p.withZone.exists() && p.withNoZone.exists() && r.Zone == nil:
		r.remark("Give its zone with --time-zone.", "%s has no time zone, as others do; the column is text", p.withNoZone.in(p.Name))
		return pgtypes.Text
	case p.withZone.exists(), p.hasClock && r.Zone != nil:
		return pgtypes.Timestamptz
	case p.hasClock:
		return pgtypes.Timestamp
	}
	return pgtypes.Date
}

// explainText points at the cell that kept a column from the type that most of its cells have.
func (r *resolver) explainText(p *Profile) {
	best, name := &p.numbers[p.mark].candidate, "number"
	if other := &p.numbers[3-p.mark].candidate; other.fits > best.fits && r.Mark == 0 {
		best = other
	}
	for i, c := range []*candidate{&p.booleans, &p.dates[p.order], &p.times, &p.lists} {
		if c.fits > best.fits {
			best, name = c, []string{"boolean", "date", "time", "list of numbers"}[i]
		}
	}
	if n, ok := scanNumber(best.misfit.Text, Point); ok && n.isCode() || !best.misfit.exists() || 2*best.fits < p.cells {
		return
	}
	if m, ok := scanMoment(best.misfit.Text); ok && m.hasNanos {
		r.remark("To drop them, pass --round and a --type.", "%s has nanoseconds, so the column is text", best.misfit.in(p.Name))
		return
	}
	hint := "If it means no value, pass it to --null. To insist on a type, pass --type."
	if best.misfit == p.First {
		hint += " To skip a row of units, pass --data-line."
	}
	r.remark(hint, "%s is not a %s like the others, so the column is text", best.misfit.in(p.Name), name)
}

func (r *resolver) remark(hint, format string, args ...any) {
	r.notify(sqlerr.New(sqlerr.SuccessfulCompletion, format, args...).WithHint("%s", hint))
}

// Converter returns the reader of a resolved column's cells.
func (p *Profile) Converter(options Options) *Converter {
	options.Mark, options.Order = cmp.Or(p.mark, options.Mark), cmp.Or(p.order, options.Order)
	return NewConverter(p.Type, options)
}
