package bind

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

func isSet(n *expr.Node) bool { return n.Kind == expr.Call && n.Function.Expand != nil }

// withoutSets guards a construct that may not evaluate all its arguments.
func withoutSets(construct string, n *expr.Node) (*expr.Node, error) {
	if set := n.Find(isSet); set != nil {
		return nil, sqlerr.Unsupported("set-returning functions are not allowed in %s", construct).At(set.Location).
			WithHint("You might be able to move the set-returning function into a LATERAL FROM item.")
	}
	return n, nil
}

// extractSets moves the set-returning functions out of the group keys and the select list.
func (s *scope) extractSets() {
	if grouping := s.query.Grouping; grouping != nil {
		grouping.Expansions = s.expansions(func(extract func(*expr.Node) *expr.Node) {
			for i := range grouping.Keys {
				grouping.Keys[i].Value = extract(grouping.Keys[i].Value)
			}
		})
	}
	expansions := s.expansions(func(extract func(*expr.Node) *expr.Node) { s.query = s.query.MapOutputs(extract) })
	s.query.Expansions = expansions
}

// expansions has rewrite replace the innermost calls by columns, again and again until none is left.
func (s *scope) expansions(rewrite func(extract func(*expr.Node) *expr.Node)) (rounds []*plan.Functions) {
	for {
		round := &plan.Functions{}
		rewrite(func(n *expr.Node) *expr.Node {
			return n.Replace(func(n *expr.Node) *expr.Node {
				if !isSet(n) || slices.ContainsFunc(n.Args, func(arg *expr.Node) bool { return arg.Find(isSet) != nil }) {
					return nil
				} else if at := indexOf(round.Calls, n); at >= 0 {
					return round.Columns[at]
				}
				column := s.newColumn(s.callName(n), n.Type, s.describe(n))
				round.Calls, round.Widths, round.Columns = append(round.Calls, n), append(round.Widths, 0), append(round.Columns, column)
				return column
			})
		})
		if round.Calls == nil {
			return rounds
		}
		rounds = append(rounds, round)
	}
}
