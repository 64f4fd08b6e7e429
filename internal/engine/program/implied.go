package program

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/plan"
)

// maxImpliedNodes bounds the search for parts that branches share, which is quadratic.
const maxImpliedNodes = 2000

// implied returns conditions on an item alone that follow from others, which reach beyond it.
// (a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4) implies a.x = 1 OR a.x = 3. PostgreSQL infers the same.
func (p *printer) implied(item plan.From, conditions []*expr.Node) (follow []*expr.Node) {
	for _, condition := range conditions {
		if condition.Kind != expr.Or || condition.Exceeds(maxImpliedNodes) {
			continue
		}
		branches := make([][]*expr.Node, len(condition.Args))
		for i, branch := range condition.Args {
			branches[i], _ = p.within(item, expr.Conjuncts(branch))
		}
		follow = append(follow, factored(condition, branches)...)
	}
	return follow
}

// factored returns the conjuncts that all branches of an OR have, and then an OR of what is left of each.
func factored(or *expr.Node, branches [][]*expr.Node) (conjuncts []*expr.Node) {
	for _, candidate := range slices.Clone(branches[0]) {
		isCandidate := func(n *expr.Node) bool { return expr.Equal(n, candidate) }
		if !slices.ContainsFunc(branches, func(branch []*expr.Node) bool { return !slices.ContainsFunc(branch, isCandidate) }) {
			conjuncts = append(conjuncts, candidate)
			for i := range branches {
				branches[i] = slices.DeleteFunc(branches[i], isCandidate)
			}
		}
	}
	rest := &expr.Node{Kind: expr.Or, Type: or.Type, Location: or.Location}
	for _, branch := range branches {
		if len(branch) == 0 {
			return conjuncts
		}
		rest.Args = append(rest.Args, expr.AllOf(branch))
	}
	return append(conjuncts, rest)
}
