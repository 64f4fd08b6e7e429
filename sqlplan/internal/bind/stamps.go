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

// joinedStamp lets a join show the hidden columns of its sides.
func joinedStamp(left, right *entry) func(name string, location int32) (*expr.Node, error) {
	return func(name string, location int32) (found *expr.Node, _ error) {
		for _, side := range []*entry{left, right} {
			if side.stamp == nil {
				continue
			} else if n, err := side.stamp(name, location); err != nil {
				return nil, err
			} else if n != nil && found != nil {
				return nil, errAmbiguous(name, location)
			} else if n != nil {
				found = n
			}
		}
		return found, nil
	}
}
