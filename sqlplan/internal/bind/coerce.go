package bind

import (
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

func typeOf(name *pg.TypeName) (pgtypes.Type, error) {
	var modifiers []int
	for _, modifier := range name.GetTypmods() {
		n, err := strconv.Atoi(optionText(modifier))
		if err != nil {
			return pgtypes.Type{}, sqlerr.New(sqlerr.SyntaxError, "type modifiers must be integers").At(name.GetLocation())
		}
		modifiers = append(modifiers, n)
	}
	schema, base := splitName(name.GetNames())
	if name.GetArrayBounds() != nil {
		if item, err := pgtypes.Lookup(schema, base, nil); err == nil && item.Info().OnlyNull {
			return item, sqlerr.Unsupported("type %s[] is not supported", base).At(name.GetLocation())
		} else if err == nil {
			schema, base = item.Info().Schema(), "_"+item.Info().Name
		}
	}
	t, err := pgtypes.Lookup(schema, base, modifiers)
	if err != nil {
		return t, sqlerr.From(err).At(name.GetLocation())
	}
	return t, nil
}

func (s *scope) cast(node *pg.TypeCast) (*expr.Node, error) {
	t, err := typeOf(s.inPublic(node.GetTypeName()))
	if err != nil && s.names == nil {
		return nil, err
	} else if err != nil {
		schema, name := splitName(node.GetTypeName().GetNames())
		if _, noTable := s.names.Table(tabledef.Name{Schema: schema, Table: name}); noTable == nil && sqlerr.From(err).Code == sqlerr.UndefinedObject {
			return nil, sqlerr.Unsupported("the row type of table %s is not supported", name).At(node.GetTypeName().GetLocation())
		}
		return nil, err
	}
	convert := func(tree *pg.Node, to pgtypes.Type) (*expr.Node, error) {
		n, err := s.expression(tree)
		if err != nil {
			return nil, err
		} else if expr.IsMissingCast(n.Type, to) {
			return nil, sqlerr.Unsupported("a cast from %s to %s is not supported", n.Type.Bare(), to.Bare()).WithHint("Cast to text first.").At(node.GetLocation())
		} else if !expr.CanCast(n.Type, to, expr.Explicit) {
			return nil, sqlerr.New(sqlerr.CannotCoerce, "cannot cast type %s to %s", n.Type.Bare(), to.Bare()).At(node.GetLocation())
		}
		return s.coerce(n, to, expr.Explicit)
	}
	array := node.GetArg().GetAArrayExpr()
	if array == nil || !t.IsArray() {
		return convert(node.GetArg(), t)
	}
	// The cast tells the items of ARRAY[...] their type.
	items := make([]*expr.Node, len(array.GetElements()))
	for i, element := range array.GetElements() {
		if element.GetAArrayExpr() != nil {
			return nil, pgtypes.ErrArrayShape().At(array.GetLocation())
		} else if items[i], err = convert(element, t.Elem()); err != nil {
			return nil, err
		}
	}
	return expr.Array(t, items), nil
}

// coerce converts a node for which expr.CanCast holds. This is where a literal is read and a parameter gets its type.
func (s *scope) coerce(n *expr.Node, to pgtypes.Type, level expr.Coercion) (*expr.Node, error) {
	if !n.Type.Is(pgtypes.Unknown) || to.Is(pgtypes.Unknown) {
		return castKeepingColumn(n, to, level), nil
	}
	typed := *n
	typed.Type = to.Bare()
	switch {
	case n.Kind == expr.Param:
		if known := s.plan.Params[n.Index]; !known.Is(pgtypes.Unknown) && known != typed.Type {
			return nil, sqlerr.New(sqlerr.AmbiguousParameter, "inconsistent types deduced for parameter $%d", n.Index+1).
				WithDetail("%s versus %s", known, typed.Type).At(n.Location)
		}
		s.plan.Params[n.Index] = typed.Type
	case n.Kind != expr.Const:
		return expr.Cast(n, to, level), nil
	case !n.Value.Null:
		var err error
		if typed.Value, err = to.ParseLiteral(n.Value.Text, s.env); err != nil {
			return nil, sqlerr.From(err).At(n.Location)
		}
		if to.DependsOnSession() {
			// Plans outlive the session, the day and the tables.
			return expr.Cast(n, to, level), nil
		}
	}
	return expr.Cast(&typed, to, level), nil
}

// castKeepingColumn leaves embedding::vector a plain column, so that it can still be searched.
func castKeepingColumn(n *expr.Node, to pgtypes.Type, level expr.Coercion) *expr.Node {
	if n.Type.IsVector() && n.Type.Bare() == to {
		return n
	}
	return expr.Cast(n, to, level)
}

// argumentOf binds an expression that a construct needs in one type.
func (s *scope) argumentOf(construct string, tree *pg.Node, t pgtypes.Type) (*expr.Node, error) {
	n, err := s.expression(tree)
	if err != nil {
		return nil, err
	} else if !expr.CanCast(n.Type, t, expr.Assignment) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "argument of %s must be type %s, not type %s", construct, t, n.Type.Bare()).At(n.Location)
	}
	return s.coerce(n, t, expr.Assignment)
}

func typesOf(nodes []*expr.Node) []pgtypes.Type {
	types := make([]pgtypes.Type, len(nodes))
	for i, n := range nodes {
		types[i] = n.Type
	}
	return types
}

// alike binds expressions that must share a type.
func (s *scope) alike(construct string, trees []*pg.Node) ([]*expr.Node, pgtypes.Type, error) {
	nodes, err := s.expressions(trees)
	if err != nil {
		return nil, pgtypes.Type{}, err
	}
	return s.unify(construct, nodes)
}

func (s *scope) unify(construct string, nodes []*expr.Node) (unified []*expr.Node, _ pgtypes.Type, _ error) {
	common, conflicting, ok := expr.CommonType(typesOf(nodes))
	if !ok {
		return nil, common, sqlerr.New(sqlerr.DatatypeMismatch, "%s types %s and %s cannot be matched", construct, common.Bare(), conflicting.Bare())
	}
	for _, n := range nodes {
		if !expr.CanCast(n.Type, common, expr.Implicit) {
			return nil, common, sqlerr.New(sqlerr.CannotCoerce, "%s could not convert type %s to %s", construct, n.Type.Bare(), common).At(n.Location)
		}
		converted, err := s.coerce(n, common, expr.Implicit)
		if err != nil {
			return nil, common, err
		}
		unified = append(unified, converted)
	}
	return unified, common, nil
}
