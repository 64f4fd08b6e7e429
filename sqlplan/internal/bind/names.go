package bind

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/plan"
)

// outputs binds an item of a select list, and names its columns. Those of a star ignore AS.
func (s *scope) outputs(item *pg.ResTarget) ([]column, error) {
	columns, err := s.expand(item.GetVal())
	if err == nil && len(columns) == 1 && columns[0].name == "" {
		name, _ := s.outputName(item.GetVal())
		columns[0].name = cmp.Or(item.GetName(), name, "?column?")
	}
	return columns, err
}

// outputName is PostgreSQL's FigureColname, for a node that is bound. A firm name survives a cast.
func (b *binder) outputName(node *pg.Node) (name string, firm bool) {
	switch node := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		name = lastName(node.ColumnRef.GetFields())
	case *pg.Node_FuncCall:
		name = lastName(node.FuncCall.GetFuncname())
	case *pg.Node_AIndirection:
		if name = lastName(node.AIndirection.GetIndirection()); name == "" {
			return b.outputName(node.AIndirection.GetArg())
		}
	case *pg.Node_CollateClause:
		return b.outputName(node.CollateClause.GetArg())
	case *pg.Node_TypeCast:
		if name, firm = b.outputName(node.TypeCast.GetArg()); !firm {
			name = lastName(node.TypeCast.GetTypeName().GetNames())
		}
		return name, firm
	case *pg.Node_CaseExpr:
		if name, firm = b.outputName(node.CaseExpr.GetDefresult()); !firm {
			return "case", false
		}
	case *pg.Node_SubLink:
		name = b.sublinkNames[node.SubLink]
	case *pg.Node_AArrayExpr:
		name = "array"
	case *pg.Node_RowExpr:
		name = "row"
	case *pg.Node_CoalesceExpr:
		name = "coalesce"
	case *pg.Node_GroupingFunc:
		name = "grouping"
	case *pg.Node_MinMaxExpr:
		name = strings.ToLower(strings.TrimPrefix(node.MinMaxExpr.GetOp().String(), "IS_"))
	case *pg.Node_SqlvalueFunction:
		name = valueFunctionName(node.SqlvalueFunction)
	case *pg.Node_AExpr:
		if node.AExpr.GetKind() == pg.A_Expr_Kind_AEXPR_NULLIF {
			name = "nullif"
		}
	default:
		name = jsonSyntaxName(node)
	}
	return name, name != ""
}

// lastName passes over stars and subscripts.
func lastName(parts []*pg.Node) string {
	for _, part := range slices.Backward(parts) {
		if name := part.GetString_().GetSval(); name != "" {
			return name
		}
	}
	return ""
}

func sublinkName(kind plan.SubqueryKind, columns []string) string {
	if kind == plan.Scalar && len(columns) > 0 {
		return columns[0]
	}
	return map[plan.SubqueryKind]string{plan.Exists: "exists", plan.Array: "array"}[kind]
}
