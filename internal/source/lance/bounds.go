package lance

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/prune"
	"lancegate/lancefmt/file"
	"lancegate/pushdown"
)

// columnCondition is a part of a filter that reads one column. It implements indexes.Condition.
type columnCondition struct {
	node   *expr.Node
	env    *expr.Env
	stored arrow.DataType
}

// Keys runs the condition itself, so a bitmap index serves any.
func (c columnCondition) Keys(values arrow.Array) ([]int32, error) {
	request := pushdown.Request{Filter: c.node, Env: c.env}
	return request.Predicate().Select(nil, columnar.Batch{Columns: []arrow.Array{values}, Rows: values.Len()}, nil)
}

// Entries bisects with the filter's own casts and comparisons, so no constant is ever converted to the column's type.
func (c columnCondition) Entries(ctx context.Context, tree *indexes.Tree) ([]file.Range, error) {
	s := seeker{columnCondition: c, tree: tree}
	if s.first, s.err = tree.FirstOrdered(ctx); s.err != nil {
		return nil, s.err
	}
	return unite(append(s.where(ctx, c.node, true), file.Range{Start: tree.Nulls(), End: s.first})), s.err
}

// seeker finds ranges of a tree. It keeps its first error.
type seeker struct {
	columnCondition
	tree  *indexes.Tree
	first int
	err   error
}

// where returns the entries for which a node may have the wanted value.
func (s *seeker) where(ctx context.Context, node *expr.Node, wanted bool) []file.Range {
	all, name := []file.Range{{End: s.tree.Entries()}}, ""
	if node.Kind == expr.Call && node.Function.Form != expr.FunctionForm {
		name = node.Function.Name
	}
	switch {
	case node.Kind == expr.And && wanted, node.Kind == expr.Or && !wanted:
		for _, arg := range node.Args {
			all = overlap(all, s.where(ctx, arg, wanted))
		}
		return all
	case node.Kind == expr.And, node.Kind == expr.Or:
		var some []file.Range
		for _, arg := range node.Args {
			some = append(some, s.where(ctx, arg, wanted)...)
		}
		return unite(some)
	case node.Kind == expr.Column:
		return s.compared(ctx, node, pgtypes.BoolValue(wanted), prune.Sides["="])
	case name == "NOT":
		return s.where(ctx, node.Args[0], !wanted)
	case (name == "IS TRUE" || name == "IS FALSE") && wanted:
		return s.where(ctx, node.Args[0], name == "IS TRUE")
	case (name == "IS NULL" || name == "IS NOT NULL") && node.Args[0].Kind == expr.Column:
		if wanted == (name == "IS NULL") {
			return []file.Range{{End: s.tree.Nulls()}}
		}
		return []file.Range{{Start: s.tree.Nulls(), End: s.tree.Entries()}}
	case name != "" && len(node.Args) == 2:
		if found, ok := s.operator(ctx, name, node.Args[0], node.Args[1], wanted); ok {
			return found
		}
	}
	return all
}

