package estimate

import (
	"context"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// PostgreSQL's guesses where nothing can be tried.
const (
	guessedShare     = 1.0 / 3
	guessedNullShare = 0.005
	// GuessedValues is the number of different values.
	GuessedValues = 200
)

// fewPassed rows of a sample say only that a value is rare.
const fewPassed = 2 * runRows

// Share returns the part of the rows that pass a filter, whose constants are folded. It may be nil.
func (t *Table) Share(ctx context.Context, filter *expr.Node) float64 {
	var tried []*expr.Node
	share := 1.0
	for _, condition := range expr.Conjuncts(filter) {
		if t.canTry(condition) {
			tried = append(tried, condition)
		} else {
			share *= t.guess(ctx, condition)
		}
	}
	if tried == nil {
		return share
	}
	all := expr.AllOf(tried)
	frame, runs := t.frame(ctx, all)
	if len(runs) == 0 {
		return share * guessedShare
	}
	passed := 0
	for frame.Row = range runs {
		if v, err := frame.Eval(all); err == nil && v.IsTrue() {
			passed++
		}
	}
	seen := max(float64(passed), 0.5) / float64(len(runs))
	for _, condition := range tried {
		if operand, _ := equality(condition); operand != nil && passed <= fewPassed && float64(len(runs)) < t.rows {
			seen = min(seen, t.guess(ctx, condition))
		}
	}
	return share * seen
}

// equality returns what a condition compares with one or more constants, and their number. Otherwise it returns nil.
func equality(condition *expr.Node) (operand *expr.Node, constants int) {
	if condition.Kind != expr.Call || condition.Function.Form != expr.OperatorForm || len(condition.Args) != 2 {
		return nil, 0
	}
	switch left, right := condition.Args[0], condition.Args[1]; {
	case condition.Function.Name == "= ANY" && right.Kind == expr.Const && !right.Value.Null:
		return left, len(right.Value.Items())
	case condition.Function.Name != "=":
	case right.IsConstant():
		return left, 1
	case left.IsConstant():
		return right, 1
	}
	return nil, 0
}

// guess returns the share that a condition passes, without trying it.
func (t *Table) guess(ctx context.Context, condition *expr.Node) float64 {
	if operand, constants := equality(condition); operand != nil {
		return min(float64(constants)/t.Values(ctx, operand), 1)
	} else if condition.Kind == expr.Call && condition.Function.Name == "IS NULL" {
		return guessedNullShare
	} else if condition.Kind == expr.Call && condition.Function.Name == "IS NOT NULL" {
		return 1 - guessedNullShare
	}
	return guessedShare
}

// Values returns the number of different values that some expressions take together. It is at least 1.
func (t *Table) Values(ctx context.Context, nodes ...*expr.Node) float64 {
	if slices.ContainsFunc(nodes, func(n *expr.Node) bool { return !t.canTry(n) || n.Type.Info().Comparator() == nil }) {
		return min(GuessedValues, t.rows)
	}
	frame, runs := t.frame(ctx, nodes...)
	if len(runs) == 0 {
		return 1
	}
	const inSeveral = -1
	var (
		key, previous       []byte
		neighbours, changes float64
	)
	runOf := map[string]int{}
	for row, run := range runs {
		frame.Row, key = row, key[:0]
		for _, n := range nodes {
			if v, err := frame.Eval(n); err == nil && !v.Null {
				key = n.Type.AppendKey(append(key, 1), v)
			}
			key = append(key, 0)
		}
		if earlier, isKnown := runOf[string(key)]; !isKnown {
			runOf[string(key)] = run
		} else if earlier != run && earlier != inSeveral {
			runOf[string(key)] = inSeveral
		}
		if row > 0 && runs[row-1] == run {
			neighbours, changes = neighbours+1, changes+float64(pgtypes.BoolValue(!slices.Equal(key, previous)).Int)
		}
		key, previous = previous, key
	}
	seen, lonely := float64(len(runOf)), 0.0
	for _, run := range runOf {
		lonely += float64(pgtypes.BoolValue(run != inSeveral).Int)
	}
	// Values that only one run has stand for those that none has. There are no more values than changes along the table.
	unsampled := max(1-float64(len(runs))/t.rows, 0)
	return max(min(seen/(1-unsampled*lonely/seen), (changes+1)/(neighbours+1)*t.rows), seen)
}

// Typical returns a filter in which a value from the table stands for each one that is compared with a column and
// not known yet, so that a source can say how it would answer. It returns nil if there is none.
func (t *Table) Typical(ctx context.Context, filter *expr.Node) *expr.Node {
	conditions, isChanged := expr.Conjuncts(filter), false
	for i, condition := range conditions {
		operand, _ := equality(condition)
		if operand == nil || t.canTry(condition) || !t.canTry(operand) {
			continue
		} else if frame, runs := t.frame(ctx, operand); len(runs) > 0 {
			frame.Row = len(runs) / 2
			if v, err := frame.Eval(operand); err == nil {
				conditions[i], isChanged = condition.Function.Apply(operand, expr.Constant(operand.Type, v)), true
			}
		}
	}
	if !isChanged {
		return nil
	}
	return expr.AllOf(conditions)
}
