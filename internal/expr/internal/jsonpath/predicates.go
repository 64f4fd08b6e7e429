package jsonpath

import (
	"regexp"
	"strings"

	"github.com/theory/sqljson/path/ast"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/jsontext"
)

// truth is ordered so that AND is the minimum, and OR the maximum.
type truth uint8

const (
	no truth = iota
	unknown
	yes
)

func truthOf(holds bool) truth {
	if holds {
		return yes
	}
	return no
}

func isPredicate(node ast.Node) bool {
	switch node := node.(type) {
	case *ast.BinaryNode:
		return node.Operator() <= ast.BinaryStartsWith
	case *ast.UnaryNode:
		return node.Operator() <= ast.UnaryIsUnknown
	case *ast.RegexNode:
		return true
	}
	return false
}

// test turns an error in the data into unknown.
func (w walker) test(node ast.Node, item string) (outcome truth, err error) {
	defer w.release(w.held)
	switch node := node.(type) {
	case *ast.RegexNode:
		outcome, err = w.testPattern(node, item)
	case *ast.UnaryNode:
		outcome, err = w.testUnary(node, item)
	case *ast.BinaryNode:
		outcome, err = w.testBinary(node, item)
	}
	if IsDataError(err) {
		return unknown, nil
	}
	return outcome, err
}

func (w walker) testUnary(node *ast.UnaryNode, item string) (truth, error) {
	if node.Operator() == ast.UnaryExists {
		found, err := w.exists(node.Operand(), item)
		return truthOf(found), err
	}
	outcome, err := w.test(node.Operand(), item)
	if node.Operator() == ast.UnaryNot {
		return yes - outcome, err
	}
	return truthOf(outcome == unknown), err
}

func (w walker) testBinary(node *ast.BinaryNode, item string) (truth, error) {
	operator := node.Operator()
	if operator == ast.BinaryAnd || operator == ast.BinaryOr {
		left, err := w.test(node.Left(), item)
		if err != nil || left == truthOf(operator == ast.BinaryOr) {
			return left, err
		}
		right, err := w.test(node.Right(), item)
		if operator == ast.BinaryOr {
			return max(left, right), err
		}
		return min(left, right), err
	}
	lefts, err := w.collect(node.Left(), item, true)
	if err != nil {
		return unknown, err
	}
	rights, err := w.collect(node.Right(), item, operator != ast.BinaryStartsWith)
	if err != nil {
		return unknown, err
	}
	return w.some(lefts, func(left string) (truth, error) {
		return w.some(rights, func(right string) (truth, error) { return compare(operator, left, right), w.stopped() })
	})
}

// some tests whether any item passes. In strict mode one that cannot be tested makes the whole unknown.
func (w walker) some(items []string, test func(item string) (truth, error)) (truth, error) {
	best := no
	for _, item := range items {
		outcome, err := test(item)
		if err != nil || outcome == yes && w.isLax || outcome == unknown && !w.isLax {
			return outcome, err
		}
		best = max(best, outcome)
	}
	return best, nil
}

// comparisons holds each operator's result for less, equal and greater.
var comparisons = map[ast.BinaryOperator][3]truth{
	ast.BinaryEqual: {no, yes, no}, ast.BinaryNotEqual: {yes, no, yes},
	ast.BinaryLess: {yes, no, no}, ast.BinaryLessOrEqual: {yes, yes, no},
	ast.BinaryGreater: {no, no, yes}, ast.BinaryGreaterOrEqual: {no, yes, yes},
}

func compare(operator ast.BinaryOperator, left, right string) truth {
	switch kind := jsontext.KindOf(left); {
	case operator == ast.BinaryStartsWith && kind == jsontext.String && jsontext.KindOf(right) == kind:
		return truthOf(strings.HasPrefix(left, right[:len(right)-1]))
	case operator == ast.BinaryStartsWith:
		return unknown
	case kind == jsontext.KindOf(right) && kind.IsScalar():
		return comparisons[operator][1+pgtypes.JSONB.Info().Comparator()(pgtypes.Value{Text: left}, pgtypes.Value{Text: right})]
	case left == "null" || right == "null":
		return truthOf(operator == ast.BinaryNotEqual)
	}
	return unknown
}

// goFlags is how the parser, which gives a pattern only as Go's, puts the flags of like_regex before it.
var goFlags = regexp.MustCompile(`^(?:\(\?(i?)(s?m?)\))?`)

// newlineFlags holds PostgreSQL's flag for each choice of XQuery's s and m.
var newlineFlags = map[string]string{"": "p", "s": "s", "m": "n", "sm": "w"}

func (p *Path) patternOf(node *ast.RegexNode) (pattern, flags string) {
	known, found := p.patterns.Load(node)
	if !found {
		text := node.Regexp().String()
		match := goFlags.FindStringSubmatch(text)
		known, _ = p.patterns.LoadOrStore(node, [2]string{text[len(match[0]):], match[1] + newlineFlags[match[2]]})
	}
	return known.([2]string)[0], known.([2]string)[1]
}

func (w walker) testPattern(node *ast.RegexNode, item string) (truth, error) {
	operands, err := w.collect(node.Operand(), item, true)
	if err != nil {
		return unknown, err
	}
	pattern, flags := w.Path.patternOf(node)
	return w.some(operands, func(operand string) (truth, error) {
		if jsontext.KindOf(operand) != jsontext.String {
			return unknown, nil
		}
		text, _ := jsontext.Unquote(operand)
		matches, err := w.Matches(text, pattern, flags)
		return truthOf(matches), err
	})
}
