package expr

import (
	"lancegate/internal/pgtypes"
)

// addWindows declares the window functions, which the engine runs.
func addWindows(t table) {
	for name, result := range map[string]pgtypes.Type{
		"row_number": pgtypes.Int8, "rank": pgtypes.Int8, "dense_rank": pgtypes.Int8, "percent_rank": pgtypes.Float8, "cume_dist": pgtypes.Float8,
	} {
		t.add(&Function{Name: name, Result: result, Window: true})
	}
	t.add(&Function{Name: "ntile", Args: types{pgtypes.Int4}, Result: pgtypes.Int4, Window: true})
	// These take a value, then a row number or an offset, and then a default.
	for name, arity := range map[string][2]int{"first_value": {1, 1}, "last_value": {1, 1}, "nth_value": {2, 2}, "lag": {1, 3}, "lead": {1, 3}} {
		t.generic(name, FunctionForm, func(args types) *Function {
			if len(args) < arity[0] || len(args) > arity[1] {
				return nil
			}
			common, _, ok := CommonType(append(types{args[0]}, args[min(len(args), 2):]...))
			if !ok {
				return nil
			}
			common = common.Bare()
			return &Function{Args: types{common, pgtypes.Int4, common}[:len(args)], Result: common, Window: true}
		})
	}
}
