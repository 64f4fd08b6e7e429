package lance

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/table"
)

// KeyHash stands for a value of a key. With 128 bits, two values are not expected ever to share one.
type KeyHash xxh3.Uint128

// KeyHasher computes the hashes of one key. One goroutine may use it.
type KeyHasher struct {
	Table  *tabledef.Table
	Key    tabledef.Key
	buffer []byte
}

// Hash takes a row of the table, of which it reads only the key's columns. It returns false if one is NULL, and so equals nothing.
func (h *KeyHasher) Hash(row []pgtypes.Value) (KeyHash, bool) {
	h.buffer = h.buffer[:0]
	for _, column := range h.Key.Columns {
		if row[column].Null {
			return KeyHash{}, false
		}
		h.buffer = expr.TypeOf(h.Table.Columns[column]).AppendKey(h.buffer, row[column])
	}
	return KeyHash(xxh3.Hash128(h.buffer)), true
}

// EachRow visits the rows of a batch that holds some columns of a table. A row has a place for every column.
func EachRow(definition *tabledef.Table, columns []int, batch columnar.Batch, visit func(at int, row []pgtypes.Value) error) (err error) {
	row, readers := make([]pgtypes.Value, len(definition.Columns)), make([]pgtypes.Reader, len(columns))
	for i, column := range columns {
		readers[i] = pgtypes.NewReader(batch.Columns[i], expr.TypeOf(definition.Columns[column]))
	}
	for at := 0; at < batch.Rows && err == nil; at++ {
		for i := 0; i < len(columns) && err == nil; i++ {
			row[columns[i]], err = readers[i](at)
		}
		if err == nil {
			err = visit(at, row)
		}
	}
	return err
}

// keyEntry is a row with a value of a key.
type keyEntry struct {
	hash   KeyHash
	offset uint32
}

func compareHashes(entry keyEntry, hash KeyHash) int {
	return cmp.Or(cmp.Compare(entry.hash.Hi, hash.Hi), cmp.Compare(entry.hash.Lo, hash.Lo))
}

// keyEntries returns those of a fragment, sorted. Deleted rows are among them, so they hold for as long as its files do.
func (s *Source) keyEntries(ctx context.Context, fragment *table.Fragment, key tabledef.Key) ([]keyEntry, error) {
	// A manifest alone could claim any number of rows.
	const entryBytes, trustedRows = 24, 1 << 20
	// A fingerprint hashes the random names of data files.
	identity := store.Identity{Key: s.Location.Table.Folder, Size: int64(fragment.Rows), Revision: [2]int64{int64(fragment.Fingerprint(s.fields(key.Columns)))}}
	return store.Cached(s.Location.Table.Cache, store.CacheKey{Object: identity, Kind: "key"}, func() ([]keyEntry, int, error) {
		entries, hasher := make([]keyEntry, 0, min(fragment.Rows, trustedRows)), &KeyHasher{Table: s.definition, Key: key}
		err := s.eachStoredRow(ctx, fragment, key.Columns, func(offset uint32, row []pgtypes.Value) error {
			if hash, ok := hasher.Hash(row); ok {
				entries = append(entries, keyEntry{hash: hash, offset: offset})
			}
			return nil
		})
		slices.SortFunc(entries, func(a, b keyEntry) int { return compareHashes(a, b.hash) })
		return entries, entryBytes * (cap(entries) + 1), err
	})
}

// KeyIndex finds the live row with a value of a key, in one version of a table.
type KeyIndex struct {
	// Small fragments share a map, so that their number does not matter to a lookup.
	small map[KeyHash]uint64
	large []largeFragment
}

type largeFragment struct {
	id      uint32
	entries []keyEntry
	isLive  func(offset uint32) bool
}

// KeyIndex reads the key's columns of every fragment that the cache does not have them for.
func (s *Source) KeyIndex(ctx context.Context, key tabledef.Key) (*KeyIndex, error) {
	return s.keyIndex(ctx, key, s.snapshot.Fragments)
}

func (s *Source) keyIndex(ctx context.Context, key tabledef.Key, fragments []*table.Fragment) (*KeyIndex, error) {
	const smallRows = 64
	var lock sync.Mutex
	index := &KeyIndex{small: map[KeyHash]uint64{}}
	return index, parallel.For(ctx, len(fragments), func(_, i int) error {
		entries, err := s.keyEntries(ctx, fragments[i], key)
		if err != nil {
			return err
		}
		deleted, err := fragments[i].Deleted(ctx)
		fragment := largeFragment{id: fragments[i].ID, entries: entries, isLive: func(offset uint32) bool { return deleted == nil || !deleted.Contains(offset) }}
		lock.Lock()
		defer lock.Unlock()
		if len(entries) > smallRows {
			index.large = append(index.large, fragment)
			return err
		}
		for _, entry := range entries {
			if fragment.isLive(entry.offset) {
				index.small[entry.hash] = table.Address(fragment.id, int(entry.offset))
			}
		}
		return err
	})
}

// Find returns the address of a row.
func (x *KeyIndex) Find(hash KeyHash) (address uint64, found bool) {
	if address, found = x.small[hash]; found {
		return address, true
	}
	for _, fragment := range x.large {
		at, _ := slices.BinarySearchFunc(fragment.entries, hash, compareHashes)
		for ; at < len(fragment.entries) && fragment.entries[at].hash == hash; at++ {
			if offset := fragment.entries[at].offset; fragment.isLive(offset) {
				return table.Address(fragment.id, int(offset)), true
			}
		}
	}
	return 0, false
}

// Claim notes that the change gives a row a value of the key at a position.
func (c *Change) Claim(key int, hash KeyHash) { c.claimed[key][hash] = struct{}{} }

// claims yields the claimed values, made to differ from key to key.
func (c *Change) claims(yield func([2]uint64) bool) {
	for key, hashes := range c.claimed {
		for hash := range hashes {
			if !yield([2]uint64{hash.Hi + uint64(key), hash.Lo}) {
				return
			}
		}
	}
}

// checkClaims looks for the claimed values among the rows that rivals have written between two versions.
func (c *Change) checkClaims(ctx context.Context, from, to *table.Snapshot) error {
	head := newSource(c.location, to)
	for i, key := range c.Definition.Keys {
		if len(c.claimed[i]) == 0 {
			continue
		}
		fields := head.fields(key.Columns)
		written, err := head.keyIndex(ctx, key, slices.DeleteFunc(slices.Clone(to.Fragments), func(f *table.Fragment) bool {
			return from.Fragment(f.ID) != nil && from.Fragment(f.ID).Fingerprint(fields) == f.Fingerprint(fields)
		}))
		if err != nil {
			return fmt.Errorf("checking key %q: %w", key.Name, err)
		}
		for hash := range c.claimed[i] {
			if _, found := written.Find(hash); found {
				return sqlerr.New(sqlerr.SerializationFailure, "could not serialize access: another transaction has committed the same value of key %q", key.Name).
					WithHint("Run the transaction again.")
			}
		}
	}
	return nil
}
