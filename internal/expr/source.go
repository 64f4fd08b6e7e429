package expr

import (
	"fmt"
	"slices"
	"strings"

	"lancegate/internal/pgtypes"
)

// Source writes an expression as PostgreSQL's catalog shows it, and with brief as it does for people. It knows the
// common kinds of node only, so a caller must make sure that the text reads back as the same tree.
func Source(n *Node, env *pgtypes.Env, brief bool) string {
	return sourceWriter{env: env, brief: brief}.write(n)
}

type sourceWriter struct {
	env   *pgtypes.Env
	brief bool
}

func (w sourceWriter) write(n *Node) string {
	switch {
	case n.Kind == Const:
		return w.constant(n)
	case n.Kind == Param:
		return fmt.Sprintf("$%d", n.Index+1)
	case n.Kind == And, n.Kind == Or:
		return w.enclose(strings.Join(w.operands(n), map[Kind]string{And: " AND ", Or: " OR "}[n.Kind]))
	case n.Kind == Coalesce:
		return "COALESCE(" + w.list(n.Args) + ")"
	case n.Kind != Call:
		return ""
	case n.Function.Name == "ARRAY":
		return "ARRAY[" + w.list(n.Args) + "]"
	case n.Function.Form == FunctionForm:
		return n.Function.Name + "(" + w.list(n.Args) + ")"
	case n.Function.Form == CastForm && n.Args[0].Type.Is(pgtypes.Unknown):
		return w.constant(n.Args[0]) + "::" + n.Type.String()
	case n.Function.Form == CastForm && w.brief:
		return w.operands(n)[0] + "::" + n.Type.String()
	case n.Function.Form == CastForm:
		return "(" + w.write(n.Args[0]) + ")::" + n.Type.String()
	}
	name, operands := n.Function.Name, w.operands(n)
	switch {
	case n.Function.Form == PostfixForm:
		return w.enclose(operands[0] + " " + name)
	case len(operands) == 1:
		return w.enclose(name + " " + operands[0])
	case isQuantified(n):
		operands[1] = "(" + operands[1] + ")"
	}
	return w.enclose(operands[0] + " " + name + " " + operands[1])
}

func isQuantified(n *Node) bool {
	return n.Kind == Call && (strings.HasSuffix(n.Function.Name, " ANY") || strings.HasSuffix(n.Function.Name, " ALL"))
}

func (w sourceWriter) enclose(text string) string {
	if w.brief {
		return text
	}
	return "(" + text + ")"
}

func (w sourceWriter) list(nodes []*Node) string {
	texts := make([]string, len(nodes))
	for i, n := range nodes {
		texts[i] = w.write(n)
	}
	return strings.Join(texts, ", ")
}

func (w sourceWriter) operands(parent *Node) []string {
	texts := make([]string, len(parent.Args))
	for i, arg := range parent.Args {
		if parent.Kind == Call && parent.Function.Form == OperatorForm && isWidening(arg) {
			arg = arg.Args[0] // PostgreSQL has an operator for each pair of widths
		}
		if texts[i] = w.write(arg); w.brief && needsBrackets(parent, arg, i) {
			texts[i] = "(" + texts[i] + ")"
		}
	}
	return texts
}

func isWidening(n *Node) bool {
	return n.Kind == Call && n.Function.Form == CastForm && (isInteger(n.Type) && isInteger(n.Args[0].Type) || n.Type.Is(pgtypes.Float8) && n.Args[0].Type.Is(pgtypes.Float4))
}

// strengths orders the connectives, and apart from them the arithmetic operators. PostgreSQL brackets any other pair of operators.
var strengths = []map[string]int{{"OR": 1, "AND": 2, "NOT": 3}, {"+": 1, "-": 1, "*": 2, "/": 2, "%": 2}}

// operatorOf returns the name of a connective or an operator, or "".
func operatorOf(n *Node) string {
	if n.Kind == Call && slices.Contains([]Form{OperatorForm, PostfixForm}, n.Function.Form) {
		return n.Function.Name
	}
	return map[Kind]string{And: "AND", Or: "OR"}[n.Kind]
}

func needsBrackets(parent, child *Node, position int) bool {
	outer, inner := operatorOf(parent), operatorOf(child)
	switch logic, arithmetic := strengths[0], strengths[1]; {
	case inner == "":
		return false
	case logic[outer] > 0:
		return isQuantified(child) || logic[inner] > 0 && logic[inner] < logic[outer]
	case arithmetic[outer] > 0 && arithmetic[inner] > 0 && len(child.Args) == 2 && len(parent.Args) == 2:
		return arithmetic[inner] < arithmetic[outer]+position
	}
	return true
}

func (w sourceWriter) constant(n *Node) string {
	label := "::" + strings.Replace(n.Type.String(), "unknown", "", 1)
	if n.Type == pgtypes.Bpchar {
		label = "::bpchar" // "character" would mean character(1)
	}
	if label = strings.TrimSuffix(label, "::"); n.Value.Null {
		return "NULL" + label
	} else if n.Type.Is(pgtypes.Bool) {
		return fmt.Sprint(n.Value.IsTrue())
	}
	text := string(n.Type.Info().AppendText(nil, n.Value, w.env))
	if (n.Type.Is(pgtypes.Int4) || n.Type.Is(pgtypes.Numeric) && strings.Contains(text, ".")) && text[0] != '-' {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'" + label
}
