package expr

import (
	"cmp"

	"lancegate/internal/pgtypes"
)

func asNumeric(v value) value {
	if v.Ref == nil {
		return pgtypes.SmallNumeric(v.Int, 0)
	}
	return v
}

// exactSum adds integers or numerics. It allocates only when the scale changes or an int64 overflows.
type exactSum struct {
	// The sum is pending / 10^scale, plus settled if that holds a numeric.
	pending int64
	scale   int32
	settled value
}

func (s *exactSum) add(v value) error {
	if v.Ref == nil {
		return s.addScaled(v.Int, 0)
	}
	scale := max(scaleOf(v.Numeric()), s.scale)
	if n, ok := pgtypes.SmallCoefficient(v.Numeric(), scale); ok {
		return s.addScaled(n, scale)
	}
	return s.settle(v)
}

func (s *exactSum) addScaled(n int64, scale int32) error {
	if sum, exact := addExactly(s.pending, n); exact && scale == s.scale {
		s.pending = sum
		return nil
	}
	earlier := pgtypes.SmallNumeric(s.pending, s.scale)
	s.pending, s.scale = n, scale
	return s.settle(earlier)
}

func (s *exactSum) settle(v value) (err error) {
	if s.settled.Ref != nil {
		v, err = addNumeric(s.settled, v)
	}
	if err == nil {
		s.settled = v
	}
	return err
}

func (s *exactSum) merge(other *exactSum) error {
	return cmp.Or(s.addScaled(other.pending, other.scale), s.settle(asNumeric(other.settled)))
}

func (s *exactSum) total() (value, error) {
	return addNumeric(asNumeric(s.settled), pgtypes.SmallNumeric(s.pending, s.scale))
}

// exactTotal is sum and avg.
type exactTotal struct {
	finish func(sum value, count int64) (value, error)
	count  int64
	sum    exactSum
}

func (e *exactTotal) Add(args []value) error {
	e.count++
	return e.sum.add(args[0])
}

func (e *exactTotal) Merge(other Accumulator) error {
	e.count += other.(*exactTotal).count
	return e.sum.merge(&other.(*exactTotal).sum)
}

func (e *exactTotal) Result() (value, error) {
	sum, err := e.sum.total()
	if err != nil || e.count == 0 {
		return pgtypes.Null, err
	}
	return e.finish(sum, e.count)
}

// exactSpread is the variance or standard deviation of integers or numerics.
type exactSpread struct {
	spread

	count        int64
	sum, squares exactSum
}

func (e *exactSpread) Add(args []value) error {
	e.count++
	if n := args[0].Int; args[0].Ref == nil && n == int64(int32(n)) {
		return cmp.Or(e.sum.addScaled(n, 0), e.squares.addScaled(n*n, 0))
	}
	x := asNumeric(args[0])
	square, err := multiplyNumeric(x, x)
	if err != nil {
		return err
	}
	return cmp.Or(e.sum.add(x), e.squares.add(square))
}

func (e *exactSpread) Merge(other Accumulator) error {
	o := other.(*exactSpread)
	e.count += o.count
	return cmp.Or(e.sum.merge(&o.sum), e.squares.merge(&o.squares))
}

// Result is (n * sum(x^2) - sum(x)^2) / (n * freedom), which only the division rounds.
func (e *exactSpread) Result() (value, error) {
	if e.count <= e.lostFreedom {
		return pgtypes.Null, nil
	}
	var failure error
	checked := func(v value, err error) value {
		if failure = cmp.Or(failure, err); err != nil {
			return pgtypes.SmallNumeric(1, 0)
		}
		return v
	}
	n, sum := pgtypes.SmallNumeric(e.count, 0), checked(e.sum.total())
	above := checked(subtractNumeric(checked(multiplyNumeric(n, checked(e.squares.total()))), checked(multiplyNumeric(sum, sum))))
	if approximate(above.Numeric()) <= 0 {
		return pgtypes.SmallNumeric(0, 0), failure
	}
	variance := checked(divideNumeric(above, checked(multiplyNumeric(n, pgtypes.SmallNumeric(e.count-e.lostFreedom, 0)))))
	if e.isRoot && isFiniteNumeric(variance) {
		return squareRoot(variance.Numeric(), scaleOf(variance.Numeric())), failure
	}
	return variance, failure
}

func addExactAggregates(t table) {
	for _, exact := range numberTower[:4] {
		add := func(name string, result pgtypes.Type, start func(*Env) Accumulator) {
			t.add(&Function{Name: name, Args: types{exact}, Result: result, Accumulate: start})
		}
		total := func(name string, result pgtypes.Type, finish func(sum value, count int64) (value, error)) {
			add(name, result, func(*Env) Accumulator { return &exactTotal{finish: finish} })
		}
		total("avg", pgtypes.Numeric, func(sum value, count int64) (value, error) { return divideNumeric(sum, pgtypes.SmallNumeric(count, 0)) })
		if rank(numberTower, exact) < 2 {
			narrow := betweenNumbers(pgtypes.Numeric, pgtypes.Int8)
			total("sum", pgtypes.Int8, func(sum value, _ int64) (value, error) { return narrow(nil, sum) })
		} else {
			total("sum", pgtypes.Numeric, func(sum value, _ int64) (value, error) { return sum, nil })
		}
		for name, kind := range spreads {
			add(name, pgtypes.Numeric, func(*Env) Accumulator { return &exactSpread{spread: kind} })
		}
	}
}
