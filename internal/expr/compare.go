package expr

import (
	"slices"

	"lancegate/internal/pgtypes"
)

// mixedFloats are PostgreSQL's operators between the float types. Without them a real would
// meet a numeric or an integer as a real, not as a double.
var mixedFloats = []types{{pgtypes.Float4, pgtypes.Float8}, {pgtypes.Float8, pgtypes.Float4}}

func addComparisons(t table) {
	pairs := slices.Clone(mixedFloats)
	for _, info := range pgtypes.All() {
		// varchar and the reg* types borrow the operators of text and oid.
		one, _ := pgtypes.ByOID(info.OID)
		if info.Comparator() != nil && !one.IsNamedOID() && rank(types{pgtypes.Varchar, pgtypes.Unknown, pgtypes.Void}, one) < 0 {
			pairs = append(pairs, types{one, one})
		}
	}
	// Each outcome holds the result for less, equal and greater.
	for name, outcome := range map[string][3]bool{
		"=": {1: true}, "<>": {true, false, true}, "<": {0: true}, "<=": {true, true}, ">": {2: true}, ">=": {false, true, true},
	} {
		comparison := func(pair types) *Function {
			compare := pair[0].Info().Comparator()
			return &Function{Name: name, Form: OperatorForm, Args: pair, Result: pgtypes.Bool, Body: func(_ *Env, args []value) (value, error) {
				return pgtypes.BoolValue(outcome[1+compare(args[0], args[1])]), nil
			}}
		}
		for _, pair := range pairs {
			if !pair[0].IsArray() {
				t.add(comparison(pair))
			}
		}
		t.onArrayPair(name, func(array pgtypes.Type) *Function {
			if array.Info().Comparator() == nil {
				return nil
			}
			return comparison(types{array, array})
		})
	}
}

// Not negates a boolean.
func Not(n *Node) *Node {
	return (&Function{Name: "NOT", Form: OperatorForm, Result: pgtypes.Bool, Body: unary(func(a value) (value, error) {
		return pgtypes.BoolValue(!a.IsTrue()), nil
	})}).Apply(n)
}

// Test returns a predicate that is never NULL, such as IS NULL or IS NOT TRUE.
func Test(name string, n *Node, holds func(pgtypes.Value) bool) *Node {
	return (&Function{Name: name, Form: PostfixForm, Result: pgtypes.Bool, SeesNulls: true, Body: unary(func(a value) (value, error) {
		return pgtypes.BoolValue(holds(a)), nil
	})}).Apply(n)
}

// Distinct turns a call of = into IS DISTINCT FROM.
func Distinct(equality *Node) *Node {
	equal := equality.Function.Body
	return (&Function{Name: "IS DISTINCT FROM", Form: OperatorForm, Result: pgtypes.Bool, SeesNulls: true, Body: func(env *Env, args []value) (value, error) {
		if args[0].Null || args[1].Null {
			return pgtypes.BoolValue(args[0].Null != args[1].Null), nil
		}
		same, err := equal(env, args)
		return pgtypes.BoolValue(!same.IsTrue()), err
	}}).Apply(equality.Args...)
}

// NullIf turns a call of = on two operands into NULLIF.
func NullIf(equality, left, right *Node) *Node {
	equal := equality.Function.Body
	n := (&Function{Name: "NULLIF", Result: equality.Args[0].Type, SeesNulls: true, Body: func(env *Env, args []value) (value, error) {
		if !args[0].Null && !args[1].Null {
			if same, err := equal(env, args); err != nil || same.IsTrue() {
				return pgtypes.Null, err
			}
		}
		return args[0], nil
	}}).Apply(equality.Args...)
	for _, family := range []types{numberTower[:3], timeTower} {
		// PostgreSQL compares within these families without widening the left operand.
		if rank(family, left.Type) >= 0 && rank(family, right.Type) >= 0 {
			return Cast(n, left.Type, Assignment)
		}
	}
	return n
}

// Quantified returns the function of "value operator ANY (array)", or with all of ALL.
func Quantified(operator *Function, all bool) *Function {
	f := &Function{Name: operator.Name + " ANY", Form: OperatorForm, Result: pgtypes.Bool, SeesNulls: true}
	if all {
		f.Name = operator.Name + " ALL"
	}
	f.Body = func(env *Env, args []value) (value, error) {
		if args[1].Null {
			return pgtypes.Null, nil
		}
		result, items := pgtypes.BoolValue(all), args[1].Items()
		for _, args[1] = range items {
			if args[0].Null || args[1].Null {
				result = pgtypes.Null
			} else if outcome, err := operator.Body(env, args); err != nil || outcome.IsTrue() != all {
				return outcome, err
			}
		}
		return result, nil
	}
	if operator.Name == "=" && !all || operator.Name == "<>" && all {
		f.specialise = func(args []*Node) *Function { return membership(f, operator.Args[0].Info().Comparator(), args[1], all) }
	}
	return f
}

// membership searches a constant list in logarithmic time, so that a long IN costs little for each row.
func membership(general *Function, compare func(a, b value) int, list *Node, negated bool) *Function {
	if list.Kind != Const || list.Value.Null || len(list.Value.Items()) == 0 {
		return general
	}
	sorted := slices.DeleteFunc(slices.Clone(list.Value.Items()), func(v value) bool { return v.Null })
	slices.SortFunc(sorted, compare)
	absent := value{Int: pgtypes.BoolValue(negated).Int, Null: len(sorted) < len(list.Value.Items())}
	return &Function{Name: general.Name, Form: OperatorForm, Result: pgtypes.Bool, Body: unary(func(a value) (value, error) {
		if _, found := slices.BinarySearchFunc(sorted, a, compare); found {
			return pgtypes.BoolValue(!negated), nil
		}
		return absent, nil
	})}
}
