package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
)

// offerTupleID lets a table gain its address and ctid when a name first asks for that, and returns the columns that it has numbered.
func (s *scope) offerTupleID(table *plan.Table, e *entry) plan.Columns {
	relation, added := table.Relation, plan.Columns{}
	if !relation.Addressed {
		added = append(added, s.newColumn("address", pgtypes.Int8, columnInfo{}))
	}
	added = append(added, s.newColumn("ctid", pgtypes.TID, columnInfo{label: relation.Name.Table + ".ctid"}))
	isWritten := relation.Addressed
	e.tupleID = func(location int32) (*expr.Node, error) {
		if isWritten && s.clause == "RETURNING" {
			return nil, sqlerr.Unsupported("ctid in RETURNING is not supported").At(location)
		} else if relation.Stamped {
			relation.Addressed, relation.Identified = true, true
		} else if !relation.Addressed {
			relation.Addressed, relation.Definition = true, plan.WithAddress(relation.Definition)
		}
		if !relation.Identified {
			relation.Identified, relation.Definition, table.Columns = true, plan.WithTupleID(relation.Definition), slices.Concat(table.Columns, added)
		}
		return locatedAt(added[len(added)-1], location), nil
	}
	return added
}

// locking checks FOR UPDATE and its kin. Whether they can be honoured depends on the transaction.
func (s *scope) locking(stmt *pg.SelectStmt) error {
	for _, item := range stmt.GetLockingClause() {
		clause := item.GetLockingClause()
		if err := refuse(feature{"NOWAIT or SKIP LOCKED", clause.GetWaitPolicy() != pg.LockWaitPolicy_LockWaitBlock}); err != nil {
			return err
		} else if !s.query.IsRowwise() || stmt.GetLarg() != nil {
			return sqlerr.Unsupported("FOR UPDATE and FOR SHARE are not allowed with groups, windows, DISTINCT, set operations or functions that return sets")
		}
		for _, locked := range clause.GetLockedRels() {
			if name := locked.GetRangeVar(); !slices.ContainsFunc(s.entries, func(e *entry) bool { return e.alias == name.GetRelname() }) {
				return sqlerr.New(sqlerr.UndefinedTable, "relation %q in FOR UPDATE or FOR SHARE is not in the FROM clause", name.GetRelname()).At(name.GetLocation())
			}
		}
		s.plan.LocksRows = true
	}
	return nil
}
