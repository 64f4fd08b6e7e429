package program

import (
	"fmt"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
)

// aggregation is a call of an aggregate whose inputs are columns.
type aggregation struct {
	*printer
	call plan.Aggregate
	args []operand
	// suffix holds FILTER and OVER.
	suffix string
}

// aggregate computes a call's inputs in the stage before, and returns its result. Without an ORDER BY
// of its own, it sees the rows in the given order. over is empty unless it runs on a window.
func (p *printer) aggregate(before *stage, call plan.Aggregate, order []sortTerm, over string) operand {
	a := aggregation{printer: p, call: call, suffix: over}
	seen := before.required
	if call.Filter != nil { // it is NULL wherever required is
		seen = before.compute(call.Filter).sql
	}
	if seen != "" {
		a.suffix = fmt.Sprintf(" FILTER (WHERE %s)%s", seen, over)
	}
	p.summing = true
	if result, ok := a.mixedSum(before); ok {
		p.summing = false
		return result
	}
	for _, arg := range call.Args {
		if call.Filter != nil && !call.Filter.IsVolatile() && arg.Kind != expr.Column && arg.Kind != expr.Const {
			// The argument may fail on a row that the filter rejects.
			arg = expr.OnlyIf(call.Filter, arg)
		}
		a.args = append(a.args, before.compute(arg))
	}
	p.summing = false
	if result, ok := a.native(); ok {
		return result
	} else if _, merges := call.Function.Accumulate(&p.run.Env).(expr.Merger); merges && !call.Distinct && call.Order == nil && len(a.args) <= MaxAggregateInputs {
		return a.merged()
	}
	if call.Order != nil || call.Distinct {
		sorted := before.sortTerms(call.Order)
		if call.Distinct {
			order = ascending(p.eachKey(a.args))
		}
		order = slices.Concat(sorted, order)
	}
	return a.gathered(order)
}

// of returns one of DuckDB's aggregates on some arguments.
func (a aggregation) of(function string, args ...any) string {
	return function + "(" + map[bool]string{true: "DISTINCT "}[a.call.Distinct] + list(args) + ")" + a.suffix
}

// native is the list of aggregates that DuckDB may compute.
func (a aggregation) native() (operand, bool) {
	name, t := a.call.Function.Name, a.call.Function.Result
	if len(a.args) == 0 {
		return computed(t, "%s", a.of(name, "*")), true
	}
	arg := a.args[0]
	switch name {
	case "count":
		if a.call.Distinct {
			arg = a.key(arg)
		}
		return computed(t, "%s", a.of(name, arg)), true
	case "min", "max":
		if a.call.Distinct = false; arg.isOwnKey() {
			return a.widened(arg.spelled("%s", a.of(name, arg))), true
		}
		return arg.spelled("%s", a.of("arg_"+name, arg, a.key(arg))), true
	case "bool_and", "bool_or":
		return computed(t, "%s", a.of(name, arg)), true
	case "sum":
		return a.sum(arg, t)
	case "avg":
		return a.mean(arg, t)
	}
	return operand{}, false
}

// widened gives a Decimal the room that its precision promises, which a bet may have denied it.
func (a aggregation) widened(o operand) operand {
	if o.form != Decimal || o.precision <= narrowDigits {
		return o
	}
	return decimal(o.sql, o.precision, o.scale)
}

func (a aggregation) sum(arg operand, t pgtypes.Type) (operand, bool) {
	// rowDigits is the digits of the most rows that a query can be expected to add up.
	const rowDigits = 12
	switch total := a.of("sum", arg); {
	case t.Is(pgtypes.Int8):
		return computed(t, "CAST(%s AS BIGINT)", total), true
	case t.Is(pgtypes.Float8) && isFloat(arg.t):
		return computed(t, "%s", total), true
	case isNumeric(t) && isInteger(arg.t):
		return decimal(total, integerDigits[arg.t]+rowDigits, 0), true
	case arg.form == Decimal && (arg.precision+rowDigits <= wideDigits || a.bet()):
		return operand{sql: total, t: t, form: Decimal, precision: wideDigits, scale: arg.scale}, true
	}
	return operand{}, false
}

// mean divides in Go, by PostgreSQL's rules for the scale.
func (a aggregation) mean(arg operand, t pgtypes.Type) (operand, bool) {
	total, ok := a.sum(arg, t)
	if !ok {
		return total, false
	}
	count := a.of("count", arg)
	if !isNumeric(t) {
		return computed(t, "%s / nullif(%s, 0)", total, count), true
	}
	pair := []pgtypes.Type{t, t}
	divide := expr.Resolve(expr.Overloads("/", expr.OperatorForm), pair)[0]
	quotient := divide.Apply(&expr.Node{Kind: expr.Column, Type: t}, &expr.Node{Kind: expr.Column, Type: t, Index: 1})
	return a.evaluate(quotient, []operand{total, decimal(count, integerDigits[pgtypes.Int8], 0)}), true
}

// MaxAggregateInputs is the most that AggregateFunction takes.
const MaxAggregateInputs = 2

// merged runs the function's own accumulator inside DuckDB's aggregation.
func (a aggregation) merged() operand {
	f, env := a.call.Function, &a.run.Env
	part := &Aggregate{SeesNulls: f.SeesNulls, Start: func() expr.Merger { return f.Accumulate(env).(expr.Merger) }}
	args := []any{a.refer(part)}
	for _, arg := range a.args {
		part.Inputs, args = append(part.Inputs, arg.form), append(args, arg)
	}
	return a.pure(f.Result, func(args []pgtypes.Value) (pgtypes.Value, error) {
		if args[0].Null {
			return f.Accumulate(env).Result()
		}
		return args[0], nil
	}, operand{sql: a.of(AggregateFunction(len(a.args)), args...), form: Packed})
}

// packRow returns some values as one Packed array.
func (p *printer) packRow(values ...operand) operand {
	return p.call(pgtypes.Record, Packed, false, values, func() Body {
		return func(args []pgtypes.Value) (pgtypes.Value, error) { return pgtypes.ArrayValue(slices.Clone(args)), nil }
	})
}

// gatheredRows returns the items of a list(), which is NULL for no rows.
func gatheredRows(gathered pgtypes.Value) []pgtypes.Value {
	if gathered.Null {
		return nil
	}
	return gathered.Items()
}

// gathered has DuckDB gather each group's rows in order, and then runs the accumulator over them.
func (a aggregation) gathered(order []sortTerm) operand {
	f, env, distinct := a.call.Function, &a.run.Env, a.call.Distinct
	repeats := func(x, y []pgtypes.Value) bool {
		for i, arg := range a.args {
			if pgtypes.NullsLast(arg.t.Info().Comparator())(x[i], y[i]) != 0 {
				return false
			}
		}
		return true
	}
	return a.pure(f.Result, func(args []pgtypes.Value) (pgtypes.Value, error) {
		accumulator, rows := f.Accumulate(env), gatheredRows(args[0])
		for i, row := range rows {
			if !f.SeesNulls && HasNull(row.Items()) || distinct && i > 0 && repeats(rows[i-1].Items(), row.Items()) {
				continue
			} else if err := accumulator.Add(row.Items()); err != nil {
				return pgtypes.Null, err
			}
		}
		return accumulator.Result()
	}, operand{sql: fmt.Sprintf("list(%s%s)%s", a.packRow(a.args...), clause("ORDER BY", order), a.suffix), form: List})
}
