package program

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/explain"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// windows computes some windows. With sorts, the rows take the order of the last, as they do in PostgreSQL.
func (p *printer) windows(rows source, windows []plan.Window, sorts bool) source {
	before, after := &stage{printer: p}, &stage{printer: p}
	var (
		calls  []*expr.Node
		sorted []sortTerm
	)
	for _, w := range windows {
		partition, order := p.eachKey(before.computeAll(w.Partition)), before.sortTerms(w.Order)
		if sorts && len(partition)+len(order) > 0 {
			sorted = append(ascending(partition), order...)
		}
		frame := p.windowFrame(before, w, order)
		if w.Frame.Unit == "ROWS" && w.Frame.Exclude == "" || slices.Contains([]string{"row_number", "ntile", "lag", "lead"}, w.Call.Function.Name) {
			// These know nothing of peers, and take them in the order in which they come.
			if order = slices.Concat(order, rows.order); w.Call.Function.Window && w.Frame.Unit != "ROWS" {
				frame = ""
			}
		}
		over := " OVER (" + clause("PARTITION BY", partition) + clause("ORDER BY", order) + frame + ")"
		var result operand
		if w.Call.Function.Window {
			result = p.windowFunction(w.Call, before.computeAll(w.Call.Args), over)
		} else {
			result = p.aggregate(before, w.Call, nil, over)
		}
		p.columns[w.Call.Column.Index], calls = after.add(result), append(calls, w.Call.Column)
	}
	before.extend(&rows)
	after.extend(&rows)
	rows.order, rows.step = append(sorted, rows.order...), rows.step.then(func(child *explain.Node) *explain.Node {
		return explain.Blocking("WindowAgg", child.Rows, child).With("Functions", explain.Expressions(&p.frame, calls...))
	})
	return rows
}

func (p *printer) windowFunction(call plan.Aggregate, args []operand, over string) operand {
	name, t := call.Function.Name, call.Function.Result
	positive := func(o operand, code sqlerr.Code) operand {
		return p.pure(o.t, func(args []pgtypes.Value) (pgtypes.Value, error) {
			if !args[0].Null && args[0].Int <= 0 {
				return args[0], sqlerr.New(code, "argument of %s must be greater than zero", name)
			}
			return args[0], nil
		}, o)
	}
	switch {
	case len(args) == 0:
		return computed(t, "%s()%s", name, over)
	case name == "ntile":
		return computed(t, "CAST(ntile(%s)%s AS INTEGER)", positive(args[0], sqlerr.InvalidArgumentForNtile), over)
	case name == "nth_value":
		args[1] = positive(args[1], sqlerr.InvalidArgumentForNthValue)
	case len(args) == 3:
		// DuckDB converts the default to the value's type.
		pair, common := p.alike(t, []operand{args[0], args[2]})
		if args[0], args[2] = pair[0], pair[1]; common.form == Decimal {
			args[0] = decimal(args[0].sql, common.precision, common.scale)
		}
	}
	return args[0].spelled("%s(%s)%s", name, list(args), over)
}

// windowFrame prints a frame. For a RANGE with offsets it also puts the one sort key into their units.
func (p *printer) windowFrame(before *stage, w plan.Window, order []sortTerm) string {
	bounds := []plan.Bound{w.Frame.Start, w.Frame.End}
	offsets := make([]*pgtypes.Value, len(bounds))
	for i, bound := range bounds {
		if bound.Offset != nil {
			offsets[i] = new(p.frameOffset(bound.Offset))
		}
	}
	spell := func(v pgtypes.Value) string { return fmt.Sprint(min(v.Int, 1<<61)) }
	if w.Frame.Unit == "RANGE" && (offsets[0] != nil || offsets[1] != nil) && p.err == nil {
		order[0].key, spell = p.rangeUnits(before.compute(w.Order[0].Value), slices.DeleteFunc(slices.Clone(offsets), func(v *pgtypes.Value) bool { return v == nil }))
	}
	texts := []string{bounds[0].Side, bounds[1].Side}
	for i, offset := range offsets {
		if offset != nil && p.err == nil {
			texts[i] = spell(*offset) + " " + texts[i]
		}
	}
	text := fmt.Sprintf(" %s BETWEEN %s AND %s", w.Frame.Unit, texts[0], texts[1])
	if w.Frame.Exclude != "" {
		text += " EXCLUDE " + w.Frame.Exclude
	}
	return text
}

func (p *printer) frameOffset(n *expr.Node) pgtypes.Value {
	zero, _ := n.Type.Info().Parse("0", &p.run.Env.Env)
	if expr.Columns(nil, n) != nil || p.plan.NeedsEngine(n) {
		p.fail(sqlerr.Unsupported("a frame offset that depends on an outer query is not supported").At(n.Location))
		return zero
	}
	v, err := p.frame.Eval(n)
	switch {
	case errors.Is(err, expr.ErrNotRun):
		return zero
	case err != nil:
		p.fail(err)
	case v.Null:
		p.fail(sqlerr.New(sqlerr.NullValueNotAllowed, "frame offset must not be null"))
	case n.Type.Info().Comparator()(v, zero) < 0:
		p.fail(sqlerr.New(sqlerr.InvalidPrecedingOrFollowingSize, "frame offset must not be negative"))
	}
	return v
}

