package expr

import (
	"math/rand/v2"
	"slices"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// onCompatible adds a function whose arguments convert to one item type, as PostgreSQL's anycompatible
// do. Its shape has a letter for each argument: a for an array, i for an item and n for an integer.
// define need not set Args.
func (t table) onCompatible(name string, form Form, shape string, define func(item pgtypes.Type) *Function) {
	t.generic(name, form, func(args types) *Function {
		if len(args) != len(shape) || form == OperatorForm && !slices.ContainsFunc(args, pgtypes.Type.IsArray) {
			return nil
		}
		var items types
		for i, arg := range args {
			if shape[i] == 'a' && arg.IsArray() {
				items = append(items, arg.Elem())
			} else if shape[i] == 'i' {
				items = append(items, arg)
			} else if shape[i] == 'a' && !arg.Is(pgtypes.Unknown) {
				return nil
			}
		}
		item, _, ok := CommonType(items)
		array, hasArray := item.Bare().Array()
		if !ok || !hasArray {
			return nil
		}
		f := define(item.Bare())
		for _, letter := range shape {
			f.Args = append(f.Args, map[rune]pgtypes.Type{'a': array, 'i': item.Bare(), 'n': pgtypes.Int4}[letter])
		}
		return f
	})
}

func itemsOrNone(array value) []value {
	if array.Null {
		return nil
	}
	return array.Items()
}

func joinArrays(a, b []value) (value, error) {
	if err := checkArraySize(len(a) + len(b)); err != nil {
		return pgtypes.Null, err
	}
	return sizedArray(append(append(make([]value, 0, len(a)+len(b)), a...), b...))
}

func addArrayEdits(t table) {
	join := func(name, shape string, run func(a, b value) (value, error)) {
		define := func(item pgtypes.Type) *Function {
			return &Function{Result: arrayOf(item), SeesNulls: true, Body: binary(run)}
		}
		t.onCompatible(name, FunctionForm, shape, define)
		t.onCompatible("||", OperatorForm, shape, define)
	}
	join("array_append", "ai", func(array, item value) (value, error) { return joinArrays(itemsOrNone(array), []value{item}) })
	join("array_prepend", "ia", func(item, array value) (value, error) { return joinArrays([]value{item}, itemsOrNone(array)) })
	join("array_cat", "aa", func(a, b value) (value, error) {
		if a.Null && b.Null {
			return pgtypes.Null, nil
		}
		return joinArrays(itemsOrNone(a), itemsOrNone(b))
	})
	t.onAnyArray("trim_array", types{pgtypes.Int4}, func(array pgtypes.Type) *Function {
		return &Function{Result: array, Body: binary(func(a, n value) (value, error) {
			items := a.Items()
			if n.Int < 0 || n.Int > int64(len(items)) {
				return a, sqlerr.New(sqlerr.ArraySubscriptError, "number of elements to trim must be between 0 and %d", len(items))
			}
			return pgtypes.ArrayValue(slices.Clip(items[:len(items)-int(n.Int)])), nil
		})}
	})
	for name, others := range map[string]types{"array_shuffle": nil, "array_sample": {pgtypes.Int4}} {
		t.onAnyArray(name, others, func(array pgtypes.Type) *Function { return &Function{Result: array, Volatile: true, Body: sampleItems} })
	}
}

func sampleItems(_ *Env, args []value) (value, error) {
	items := slices.Clone(args[0].Items())
	rand.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	if len(args) == 1 {
		return pgtypes.ArrayValue(items), nil
	} else if args[1].Int < 0 || args[1].Int > int64(len(items)) {
		return pgtypes.Null, sqlerr.New(sqlerr.InvalidParameterValue, "sample size must be between 0 and %d", len(items))
	}
	return pgtypes.ArrayValue(items[:args[1].Int]), nil
}

func errNoEquality(t pgtypes.Type) error {
	return sqlerr.New(sqlerr.UndefinedFunction, "could not identify an equality operator for type %s", t)
}

// addArraySearches adds the functions that look for their second argument in their first. NULL finds NULL.
func addArraySearches(t table) {
	search := func(name, shape string, result func(item pgtypes.Type) pgtypes.Type, run func(args []value, isSought func(value) bool) (value, error)) {
		t.onCompatible(name, FunctionForm, shape, func(item pgtypes.Type) *Function {
			compare := pgtypes.NullsLast(item.Info().Comparator())
			hasEquality := item.Info().Comparator() != nil
			return &Function{Result: result(item), SeesNulls: true, Body: func(_ *Env, args []value) (value, error) {
				if args[0].Null {
					return pgtypes.Null, nil
				} else if !hasEquality {
					return pgtypes.Null, errNoEquality(item)
				}
				return run(args, func(v value) bool { return compare(v, args[1]) == 0 })
			}}
		})
	}
	search("array_remove", "ai", arrayOf, func(args []value, isSought func(value) bool) (value, error) {
		return pgtypes.ArrayValue(slices.DeleteFunc(slices.Clone(args[0].Items()), isSought)), nil
	})
	search("array_replace", "aii", arrayOf, func(args []value, isSought func(value) bool) (value, error) {
		replaced := slices.Clone(args[0].Items())
		for i, item := range replaced {
			if isSought(item) {
				replaced[i] = args[2]
			}
		}
		return sizedArray(replaced)
	})
	for _, shape := range []string{"ai", "ain"} {
		search("array_position", shape, func(pgtypes.Type) pgtypes.Type { return pgtypes.Int4 }, firstPosition)
	}
	for _, vector := range (types{pgtypes.Int2vector, pgtypes.Oidvector}) {
		t.function("array_position", types{vector, vector.Elem()}, pgtypes.Int4, binary(func(a, sought value) (value, error) {
			at := slices.IndexFunc(a.Items(), func(item value) bool { return item.Int == sought.Int })
			return value{Int: int64(at), Null: at < 0}, nil
		}))
	}
	search("array_positions", "ai", func(pgtypes.Type) pgtypes.Type { return arrayOf(pgtypes.Int4) }, func(args []value, isSought func(value) bool) (value, error) {
		positions := []value{}
		for i, item := range args[0].Items() {
			if isSought(item) {
				positions = append(positions, value{Int: int64(i + 1)})
			}
		}
		return pgtypes.ArrayValue(positions), nil
	})
}

func firstPosition(args []value, isSought func(value) bool) (value, error) {
	items, skipped := args[0].Items(), 0
	if len(args) > 2 && len(items) > 0 {
		if args[2].Null {
			return pgtypes.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "initial position must not be null")
		}
		skipped = min(max(int(args[2].Int)-1, 0), len(items))
	}
	if at := slices.IndexFunc(items[skipped:], isSought); at >= 0 {
		return value{Int: int64(skipped + at + 1)}, nil
	}
	return pgtypes.Null, nil
}

