package expr

import (
	"math"
	"slices"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func errDivisionByZero() error { return sqlerr.New(sqlerr.DivisionByZero, "division by zero") }

// integerOf checks that n, if it was computed without overflow, fits an integer type.
func integerOf(t pgtypes.Type, n int64, exact bool) (value, error) {
	if !exact || t.Is(pgtypes.Int4) && n != int64(int32(n)) || t.Is(pgtypes.Int2) && n != int64(int16(n)) {
		return pgtypes.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "%s out of range", t)
	}
	return value{Int: n}, nil
}

func isInf(v value) bool { return math.IsInf(v.Float(), 0) }

// floatOf rounds a result to a float type. Infinity and zero are errors unless the operands explain them.
func floatOf(t pgtypes.Type, f float64, mayBeInfinite, mayBeZero bool) (value, error) {
	if t.Is(pgtypes.Float4) {
		f = float64(float32(f))
	}
	if math.IsInf(f, 0) && !mayBeInfinite {
		return pgtypes.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: overflow")
	} else if f == 0 && !mayBeZero {
		return pgtypes.Null, sqlerr.New(sqlerr.NumericValueOutOfRange, "value out of range: underflow")
	}
	return pgtypes.FloatValue(f), nil
}

func addExactly(a, b int64) (sum int64, exact bool) { return a + b, (a+b > a) == (b > 0) }

// absolute adds abs under both its spellings.
func (t table) absolute(number pgtypes.Type, run body) {
	t.function("abs", types{number}, number, run)
	t.operator("@", types{number}, number, run)
}

func addArithmetic(t table) {
	addIntegerMath(t)
	addFloatMath(t)
	addRandom(t)
	for _, integer := range numberTower[:3] {
		addIntegerArithmetic(t, integer)
	}
	for _, pair := range append(slices.Clone(mixedFloats), types{pgtypes.Float4, pgtypes.Float4}, types{pgtypes.Float8, pgtypes.Float8}) {
		addFloatArithmetic(t, pair)
	}
	plain := func(f func(float64) float64) body {
		return unary(func(a value) (value, error) { return pgtypes.FloatValue(f(a.Float())), nil })
	}
	for _, float := range numberTower[4:] {
		t.operator("-", types{float}, float, plain(func(f float64) float64 { return -f }))
		t.absolute(float, plain(math.Abs))
	}
	for _, number := range numberTower {
		t.operator("+", types{number}, number, unary(func(a value) (value, error) { return a, nil }))
	}
	for name, f := range map[string]func(float64) float64{
		"round": math.RoundToEven, "floor": math.Floor, "ceil": math.Ceil, "ceiling": math.Ceil,
	} {
		t.function(name, types{pgtypes.Float8}, pgtypes.Float8, plain(f))
	}
}

func addIntegerArithmetic(t table, integer pgtypes.Type) {
	pair := types{integer, integer}
	t.operator("+", pair, integer, binary(func(a, b value) (value, error) {
		sum, exact := addExactly(a.Int, b.Int)
		return integerOf(integer, sum, exact)
	}))
	t.operator("-", pair, integer, binary(func(a, b value) (value, error) {
		return integerOf(integer, a.Int-b.Int, (a.Int-b.Int < a.Int) == (b.Int > 0))
	}))
	t.operator("*", pair, integer, binary(func(a, b value) (value, error) {
		product := a.Int * b.Int
		return integerOf(integer, product, a.Int == 0 || product/a.Int == b.Int && (a.Int != -1 || b.Int != math.MinInt64))
	}))
	t.operator("/", pair, integer, binary(func(a, b value) (value, error) {
		if b.Int == 0 {
			return a, errDivisionByZero()
		}
		return integerOf(integer, a.Int/b.Int, a.Int != math.MinInt64 || b.Int != -1)
	}))
	remainder := binary(func(a, b value) (value, error) {
		if b.Int == 0 {
			return a, errDivisionByZero()
		}
		return value{Int: a.Int % b.Int}, nil
	})
	t.operator("%", pair, integer, remainder)
	t.function("mod", pair, integer, remainder)
	t.operator("-", types{integer}, integer, unary(func(a value) (value, error) { return integerOf(integer, -a.Int, a.Int != math.MinInt64) }))
	t.absolute(integer, unary(func(a value) (value, error) {
		return integerOf(integer, max(a.Int, -a.Int), a.Int != math.MinInt64)
	}))
}

func addFloatArithmetic(t table, pair types) {
	result := pgtypes.Float8
	if pair[0] == pair[1] {
		result = pair[0]
	}
	t.operator("+", pair, result, binary(func(a, b value) (value, error) {
		return floatOf(result, a.Float()+b.Float(), isInf(a) || isInf(b), true)
	}))
	t.operator("-", pair, result, binary(func(a, b value) (value, error) {
		return floatOf(result, a.Float()-b.Float(), isInf(a) || isInf(b), true)
	}))
	t.operator("*", pair, result, binary(func(a, b value) (value, error) {
		return floatOf(result, a.Float()*b.Float(), isInf(a) || isInf(b), a.Float() == 0 || b.Float() == 0)
	}))
	t.operator("/", pair, result, binary(func(a, b value) (value, error) {
		if b.Float() == 0 && !math.IsNaN(a.Float()) {
			return a, errDivisionByZero()
		}
		return floatOf(result, a.Float()/b.Float(), isInf(a), a.Float() == 0 || isInf(b))
	}))
}
