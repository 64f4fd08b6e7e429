package write

import (
	"context"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/internal/columnar"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/lance"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// keyChecker keeps a table's keys unique. It knows one version that the transaction has seen, and the rows added since.
type keyChecker struct {
	change *lance.Change
	// seen is a preview on top of base, which is nil for a new table.
	seen, base *lance.Source
	keys       []checkedKey
	// clashes is nil unless the statement also changes rows of seen. It then holds those that have a new row's
	// value of the key at a position, which is no error if they are gone by its end.
	clashes map[uint64]int
}

type checkedKey struct {
	lance.KeyHasher
	// index is nil until it is needed.
	index *lance.KeyIndex
	added map[lance.KeyHash]struct{}
	// hash is that of the row at hand, unless isNull.
	hash   lance.KeyHash
	isNull bool
}

func newKeyChecker(change *lance.Change, seen, base *lance.Source) *keyChecker {
	c := &keyChecker{change: change, seen: seen, base: base}
	for _, key := range change.Definition.Keys {
		c.keys = append(c.keys, checkedKey{KeyHasher: lance.KeyHasher{Table: change.Definition, Key: key}, added: map[lance.KeyHash]struct{}{}})
	}
	return c
}

// checkKeysOf gives a table with keys a checker. One lasts while only this transaction inserts, which
// spares a run of INSERTs from writing out its rows.
func (t *Transaction) checkKeysOf(ctx context.Context, table *touchedTable) error {
	if table.change.Definition.Keys == nil {
		return nil
	}
	base, err := t.baseOf(ctx, table)
	if err != nil || table.keys != nil && table.keys.base.IsSameVersion(base) {
		return err
	}
	seen, err := t.preview(ctx, table)
	table.keys, table.preview = newKeyChecker(table.change, seen, table.base), nil
	return err
}

func (c *keyChecker) readIndex(ctx context.Context, key *checkedKey) error {
	if key.index != nil {
		return nil
	}
	index, err := c.seen.KeyIndex(ctx, key.Key)
	if err == nil {
		key.index = index
	}
	return err
}

// values returns a test for those of the key at a position.
func (c *keyChecker) values(ctx context.Context, position int) (func(hash lance.KeyHash) bool, error) {
	key := &c.keys[position]
	return func(hash lance.KeyHash) bool {
		_, exists := key.added[hash]
		if !exists {
			_, exists = key.index.Find(hash)
		}
		return exists
	}, c.readIndex(ctx, key)
}

// add takes the keys of a new row. It reports false if that fails, or if onConflict, which may be nil, passes over the row.
func (c *keyChecker) add(ctx context.Context, row []pgtypes.Value, onConflict *plan.OnConflict) (_ bool, violation error) {
	for i := range c.keys {
		key := &c.keys[i]
		hash, ok := key.Hash(row)
		if key.hash, key.isNull = hash, !ok; !ok {
			continue
		} else if err := c.readIndex(ctx, key); err != nil {
			return false, err
		}
		_, isRepeat := key.added[hash]
		address, exists := key.index.Find(hash)
		switch isArbiter := onConflict != nil && slices.Contains(onConflict.Keys, i); {
		case !isRepeat && !exists:
		case isArbiter && !onConflict.Updates:
			return false, nil
		case isArbiter && isRepeat:
			return false, errRepeated()
		case !isRepeat && c.clashes != nil:
			c.clashes[address] = i
		case violation == nil:
			violation = errDuplicateKey(key.Table, key.Key, row)
		}
	}
	for i := 0; i < len(c.keys) && violation == nil; i++ {
		if key := &c.keys[i]; !key.isNull {
			key.added[key.hash] = struct{}{}
			c.change.Claim(i, key.hash)
		}
	}
	return violation == nil, violation
}

// addBatch is add for whole rows in columns. c may be nil.
func (c *keyChecker) addBatch(ctx context.Context, rows columnar.Batch) error {
	if c == nil {
		return nil
	}
	isKeyed := func(column int) bool {
		return slices.ContainsFunc(c.keys, func(key checkedKey) bool { return slices.Contains(key.Key.Columns, column) })
	}
	return eachRowOf(c.change.Definition, rows, isKeyed, func(row []pgtypes.Value) error {
		_, err := c.add(ctx, row, nil)
		return err
	})
}

// finish fails if a row that clashed with a new one is not among those that the statement has removed.
func (c *keyChecker) finish(ctx context.Context, removed *roaring64.Bitmap) error {
	maps.DeleteFunc(c.clashes, func(address uint64, _ int) bool { return removed.Contains(address) })
	if len(c.clashes) == 0 {
		return nil
	}
	address := slices.Min(slices.Collect(maps.Keys(c.clashes)))
	key := c.keys[c.clashes[address]]
	batch, err := c.seen.Fetch(ctx, key.Key.Columns, []uint64{address})
	if err != nil {
		return err
	}
	return lance.EachRow(key.Table, key.Key.Columns, batch, func(_ int, row []pgtypes.Value) error { return errDuplicateKey(key.Table, key.Key, row) })
}

func errDuplicateKey(table *tabledef.Table, key tabledef.Key, row []pgtypes.Value) error {
	return sqlerr.New(sqlerr.UniqueViolation, "duplicate key value violates unique constraint %q", key.Name).
		WithDetail("Key %s already exists.", describeValues(table, key.Columns, row, "="))
}
