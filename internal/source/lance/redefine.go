package lance

import (
	"context"
	"slices"

	"lancegate/indexes"
	"lancegate/internal/pgtypes"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// SetRules gives the table the rules, defaults and NOT NULLs of a definition that has the same columns.
// With exclusive, any commit by a rival is a conflict.
func (c *Change) SetRules(edited *tabledef.Table, exclusive bool) error {
	fields := slices.Clone(c.draft.Fields())
	for i, column := range edited.Columns {
		fields[i] = new(*fields[i])
		// A field stays nullable, since official readers fail on a NULL in one that is not, even in a deleted row.
		fields[i].Nullable = fields[i].Nullable || !column.NotNull
	}
	if err := storeRules(fields, edited.Columns, edited.Rules); err != nil {
		return err
	}
	defer c.redefine()
	return c.draft.Alter(fields, exclusive)
}

// EachLiveRow visits the table's rows, in which only some columns are filled in.
func (s *Source) EachLiveRow(ctx context.Context, columns []int, visit func(row []pgtypes.Value) error) error {
	for _, fragment := range s.snapshot.Fragments {
		deleted, err := fragment.Deleted(ctx)
		if err == nil {
			err = s.eachStoredRow(ctx, fragment, columns, func(offset uint32, row []pgtypes.Value) error {
				if deleted != nil && deleted.Contains(offset) {
					return nil
				}
				return visit(row)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// eachStoredRow also visits the rows that are deleted.
func (s *Source) eachStoredRow(ctx context.Context, fragment *table.Fragment, columns []int, visit func(offset uint32, row []pgtypes.Value) error) error {
	splits, err := s.splitsOf(ctx, columns, []indexes.Rows{{Fragment: fragment, Range: file.Range{End: fragment.Rows}}})
	if err != nil {
		return err
	}
	for _, split := range splits {
		first, _ := split.Span()
		batch, err := split.Read(ctx, columns, false)
		if err == nil {
			err = EachRow(s.definition, columns, batch, func(at int, row []pgtypes.Value) error { return visit(uint32(first)+uint32(at), row) })
		}
		if err != nil {
			return err
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
	}
	return nil
}

// KeyedRow is a live row with a value of a key.
type KeyedRow struct {
	Address uint64
	Hash    KeyHash
}

// HashSet holds values of a key.
type HashSet map[KeyHash]struct{}

// EachKeyed visits the live rows that have one of some values of a key, or for nil any. The key need not be unique.
func (s *Source) EachKeyed(ctx context.Context, key tabledef.Key, among HashSet, visit func(row KeyedRow) error) error {
	for _, fragment := range s.snapshot.Fragments {
		entries, err := s.keyEntries(ctx, fragment, key)
		if err != nil {
			return err
		}
		deleted, err := fragment.Deleted(ctx)
		if among != nil {
			entries = entriesAmong(entries, among)
		}
		for i := 0; i < len(entries) && err == nil; i++ {
			if deleted == nil || !deleted.Contains(entries[i].offset) {
				err = visit(KeyedRow{Address: table.Address(fragment.ID, int(entries[i].offset)), Hash: entries[i].hash})
			}
		}
		if err != nil {
			return err
		}
	}
	return ctx.Err()
}

// entriesAmong goes through whichever is shorter.
func entriesAmong(sorted []keyEntry, among HashSet) (found []keyEntry) {
	if len(among) >= len(sorted) {
		return slices.DeleteFunc(slices.Clone(sorted), func(entry keyEntry) bool { _, ok := among[entry.hash]; return !ok })
	}
	for hash := range among {
		at, _ := slices.BinarySearchFunc(sorted, hash, compareHashes)
		for ; at < len(sorted) && sorted[at].hash == hash; at++ {
			found = append(found, sorted[at])
		}
	}
	return found
}
