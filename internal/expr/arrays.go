package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
)

// Array returns ARRAY[items], whose items all have the array's element type.
func Array(t pgtypes.Type, items []*Node) *Node {
	return (&Function{Name: "ARRAY", Result: t, SeesNulls: true, Body: func(_ *Env, args []value) (value, error) {
		return pgtypes.ArrayValue(append([]value{}, args...)), nil
	}}).Apply(items...)
}

// Subscript returns array[index], which is NULL outside the array.
func Subscript(array, index *Node) *Node {
	return (&Function{Name: "subscript", Result: array.Type.Elem(), Body: binary(func(a, b value) (value, error) {
		if b.Int < 1 || b.Int > int64(len(a.Items())) {
			return pgtypes.Null, nil
		}
		return a.Items()[b.Int-1], nil
	})}).Apply(array, index)
}

// addArrays spells out PostgreSQL's polymorphic array functions for each array type.
func addArrays(t table) {
	for _, info := range pgtypes.All() {
		array, _ := pgtypes.ByOID(info.OID)
		if !array.IsArray() {
			continue
		}
		t.function("cardinality", types{array}, pgtypes.Int4, unary(func(a value) (value, error) { return value{Int: int64(len(a.Items()))}, nil }))
		t.function("array_length", types{array, pgtypes.Int4}, pgtypes.Int4, binary(func(a, b value) (value, error) {
			return value{Int: int64(len(a.Items())), Null: b.Int != 1 || len(a.Items()) == 0}, nil
		}))
		compare := array.Elem().Info().Comparator()
		if compare == nil {
			continue
		}
		in := func(set value) func(value) bool {
			return func(item value) bool {
				return !item.Null && slices.ContainsFunc(set.Items(), func(v value) bool { return !v.Null && compare(v, item) == 0 })
			}
		}
		contains := func(a, b value) value {
			has := in(a)
			return pgtypes.BoolValue(!slices.ContainsFunc(b.Items(), func(item value) bool { return !has(item) }))
		}
		pair := types{array, array}
		t.operator("@>", pair, pgtypes.Bool, binary(func(a, b value) (value, error) { return contains(a, b), nil }))
		t.operator("<@", pair, pgtypes.Bool, binary(func(a, b value) (value, error) { return contains(b, a), nil }))
		t.operator("&&", pair, pgtypes.Bool, binary(func(a, b value) (value, error) {
			return pgtypes.BoolValue(slices.ContainsFunc(a.Items(), in(b))), nil
		}))
	}
}
