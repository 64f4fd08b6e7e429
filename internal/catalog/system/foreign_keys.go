package system

import (
	"context"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/tabledef"
)

// foreignKeysOf returns those of a table that hold, without their oids.
func (s *Snapshot) foreignKeysOf(ctx context.Context, table *relation) (keys []*constraint, _ error) {
	listed, err := s.listing(ctx)
	if err != nil {
		return nil, err
	}
	for _, key := range table.summary.value.ForeignKeys {
		link := listed.links[key.ID]
		if link.Child != table.name {
			continue
		}
		parent, err := s.table(ctx, func(tables *relationSet) *relation { return tables.byName[link.Parent] })
		if err == nil && parent != nil {
			_, err = s.summaryOf(ctx, parent)
		}
		if err != nil {
			return nil, err
		} else if parent != nil && key.KeyIn(parent.summary.value.Table) >= 0 {
			keys = append(keys, &constraint{name: key.Name, table: table, columns: key.Columns, foreign: &key, parent: parent})
		}
	}
	return keys, nil
}

// linkedTables returns both sides of every foreign key. PostgreSQL gives them triggers, and tools look for keys only on such tables.
func (l *listing) linkedTables() map[tabledef.Name]bool {
	linked := map[tabledef.Name]bool{}
	for _, link := range l.links {
		linked[link.Child], linked[link.Parent] = true, true
	}
	return linked
}

func (c *constraint) parentColumns() []int {
	return c.foreign.ParentColumns(c.parent.summary.value.Table)
}

func (s *Snapshot) referenceClause(ctx context.Context, c *constraint) string {
	clause := " REFERENCES " + s.relationName(ctx, c.parent.oid) + expr.ColumnList(c.parent.summary.value.Table, c.parentColumns())
	clause += choose(c.foreign.OnUpdate == tabledef.NoAction, "", " ON UPDATE "+string(c.foreign.OnUpdate))
	clause += choose(c.foreign.OnDelete == tabledef.NoAction, "", " ON DELETE "+string(c.foreign.OnDelete))
	return clause + choose(c.foreign.IsDeferrable, " DEFERRABLE", "") + choose(c.foreign.IsDeferred, " INITIALLY DEFERRED", "")
}

var reactionLetters = map[tabledef.Reaction]string{tabledef.NoAction: "a", tabledef.Restrict: "r", tabledef.Cascade: "c", tabledef.SetNull: "n"}

// describeReference returns what pg_constraint has for a foreign key alone.
func (q *query) describeReference(c *constraint) row {
	described := row{
		"confrelid": c.parent.oid, "confkey": numbered(c.parentColumns()), "confmatchtype": "s", "condeferrable": c.foreign.IsDeferrable,
		"condeferred": c.foreign.IsDeferred, "confupdtype": reactionLetters[c.foreign.OnUpdate], "confdeltype": reactionLetters[c.foreign.OnDelete],
	}
	indexes := q.indexed.value.all // which listing the constraints has computed
	if at := slices.IndexFunc(indexes, func(r *relation) bool { return r.table == c.parent && r.index.Name == c.foreign.Key }); at >= 0 {
		described["conindid"] = indexes[at].oid
	}
	return described
}

func fillReferences(q *query) error {
	return q.eachConstraint(func(c *constraint) {
		if c.foreign == nil {
			return
		}
		parent := c.parent.summary.value
		isConstraint := !parent.Keys[parent.KeyNamed(c.foreign.Key)].IsIndex
		q.add(q.standardConstraint(c, c.table).with(row{
			"unique_constraint_catalog": nullUnless(isConstraint, q.Session.Database), "unique_constraint_schema": nullUnless(isConstraint, parent.Name.Schema),
			"unique_constraint_name": nullUnless(isConstraint, c.foreign.Key), "match_option": "NONE",
			"update_rule": string(c.foreign.OnUpdate), "delete_rule": string(c.foreign.OnDelete),
		}))
	})
}
