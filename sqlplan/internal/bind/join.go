package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func (s *scope) join(node *pg.JoinExpr, before []*entry) (fromItem, error) {
	left, err := s.fromItem(node.GetLarg(), before)
	if err != nil {
		return left, err
	}
	right, err := s.fromItem(node.GetRarg(), slices.Concat(before, left.entries))
	if err != nil {
		return right, err
	}
	kind := node.GetJointype()
	join := &plan.Join{
		Left: left.From, Right: right.From, Lateral: reads(right.From, left.From),
		KeepsLeft:  kind == pg.JoinType_JOIN_LEFT || kind == pg.JoinType_JOIN_FULL,
		KeepsRight: kind == pg.JoinType_JOIN_RIGHT || kind == pg.JoinType_JOIN_FULL,
	}
	if join.Lateral && join.KeepsRight {
		return fromItem{}, sqlerr.New(sqlerr.InvalidColumnReference, "the combining JOIN type must be INNER or LEFT for a LATERAL reference")
	}
	if s.visible, err = besides(left.entries, right.entries); err != nil {
		return fromItem{}, err
	}
	whole, entries := &entry{stamp: joinedStamp(left.whole(), right.whole())}, s.visible
	shared := stringsOf(node.GetUsingClause())
	if node.GetIsNatural() {
		shared = commonNames(left.whole(), right.whole())
	}
	if node.GetQuals() != nil {
		join.On, err = s.clauseOf("JOIN conditions", node.GetQuals(), pgtypes.Bool)
	} else {
		whole.columns, err = s.using(join, left.whole(), right.whole(), shared)
		join.On, err = s.checkStamps(join.On, err)
	}
	if err == nil && (join.KeepsLeft || join.KeepsRight) {
		join.On, err = s.withStampBounds(join.On, join.Left, join.Right)
	}
	if err != nil {
		return fromItem{}, err
	}
	if alias := node.GetJoinUsingAlias(); alias != nil {
		entries = append(entries, &entry{alias: alias.GetAliasname(), columns: slices.Clone(whole.columns), joined: true})
	}
	for side, item := range []fromItem{left, right} {
		for _, c := range item.whole().columns {
			if !slices.Contains(shared, c.name) {
				whole.columns = append(whole.columns, c)
			}
		}
		s.enclose(join, side, item.entries)
	}
	if node.GetAlias() != nil {
		entries = nil
	}
	s.entries = append(s.entries, whole)
	return fromItem{From: join, entries: append(entries, whole)}, whole.rename(node.GetAlias())
}

// enclose makes the entries of one side part of a join.
func (s *scope) enclose(join *plan.Join, side int, entries []*entry) {
	for _, e := range entries {
		if e.joined = true; e.present != nil || ![2]bool{join.KeepsRight, join.KeepsLeft}[side] {
			continue
		}
		e.present = func() *expr.Node {
			if join.Marks[side] == nil {
				join.Marks[side] = s.newColumn("matched", pgtypes.Bool, columnInfo{label: e.alias + ".*"})
			}
			return join.Marks[side]
		}
	}
}

func commonNames(left, right *entry) (names []string) {
	for _, c := range left.columns {
		if slices.ContainsFunc(right.columns, func(other column) bool { return other.name == c.name }) {
			names = append(names, c.name)
		}
	}
	return names
}

// using sets a join's condition from the names of columns that must be equal, and returns these, merged.
func (s *scope) using(join *plan.Join, left, right *entry, names []string) (merged []column, _ error) {
	var conditions []*expr.Node
	for i, name := range names {
		if slices.Contains(names[:i], name) {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column name %q appears more than once in USING clause", name)
		}
		var pair []*expr.Node
		for side, e := range []*entry{left, right} {
			n, err := e.find(name, -1)
			if err != nil {
				return nil, err
			} else if n == nil {
				return nil, sqlerr.New(sqlerr.UndefinedColumn, "column %q specified in USING clause does not exist in %s table", name, [2]string{"left", "right"}[side])
			}
			pair = append(pair, n)
		}
		equal, err := s.operator("=", -1, pair...)
		if err != nil {
			return nil, err
		}
		unified, t, err := s.unify("JOIN/USING", pair)
		if err != nil {
			return nil, err
		}
		value := &expr.Node{Kind: expr.Coalesce, Type: t, Args: unified, Location: -1}
		if !join.KeepsRight {
			value = unified[0]
		} else if !join.KeepsLeft {
			value = unified[1]
		}
		conditions, merged = append(conditions, equal), append(merged, column{name: name, value: value})
	}
	join.On = expr.AllOf(conditions)
	return merged, nil
}
