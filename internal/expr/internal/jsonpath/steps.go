package jsonpath

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/theory/sqljson/path/ast"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
	"lancegate/internal/sqlerr"
)

// walk applies a node and those after it to an item. If it unwraps, a step that expects no array takes its elements.
func (w walker) walk(node ast.Node, item string, unwraps bool, yield sink) error {
	if err := w.stopped(); err != nil {
		return err
	} else if node == nil {
		return yield(item)
	} else if unwraps && jsontext.KindOf(item) == jsontext.Array && takesElements(node) {
		return eachChild(item, func(element string) error { return w.walk(node, element, false, yield) })
	}
	if _, isDescent := node.(*ast.AnyNode); isDescent {
		w.forgives = true
	}
	next := func(item string) error { return w.walk(node.Next(), item, w.isLax, yield) }
	if isPredicate(node) {
		outcome, err := w.test(node, item)
		if err != nil {
			return err
		}
		return next([]string{no: "false", unknown: "null", yes: "true"}[outcome])
	}
	return w.step(node, item, next)
}

func takesElements(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.KeyNode:
		return true
	case *ast.ConstNode:
		return node.Const() == ast.ConstAnyKey
	case *ast.UnaryNode:
		return node.Operator() == ast.UnaryFilter
	case *ast.MethodNode:
		return node.Name() != ast.MethodSize && node.Name() != ast.MethodType
	}
	return false
}

func (w walker) step(node ast.Node, item string, next sink) error {
	switch node := node.(type) {
	case *ast.ConstNode:
		return w.constant(node.Const(), item, next)
	case *ast.StringNode:
		return next(string(jsontext.AppendString(nil, node.Text())))
	case interface{ Literal() string }:
		return yieldNumber(node.Literal(), next)
	case *ast.VariableNode:
		if value := jsontext.Member(w.Variables, node.Text(), true); value != "" {
			return next(value)
		}
		return sqlerr.New(sqlerr.UndefinedObject, "could not find jsonpath variable %q", node.Text())
	case *ast.KeyNode:
		if value := jsontext.Member(item, node.Text(), true); value != "" {
			return next(value)
		}
		return w.mismatch(sqlerr.JSONMemberNotFound, "the JSON %s has no key %q", jsontext.KindOf(item), node.Text())
	case *ast.ArrayIndexNode:
		return w.subscripts(node, item, next)
	case *ast.AnyNode:
		return w.descend(node, item, 0, next)
	case *ast.MethodNode:
		return w.method(node.Name(), item, next)
	case *ast.UnaryNode:
		return w.unary(node, item, next)
	}
	return w.arithmetic(node.(*ast.BinaryNode), item, next)
}

func yieldNumber(text string, next sink) error {
	number, err := pgtypes.Numeric.Info().Parse(strings.ReplaceAll(text, "_", ""), nil)
	if err != nil {
		return err
	}
	return next(number.Numeric().Text('f'))
}

func (w walker) constant(constant ast.Constant, item string, next sink) error {
	switch kind := jsontext.KindOf(item); {
	case constant == ast.ConstRoot:
		return next(w.Root)
	case constant == ast.ConstCurrent:
		return next(w.current)
	case constant == ast.ConstLast:
		return next(strconv.Itoa(w.last))
	case constant == ast.ConstAnyKey && kind == jsontext.Object, constant == ast.ConstAnyArray && kind == jsontext.Array:
		return eachChild(item, next)
	case constant == ast.ConstAnyKey:
		return w.mismatch(sqlerr.JSONObjectNotFound, "the jsonpath accessor .* needs an object")
	case constant == ast.ConstAnyArray && w.isLax:
		return next(item)
	case constant == ast.ConstAnyArray:
		return w.mismatch(sqlerr.JSONArrayNotFound, "the jsonpath accessor [*] needs an array")
	}
	return next(constant.String())
}

// descend is .**, for which the levels {last} mean the scalars.
func (w walker) descend(node *ast.AnyNode, item string, level uint32, next sink) error {
	const maxDepth = 30000 // bounds the stack, since each filter can start again from the root
	if err := w.stopped(); err != nil || level > node.Last() {
		return err
	} else if w.depth == maxDepth {
		return sqlerr.New(sqlerr.StatementTooComplex, "a jsonpath cannot descend more than %d levels in all", maxDepth)
	}
	w.depth++
	defer func() { w.depth-- }()
	if level >= node.First() || level > 0 && min(node.First(), node.Last()) == math.MaxUint32 && jsontext.KindOf(item).IsScalar() {
		if err := next(item); err != nil {
			return err
		}
	}
	return eachChild(item, func(child string) error { return w.descend(node, child, level+1, next) })
}

