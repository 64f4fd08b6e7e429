package bind

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// sublink is the text of a subquery in the expressions of one level.
type sublink struct {
	level *scope
	shape [sha256.Size]byte
}

var subqueryKinds = map[pg.SubLinkType]plan.SubqueryKind{
	pg.SubLinkType_EXPR_SUBLINK: plan.Scalar, pg.SubLinkType_EXISTS_SUBLINK: plan.Exists, pg.SubLinkType_ARRAY_SUBLINK: plan.Array,
	pg.SubLinkType_ANY_SUBLINK: plan.Any, pg.SubLinkType_ALL_SUBLINK: plan.All,
}

// subquery binds one. With asRecord, a scalar one may have several columns.
func (s *scope) subquery(link *pg.SubLink, asRecord bool) (*expr.Node, error) {
	if s.names == nil {
		return nil, sqlerr.Unsupported("cannot use subquery in %s", s.clause).At(link.GetLocation())
	}
	earlier, inner := len(s.plan.Subqueries), s.inner()
	query, err := inner.typedQuery(link.GetSubselect().GetSelectStmt())
	if err != nil {
		return nil, err
	}
	if asRecord {
		columns := make([]column, len(query.Targets))
		for i, target := range query.Targets {
			columns[i] = column{name: query.names[i], value: target}
		}
		query.Targets = []*expr.Node{recordOf(expr.RowName, columns, link.GetLocation())}
	}
	sub := &plan.Subquery{Kind: subqueryKinds[link.GetSubLinkType()]}
	s.sublinkNames[link] = sublinkName(sub.Kind, query.names)
	sub.Columns, sub.Query = inner.defineAll(&entry{}, query), s.flattened(query.Select)
	n := &expr.Node{Kind: expr.Subquery, Type: pgtypes.Bool, Location: link.GetLocation()}
	switch sub.Kind {
	case plan.Any, plan.All:
		err = s.quantifiedSubquery(link, inner, sub, n)
	case plan.Scalar, plan.Array:
		n.Type, err = valueType(sub, link.GetLocation())
	case plan.Exists:
	}
	if err != nil {
		return nil, err
	}
	volatile := false
	sub.Query.Visit(func(root *expr.Node) {
		volatile = volatile || root.IsVolatile()
		root.Find(func(c *expr.Node) bool {
			if c.Kind == expr.Column && s.columns[c.Index].depth <= s.depth && !slices.Contains(sub.Inputs, c.Index) {
				sub.Inputs, n.Args = append(sub.Inputs, c.Index), append(n.Args, c)
			}
			return false
		})
	})
	// A subquery that is written twice runs once, which also lets a repeated distance or group key be recognised.
	key := sublink{level: s, shape: shapeOf(link)}
	for _, other := range s.sublinks[key] {
		if !volatile && n.Type == other.Type && slices.EqualFunc(n.Args, other.Args, expr.Equal) {
			s.plan.Subqueries = s.plan.Subqueries[:earlier]
			return locatedAt(other, link.GetLocation()), nil
		}
	}
	sub.Independent = n.Args == nil && !inner.borrowsCTE
	n.Index, s.plan.Subqueries = len(s.plan.Subqueries), append(s.plan.Subqueries, sub)
	if !sub.Independent {
		n.Name = fmt.Sprintf("(SubPlan %d)", n.Index+1)
	}
	s.sublinks[key] = append(s.sublinks[key], n)
	return n, nil
}

func valueType(sub *plan.Subquery, location int32) (pgtypes.Type, error) {
	if len(sub.Columns) != 1 {
		return pgtypes.Type{}, sqlerr.New(sqlerr.SyntaxError, "subquery must return only one column").At(location)
	} else if sub.Kind == plan.Scalar {
		return sub.Columns[0].Type, nil
	}
	array, ok := sub.Columns[0].Type.Array()
	if !ok {
		return array, pgtypes.ErrArrayShape().At(location)
	}
	return array, nil
}

// quantifiedSubquery binds the test of IN, ANY or ALL. Its left operands become the node's first arguments.
func (s *scope) quantifiedSubquery(link *pg.SubLink, inner *scope, sub *plan.Subquery, n *expr.Node) error {
	left, err := s.expression(link.GetTestexpr())
	if err != nil {
		return err
	}
	operands := []*expr.Node{left}
	if isRow(left) {
		operands = slices.Clone(left.Args)
	}
	if len(operands) != len(sub.Columns) {
		return sqlerr.New(sqlerr.SyntaxError, "subquery has too %s columns", map[bool]string{true: "many", false: "few"}[len(operands) < len(sub.Columns)]).At(n.Location)
	}
	for i, operand := range operands {
		if operand.Type.Is(pgtypes.Unknown) {
			if operand, err = s.coerce(operand, sub.Columns[i].Type.Bare(), expr.Implicit); err != nil {
				return err
			}
		}
		operands[i] = inner.newColumn("?", operand.Type, columnInfo{})
		sub.Inputs, n.Args = append(sub.Inputs, operands[i].Index), append(n.Args, operand)
	}
	sub.Test, err = s.compareRows(cmp.Or(lastName(link.GetOperName()), "="), n.Location, operands, sub.Columns)
	return err
}

// shapeOf returns a digest that is the same for two parse trees if they differ only in where they stand in the statement.
func shapeOf(tree proto.Message) [sha256.Size]byte {
	return sha256.Sum256(appendShape(nil, tree.ProtoReflect()))
}

func appendShape(dst []byte, message protoreflect.Message) []byte {
	var fields []protoreflect.FieldDescriptor
	message.Range(func(field protoreflect.FieldDescriptor, _ protoreflect.Value) bool {
		if field.Name() != "location" {
			fields = append(fields, field)
		}
		return true
	})
	slices.SortFunc(fields, func(a, b protoreflect.FieldDescriptor) int { return cmp.Compare(a.Number(), b.Number()) })
	for _, field := range fields {
		value := message.Get(field)
		switch dst = strconv.AppendInt(dst, int64(field.Number()), 10); {
		case field.Message() == nil:
			dst = strconv.AppendQuote(dst, value.String())
		case field.IsList():
			for i := range value.List().Len() {
				dst = appendShape(append(dst, '('), value.List().Get(i).Message())
			}
		default:
			dst = appendShape(append(dst, '('), value.Message())
		}
	}
	return append(dst, ')')
}
