package write

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/tabledef"
)

// loss is the values that one action of a statement takes from under a foreign key.
type loss struct {
	*link
	reaction tabledef.Reaction
	values   lance.HashSet
	// successors holds, for ON UPDATE CASCADE, what each value has become, in the order of the child's columns. It is otherwise nil.
	successors map[lance.KeyHash][]pgtypes.Value
}

// lossesOf returns an empty loss for each foreign key that an update or a delete can break.
func (t *Transaction) lossesOf(ctx context.Context, table *touchedTable, action plan.Action) (losses []*loss, _ error) {
	isHit := func(key tabledef.Key) bool {
		return action.Kind == plan.DeleteRow || slices.ContainsFunc(key.Columns, func(column int) bool { return slices.Contains(action.Columns, column) })
	}
	if !slices.ContainsFunc(table.change.Definition.Keys, isHit) {
		return nil, nil
	}
	links, err := t.linksTo(ctx, table.location.Name)
	for _, l := range links {
		lost := &loss{link: l, reaction: l.OnUpdate, values: lance.HashSet{}}
		if action.Kind == plan.DeleteRow {
			lost.reaction = l.OnDelete
		} else if l.OnUpdate == tabledef.Cascade {
			lost.successors = map[lance.KeyHash][]pgtypes.Value{}
		}
		if isHit(l.parent.Keys[l.key]) {
			losses = append(losses, lost)
		}
	}
	t.references.shrink(table.change, links)
	return losses, err
}

// noteLosses takes the addresses of some rows, and unless they are deleted the whole rows that replace them.
func (m *Modifier) noteLosses(ctx context.Context, pending *pendingAction, addresses []uint64, replacements columnar.Batch) error {
	for _, l := range pending.losses {
		if err := l.note(ctx, m.seen, addresses, replacements); err != nil {
			return err
		}
	}
	return nil
}

func (l *loss) note(ctx context.Context, seen *lance.Source, addresses []uint64, replacements columnar.Batch) error {
	hasher := &lance.KeyHasher{Table: l.parent, Key: l.parent.Keys[l.key]}
	old, err := seen.Fetch(ctx, hasher.Key.Columns, addresses)
	if err != nil {
		return err
	}
	hashes, hasValue := make([]lance.KeyHash, len(addresses)), make([]bool, len(addresses))
	err = lance.EachRow(l.parent, hasher.Key.Columns, old, func(at int, row []pgtypes.Value) error {
		if hashes[at], hasValue[at] = hasher.Hash(row); hasValue[at] && replacements.Rows == 0 {
			l.values[hashes[at]] = struct{}{}
		}
		return nil
	})
	if err != nil || replacements.Rows == 0 {
		return err
	}
	at, columns := -1, l.ParentColumns(l.parent)
	return eachRowOf(l.parent, replacements, func(column int) bool { return slices.Contains(columns, column) }, func(row []pgtypes.Value) error {
		at++
		if hash, _ := hasher.Hash(row); !hasValue[at] || hash == hashes[at] {
			return nil
		}
		l.values[hashes[at]] = struct{}{}
		if l.successors != nil {
			l.successors[hashes[at]] = make([]pgtypes.Value, len(columns))
			for i, column := range columns {
				l.successors[hashes[at]][i] = row[column].Detached()
			}
		}
		return nil
	})
}

// followLosses ends a statement. It first changes the rows that follow their parents, which may cause further losses.
func (t *Transaction) followLosses(ctx context.Context, losses []*loss) error {
	var restricted []*loss
	for ; len(losses) > 0; losses = losses[1:] {
		l := losses[0]
		if len(l.values) == 0 {
			continue
		}
		w := t.references.watch(l.ID)
		maps.Copy(w.checked, l.values)
		switch l.reaction {
		case tabledef.Cascade, tabledef.SetNull:
			further, err := t.react(ctx, l)
			if losses = append(losses, further...); err != nil {
				return err
			}
		case tabledef.Restrict:
			restricted = append(restricted, l)
		case tabledef.NoAction:
			maps.Copy(w.taken, l.values)
		}
	}
	for _, l := range restricted {
		if err := t.forbidRows(ctx, l.link, l.values, func(lance.KeyHash) bool { return false }, errStillReferenced); err != nil {
			return err
		}
	}
	return t.CheckReferences(ctx)
}

// react deletes or updates the rows that refer to some lost values, as a statement of its own would.
func (t *Transaction) react(ctx context.Context, l *loss) ([]*loss, error) {
	child, err := t.rowsOf(ctx, l.child)
	if err != nil {
		return nil, err
	}
	var rows []lance.KeyedRow
	if err := child.EachKeyed(ctx, l.AsKey(), l.values, func(row lance.KeyedRow) error { rows = append(rows, row); return nil }); err != nil || rows == nil {
		return nil, err
	}
	slices.SortFunc(rows, func(a, b lance.KeyedRow) int { return cmp.Compare(a.Address, b.Address) })
	action := plan.Action{Kind: plan.UpdateRow, Columns: l.Columns}
	if l.reaction == tabledef.Cascade && l.successors == nil {
		action = plan.Action{Kind: plan.DeleteRow}
	}
	isFirstWrite := t.find(l.child.Name) == nil
	m, err := t.Modify(ctx, &plan.Modify{Target: &plan.Relation{Definition: l.child}, Actions: []plan.Action{action}}, child.Addressed())
	values, casts := slices.Repeat([]pgtypes.Value{pgtypes.Null}, len(action.Columns)), l.casts()
	frame := &expr.Frame{Env: &expr.Env{}}
	for i := 0; i < len(rows) && err == nil; i++ {
		if frame.Env.Params = l.successors[rows[i].Hash]; frame.Env.Params != nil {
			err = frame.EvalAll(casts, values)
		}
		if err == nil {
			_, err = m.replace(ctx, &m.actions[0], rows[i].Address, values)
		}
	}
	if err != nil {
		return nil, err
	}
	if parent := slices.Index(t.touched, t.find(l.parent.Name)); isFirstWrite && l.successors == nil {
		// With the child first, a commit that stops half way leaves no row without its parent.
		t.touched = slices.Insert(t.touched[:len(t.touched)-1], parent, m.table)
	}
	return m.actions[0].losses, m.finishRows(ctx)
}

// casts converts a successor, given as parameters, to the types of the child's columns.
func (l *loss) casts() (casts []*expr.Node) {
	for i, column := range l.ParentColumns(l.parent) {
		given := &expr.Node{Kind: expr.Param, Index: i, Type: expr.TypeOf(l.parent.Columns[column])}
		casts = append(casts, expr.Cast(given, expr.TypeOf(l.child.Columns[l.Columns[i]]), expr.Assignment))
	}
	return casts
}