func (w walker) subscripts(node *ast.ArrayIndexNode, item string, next sink) error {
	elements := []string{item}
	if jsontext.KindOf(item) == jsontext.Array {
		elements = slices.Collect(jsontext.Elements(item))
	} else if !w.isLax {
		return w.mismatch(sqlerr.JSONArrayNotFound, "a jsonpath subscript needs an array")
	}
	w.last = len(elements) - 1
	for _, subscript := range node.Subscripts() {
		bounds := subscript.(*ast.BinaryNode)
		from, err := w.index(bounds.Left(), item)
		to := from
		if err == nil && bounds.Right() != nil {
			to, err = w.index(bounds.Right(), item)
		}
		if err == nil && (from < 0 || from > to || to > w.last) {
			err = w.mismatch(sqlerr.InvalidJSONSubscript, "jsonpath array subscript is out of bounds")
		}
		for i := max(from, 0); i <= min(to, w.last) && err == nil; i++ {
			err = next(elements[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isOneNumber(items []string) bool {
	return len(items) == 1 && jsontext.KindOf(items[0]) == jsontext.Number
}

func (w walker) index(node ast.Node, item string) (int, error) {
	defer w.release(w.held)
	items, err := w.collect(node, item, false)
	if err != nil {
		return 0, err
	} else if isOneNumber(items) {
		whole, _, _ := strings.Cut(items[0], ".")
		if index, err := strconv.ParseInt(whole, 10, 32); err == nil {
			return int(index), nil
		}
	}
	return 0, sqlerr.New(sqlerr.InvalidJSONSubscript, "jsonpath array subscript is not a single number in the range of an integer")
}

func (w walker) calculate(next sink, name string, operands ...string) error {
	result, err := w.Calculate(name, operands...)
	if err != nil {
		return err
	}
	return next(result)
}

func (w walker) arithmetic(node *ast.BinaryNode, item string, next sink) error {
	if node.Operator() == ast.BinaryDecimal {
		return errMethod(node.Operator().String())
	}
	left, err := w.collect(node.Left(), item, true)
	if err != nil {
		return err
	}
	right, err := w.collect(node.Right(), item, true)
	if err != nil {
		return err
	} else if !isOneNumber(left) || !isOneNumber(right) {
		return sqlerr.New(sqlerr.SingletonJSONItemRequired, "an operand of jsonpath operator %s is not a single numeric value", node.Operator())
	}
	return w.calculate(next, node.Operator().String(), left[0], right[0])
}

func (w walker) unary(node *ast.UnaryNode, item string, next sink) error {
	switch node.Operator() {
	case ast.UnaryFilter:
		w.current = item
		if outcome, err := w.test(node.Operand(), item); err != nil || outcome != yes {
			return err
		}
		return next(item)
	case ast.UnaryPlus, ast.UnaryMinus:
		operands, err := w.collect(node.Operand(), item, true)
		for i := 0; i < len(operands) && err == nil; i++ {
			if jsontext.KindOf(operands[i]) != jsontext.Number {
				return sqlerr.New(sqlerr.JSONNumberNotFound, "operand of unary jsonpath operator %s is not a numeric value", node.Operator())
			}
			err = w.calculate(next, node.Operator().String(), operands[i])
		}
		return err
	}
	return errMethod(node.Operator().String())
}

func errMethod(name string) error {
	return sqlerr.Unsupported("the jsonpath method %s is not supported", name)
}

func (w walker) method(method ast.MethodName, item string, next sink) error {
	kind := jsontext.KindOf(item)
	switch method {
	case ast.MethodType:
		return next(strconv.Quote(kind.String()))
	case ast.MethodSize:
		if kind == jsontext.Array {
			return next(strconv.Itoa(jsontext.Length(item)))
		} else if w.isLax {
			return next("1")
		}
		return w.mismatch(sqlerr.JSONArrayNotFound, "the jsonpath method .size() needs an array")
	case ast.MethodAbs, ast.MethodFloor, ast.MethodCeiling:
		if kind == jsontext.Number {
			return w.calculate(next, strings.Trim(method.String(), ".()"), item)
		}
	case ast.MethodDouble:
		// A number only has to fit a float, while a string keeps the 15 digits that a float is sure of.
		if f, isFinite := finiteFloat(item); isFinite && kind == jsontext.Number {
			return next(item)
		} else if isFinite {
			return yieldNumber(strconv.FormatFloat(f, 'g', 15, 64), next)
		}
	default:
		return errMethod(method.String())
	}
	return sqlerr.New(sqlerr.NonNumericJSONItem, "the jsonpath method %s cannot take this %s", method, kind)
}

func finiteFloat(item string) (float64, bool) {
	if jsontext.KindOf(item) == jsontext.String {
		item, _ = jsontext.Unquote(item)
	}
	v, err := pgtypes.Float8.Info().Parse(item, nil)
	return v.Float(), err == nil && !math.IsNaN(v.Float()) && !math.IsInf(v.Float(), 0)
}
