package expr

import (
	"cmp"
	"slices"

	"lancegate/internal/pgtypes"
)

// folding returns an aggregate that combines its values pairwise.
func folding(of pgtypes.Type, combine func(total, next value) (value, error)) *Function {
	return &Function{Args: types{of}, Result: of, Accumulate: func(*Env) Accumulator { return &fold{combine: combine} }}
}

// extreme keeps the least value for the sign -1, and the greatest for 1.
func extreme(compare func(a, b value) int, sign int) func(best, next value) (value, error) {
	return func(best, next value) (value, error) {
		if compare(best, next) == sign {
			return best, nil
		}
		return next.Detached(), nil
	}
}

// aggregateOfAny adds an aggregate whose last argument is of any known type. define may return nil.
func (t table) aggregateOfAny(name string, arity int, define func(of pgtypes.Type) *Function) {
	t.generic(name, FunctionForm, func(args types) *Function {
		if len(args) != arity || args[arity-1].Is(pgtypes.Unknown) {
			return nil
		}
		return define(args[arity-1].Bare())
	})
}

func addCollectingAggregates(t table) {
	bitwise := func(name string, over types, combine func(a, b int64) int64) {
		for _, of := range over {
			f := folding(of, func(a, b value) (value, error) { return value{Int: combine(a.Int, b.Int)}, nil })
			f.Name = name
			t.add(f)
		}
	}
	and, or := func(a, b int64) int64 { return a & b }, func(a, b int64) int64 { return a | b }
	bitwise("bool_and", types{pgtypes.Bool}, and)
	bitwise("every", types{pgtypes.Bool}, and)
	bitwise("bool_or", types{pgtypes.Bool}, or)
	bitwise("bit_and", numberTower[:3], and)
	bitwise("bit_or", numberTower[:3], or)
	bitwise("bit_xor", numberTower[:3], func(a, b int64) int64 { return a ^ b })
	t.aggregateOfAny("any_value", 1, func(of pgtypes.Type) *Function {
		return folding(of, func(first, _ value) (value, error) { return first, nil })
	})
	for name, sign := range map[string]int{"min": -1, "max": 1} {
		t.aggregateOfAny(name, 1, func(of pgtypes.Type) *Function {
			if !of.IsArray() || of.Info().Comparator() == nil {
				return nil
			}
			return folding(of, extreme(of.Info().Comparator(), sign))
		})
	}
	t.aggregateOfAny("array_agg", 1, func(of pgtypes.Type) *Function {
		array, hasArray := of.Array()
		if !hasArray {
			return nil
		}
		return &Function{Args: types{of}, Result: array, SeesNulls: true, Accumulate: func(*Env) Accumulator { return new(itemCollector) }}
	})
	for _, of := range (types{pgtypes.Text, pgtypes.Bytea}) {
		t.add(&Function{Name: "string_agg", Args: types{of, of}, Result: of, SeesNulls: true, Accumulate: func(*Env) Accumulator { return new(textCollector) }})
	}
}

type itemCollector struct {
	items []value
	bytes int64
}

func (c *itemCollector) Add(args []value) error {
	c.items = append(c.items, args[0])
	c.bytes += int64(args[0].Size())
	return cmp.Or(checkArraySize(len(c.items)), checkTextSize(c.bytes))
}

func (c *itemCollector) Result() (value, error) {
	if c.items == nil {
		return pgtypes.Null, nil
	}
	return pgtypes.ArrayValue(slices.Clip(c.items)), nil
}

type textCollector struct {
	out     boundedText
	started bool
}

func (c *textCollector) Add(args []value) error {
	if args[0].Null {
		return nil
	} else if c.started && !args[1].Null {
		c.out.write(args[1].Text)
	}
	c.started = true
	c.out.write(args[0].Text)
	return c.out.err
}

func (c *textCollector) Result() (value, error) {
	if !c.started {
		return pgtypes.Null, nil
	}
	return c.out.result()
}
