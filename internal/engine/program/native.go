package program

import (
	"slices"
	"strings"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

var (
	comparisons = []string{"=", "<>", "<", "<=", ">", ">=", "IS DISTINCT FROM"}
	// integerDigits holds the digits of each integer type.
	integerDigits = map[pgtypes.Type]int{pgtypes.Int2: 5, pgtypes.Int4: 10, pgtypes.Int8: 19}
)

func isInteger(t pgtypes.Type) bool { return integerDigits[t] > 0 }

func isFloat(t pgtypes.Type) bool { return t.Is(pgtypes.Float4) || t.Is(pgtypes.Float8) }

// isPlainText holds for the types whose every byte counts.
func isPlainText(t pgtypes.Type) bool {
	return t.Is(pgtypes.Text) || t.Is(pgtypes.Varchar) || t.Is(pgtypes.Name)
}

func isOID(t pgtypes.Type) bool { return formOf(t) == Int64 && t.Info().Size == 4 }

func isNumeric(t pgtypes.Type) bool { return t.Is(pgtypes.Numeric) }

func allAre(test func(pgtypes.Type) bool, nodes ...*expr.Node) bool {
	return !slices.ContainsFunc(nodes, func(n *expr.Node) bool { return !test(n.Type) })
}

// isComparison reports whether a call is a comparison that the keys of its operands decide.
func isComparison(n *expr.Node) bool {
	return n.Kind == expr.Call && n.Function.Form == expr.OperatorForm && slices.Contains(comparisons, n.Function.Name) && len(n.Args) == 2 &&
		areComparable(n.Args[0].Type, n.Args[1].Type)
}

func areComparable(a, b pgtypes.Type) bool {
	return a.Is(b) || slices.ContainsFunc([]func(pgtypes.Type) bool{isInteger, isFloat, isPlainText, isOID}, func(is func(pgtypes.Type) bool) bool {
		return is(a) && is(b)
	})
}

// nativeCall is the list of calls that DuckDB may compute. It decides before it prints any argument.
func (p *printer) nativeCall(n *expr.Node) (operand, bool) {
	name := n.Function.Name
	switch {
	case n.Function.Form == expr.CastForm:
		return p.nativeCast(n)
	case isComparison(n):
		keys := p.keys(p.nodes(n.Args)...)
		return computed(n.Type, "%s %s %s", keys[0], name, keys[1]), true
	case n.Function.Form == expr.PostfixForm && strings.HasPrefix(name, "IS ") && !n.Args[0].Type.Is(pgtypes.Record):
		return computed(n.Type, "%s %s", p.node(n.Args[0]), strings.Replace(name, "UNKNOWN", "NULL", 1)), true
	case n.Function.Form != expr.OperatorForm:
		return operand{}, false
	case name == "NOT":
		return computed(n.Type, "NOT %s", p.node(n.Args[0])), true
	case name == "= ANY" || name == "<> ALL":
		return p.membership(n)
	case name == "~~" || name == "!~~":
		return p.like(n)
	case name == "||" && allAre(isPlainText, append([]*expr.Node{n}, n.Args...)...):
		return computed(n.Type, "%s || %s", p.node(n.Args[0]), p.node(n.Args[1])), true
	case len(n.Args) == 2:
		return p.arithmetic(n)
	}
	return operand{}, false
}

func (p *printer) nativeCast(n *expr.Node) (operand, bool) {
	from, to := n.Args[0].Type, n.Type
	switch {
	case to.Mod >= 0:
		return operand{}, false
	case from.Is(to), isPlainText(from) && isPlainText(to) && !to.Is(pgtypes.Name), isOID(from) && isOID(to):
		return p.node(n.Args[0]), true
	case from.Is(pgtypes.Bpchar) && to.Is(pgtypes.Text):
		return p.key(p.node(n.Args[0])), true
	case isInteger(from) && (integerDigits[to] > integerDigits[from] || isFloat(to)), from.Is(pgtypes.Float4) && to.Is(pgtypes.Float8):
		return computed(to, "CAST(%s AS %s)", p.node(n.Args[0]), formOf(to).sqlType()), true
	case isInteger(from) && isNumeric(to):
		return decimal(p.node(n.Args[0]).sql, integerDigits[from], 0), true
	case isNumeric(from) && to.Is(pgtypes.Float8):
		// With so few digits both the coefficient and the power of ten are exact, and their quotient is rounded once.
		const exactDigits = 15
		arg := p.node(n.Args[0])
		if arg.form != Decimal || arg.precision > exactDigits {
			return p.applied(n, []operand{arg}), true
		}
		return computed(to, "CAST(%s AS DOUBLE)", arg), true
	}
	return operand{}, false
}

// membership prints a short constant list as IN. A long one is searched in Go.
func (p *printer) membership(n *expr.Node) (operand, bool) {
	const maxItems = 100
	array := n.Args[1]
	if array.Kind != expr.Const || array.Value.Null || len(array.Value.Items()) == 0 || len(array.Value.Items()) > maxItems ||
		!areComparable(n.Args[0].Type, array.Type.Elem()) {
		return operand{}, false
	}
	operands := []operand{p.node(n.Args[0])}
	for _, item := range array.Value.Items() {
		operands = append(operands, literal(array.Type.Elem(), item))
	}
	keys := p.keys(operands...)
	return computed(n.Type, "%s %s (%s)", keys[0], map[string]string{"= ANY": "IN", "<> ALL": "NOT IN"}[n.Function.Name], list(keys[1:])), true
}

// like takes only patterns of literals and %, which DuckDB matches without backtracking.
func (p *printer) like(n *expr.Node) (operand, bool) {
	pattern := n.Args[1]
	if formOf(n.Args[0].Type) != Varchar || pattern.Kind != expr.Const || strings.ContainsAny(pattern.Value.Text, `\_`) {
		return operand{}, false
	}
	return computed(n.Type, "%s %s %s", p.node(n.Args[0]), map[string]string{"~~": "LIKE", "!~~": "NOT LIKE"}[n.Function.Name], p.node(pattern)), true
}

func (p *printer) arithmetic(n *expr.Node) (operand, bool) {
	name, all := n.Function.Name, append([]*expr.Node{n}, n.Args...)
	isRing := name == "+" || name == "-" || name == "*"
	switch {
	case allAre(isNumeric, all...) && isRing:
		return p.decimalArithmetic(n), true
	case allAre(isInteger, all...) && name == "/":
		name = "//"
	case allAre(isInteger, all...) && name == "%" && n.Args[1].Kind == expr.Const && n.Args[1].Value.Int > 0:
	case allAre(isInteger, all...) && isRing, allAre(isFloat, all...) && (isRing || name == "/"):
	default:
		return operand{}, false
	}
	args := p.nodes(n.Args)
	for i, arg := range args {
		if !arg.t.Is(n.Type) {
			args[i] = computed(n.Type, "CAST(%s AS %s)", arg, formOf(n.Type).sqlType())
		}
	}
	if isFloat(n.Type) {
		return p.floatArithmetic(n, args), true
	}
	return computed(n.Type, "%s %s %s", args[0], name, args[1]), true
}

// floatArithmetic stays in Go, a batch at a time, because DuckDB does not notice overflow or underflow.
func (p *printer) floatArithmetic(n *expr.Node, args []operand) operand {
	env := &p.run.Env
	return p.invoke(n.Type, &Call{Result: formOf(n.Type), FloatOperator: n.Function.Name[0], Start: func() Body {
		return func(args []pgtypes.Value) (pgtypes.Value, error) { return n.Function.Body(env, args) }
	}}, false, args)
}

// decimalArithmetic keeps to Decimals while the result is sure to fit. Inside an aggregate it bets on
// that, since DuckDB checks for overflow and no row leaves before the aggregate is complete.
func (p *printer) decimalArithmetic(n *expr.Node) operand {
	args := p.nodes(n.Args)
	a, b := args[0], args[1]
	result := a.spelled("%s %s %s", a, n.Function.Name, b)
	if n.Function.Name == "*" {
		result.precision, result.scale = a.precision+b.precision, a.scale+b.scale
	} else {
		result.scale = max(a.scale, b.scale)
		result.precision = max(a.wholeDigits(), b.wholeDigits()) + result.scale + 1
	}
	switch {
	case a.form != Decimal || b.form != Decimal:
		return p.applied(n, args)
	case result.precision <= narrowDigits:
		return result
	case p.summing && result.scale < narrowDigits && p.bet():
		result.precision = min(result.precision, wideDigits)
		return result
	case result.precision <= wideDigits:
		return result.spelled("%s %s %s", decimal(a.sql, wideDigits, a.scale), n.Function.Name, b)
	}
	return p.applied(n, args)
}

// bet reports whether the program may be Optimistic, and makes it so.
func (p *printer) bet() bool {
	p.program.Optimistic = !p.Cautious
	return p.program.Optimistic
}
