package bind

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Parser returns the tree of a statement, or nil if some text is not exactly one.
type Parser func(text string) (*pg.Node, error)

// Default returns the expression that gives a column its default, in the column's type.
func Default(column tabledef.Column, env *pgtypes.Env, parse Parser) (*expr.Node, error) {
	if column.Sequence.ID != "" {
		return expr.NextValue(column), nil
	} else if column.Default == "" {
		return expr.Constant(expr.TypeOf(column), pgtypes.Null), nil
	}
	var n *expr.Node
	tree, err := parseExpression(column.Default, parse)
	if err == nil {
		n, err = bindDefault(column, tree, env)
	}
	if err != nil {
		return nil, errStored("the default of column", column.Name, err)
	}
	return n, nil
}

// bindDefault uses a binder of its own, which knows no tables or parameters.
func bindDefault(column tabledef.Column, tree *pg.Node, env *pgtypes.Env) (*expr.Node, error) {
	s := newBinder(env).bareScope(defaultClause)
	n, err := s.expression(tree)
	if sqlerr.Is(err, sqlerr.UndefinedColumn) {
		return nil, sqlerr.Unsupported("cannot use column reference in DEFAULT expression")
	} else if err != nil {
		return nil, err
	} else if s.plan.Params != nil {
		return nil, sqlerr.New(sqlerr.UndefinedParameter, "a DEFAULT expression cannot have parameters")
	}
	return s.storedIn(column, n)
}

const defaultClause = "DEFAULT expressions"

// defaultText checks a default, and returns it as it is stored.
func (b *binder) defaultText(column tabledef.Column, tree *pg.Node) (string, error) {
	_, err := bindDefault(column, tree, b.env)
	constant, t := tree.GetAConst(), expr.TypeOf(column).Bare()
	switch {
	case err != nil || constant.GetIsnull():
		return "", err
	case constant.GetSval() != nil:
		// A string is read now, as in PostgreSQL, so that it means the same in every session and on every day.
		b.plan.Private = true
		v, err := expr.TypeOf(column).ParseLiteral(constant.GetSval().GetSval(), b.env)
		if err != nil {
			return "", err
		}
		name := map[bool]string{true: "bpchar", false: t.String()}[t.Is(pgtypes.Bpchar)]
		return "'" + strings.ReplaceAll(string(t.Info().AppendText(nil, v, b.env)), "'", "''") + "'::" + name, nil
	}
	return deparse(tree)
}
