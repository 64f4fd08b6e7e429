package expr

import (
	"cmp"
	"fmt"
	"strings"

	"lancegate/internal/pgtypes"
)

// Print writes an expression for people, in the style of PostgreSQL's EXPLAIN. Long constants are cut.
func Print(n *Node, env *pgtypes.Env) string {
	args := make([]string, len(n.Args))
	for i, arg := range n.Args {
		args[i] = Print(arg, env)
	}
	switch n.Kind {
	case Const:
		return printConstant(n, env)
	case Param:
		return fmt.Sprintf("$%d", n.Index+1)
	case Subquery:
		return cmp.Or(n.Name, fmt.Sprintf("(InitPlan %d).col1", n.Index+1))
	case Let:
		return "(" + args[1] + " FOR " + args[0] + ")"
	case Column, Subject:
		return n.Name
	case And:
		return "(" + strings.Join(args, " AND ") + ")"
	case Or:
		return "(" + strings.Join(args, " OR ") + ")"
	case Coalesce:
		return "COALESCE(" + strings.Join(args, ", ") + ")"
	case Case:
		text := "CASE"
		for ; len(args) > 1; args = args[2:] {
			text += " WHEN " + args[0] + " THEN " + args[1]
		}
		return text + " ELSE " + args[0] + " END"
	default:
		return printCall(n, args)
	}
}

func printCall(n *Node, args []string) string {
	switch name := n.Function.Name; {
	case n.Function.Form == CastForm:
		return "(" + args[0] + ")::" + n.Type.String()
	case n.Function.Form == PostfixForm:
		return "(" + args[0] + " " + name + ")"
	case n.Function.Form == OperatorForm && len(args) == 1:
		return "(" + name + " " + args[0] + ")"
	case n.Function.Form == OperatorForm:
		return "(" + args[0] + " " + name + " " + args[1] + ")"
	default:
		return name + "(" + strings.Join(args, ", ") + ")"
	}
}

func printConstant(n *Node, env *pgtypes.Env) string {
	const limit = 80
	if n.Value.Null {
		return "NULL::" + n.Type.String()
	} else if n.Type.Is(pgtypes.Bool) {
		return fmt.Sprint(n.Value.IsTrue())
	}
	text := string(n.Type.Info().AppendText(nil, n.Value, env))
	if n.Type.Is(pgtypes.Int4) {
		return text
	} else if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "..."
	}
	return "'" + strings.ReplaceAll(text, "'", "''") + "'::" + n.Type.String()
}
