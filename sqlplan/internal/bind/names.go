package bind

import (
	"cmp"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
)

// outputName is PostgreSQL's FigureColname. A firm name survives a cast.
func outputName(node *pg.Node) (name string, firm bool) {
	switch node := node.GetNode().(type) {
	case *pg.Node_ColumnRef:
		name = lastName(node.ColumnRef.GetFields())
	case *pg.Node_FuncCall:
		name = lastName(node.FuncCall.GetFuncname())
	case *pg.Node_AIndirection:
		if name = lastName(node.AIndirection.GetIndirection()); name == "" {
			return outputName(node.AIndirection.GetArg())
		}
	case *pg.Node_CollateClause:
		return outputName(node.CollateClause.GetArg())
	case *pg.Node_TypeCast:
		if name, firm = outputName(node.TypeCast.GetArg()); !firm {
			name = lastName(node.TypeCast.GetTypeName().GetNames())
		}
		return name, firm
	case *pg.Node_CaseExpr:
		if name, firm = outputName(node.CaseExpr.GetDefresult()); !firm {
			return "case", false
		}
	case *pg.Node_SubLink:
		name = sublinkName(node.SubLink)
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

func sublinkName(link *pg.SubLink) string {
	switch link.GetSubLinkType() {
	case pg.SubLinkType_EXISTS_SUBLINK:
		return "exists"
	case pg.SubLinkType_ARRAY_SUBLINK:
		return "array"
	case pg.SubLinkType_EXPR_SUBLINK:
		first := link.GetSubselect().GetSelectStmt()
		for first.GetLarg() != nil {
			first = first.GetLarg()
		}
		if len(first.GetTargetList()) == 0 {
			return "column1"
		}
		target := first.GetTargetList()[0].GetResTarget()
		name, _ := outputName(target.GetVal())
		return cmp.Or(target.GetName(), name, "?column?")
	default:
		return ""
	}
}
