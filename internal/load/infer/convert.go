package infer

import (
	"cmp"
	"encoding/json"
	"strings"
	"time"

	"lancegate/internal/load/textfile"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// Converter reads cells as one type. It refuses a value that the type would change, except that the
// floating-point types and vectors round fractions, as is their nature.
type Converter struct {
	to      pgtypes.Type
	info    *pgtypes.Info
	options Options
	env     *pgtypes.Env
	item    *Converter
}

// NewConverter reads a decimal point unless the options give a mark. With no order, it refuses a date that needs one.
func NewConverter(to pgtypes.Type, options Options) *Converter {
	options.Mark = cmp.Or(options.Mark, Point)
	c := &Converter{to: to, info: to.Info(), options: options, env: &pgtypes.Env{Zone: cmp.Or(options.Zone, time.UTC), Now: time.Now()}}
	if c.env.DayFirst = options.Order == DayFirst; to.IsArray() {
		options.Mark = Point
		c.item = NewConverter(to.Elem(), options)
	}
	return c
}

// Value reads one cell.
func (c *Converter) Value(cell textfile.Cell) (v pgtypes.Value, err error) {
	text := strings.TrimSpace(cell.Text)
	switch {
	case cell.Kind == textfile.Null:
		return pgtypes.Null, nil
	case c.info.Category == 'S':
		return c.to.Fit(pgtypes.Value{Text: cell.Text}, false)
	case cell.Kind == textfile.String && (c.to.Is(pgtypes.JSONB) || c.to.Is(pgtypes.JSON)):
		quoted, _ := json.Marshal(cell.Text) // any string can be encoded
		return c.info.Parse(string(quoted), c.env)
	case text == "":
		return pgtypes.Null, nil
	case isNumber(c.to):
		v, err = c.number(text, cell.Kind)
	case isDated(c.to):
		v, err = c.moment(text)
	case c.to.IsVector() && !strings.Contains(text, ","):
		v, err = c.info.Parse(withCommas(text), c.env)
	case c.to.IsArray() && text[0] == '[':
		return c.array(text, cell.Kind)
	default:
		v, err = c.to.ParseLiteral(text, c.env)
	}
	if err != nil || c.to.Mod < 0 {
		return v, err
	}
	fitted, err := c.to.Fit(v, false)
	if err == nil && !c.to.IsVector() && !c.options.Round && c.info.Comparator()(v, fitted) != 0 {
		return v, c.errChanged(text)
	}
	return fitted, err
}

func (c *Converter) errChanged(text string) error {
	return sqlerr.New(sqlerr.DataException, "%.40q would lose digits as %s", text, c.to).WithHint("Pass --round to allow that.")
}

func withCommas(text string) string {
	if items, ok := numberItems(text, nil); ok {
		return "[" + strings.Join(items, ",") + "]"
	}
	return text
}

func (c *Converter) number(text string, kind textfile.Kind) (pgtypes.Value, error) {
	mark := c.options.Mark
	if kind == textfile.Number {
		mark = Point
	}
	n, ok := scanNumber(text, mark)
	switch {
	case !ok:
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%.40q is not a number with %q as its decimal mark", text, marks[mark]).
			WithHint("If it means no value, pass it to --null. See also --decimal.")
	case c.to.Is(pgtypes.Numeric):
	case c.to.Is(pgtypes.Float8), c.to.Is(pgtypes.Float4):
		if n.isInteger() && !c.options.Round && !n.fitsFloat(8*int(c.info.Size)) {
			return pgtypes.Null, c.errChanged(text)
		}
	default:
		if whole, ok := n.integer(); ok {
			n.plain = whole
		}
	}
	return c.info.Parse(n.plain, c.env)
}

func (c *Converter) moment(text string) (pgtypes.Value, error) {
	m, ok := scanMoment(text)
	order := cmp.Or(c.options.Order, DayFirst)
	switch {
	case !ok:
		return c.otherMoment(text)
	case c.options.Order == 0 && (m.isShort || m.dates[DayFirst] != m.dates[MonthFirst]):
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%q needs the order of its day and month", text).WithHint("Pass --date-order dmy or --date-order mdy.")
	case m.dates[order] == "":
		return pgtypes.Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "%q is not a date with the %s first", text, []string{DayFirst: "day", MonthFirst: "month"}[order]).
			WithHint("All dates of a column must have one order, which --date-order can give.")
	case m.zone != "" && !c.to.Is(pgtypes.Timestamptz):
		return pgtypes.Null, sqlerr.New(sqlerr.DataException, "%q would lose its time zone as %s", text, c.to).WithHint("Load it into a column of type timestamptz.")
	case c.options.Round:
	case m.hasNanos:
		return pgtypes.Null, c.errChanged(text)
	case c.to.Is(pgtypes.Date) && m.clock != "":
		if clock, err := pgtypes.Time.Info().Parse(m.clock, c.env); err != nil || clock.Int != 0 {
			return pgtypes.Null, c.errChanged(text)
		}
	}
	return c.info.Parse(m.text(order), c.env)
}

// otherMoment leaves rarer spellings to PostgreSQL's rules, if they give one meaning.
func (c *Converter) otherMoment(text string) (pgtypes.Value, error) {
	v, err := c.info.Parse(text, c.env)
	if err != nil {
		return v, sqlerr.From(err).WithHint("If it means no value, pass it to --null. A spreadsheet's serial numbers must be saved as dates.")
	}
	other := *c.env
	other.DayFirst, other.Now = !other.DayFirst, other.Now.AddDate(1, 0, 0)
	if w, err := c.info.Parse(text, &other); err == nil && w.Int != v.Int {
		return v, sqlerr.New(sqlerr.InvalidDatetimeFormat, "%.40q could mean more than one date", text).WithHint("Write it as 2024-01-31.")
	}
	return v, nil
}

func (c *Converter) array(text string, kind textfile.Kind) (pgtypes.Value, error) {
	cells, ok := textfile.Items(text)
	if !ok && kind != textfile.Array {
		var items []string
		items, ok = numberItems(text, nil)
		cells, ok = nil, ok && isNumber(c.item.to)
		for _, item := range items {
			cells = append(cells, textfile.Cell{Text: item, Kind: textfile.Number})
		}
	}
	if !ok {
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidTextRepresentation, "%.40q is not a JSON array", text)
	}
	items := make([]pgtypes.Value, len(cells))
	for i, cell := range cells {
		var err error
		if items[i], err = c.item.Value(cell); err != nil {
			return pgtypes.Null, err
		}
	}
	return pgtypes.ArrayValue(items), nil
}
