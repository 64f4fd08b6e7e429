package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
)

// RowName is the name of a row constructor's function.
const RowName = "ROW"

// Row returns a record of some values.
func Row(name string, fields []pgtypes.Field, values []*Node) *Node {
	return (&Function{Name: name, Result: pgtypes.Record, Fields: fields, SeesNulls: true, Body: func(_ *Env, args []value) (value, error) {
		return pgtypes.RowValue(fields, slices.Clone(args)), nil
	}}).Apply(values...)
}

// FieldOf returns the field at a position of a record.
func FieldOf(record *Node, position int, field pgtypes.Field) *Node {
	n := (&Function{Name: "." + Identifier(field.Name), Form: PostfixForm, Result: field.Type, Body: unary(func(a value) (value, error) {
		return a.Row().Values[position], nil
	})}).Apply(record)
	n.Index = position
	return n
}

// RowNullTest is IS NULL or IS NOT NULL on a record, each of which must hold for all its fields.
func RowNullTest(record *Node, null bool) *Node {
	name := map[bool]string{true: "IS NULL", false: "IS NOT NULL"}[null]
	return Test(name, record, func(v value) bool {
		if v.Null {
			return null
		}
		return !slices.ContainsFunc(v.Row().Values, func(field value) bool { return field.Null != null })
	})
}

// Extreme is GREATEST or LEAST, which pass over NULLs.
func Extreme(t pgtypes.Type, args []*Node, greatest bool) *Node {
	name, sign, compare := "LEAST", -1, t.Info().Comparator()
	if greatest {
		name, sign = "GREATEST", 1
	}
	return (&Function{Name: name, Result: t, SeesNulls: true, Body: func(_ *Env, args []value) (value, error) {
		best := pgtypes.Null
		for _, arg := range args {
			if !arg.Null && (best.Null || compare(arg, best)*sign > 0) {
				best = arg
			}
		}
		return best, nil
	}}).Apply(args...)
}
