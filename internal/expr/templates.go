package expr

import (
	"cmp"
	"math"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/expr/internal/template"
	"lancegate/internal/pgtypes"
)

// addTemplates adds to_char and its inverses.
func addTemplates(t table) {
	text := pgtypes.Text
	for _, of := range (types{pgtypes.Timestamp, pgtypes.Timestamptz, pgtypes.IntervalType}) {
		t.preparedAt(1, "to_char", types{of, text}, text, func(pattern value) (body, error) {
			compiled, err := template.NewTime(pattern.Text)
			return func(env *Env, args []value) (value, error) {
				moment, isFinite := momentOf(env, of, args[0])
				if !isFinite || pattern.Text == "" {
					return pgtypes.Null, nil
				}
				formatted, err := compiled.Format(moment)
				return value{Text: formatted}, err
			}, err
		})
	}
	for _, of := range numberTower[1:] {
		t.preparedAt(1, "to_char", types{of, text}, text, func(pattern value) (body, error) {
			compiled, err := template.NewNumber(pattern.Text)
			return unary(func(a value) (value, error) {
				formatted, err := formatNumber(compiled, of, a)
				return value{Text: formatted}, err
			}), err
		})
	}
	t.preparedAt(1, "to_number", types{text, text}, pgtypes.Numeric, func(pattern value) (body, error) {
		compiled, err := template.NewNumber(pattern.Text)
		return unary(func(a value) (value, error) {
			if pattern.Text == "" {
				return pgtypes.Null, nil
			}
			return compiled.Parse(a.Text)
		}), err
	})
	t.preparedAt(1, "to_date", types{text, text}, pgtypes.Date, prepareReading(func(_ *Env, r template.Reading) (value, error) {
		return pgtypes.DateValue(r.Days)
	}))
	t.preparedAt(1, "to_timestamp", types{text, text}, pgtypes.Timestamptz, prepareReading(instantOfReading))
}

func momentOf(env *Env, of pgtypes.Type, v value) (moment template.Moment, isFinite bool) {
	switch {
	case of == pgtypes.IntervalType:
		return template.MomentOf(v.Interval()), v.Interval().Infinity() == 0
	case v.IsInfinite():
		return moment, false
	case of == pgtypes.Timestamp:
		return template.MomentOn(splitDay(v.Int)), true
	}
	name, offset := pgtypes.ZoneAt(v, env.Zone)
	moment = template.MomentOn(splitDay(v.Int + offset*microsPerSecond))
	moment.Zone, moment.Offset = name, offset
	return moment, true
}

func formatNumber(compiled *template.Number, of pgtypes.Type, v value) (string, error) {
	switch {
	case of == pgtypes.Numeric:
		return compiled.FormatNumeric(v.Numeric())
	case !isInteger(of):
		return compiled.FormatFloat(v.Float(), 8*int(of.Info().Size))
	case of == pgtypes.Int4 && compiled.IsScientific():
		return compiled.FormatFloat(float64(v.Int), 64)
	}
	if of == pgtypes.Int8 {
		// A bigint is shifted within its type.
		var product pgtypes.Checked
		product.Add(v.Int, int64(math.Pow10(min(compiled.Shift(), 18))))
		if _, err := integerOf(of, product.Sum, !product.Overflow && compiled.Shift() <= 18); err != nil {
			return "", err
		}
	}
	return compiled.FormatNumeric(apd.New(v.Int, 0))
}

func prepareReading(finish func(*Env, template.Reading) (value, error)) func(pattern value) (body, error) {
	return func(pattern value) (body, error) {
		compiled, err := template.NewTime(pattern.Text)
		return func(env *Env, args []value) (value, error) {
			reading, err := compiled.Parse(args[0].Text)
			if err != nil {
				return pgtypes.Null, err
			}
			return finish(env, reading)
		}, err
	}
}

func instantOfReading(env *Env, r template.Reading) (value, error) {
	v, err := pgtypes.TimestampValue(r.Days, r.Micros)
	if err == nil {
		v, err = checkTimestamp(pgtypes.FromWall(v, cmp.Or(r.Zone, env.Zone)))
	}
	if err != nil || r.Precision == 0 {
		return v, err
	}
	return pgtypes.Type{OID: pgtypes.Timestamptz.OID, Mod: int32(r.Precision)}.Fit(v, true)
}
