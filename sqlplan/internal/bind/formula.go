package bind

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// formulas turns the expressions of one rule into the form in which they are stored.
type formulas struct {
	env   *pgtypes.Env
	parse Parser
	table *tabledef.Table
	// clause names the kind of rule in errors.
	clause string
	// columns holds those that the formulas read, each at the position of its parameter.
	columns []int
}

// eachNode visits a tree, parents first. visit may change the node.
func eachNode(tree *pg.Node, visit func(node *pg.Node) error) error {
	return protorange.Options{Stable: true}.Range(tree.ProtoReflect(), func(path protopath.Values) error {
		if message, ok := path.Index(-1).Value.Interface().(interface{ Interface() proto.Message }); ok {
			if node, ok := message.Interface().(*pg.Node); ok {
				return visit(node)
			}
		}
		return nil
	}, nil)
}

// numberColumn puts a parameter in place of a column.
func (f *formulas) numberColumn(node *pg.Node) error {
	ref := node.GetColumnRef()
	switch {
	case node.GetSubLink() != nil:
		return sqlerr.Unsupported("cannot use subquery in %s", f.clause).At(node.GetSubLink().GetLocation())
	case node.GetParamRef() != nil:
		return sqlerr.New(sqlerr.UndefinedParameter, "there is no parameter $%d", node.GetParamRef().GetNumber()).At(node.GetParamRef().GetLocation())
	case ref == nil:
		return nil
	}
	qualifier, name := splitName(ref.GetFields())
	column := f.table.Position(name)
	switch {
	case qualifier != "" && qualifier != f.table.Name.Table:
		return sqlerr.New(sqlerr.UndefinedTable, "missing FROM-clause entry for table %q", qualifier).At(ref.GetLocation())
	case column < 0 && (name == "" || name == f.table.Name.Table || name == "tableoid"):
		return sqlerr.Unsupported("a whole row or a system column is not supported in %s", f.clause).At(ref.GetLocation())
	case column < 0:
		return errNoColumn(`"`+name+`"`, name, []*entry{{table: f.table}}).At(ref.GetLocation())
	case !slices.Contains(f.columns, column):
		f.columns = append(f.columns, column)
	}
	node.Node = pg.MakeParamRefNode(int32(slices.Index(f.columns, column)+1), ref.GetLocation()).GetNode()
	return nil
}

// bind takes a tree whose columns are parameters. Its binder knows no tables.
func (f *formulas) bind(tree *pg.Node, isCondition bool) (*expr.Node, error) {
	s := newBinder(f.env).bareScope(f.clause)
	for _, column := range f.columns {
		s.plan.Params = append(s.plan.Params, expr.TypeOf(f.table.Columns[column]))
	}
	var (
		n   *expr.Node
		err error
	)
	if isCondition {
		n, err = s.argumentOf(f.clause, tree, pgtypes.Bool)
	} else {
		n, err = s.typed(tree)
	}
	if err == nil && len(s.plan.Params) > len(f.columns) {
		return nil, sqlerr.Corrupt("it reads a column that it does not list")
	}
	return n, err
}

func (f *formulas) bindText(text string, isCondition bool) (*expr.Node, error) {
	tree, err := parseExpression(text, f.parse)
	if err != nil {
		return nil, err
	}
	return f.bind(tree, isCondition)
}

// pinLiterals reads dates and times now, as PostgreSQL does, so that they mean the same in every session and on every day.
func (f *formulas) pinLiterals(tree *pg.Node, bound *expr.Node) error {
	return eachNode(tree, func(node *pg.Node) error {
		if node.GetAConst().GetSval() == nil {
			return nil
		}
		cast := bound.Find(func(n *expr.Node) bool {
			return n.Kind == expr.Call && n.Function.Form == expr.CastForm && n.Args[0].Type.Is(pgtypes.Unknown) && n.Args[0].Location == node.GetAConst().GetLocation()
		})
		if cast == nil {
			return nil
		}
		literal := node.GetAConst().GetSval()
		v, err := cast.Type.ParseLiteral(literal.GetSval(), f.env)
		if err == nil {
			literal.Sval = string(cast.Type.Info().AppendText(nil, v, f.env))
		}
		return err
	})
}

// add checks an expression of the rule, and returns it as it is stored and as it is bound.
func (f *formulas) add(written *pg.Node, isCondition bool) (formula tabledef.Formula, bound *expr.Node, err error) {
	tree := proto.CloneOf(written)
	if err := eachNode(tree, f.numberColumn); err != nil {
		return formula, nil, err
	} else if bound, err = f.bind(tree, isCondition); err != nil {
		return formula, nil, err
	} else if err := f.pinLiterals(tree, bound); err != nil {
		return formula, nil, err
	}
	plain, err := deparse(tree)
	if err == nil {
		bound, err = f.bindText(plain, isCondition)
	}
	if err != nil {
		return formula, nil, err
	}
	// PostgreSQL's spelling serves wherever it means the same.
	spell := func(brief bool, otherwise string) string {
		text := expr.Source(bound, f.env, brief)
		if reread, err := f.bindText(text, isCondition); err == nil && expr.Equal(reread.Replace(castItems), bound.Replace(castItems)) {
			return text
		}
		return otherwise
	}
	return tabledef.Formula{Text: spell(false, "("+plain+")"), Brief: spell(true, plain)}, bound, nil
}

// castItems turns a cast of ARRAY[...] into one of each item, which is how such a cast is read.
func castItems(n *expr.Node) *expr.Node {
	if n.Kind != expr.Call || n.Function.Form != expr.CastForm || !n.Type.IsArray() || n.Type.Mod >= 0 || n.Args[0].Kind != expr.Call || n.Args[0].Function.Name != "ARRAY" {
		return nil
	}
	var items []*expr.Node
	for _, item := range n.Args[0].Args {
		items = append(items, expr.Cast(item, n.Type.Elem(), expr.Explicit))
	}
	return expr.Array(n.Type, items)
}

func deparse(tree *pg.Node) (string, error) {
	// Only whole statements can be printed.
	query := &pg.SelectStmt{TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(tree, -1)}, Op: pg.SetOperation_SETOP_NONE, LimitOption: pg.LimitOption_LIMIT_OPTION_DEFAULT}
	text, err := deparseStatement(&pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}})
	return strings.TrimPrefix(text, "SELECT "), err
}

// parseExpression reads text that is stored in the lake.
func parseExpression(text string, parse Parser) (*pg.Node, error) {
	tree, err := parse("SELECT " + text)
	if targets := tree.GetSelectStmt().GetTargetList(); len(targets) == 1 {
		return targets[0].GetResTarget().GetVal(), nil
	} else if err == nil {
		err = sqlerr.Corrupt("it is not an expression")
	}
	return nil, err
}

// errStored reports a failure to bind text that is stored in the lake.
func errStored(what, name string, err error) error {
	report := sqlerr.From(err)
	report.Message, report.Position = what+` "`+name+`": `+report.Message, 0 // which counts in other text than the client's
	return report
}

const checkClause = "check constraints"

// Check returns the condition of a constraint, whose parameters are the constraint's columns.
func Check(table *tabledef.Table, check tabledef.Check, env *pgtypes.Env, parse Parser) (*expr.Node, error) {
	n, err := (&formulas{env: env, parse: parse, table: table, clause: checkClause, columns: check.Columns}).bindText(check.Condition.Text, true)
	if err != nil {
		return nil, errStored("check constraint", check.Name, err)
	}
	return n, nil
}
