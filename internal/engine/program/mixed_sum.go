package program

import (
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// mixedSum keeps sum(CASE WHEN ... THEN price ELSE 0 END) in DuckDB, although its branches differ in scale.
// PostgreSQL shows a sum with the largest scale among the values that went into it, so DuckDB finds that as well.
func (a aggregation) mixedSum(before *stage) (operand, bool) {
	call := a.call
	if call.Function.Name != "sum" || call.Distinct || call.Filter != nil || !isNumeric(call.Args[0].Type) {
		return operand{}, false
	}
	// The conditions are printed twice, and everything again if this comes to nothing.
	choice := a.frame.Fold(call.Args[0])
	if choice.Kind != expr.Case || choice.IsVolatile() || a.plan.NeedsEngine(choice) {
		return operand{}, false
	}
	var (
		values, scales strings.Builder
		whole          int
		present        []int
	)
	for i, parts := 0, a.nodes(choice.Args); i < len(parts); i += 2 {
		head, result := "ELSE", parts[i]
		if i+1 < len(parts) {
			head, result = fmt.Sprintf("WHEN %s THEN", parts[i]), parts[i+1]
		}
		if result.isNull() {
			result.sql = "NULL"
		} else if result.form != Decimal {
			return operand{}, false
		} else {
			whole, present = max(whole, result.wholeDigits()), append(present, result.scale)
		}
		fmt.Fprintf(&values, " %s %s", head, result)
		fmt.Fprintf(&scales, " %s %d", head, result.scale)
	}
	if present == nil || slices.Min(present) == slices.Max(present) || whole+slices.Max(present) > wideDigits {
		return operand{}, false
	}
	value := operand{t: choice.Type, form: Decimal, precision: whole + slices.Max(present), scale: slices.Max(present)}
	value = before.add(value.spelled("CASE%s END", &values))
	total, ok := a.sum(value, choice.Type)
	if !ok {
		return total, false
	}
	scale := before.add(computed(pgtypes.Int4, "CASE%s END", &scales))
	largest := computed(pgtypes.Int4, "%s", a.of("max", fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", value, scale)))
	return a.pure(choice.Type, func(args []pgtypes.Value) (pgtypes.Value, error) {
		if args[0].Null {
			return pgtypes.Null, nil
		}
		shown := int32(args[1].Int)
		return pgtypes.NumericOf(pgtypes.Coefficient(args[0].Numeric(), shown), shown), nil
	}, total, largest), true
}
