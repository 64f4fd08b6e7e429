package write

import (
	"context"
	"slices"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
)

// EachMatched visits the rows of an upsert that has a lookup. A row lasts until the next.
func (m *Modifier) EachMatched(ctx context.Context, env *expr.Env, visit func(row []pgtypes.Value) error) error {
	lookup := m.command.OnConflict.Lookup
	listed, joined := newRowFrame(env, len(lookup.Rows[0])), newRowFrame(env, 2*len(lookup.Proposed)+1)
	row := make([]pgtypes.Value, len(lookup.Targets))
	for part := range slices.Chunk(lookup.Rows, pendingRows) {
		pairs := make([][]pgtypes.Value, len(part))
		for i, nodes := range part {
			pairs[i] = slices.Repeat([]pgtypes.Value{pgtypes.Null}, len(joined.row))
			if err := listed.EvalAll(nodes, listed.row); err != nil {
				return err
			} else if err := listed.EvalAll(lookup.Proposed, pairs[i][len(lookup.Proposed)+1:]); err != nil {
				return err
			}
		}
		if err := m.match(ctx, lookup, pairs); err != nil {
			return err
		}
		for _, joined.row = range pairs {
			if err := joined.EvalAll(lookup.Targets, row); err != nil {
				return err
			} else if err := visit(row); err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// match fills in the first half of each pair from the row that has the key of its second half.
func (m *Modifier) match(ctx context.Context, lookup *plan.Lookup, pairs [][]pgtypes.Value) (err error) {
	key, width := &m.table.keys.keys[m.command.OnConflict.Keys[0]], len(lookup.Proposed)
	if key.index == nil {
		if key.index, err = m.seen.KeyIndex(ctx, key.Key); err != nil {
			return err
		}
	}
	var (
		matched   [][]pgtypes.Value
		addresses []uint64
	)
	for _, pair := range pairs {
		if hash, ok := key.Hash(pair[width+1:]); !ok {
			continue
		} else if address, exists := key.index.Find(hash); exists {
			pair[width] = pgtypes.Value{Int: int64(address)}
			matched, addresses = append(matched, pair), append(addresses, address)
		}
	}
	if addresses == nil {
		return nil
	}
	batch, err := m.seen.Fetch(ctx, lookup.Reads, addresses)
	if err != nil {
		return err
	}
	return lance.EachRow(m.seen.Definition(), lookup.Reads, batch, func(at int, row []pgtypes.Value) error {
		for _, column := range lookup.Reads {
			matched[at][column] = row[column].Detached()
		}
		return nil
	})
}

// rowFrame evaluates expressions over one row of values.
type rowFrame struct {
	expr.Frame

	row []pgtypes.Value
}

func newRowFrame(env *expr.Env, width int) *rowFrame {
	f := &rowFrame{Frame: expr.Frame{Env: env}, row: make([]pgtypes.Value, width)}
	for i := range width {
		f.Readers = append(f.Readers, func(int) (pgtypes.Value, error) { return f.row[i], nil })
	}
	return f
}
