package expr

import (
	"fmt"
	"slices"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// Array returns ARRAY[items], whose items all have the array's element type.
func Array(t pgtypes.Type, items []*Node) *Node {
	return (&Function{Name: "ARRAY", Result: t, SeesNulls: true, Body: func(_ *Env, args []value) (value, error) {
		return pgtypes.ArrayValue(append([]value{}, args...)), nil
	}}).Apply(items...)
}

// Subscript returns array[index], which is NULL outside the array.
func Subscript(array, index *Node) *Node {
	if array.Type.Is(pgtypes.Name) {
		return (&Function{Name: "subscript", Result: pgtypes.Char, Body: binary(nameByte)}).Apply(array, index)
	}
	first := array.Type.LowerBound()
	return (&Function{Name: "subscript", Result: array.Type.Elem(), Body: binary(func(a, b value) (value, error) {
		if b.Int < first || b.Int-first >= int64(len(a.Items())) {
			return pgtypes.Null, nil
		}
		return a.Items()[b.Int-first], nil
	})}).Apply(array, index)
}

// nameByte reads a name as PostgreSQL stores it: an array of bytes that counts from 0 and is padded with zeros.
func nameByte(name, index value) (value, error) {
	if index.Int < 0 || index.Int >= int64(pgtypes.Name.Info().Size) {
		return pgtypes.Null, nil
	}
	return pgtypes.Char.Info().Receive([]byte{(name.Text + "\x00")[min(int(index.Int), len(name.Text))]})
}

// Slice returns array[low:high]. The bounds are integers, or nil where they are left out.
func Slice(array, low, high *Node) *Node {
	first := array.Type.LowerBound()
	if low == nil {
		low = Constant(pgtypes.Int4, value{Int: first})
	}
	if high == nil {
		high = Constant(pgtypes.Int4, value{Int: 1<<31 - 1})
	}
	return (&Function{Name: "slice", Result: arrayOf(array.Type.Elem()), Body: func(_ *Env, args []value) (value, error) {
		items := args[0].Items()
		end := min(max(args[2].Int+1-first, 0), int64(len(items)))
		return pgtypes.ArrayValue(items[min(max(args[1].Int-first, 0), end):end:end]), nil
	}}).Apply(array, low, high)
}

// arrayOf is for types that are known to have an array type.
func arrayOf(item pgtypes.Type) pgtypes.Type {
	array, _ := item.Array()
	return array
}

// onAnyArray adds a function whose first argument is an array of any type. define need not set Args.
func (t table) onAnyArray(name string, others types, define func(array pgtypes.Type) *Function) {
	t.generic(name, FunctionForm, func(args types) *Function {
		if len(args) == 0 || !args[0].IsArray() {
			return nil
		}
		f := define(args[0].Bare())
		f.Args = append(types{args[0].Bare()}, others...)
		return f
	})
}

func addArrays(t table) {
	addArrayShapes(t)
	addArrayEdits(t)
	addArraySearches(t)
	addArrayContainment(t)
	addSeries(t)
	t.onAnyArray("unnest", nil, func(array pgtypes.Type) *Function {
		return &Function{Result: array.Elem(), Expand: func(_ *Env, args []value, yield func(value) error) error {
			for _, item := range args[0].Items() {
				if err := yield(item); err != nil {
					return err
				}
			}
			return nil
		}}
	})
	t.onAnyArray("array_to_string", types{pgtypes.Text, pgtypes.Text}, func(array pgtypes.Type) *Function {
		item := array.Elem()
		return &Function{Result: pgtypes.Text, SeesNulls: true, Defaults: []value{pgtypes.Null}, Body: func(env *Env, args []value) (value, error) {
			return joinItems(env, item, args[0], args[1], args[2])
		}}
	})
}

func joinItems(env *Env, of pgtypes.Type, array, delimiter, nullWord value) (value, error) {
	if array.Null || delimiter.Null {
		return pgtypes.Null, nil
	}
	var out boundedText
	before := ""
	for _, item := range array.Items() {
		if item.Null {
			item = nullWord
		} else {
			item = value{Text: textForm(env, of, item)}
		}
		if !item.Null {
			out.write(before)
			out.write(item.Text)
			before = delimiter.Text
		}
	}
	return out.result()
}

func addArrayShapes(t table) {
	integer := pgtypes.Int4
	// An empty array has no dimensions, and no other has more than one.
	measure := func(name string, others types, result pgtypes.Type, of func(first, length int64) value) {
		t.onAnyArray(name, others, func(array pgtypes.Type) *Function {
			first := array.LowerBound()
			return &Function{Result: result, Body: func(_ *Env, args []value) (value, error) {
				if length := len(args[0].Items()); (length > 0 || first == 0) && (len(args) == 1 || args[1].Int == 1) {
					return of(first, int64(length)), nil
				}
				return pgtypes.Null, nil
			}}
		})
	}
	measure("array_length", types{integer}, integer, func(_, length int64) value { return value{Int: length} })
	measure("array_upper", types{integer}, integer, func(first, length int64) value { return value{Int: first + length - 1} })
	measure("array_lower", types{integer}, integer, func(first, _ int64) value { return value{Int: first} })
	measure("array_ndims", nil, integer, func(_, _ int64) value { return value{Int: 1} })
	measure("array_dims", nil, pgtypes.Text, func(first, length int64) value { return value{Text: fmt.Sprintf("[%d:%d]", first, first+length-1)} })
	t.onAnyArray("cardinality", nil, func(pgtypes.Type) *Function {
		return &Function{Result: integer, Body: unary(func(a value) (value, error) { return value{Int: int64(len(a.Items()))}, nil })}
	})
	t.onAnyArray("generate_subscripts", types{integer, pgtypes.Bool}, func(array pgtypes.Type) *Function {
		return &Function{Result: integer, Defaults: []value{{}}, Expand: func(env *Env, args []value, yield func(value) error) error {
			first := array.LowerBound()
			last := first + int64(len(args[0].Items())) - 1
			if args[1].Int != 1 {
				return nil
			} else if args[2].IsTrue() {
				return countBy(env, last, first, -1, yield)
			}
			return countBy(env, first, last, 1, yield)
		}}
	})
	t.generic("array_fill", FunctionForm, func(args types) *Function {
		if len(args) == 0 || args[0].Info().ArrayOID == 0 {
			return nil
		}
		item, bounds := args[0].Bare(), arrayOf(integer)
		return &Function{
			Args: types{item, bounds, bounds}[:min(max(len(args), 2), 3)], Result: arrayOf(item), SeesNulls: true, Body: fillArray,
		}
	})
}

func fillArray(_ *Env, args []value) (value, error) {
	isNull := func(v value) bool { return v.Null }
	for _, bounds := range args[1:] {
		if bounds.Null || slices.ContainsFunc(bounds.Items(), isNull) {
			return pgtypes.Null, sqlerr.New(sqlerr.NullValueNotAllowed, "dimensions and lower bounds cannot be null")
		} else if len(bounds.Items()) != len(args[1].Items()) {
			return pgtypes.Null, sqlerr.New(sqlerr.ArraySubscriptError, "wrong number of array subscripts")
		}
	}
	lengths := args[1].Items()
	if len(lengths) == 0 || slices.ContainsFunc(lengths, func(length value) bool { return length.Int == 0 }) {
		return pgtypes.ArrayValue([]value{}), nil
	} else if len(lengths) > 1 || len(args) > 2 && args[2].Items()[0].Int != 1 {
		return pgtypes.Null, pgtypes.ErrArrayShape()
	}
	count := int(uint32(lengths[0].Int)) // a negative length counts as a huge one
	if err := checkArraySize(count); err != nil {
		return pgtypes.Null, err
	}
	return sizedArray(slices.Repeat(args[:1], count))
}