// rangeUnits returns a sort key to which DuckDB can add some offsets without overflow, and their spelling.
func (p *printer) rangeUnits(key operand, offsets []*pgtypes.Value) (operand, func(pgtypes.Value) string) {
	switch {
	case isInteger(key.t):
		return key.spelled("CAST(%s AS HUGEINT)", key), func(v pgtypes.Value) string { return fmt.Sprintf("CAST(%d AS HUGEINT)", v.Int) }
	case isFloat(key.t):
		return key.spelled("CAST(%s AS DOUBLE)", key), func(v pgtypes.Value) string { return literal(pgtypes.Float8, v).sql }
	case isNumeric(key.t):
		if key.form != Decimal {
			key = p.fixedScale(key)
		}
		scale := key.scale
		for _, offset := range offsets {
			o := literal(key.t, *offset)
			if scale = max(scale, o.scale); o.form != Decimal {
				p.fail(errRangeDigits())
			}
		}
		return decimal(key.sql, wideDigits, scale), func(v pgtypes.Value) string { return decimal(literal(key.t, v).sql, wideDigits, scale).sql }
	}
	return p.timeUnits(key, offsets)
}

// The digits that a numeric of varying scale may have in a RANGE frame: a quotient's 20 after the point, and room for one carry.
const (
	rangeScale       = 20
	rangeWholeDigits = wideDigits - rangeScale - 1
)

func errRangeDigits() error {
	return sqlerr.Unsupported("RANGE with an offset needs finite numerics of at most %d digits before the point and %d after it", rangeWholeDigits, rangeScale).
		WithHint("Cast the sort key to double precision.")
}

// fixedScale turns a numeric of varying scale into a Decimal, and fails on a value that this would change.
func (p *printer) fixedScale(key operand) operand {
	text := p.pure(pgtypes.Text, func(args []pgtypes.Value) (pgtypes.Value, error) {
		if args[0].Null {
			return args[0], nil
		}
		digits := args[0].Numeric().Text('f')
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(digits, "-"), ".")
		if args[0].Numeric().Form != apd.Finite || len(whole) > rangeWholeDigits || len(strings.TrimRight(fraction, "0")) > rangeScale {
			return args[0], errRangeDigits()
		}
		return pgtypes.Value{Text: digits}, nil
	}, key)
	return decimal(text.sql, wideDigits, rangeScale)
}

func (p *printer) timeUnits(key operand, offsets []*pgtypes.Value) (operand, func(pgtypes.Value) string) {
	has := func(test func(pgtypes.Interval) bool) bool {
		return slices.ContainsFunc(offsets, func(v *pgtypes.Value) bool { return test(v.Interval()) })
	}
	hasMonths, hasDays := has(func(i pgtypes.Interval) bool { return i.Months != 0 }), has(func(i pgtypes.Interval) bool { return i.Days != 0 })
	if key.t.Is(pgtypes.IntervalType) || key.t.Is(pgtypes.Time) && (hasMonths || hasDays) {
		p.fail(sqlerr.Unsupported("RANGE with this offset is not supported on type %s", key.t.Bare()))
	} else if key.t.Is(pgtypes.Timestamptz) && (hasMonths && p.run.Env.Zone != time.UTC || hasDays && !hasEvenDays(p.run.Env.Zone)) {
		p.fail(sqlerr.Unsupported("RANGE with days or months is not supported on timestamptz in the time zone %s", p.run.Env.Zone).
			WithHint("Sort by the value cast to timestamp, or give the offset in hours."))
	}
	micros := key.spelled("CAST(%s AS HUGEINT) * %d", key, map[bool]int64{true: pgtypes.MicrosPerDay, false: 1}[key.form == Date])
	if hasMonths {
		return key.spelled("make_timestamp(CAST(%s AS BIGINT))", micros), func(v pgtypes.Value) string {
			return fmt.Sprintf("(to_months(%d) + to_days(%d) + to_microseconds(%d))", v.Interval().Months, v.Interval().Days, v.Interval().Micros)
		}
	}
	return micros, func(v pgtypes.Value) string {
		return fmt.Sprintf("(CAST(%d AS HUGEINT) * %d + %d)", v.Interval().Days, int64(pgtypes.MicrosPerDay), v.Interval().Micros)
	}
}

// hasEvenDays reports whether every day in a zone has 24 hours.
func hasEvenDays(zone *time.Location) bool {
	start, end := time.Unix(0, 0).In(zone).ZoneBounds()
	return start.IsZero() && end.IsZero()
}
