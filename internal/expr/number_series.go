package expr

import (
	"cmp"

	"github.com/cockroachdb/apd/v3"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

func errZeroSeriesStep() error {
	return sqlerr.New(sqlerr.InvalidParameterValue, "step size cannot equal zero")
}

func addSeries(t table) {
	for _, integer := range numberTower[1:3] {
		t.add(&Function{
			Name: "generate_series", Args: types{integer, integer, integer}, Result: integer, Defaults: []value{{Int: 1}},
			Expand: func(env *Env, args []value, yield func(value) error) error {
				return countBy(env, args[0].Int, args[1].Int, args[2].Int, yield)
			},
		})
	}
	number := pgtypes.Numeric
	t.add(&Function{
		Name: "generate_series", Args: types{number, number, number}, Result: number, Defaults: []value{{Ref: apd.New(1, 0)}}, Expand: numericSeries,
	})
}

func countBy(env *Env, first, last, step int64, yield func(value) error) error {
	if step == 0 {
		return errZeroSeriesStep()
	}
	for n, exact, count := first, true, 1; exact && cmp.Compare(n, last) != cmp.Compare(step, 0); count++ {
		if err := cmp.Or(yield(value{Int: n}), env.checkEvery(count)); err != nil {
			return err
		}
		n, exact = addExactly(n, step)
	}
	return nil
}

func numericSeries(env *Env, args []value, yield func(value) error) (err error) {
	for _, arg := range args {
		if arg.Numeric().Form != apd.Finite {
			return sqlerr.New(sqlerr.InvalidParameterValue, "the bounds and step of a series cannot be NaN or infinite")
		}
	}
	n, last, step := args[0], args[1].Numeric(), args[2]
	if step.Numeric().IsZero() {
		return errZeroSeriesStep()
	}
	for count := 1; err == nil && n.Numeric().Cmp(last) != step.Numeric().Sign(); count++ {
		if err = cmp.Or(yield(n), env.checkEvery(count)); err == nil {
			n, err = addNumeric(n, step)
		}
	}
	return err
}
