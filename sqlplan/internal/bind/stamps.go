package bind

import (
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// offerHidden lets a table gain its hidden columns when a name first asks for one. Their numbers must follow
// those of its other columns, so it must be called straight after tableEntry.
func (s *scope) offerHidden(table *plan.Table, e *entry) {
	relation, own, isWritten := table.Relation, table.Relation.Definition, table.Relation.Addressed
	all := slices.Concat(table.Columns, s.offerTupleID(table, e))
	if own.Format != "" || own.IsSequence {
		return
	} else if isWritten {
		own = new(*own)
		own.Columns = own.Columns[:len(own.Columns)-1]
	}
	for _, stamp := range plan.Stamps {
		all = append(all, s.newColumn(stamp.Name, stamp.Type, columnInfo{label: relation.Name.Table + "." + stamp.Name, stamp: tabledef.Stamp{IsSet: true}}))
	}
	e.stamp = func(name string, location int32) (*expr.Node, error) {
		at := slices.IndexFunc(plan.Stamps, func(stamp pgtypes.Field) bool { return stamp.Name == name })
		if at < 0 {
			return nil, nil
		} else if isWritten && s.clause == "RETURNING" {
			return nil, sqlerr.Unsupported("%s in RETURNING is not supported", name).At(location)
		}
		relation.Stamped, relation.Definition, table.Columns = true, plan.WithStamps(own), all
		return locatedAt(all[len(all)-len(plan.Stamps)+at], location), nil
	}
}

// lackOf says why an expression is always NULL, if it passes on a commit time that its table does not record.
func (b *binder) lackOf(n *expr.Node) tabledef.Stamp {
	switch {
	case !b.lacksStamps:
	case n.Kind == expr.Column:
		return tabledef.Stamp{Lack: b.columns[n.Index].stamp.Lack, Remedy: b.columns[n.Index].stamp.Remedy}
	case n.Kind == expr.Subquery && b.plan.Subqueries[n.Index].Kind == plan.Scalar:
		return b.lackOf(b.plan.Subqueries[n.Index].Columns[0])
	case n.Kind == expr.Call && (n.Function.Form == expr.CastForm || n.Function.Name == "min" || n.Function.Name == "max"):
		return b.lackOf(n.Args[0])
	}
	return tabledef.Stamp{}
}

// checkStamps passes on what was bound, unless that is a condition on commit times which a table does not record.
func (b *binder) checkStamps(n *expr.Node, err error) (*expr.Node, error) {
	if err != nil || !b.lacksStamps || n == nil || !n.Type.Is(pgtypes.Bool) {
		return n, err
	}
	return n, b.refuseLack(n)
}

func (b *binder) refuseLack(n *expr.Node) error {
	if n.Kind == expr.Call && (n.Function.Name == "IS NULL" || n.Function.Name == "IS NOT NULL") {
		return nil
	} else if err := b.lackOf(n).Check(); err != nil {
		return sqlerr.From(err).At(n.Location)
	}
	for _, arg := range n.Args {
		if err := b.refuseLack(arg); err != nil {
			return err
		}
	}
	return nil
}

// joinedStamp lets a join show the hidden columns of its sides.
func joinedStamp(left, right *entry) func(name string, location int32) (*expr.Node, error) {
	return func(name string, location int32) (*expr.Node, error) {
		return onlyMatch([]*entry{left, right}, name, location, func(side *entry) (*expr.Node, error) {
			if side.stamp == nil {
				return nil, nil
			}
			return side.stamp(name, location)
		})
	}
}