func (s *seeker) operator(ctx context.Context, name string, left, right *expr.Node, wanted bool) (found []file.Range, ok bool) {
	keep, isComparison := prune.Sides[name]
	if isComparison && left.Kind == expr.Const {
		left, right, keep = right, left, [3]bool{keep[2], keep[1], keep[0]}
	}
	if right.Kind != expr.Const || right.Value.Null || !s.isOrdered(left) {
		return nil, false
	}
	switch {
	case isComparison && sharesOrder(left.Type, right.Type):
		return s.compared(ctx, left, right.Value, [3]bool{keep[0] == wanted, keep[1] == wanted, keep[2] == wanted}), true
	case name == "= ANY" && wanted && right.Type.IsArray() && sharesOrder(left.Type, right.Type.Elem()):
		items, isFlat := right.Value.Ref.([]pgtypes.Value)
		// A seek costs about as much as scanning this many rows.
		const rowsPerSeek = 1024
		if !isFlat || len(items) > 16+s.tree.Entries()/rowsPerSeek {
			return nil, false
		}
		for _, item := range items {
			if !item.Null {
				found = append(found, s.compared(ctx, left, item, prune.Sides["="])...)
			}
		}
		return unite(found), true
	case name == "~~" && wanted && s.stored.ID() == arrow.STRING:
		prefix := right.Value.Text[:strings.IndexAny(right.Value.Text+"%", `%_\`)]
		// No UTF-8 text has the byte 0xff.
		return []file.Range{{Start: s.seek(ctx, left, pgtypes.Value{Text: prefix}, 0), End: s.seek(ctx, left, pgtypes.Value{Text: prefix + "\xff"}, 0)}}, true
	}
	return nil, false
}

func (s *seeker) compared(ctx context.Context, operand *expr.Node, constant pgtypes.Value, keep [3]bool) (found []file.Range) {
	edges := [4]int{s.first, s.seek(ctx, operand, constant, 0), s.seek(ctx, operand, constant, 1), s.tree.Entries()}
	for side, isKept := range keep {
		if isKept {
			found = append(found, file.Range{Start: edges[side], End: edges[side+1]})
		}
	}
	return unite(found)
}

// seek returns the first entry whose comparison with a constant gives at least order.
func (s *seeker) seek(ctx context.Context, operand *expr.Node, constant pgtypes.Value, order int) (entry int) {
	if s.err = cmp.Or(s.err, ctx.Err()); s.err != nil {
		return 0
	}
	column, compare := operand.Find(func(n *expr.Node) bool { return n.Kind == expr.Column }), operand.Type.Info().Comparator()
	frame := expr.Frame{Env: s.env, Readers: make([]pgtypes.Reader, column.Index+1)}
	entry, s.err = s.tree.Seek(ctx, func(values arrow.Array) func(int) (bool, error) {
		frame.Readers[column.Index] = pgtypes.NewReader(values, column.Type)
		return func(row int) (bool, error) {
			frame.Row = row
			v, err := frame.Eval(operand)
			return err == nil && !v.Null && compare(v, constant) >= order, err
		}
	})
	return entry
}

// isOrdered reports whether a node is the column, perhaps under casts, and never falls as the stored value rises.
func (c columnCondition) isOrdered(node *expr.Node) bool {
	if node.Kind == expr.Column {
		return isStoredInOrder(node.Type, c.stored)
	}
	return prune.Widens(node) && c.isOrdered(node.Args[0])
}

// isStoredInOrder leaves out character(n), which ignores its padding, and all that is stored as text without being text.
func isStoredInOrder(t pgtypes.Type, stored arrow.DataType) bool {
	switch stored.ID() {
	case arrow.STRING:
		return t.Is(pgtypes.Text) || t.Is(pgtypes.Varchar)
	case arrow.BINARY, arrow.FIXED_SIZE_BINARY:
		return t.Is(pgtypes.Bytea) || t.Is(pgtypes.UUID)
	}
	return t.Is(pgtypes.Bool) || t.Is(pgtypes.Time) || slices.ContainsFunc(prune.Widenings, func(chain []pgtypes.Type) bool {
		return !chain[0].Is(pgtypes.Varchar) && slices.ContainsFunc(chain, t.Is)
	})
}

func sharesOrder(a, b pgtypes.Type) bool {
	isFloat := func(t pgtypes.Type) bool { return t.Is(pgtypes.Float4) || t.Is(pgtypes.Float8) }
	return a.Is(b) || isFloat(a) && isFloat(b)
}

// unite returns ascending ranges that are not empty and do not touch.
func unite(ranges []file.Range) (united []file.Range) {
	slices.SortFunc(ranges, func(a, b file.Range) int { return cmp.Compare(a.Start, b.Start) })
	for _, next := range ranges {
		if last := len(united) - 1; last >= 0 && next.Start <= united[last].End {
			united[last].End = max(united[last].End, next.End)
		} else if next.Start < next.End {
			united = append(united, next)
		}
	}
	return united
}

// overlap returns what two lists of ascending ranges share.
func overlap(a, b []file.Range) (shared []file.Range) {
	for len(a) > 0 && len(b) > 0 {
		if a[0].End > b[0].End {
			a, b = b, a
		}
		if start := max(a[0].Start, b[0].Start); start < a[0].End {
			shared = append(shared, file.Range{Start: start, End: a[0].End})
		}
		a = a[1:]
	}
	return shared
}
