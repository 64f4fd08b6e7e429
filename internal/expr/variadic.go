package expr

import (
	"slices"
	"strings"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// Variadic returns the function that takes its last arguments as one array, or nil if the name has no such form.
func Variadic(name string, args []pgtypes.Type) (*Function, error) {
	signatures, fixed := postgresSignatures()["function "+name], len(args)-1
	at := slices.IndexFunc(signatures, func(s string) bool { return strings.HasSuffix(s, "+") && strings.Count(s, ",") == fixed })
	if at < 0 {
		return nil, nil
	}
	array := args[fixed].Bare()
	if !strings.HasSuffix(signatures[at], "any+") {
		array = arrayOf(pgtypes.Text)
	} else if !array.IsArray() {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "VARIADIC argument must be an array")
	}
	withItems := func(count int) types {
		return append(slices.Clone(args[:fixed]), slices.Repeat(types{array.Elem()}, max(count, 1))...)
	}
	fitting := Resolve(Overloads(name, FunctionForm), withItems(1))
	if len(fitting) != 1 || !CanCast(args[fixed], array, Implicit) {
		return nil, nil
	}
	f := &Function{Name: name + " VARIADIC", Args: append(slices.Clone(fitting[0].Args[:fixed]), array), Result: fitting[0].Result, SeesNulls: true}
	f.Body = func(env *Env, values []value) (value, error) {
		var items []value
		if !values[fixed].Null {
			items = values[fixed].Items()
		} else if name != "format" {
			return pgtypes.Null, nil
		}
		return callGeneric(env, name, withItems(len(items)), slices.Concat(values[:fixed], items))
	}
	return f, nil
}

// callGeneric calls a function whose arguments are known only at run time. An overload must fit their types.
func callGeneric(env *Env, name string, of types, args []value) (value, error) {
	f := Resolve(Overloads(name, FunctionForm), of)[0]
	if !f.SeesNulls && slices.ContainsFunc(args, func(v value) bool { return v.Null }) {
		return pgtypes.Null, nil
	}
	return f.Body(env, args)
}
