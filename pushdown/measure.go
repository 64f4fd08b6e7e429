package pushdown

import (
	"math"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/knn"
)

// Distance is one between a column and a value that is the same for all rows.
type Distance struct {
	Column int
	Metric knn.Metric
	Query  *expr.Node
	// IsRough is set if the column is first rounded to halves, so that its own distance only comes close.
	IsRough bool
}

// distanceOf recognises a call of a distance function, negated or not.
func distanceOf(n *expr.Node) *Distance {
	if n.Kind != expr.Call || n.Function.Distance == nil {
		return nil
	}
	for side, column := range n.Args {
		d := &Distance{Metric: n.Function.Distance.Metric, Query: n.Args[1-side]}
		for isCast(column) && column.Args[0].Type.IsVector() && (column.Type.Mod < 0 || column.Type.Mod == column.Args[0].Type.Mod) {
			d.IsRough = d.IsRough || column.Type.Is(pgtypes.Halfvec) && !column.Args[0].Type.Is(pgtypes.Halfvec)
			column = column.Args[0]
		}
		if d.Column = column.Index; column.Kind == expr.Column && d.Query.IsConstant() {
			return d
		}
	}
	return nil
}

func isCast(n *expr.Node) bool { return n.Kind == expr.Call && n.Function.Form == expr.CastForm }

// substitute puts a value in place of each use of the distance within an expression.
func (d *Distance) substitute(n, value *expr.Node) *expr.Node {
	return n.Replace(func(n *expr.Node) *expr.Node {
		other := distanceOf(n)
		if other == nil || other.IsRough || other.Column != d.Column || other.Metric != d.Metric || !expr.Equal(other.Query, d.Query) {
			return nil
		} else if !n.Function.Distance.Negated {
			return value
		}
		return expr.Operator("-", value)
	})
}

// measure is an expression that only rises, or only falls, with a distance. It is NULL or NaN where that is.
type measure struct {
	Distance
	falls bool
	// blurs is set if different distances may give the same value.
	blurs bool
	// least is a value that it cannot go below.
	least float64
}

// measureOf returns nil for any other expression.
func measureOf(n *expr.Node) *measure {
	if d := distanceOf(n); d != nil {
		m := &measure{Distance: *d, falls: n.Function.Distance.Negated}
		if d.Metric == knn.InnerProduct {
			m.least = math.Inf(-1)
		}
		return m
	} else if n.Kind != expr.Call || !n.Type.Is(pgtypes.Float8) && !n.Type.Is(pgtypes.Float4) && !n.Type.Is(pgtypes.Numeric) {
		return nil
	}
	side := slices.IndexFunc(n.Args, func(arg *expr.Node) bool { return !arg.IsConstant() })
	if side < 0 || slices.ContainsFunc(n.Args[side+1:], func(arg *expr.Node) bool { return !arg.IsConstant() }) {
		return nil
	}
	m, name := measureOf(n.Args[side]), n.Function.Name
	switch isOperator := n.Function.Form == expr.OperatorForm; {
	case m == nil:
	case isOperator && len(n.Args) == 2:
		return m.combined(name, n.Args[1-side], side == 0, distanceOf(n.Args[side]) != nil)
	case isOperator && name == "-":
		m.falls, m.least = !m.falls, math.Inf(-1)
		return m
	case isCast(n), name == "round" && side == 0, name == "sqrt" && m.least >= 0:
		m.blurs, m.least = true, min(m.least, 0)
		return m
	}
	return nil
}

// isIdentity reports whether an operator with a constant changes nothing. That is how people ask PostgreSQL not to use an index.
func isIdentity(operator string, c float64, isLeft bool) bool {
	neutral, isKnown := map[string]float64{"+": 0, "-": 0, "*": 1, "/": 1}[operator]
	return isKnown && c == neutral && (isLeft || operator == "+" || operator == "*")
}

// combined applies an operator with a constant, or returns nil.
func (m *measure) combined(operator string, constant *expr.Node, isLeft, isBare bool) *measure {
	c, isKnown := literal(constant)
	least := math.Inf(-1)
	switch {
	case isKnown && isIdentity(operator, c, isLeft):
		return nil
	case operator == "+" && isKnown:
		least = m.least + c
	case operator == "+", operator == "-":
		m.falls = m.falls != (operator == "-" && !isLeft)
	case !isKnown || c == 0:
		return nil
	case operator == "*", operator == "/" && isLeft:
		if m.falls = m.falls != (c < 0); c > 0 && m.least >= 0 {
			least = 0
		}
	case operator == "/" && m.least > 0:
		m.falls = m.falls != (c > 0)
	default:
		return nil
	}
	// A cosine distance is 1 less a number of at most 1, so taking it from 1 again rounds nothing.
	isExact := isKnown && (operator == "*" && c == -1 || operator == "-" && c == 1 && !isLeft && isBare && m.Metric == knn.Cosine)
	m.blurs, m.least = m.blurs || !isExact, least
	return m
}

// literal returns the value of a finite number that the statement spells out.
func literal(n *expr.Node) (float64, bool) {
	if n.Find(func(n *expr.Node) bool {
		return n.Type.Info().Category != 'N' || n.Kind != expr.Const && (n.Kind != expr.Call || n.Function.Form == expr.FunctionForm)
	}) != nil {
		return 0, false
	}
	v, err := (&expr.Frame{Env: &expr.Env{}}).Eval(expr.Cast(n, pgtypes.Float8, expr.Explicit))
	return v.Float(), err == nil && !v.Null && math.Abs(v.Float()) <= math.MaxFloat64
}