// onArrayPair adds an operator between two arrays of one type. Neither is converted to the other's.
func (t table) onArrayPair(name string, define func(array pgtypes.Type) *Function) {
	t.generic(name, OperatorForm, func(args types) *Function {
		known := slices.DeleteFunc(slices.Clone(args), pgtypes.Unknown.Is)
		if len(args) != 2 || len(known) == 0 || !known[0].IsArray() || !known[0].Is(known[len(known)-1]) {
			return nil
		}
		return define(known[0].Bare())
	})
}

func addArrayContainment(t table) {
	for _, name := range []string{"@>", "<@", "&&"} {
		t.onArrayPair(name, func(array pgtypes.Type) *Function {
			compare := array.Elem().Info().Comparator()
			return &Function{Args: types{array, array}, Result: pgtypes.Bool, Body: binary(func(a, b value) (value, error) {
				if compare == nil {
					return a, errNoEquality(array.Elem())
				} else if name == "<@" {
					a, b = b, a
				}
				return pgtypes.BoolValue(holdsItems(a.Items(), b.Items(), compare, name != "&&")), nil
			})}
		})
	}
}

// holdsItems reports whether a set has all of some items, or any of them. It never has NULL.
func holdsItems(set, items []value, compare func(a, b value) int, all bool) bool {
	const maxPairs = 1 << 10 // beyond this, sorting the set costs less
	order, isSorted := pgtypes.NullsLast(compare), len(set)*len(items) > maxPairs
	if isSorted {
		set = slices.SortedFunc(slices.Values(set), order)
	}
	for _, item := range items {
		var found bool
		if isSorted {
			_, found = slices.BinarySearchFunc(set, item, order)
		} else {
			found = slices.ContainsFunc(set, func(v value) bool { return order(v, item) == 0 })
		}
		if (found && !item.Null) != all {
			return !all
		}
	}
	return all
}
