package expr

import (
	"math"
	"slices"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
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
	}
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
