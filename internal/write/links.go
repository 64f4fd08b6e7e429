package write

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/google/uuid"

	"lancegate/internal/catalog/system"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// link is a foreign key with both its tables as the transaction sees them.
type link struct {
	tabledef.ForeignKey
	child, parent *tabledef.Table
	// key is the position of the parent's key.
	key int
}

func (l *link) description() string {
	return fmt.Sprintf("constraint %s on table %s", l.Name, l.child.Name.Table)
}

// link returns nil unless the foreign key holds: the record has it, the child has its rule, and the parent its key.
// Other writers can take any of them away.
func (t *Transaction) link(ctx context.Context, id string) (*link, error) {
	for _, schema := range []string{system.Public, system.Temporary} {
		state, err := t.state(ctx, schema)
		if err != nil {
			return nil, err
		} else if state != nil && state.Links[id].Child.Schema != "" {
			return t.linkBetween(ctx, id, state.Links[id].Child, state.Links[id].Parent)
		}
	}
	return nil, nil
}

func (t *Transaction) linkBetween(ctx context.Context, id string, child, parent tabledef.Name) (_ *link, err error) {
	l := &link{}
	if l.child, err = t.definition(ctx, child); l.child == nil {
		return nil, err
	} else if l.parent, err = t.definition(ctx, parent); l.parent == nil {
		return nil, err
	}
	for _, key := range l.child.ForeignKeys {
		if l.ForeignKey, l.key = key, key.KeyIn(l.parent); key.ID == id && l.key >= 0 {
			return l, nil
		}
	}
	return nil, nil
}

// linksTo returns the foreign keys that refer to a table, oldest first.
func (t *Transaction) linksTo(ctx context.Context, parent tabledef.Name) ([]*link, error) {
	return t.linksIn(ctx, parent.Schema, func(_, to tabledef.Name) bool { return to == parent })
}

// linksIn returns some of the foreign keys in the record that holds a schema's, oldest first. It opens only their tables.
func (t *Transaction) linksIn(ctx context.Context, schema string, isWanted func(child, parent tabledef.Name) bool) (links []*link, _ error) {
	state, err := t.state(ctx, schema)
	if state == nil || len(state.Links) == 0 {
		return nil, err
	}
	for _, id := range slices.Sorted(maps.Keys(state.Links)) {
		if ends := state.Links[id]; !isWanted(ends.Child, ends.Parent) {
			continue
		} else if l, err := t.linkBetween(ctx, id, ends.Child, ends.Parent); err != nil {
			return nil, err
		} else if l != nil {
			links = append(links, l)
		}
	}
	return links, nil
}

// linkNew gives each foreign key that has just been declared its id, and enters it in the record.
func (t *Transaction) linkNew(ctx context.Context, child tabledef.Name, rules tabledef.Rules) (linked tabledef.Rules, ids []string, _ error) {
	linked = rules.Clone()
	for i := range linked.ForeignKeys {
		key := &linked.ForeignKeys[i]
		if key.ID != "" {
			continue
		} else if key.Parent.Schema == "" {
			key.Parent = child
		}
		if (key.Parent.Schema == system.Temporary) != (child.Schema == system.Temporary) {
			return linked, nil, sqlerr.New(sqlerr.InvalidTableDefinition, "a foreign key cannot run between a temporary and a permanent table")
		} else if err := t.mayWrite(key.Parent); err != nil { // whose deletes it can forbid
			return linked, nil, err
		}
		// These ids sort by their age, which is the order in which PostgreSQL applies foreign keys.
		key.ID = uuid.Must(uuid.NewV7()).String()
		if err := t.namesOf(child.Schema).Link(ctx, key.ID, child, key.Parent); err != nil {
			return linked, nil, err
		}
		ids = append(ids, key.ID)
	}
	return linked, ids, nil
}

