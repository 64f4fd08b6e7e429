package write

import (
	"context"
	"maps"
	"slices"

	"lancegate/internal/locks"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// Parents keeps apart, within one server, the commits to a table's children and those that take values from its keys.
// Its zero value is ready for use.
type Parents = locks.Table[tabledef.Name]

// Commits that do the same to a parent go together. One that does both is alone.
const (
	relying   = locks.Shared
	shrinking = locks.Shared + 1
)

// lockParents returns the locks that it has taken, also when it fails. All take them in one order, so none deadlocks.
func (t *Transaction) lockParents(ctx context.Context) (held []locks.Claim[tabledef.Name], _ error) {
	modes := map[tabledef.Name]locks.Mode{}
	for _, table := range t.touched {
		// Any write to a child counts, since it could make a cascade fail after the parent has landed.
		for _, key := range table.change.Definition.ForeignKeys {
			state, err := t.state(ctx, table.location.Name.Schema)
			if err != nil {
				return nil, err
			} else if link, exists := state.Links[key.ID]; exists {
				modes[link.Parent] = relying
			}
		}
	}
	for _, table := range t.touched {
		if _, isShrunk := t.references.shrunk[table.change]; isShrunk && modes[table.location.Name] == relying {
			modes[table.location.Name] = locks.Exclusive
		} else if isShrunk {
			modes[table.location.Name] = shrinking
		}
	}
	for _, name := range slices.SortedFunc(maps.Keys(modes), tabledef.Name.Compare) {
		claim := locks.Claim[tabledef.Name]{Key: name, Owner: t.Owner, Mode: modes[name]}
		if _, err := t.Parents.Acquire(ctx, claim, true); err != nil {
			return held, err
		}
		held = append(held, claim)
	}
	return held, nil
}

// guardReferences checks the foreign keys against what others have committed meanwhile. Until unlock, no
// transaction of this server can commit what would break them. The caller must call it even after an error.
func (t *Transaction) guardReferences(ctx context.Context) (unlock func(), _ error) {
	isChild := func(table *touchedTable) bool { return table.change.Definition.ForeignKeys != nil }
	if t.references.shrunk == nil && !slices.ContainsFunc(t.touched, isChild) {
		return func() {}, nil
	} else if err := t.checkReferences(ctx, true); err != nil {
		return func() {}, err
	}
	held, err := t.lockParents(ctx)
	if err == nil {
		err = t.checkAgainstRivals(ctx)
	}
	return func() {
		for _, claim := range held {
			t.Parents.Release(claim)
		}
	}, err
}

func (t *Transaction) checkAgainstRivals(ctx context.Context) error {
	t.pinned, t.Repeatable = nil, false
	t.StartStatement()
	for _, table := range t.touched {
		watched, isShrunk := t.references.shrunk[table.change]
		if !isShrunk {
			continue
		}
		links, err := t.linksTo(ctx, table.location.Name)
		if err != nil {
			return err
		}
		for _, l := range links {
			if !slices.Contains(watched, l.ID) {
				t.references.audit(l.ID)
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.references.watches)) {
		suspects := t.references.watches[id].checked
		if t.references.watches[id].isAudited {
			suspects = nil
		} else if len(suspects) == 0 {
			continue
		}
		l, err := t.link(ctx, id)
		if l != nil {
			err = t.forbidOrphans(ctx, l, suspects, errOrphanedByRival)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func errOrphanedByRival(l *link, row []pgtypes.Value) error {
	return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: with what another transaction has committed, this one would violate foreign key constraint %q", l.Name).
		WithDetail("Key %s of table %q would have no match.", describeValues(l.child, l.Columns, row, "="), l.child.Name.Table).WithHint("Run the transaction again.")
}
