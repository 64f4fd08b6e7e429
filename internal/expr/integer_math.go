package expr

import (
	"math"
	"math/big"
	"slices"
	"sort"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func greatestDivisor(z, x, y *big.Int) *big.Int { return z.GCD(nil, nil, x, y) }

func leastMultiple(z, x, y *big.Int) *big.Int {
	divisor := greatestDivisor(new(big.Int), x, y)
	if divisor.Sign() == 0 {
		return divisor
	}
	return z.Abs(z.Mul(divisor.Quo(x, divisor), y))
}

func addIntegerMath(t table) {
	for _, integer := range numberTower[:3] {
		addBitOperators(t, integer)
	}
	for _, integer := range numberTower[1:3] {
		for name, operation := range map[string]func(z, x, y *big.Int) *big.Int{"gcd": greatestDivisor, "lcm": leastMultiple} {
			t.function(name, types{integer, integer}, integer, binary(func(a, b value) (value, error) {
				n := operation(new(big.Int), big.NewInt(a.Int), big.NewInt(b.Int))
				return integerOf(integer, n.Int64(), n.IsInt64())
			}))
		}
	}
	t.function("factorial", types{pgtypes.Int8}, pgtypes.Numeric, unary(func(a value) (value, error) {
		const largest = 32177 // whose factorial is the last to fit
		if a.Int < 0 {
			return a, sqlerr.New(sqlerr.NumericValueOutOfRange, "factorial of a negative number is undefined")
		} else if a.Int > largest {
			return a, pgtypes.NumericOverflow()
		}
		return pgtypes.NumericOf(new(big.Int).MulRange(1, a.Int), 0), nil
	}))
	for name, counted := range map[string]bool{"num_nulls": true, "num_nonnulls": false} {
		t.generic(name, FunctionForm, func(args types) *Function {
			if len(args) == 0 {
				return nil
			}
			return &Function{Args: untypedAsText(args), Result: pgtypes.Int4, SeesNulls: true, Body: func(_ *Env, args []value) (count value, _ error) {
				for _, arg := range args {
					count.Int += pgtypes.BoolValue(arg.Null == counted).Int
				}
				return count, nil
			}}
		})
	}
	addBuckets(t)
}

// addBitOperators never overflow: they keep the low bits. As in C, a shift counts modulo the width, and a smallint shifts as an integer.
func addBitOperators(t table, integer pgtypes.Type) {
	width := 8 * int64(integer.Info().Size)
	operator := func(name string, right pgtypes.Type, run func(a, b int64) int64) {
		t.operator(name, types{integer, right}, integer, binary(func(a, b value) (value, error) {
			return value{Int: run(a.Int, b.Int) << (64 - width) >> (64 - width)}, nil
		}))
	}
	operator("&", integer, func(a, b int64) int64 { return a & b })
	operator("|", integer, func(a, b int64) int64 { return a | b })
	operator("#", integer, func(a, b int64) int64 { return a ^ b })
	operator("<<", pgtypes.Int4, func(a, b int64) int64 { return a << (b & (max(width, 32) - 1)) })
	operator(">>", pgtypes.Int4, func(a, b int64) int64 { return a >> (b & (max(width, 32) - 1)) })
	t.operator("~", types{integer}, integer, unary(func(a value) (value, error) { return value{Int: ^a.Int}, nil }))
}

func addBuckets(t table) {
	// bucket takes a function for an operand between the bounds, which returns how many whole buckets lie before it.
	bucket := func(of pgtypes.Type, likeFloat func(value) float64, inside func(x, first, last value, count int64) int64) {
		compare := of.Info().Comparator()
		t.function("width_bucket", types{of, of, of, pgtypes.Int4}, pgtypes.Int4, func(_ *Env, args []value) (value, error) {
			x, first, last, count := args[0], args[1], args[2], args[3].Int
			direction := compare(last, first)
			switch isFinite := func(v value) bool { return math.Abs(likeFloat(v)) <= math.MaxFloat64 }; {
			case count <= 0 || direction == 0 || math.IsNaN(likeFloat(x)) || !isFinite(first) || !isFinite(last):
				return x, sqlerr.New(sqlerr.InvalidArgumentForWidthBucket, "width_bucket needs a number, two different finite bounds and a positive count")
			case compare(first, x) == direction:
				return value{}, nil
			case compare(last, x) != direction:
				return integerOf(pgtypes.Int4, count+1, true)
			}
			return value{Int: min(inside(x, first, last, count)+1, count)}, nil
		})
	}
	bucket(pgtypes.Float8, value.Float, func(x, first, last value, count int64) int64 {
		shrink := 1.0
		if math.IsInf(last.Float()-first.Float(), 0) {
			shrink = 2
		}
		return int64(float64(count) * ((x.Float()/shrink - first.Float()/shrink) / (last.Float()/shrink - first.Float()/shrink)))
	})
	bucket(pgtypes.Numeric, func(v value) float64 { return approximate(v.Numeric()) }, func(x, first, last value, count int64) int64 {
		scale := max(scaleOf(x.Numeric()), scaleOf(first.Numeric()), scaleOf(last.Numeric()))
		fromFirst := func(d *apd.Decimal) *big.Int {
			return new(big.Int).Sub(pgtypes.Coefficient(d, scale), pgtypes.Coefficient(first.Numeric(), scale))
		}
		offset := fromFirst(x.Numeric())
		return offset.Quo(offset.Mul(offset, big.NewInt(count)), fromFirst(last.Numeric())).Int64()
	})
	t.onCompatible("width_bucket", FunctionForm, "ia", func(item pgtypes.Type) *Function {
		compare := item.Info().Comparator()
		return &Function{Result: pgtypes.Int4, Body: binary(func(x, array value) (value, error) {
			thresholds := array.Items()
			if slices.ContainsFunc(thresholds, func(v value) bool { return v.Null }) {
				return x, sqlerr.New(sqlerr.NullValueNotAllowed, "thresholds array must not contain NULLs")
			} else if compare == nil {
				return x, errNoEquality(item)
			}
			return value{Int: int64(sort.Search(len(thresholds), func(i int) bool { return compare(x, thresholds[i]) < 0 }))}, nil
		})}
	})
}
