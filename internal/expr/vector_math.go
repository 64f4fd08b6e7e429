package expr

import (
	"math"
	"slices"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/knn"
)

// addVectorMath adds pgvector's functions that give vectors.
func addVectorMath(t table) {
	for _, vector := range (types{pgtypes.Vector, pgtypes.Halfvec}) {
		one, pair := types{vector}, types{vector, vector}
		sum := elementwise(vector, func(x, y float32) (float32, bool) { return x + y, true })
		t.operator("+", pair, vector, binary(sum))
		t.operator("-", pair, vector, binary(elementwise(vector, func(x, y float32) (float32, bool) { return x - y, true })))
		t.operator("*", pair, vector, binary(elementwise(vector, func(x, y float32) (float32, bool) { return x * y, x == 0 || y == 0 })))
		t.operator("||", pair, vector, binary(func(a, b value) (value, error) {
			return pgtypes.NewVector(vector, slices.Concat(a.Vector(), b.Vector()))
		}))
		t.function("l2_normalize", one, vector, unary(func(a value) (value, error) {
			unit, length := slices.Clone(a.Vector()), vectorLength(a.Vector())
			for i := 0; i < len(unit) && length > 0; i++ {
				unit[i] = float32(float64(unit[i]) / length)
			}
			return pgtypes.NewVector(vector, unit)
		}))
		t.function("subvector", types{vector, pgtypes.Int4, pgtypes.Int4}, vector, func(_ *Env, args []value) (value, error) {
			elements := args[0].Vector()
			end := min(max(args[1].Int-1+args[2].Int, 0), int64(len(elements)))
			return pgtypes.NewVector(vector, slices.Clone(elements[min(max(args[1].Int-1, 0), end):end]))
		})
		t.add(&Function{Name: "sum", Args: one, Result: vector, Accumulate: func(*Env) Accumulator { return &fold{combine: sum} }})
		t.add(&Function{Name: "avg", Args: one, Result: vector, Accumulate: func(*Env) Accumulator { return &vectorMean{of: vector} }})
		addVectorInternals(t, vector)
	}
}

// addVectorInternals adds the functions behind pgvector's operators and indexes, which some programs call by name.
func addVectorInternals(t table, vector pgtypes.Type) {
	prefix, pair := vector.Info().Name+"_", types{vector, vector}
	for name, operator := range map[string]string{
		"add": "+", "sub": "-", "mul": "*", "concat": "||", "negative_inner_product": "<#>",
		"eq": "=", "ne": "<>", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
	} {
		f := Resolve(t[overloadKey{name: operator, form: OperatorForm}], pair)[0]
		t.function(prefix+name, pair, f.Result, f.Body)
	}
	compare := vector.Info().Comparator()
	t.function(prefix+"cmp", pair, pgtypes.Int4, binary(func(a, b value) (value, error) { return value{Int: int64(compare(a, b))}, nil }))
	// The distance is the root of a float32, so squaring and rounding it gives that float32 back.
	l2 := distanceFunction("", FunctionForm, vector, Distance{Metric: knn.L2}).Body
	t.function(prefix+"l2_squared_distance", pair, pgtypes.Float8, func(env *Env, args []value) (value, error) {
		distance, err := l2(env, args)
		return pgtypes.FloatValue(float64(float32(distance.Float() * distance.Float()))), err
	})
}

func vectorLength(elements []float32) float64 {
	var square float64
	for _, x := range elements {
		square += float64(x) * float64(x)
	}
	return math.Sqrt(square)
}

// elementwise combines two vectors. An element may come out as zero only where the operation says so.
func elementwise(vector pgtypes.Type, operation func(x, y float32) (result float32, mayBeZero bool)) func(a, b value) (value, error) {
	return func(a, b value) (value, error) {
		x, y := a.Vector(), b.Vector()
		if err := pgtypes.CheckSameDimensions(vector, len(x), len(y)); err != nil {
			return a, err
		}
		elements := make([]float32, len(x))
		for i := range elements {
			result, mayBeZero := operation(x[i], y[i])
			if vector.Is(pgtypes.Halfvec) {
				result = columnar.RoundToHalf(result)
			}
			if _, err := floatOf(pgtypes.Float4, float64(result), false, mayBeZero); err != nil {
				return a, err
			}
			elements[i] = result
		}
		return pgtypes.NewVector(vector, elements)
	}
}

// vectorMean adds in float64, as pgvector does.
type vectorMean struct {
	of    pgtypes.Type
	sums  []float64
	count int
}

func (m *vectorMean) Add(args []value) error { return includeInMean(m, args[0].Vector(), 1) }

func (m *vectorMean) Merge(other Accumulator) error {
	return includeInMean(m, other.(*vectorMean).sums, other.(*vectorMean).count)
}

func includeInMean[T float32 | float64](m *vectorMean, sums []T, count int) error {
	if m.count == 0 {
		m.sums = make([]float64, len(sums))
	} else if count > 0 && len(sums) != len(m.sums) {
		return sqlerr.New(sqlerr.DataException, "expected %d dimensions, not %d", len(m.sums), len(sums))
	}
	m.count += count
	for i, x := range sums {
		m.sums[i] += float64(x)
	}
	return nil
}

func (m *vectorMean) Result() (value, error) {
	if m.count == 0 {
		return pgtypes.Null, nil
	}
	elements := make([]float32, len(m.sums))
	for i, sum := range m.sums {
		elements[i] = float32(sum / float64(m.count))
	}
	return pgtypes.NewVector(m.of, elements)
}