// cutLinks refuses to lose what some foreign keys refer to, or with cascade drops those keys.
func (t *Transaction) cutLinks(ctx context.Context, links []*link, lost string, cascade bool, notify Notify) error {
	for _, l := range links {
		if !cascade {
			return sqlerr.New(sqlerr.DependentObjectsStillExist, "cannot drop %s because other objects depend on it", lost).
				WithDetail("%s depends on %s", l.description(), lost).WithHint("Use DROP ... CASCADE to drop the dependent objects too.")
		}
		notify(sqlerr.New(sqlerr.SuccessfulCompletion, "drop cascades to %s", l.description()))
		if err := t.alterTable(ctx, l.child.Name, func(child *touchedTable) error {
			return t.dropConstraint(ctx, child, &plan.DropConstraint{Name: l.Name}, notify)
		}); err != nil {
			return err
		}
	}
	return nil
}

// cutLinksToDropped runs before some tables are dropped together.
func (t *Transaction) cutLinksToDropped(ctx context.Context, dropped []tabledef.Name, cascade bool, notify Notify) error {
	for _, name := range dropped {
		links, err := t.linksIn(ctx, name.Schema, func(child, parent tabledef.Name) bool { return parent == name && !slices.Contains(dropped, child) })
		if err != nil {
			return sqlerr.From(err).WithHint("Drop it together with the tables that refer to it.")
		}
		if err := t.cutLinks(ctx, links, "table "+name.Table, cascade, notify); err != nil {
			return err
		}
	}
	return nil
}

// losingRules makes a change that may take keys and foreign keys from a table. lost names what the user drops.
func (t *Transaction) losingRules(ctx context.Context, table *touchedTable, lost string, cascade bool, notify Notify, change func() error) error {
	name, before := table.location.Name, table.change.Definition
	links, err := t.linksTo(ctx, name)
	if err == nil {
		err = change()
	}
	after := table.change.Definition
	isGone := func(id string) bool {
		return !slices.ContainsFunc(after.ForeignKeys, func(key tabledef.ForeignKey) bool { return key.ID == id })
	}
	for i := 0; i < len(before.ForeignKeys) && err == nil; i++ {
		if id := before.ForeignKeys[i].ID; isGone(id) {
			err = t.namesOf(name.Schema).Unlink(ctx, id)
		}
	}
	if err != nil {
		return err
	}
	links = slices.DeleteFunc(links, func(l *link) bool { return after.KeyNamed(l.Key) >= 0 || l.child.Name == name && isGone(l.ID) })
	return t.cutLinks(ctx, links, lost, cascade, notify)
}

// refuseLinked keeps a table that is either side of a foreign key from getting the rows of an earlier version, which nothing would check.
func (t *Transaction) refuseLinked(ctx context.Context, name tabledef.Name) error {
	links, err := t.linksIn(ctx, name.Schema, func(child, parent tabledef.Name) bool { return child == name || parent == name })
	if links == nil {
		return err
	}
	return sqlerr.Unsupported("cannot restore table %q because of %s", name.Table, links[0].description()).WithHint("Drop the foreign key, and add it again afterwards.")
}

// truncated returns the tables that a TRUNCATE empties, which must include all that refer to them.
func (t *Transaction) truncated(ctx context.Context, command *plan.Truncate) (tables []*tabledef.Table, _ error) {
	for _, relation := range command.Tables {
		tables = append(tables, relation.Definition)
	}
	for i := 0; i < len(tables); i++ {
		links, err := t.linksTo(ctx, tables[i].Name)
		if err != nil {
			return nil, err
		}
		for _, l := range links {
			if slices.ContainsFunc(tables, func(table *tabledef.Table) bool { return table.Name == l.child.Name }) {
				continue
			} else if !command.Cascade {
				return nil, sqlerr.Unsupported("cannot truncate a table referenced in a foreign key constraint").
					WithDetail("Table %q references %q.", l.child.Name.Table, l.parent.Name.Table).
					WithHint("Truncate table %q at the same time, or use TRUNCATE ... CASCADE.", l.child.Name.Table)
			}
			tables = append(tables, l.child)
		}
	}
	return tables, nil
}
