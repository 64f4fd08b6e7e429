package iceberg

import (
	"context"
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/internal/source/fileset"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// markEqual marks the rows of a data file whose key a later commit has deleted.
func (t *table) markEqual(ctx context.Context, g *group, data *entry, reader *fileset.Reader, mark func(row int64) error) error {
	leaves := make([]leaf, len(g.equalityIDs))
	for i, id := range g.equalityIDs {
		var isFound bool
		if leaves[i], isFound = t.leafOf(id); !isFound {
			return sqlerr.Corrupt("file %q deletes by field %d, which no schema of the table has", g.entries[0].path, id)
		}
	}
	reaches, err := t.deletedKeys(ctx, g, leaves)
	if err != nil {
		return err
	}
	return eachKey(ctx, reader, leaves, func(row int, key []byte) error {
		if reach, isDeleted := reaches[string(key)]; isDeleted && reach >= data.sequence {
			return mark(int64(row))
		}
		return nil
	})
}

// deletedKeys returns how far each key's last delete reaches, so that a row takes one look-up however many files delete.
func (t *table) deletedKeys(ctx context.Context, g *group, leaves []leaf) (map[string]int64, error) {
	key := store.CacheKey{Object: store.Identity{Key: t.Folder, Revision: [2]int64{int64(g.digest.Hi), int64(g.digest.Lo)}}, Kind: "iceberg keys"}
	columns := make([]fileset.Column, len(leaves))
	for i, l := range leaves {
		columns[i], key.Kind = l.column, key.Kind+" "+l.column.Type.Fingerprint()
	}
	g.loading.Lock()
	defer g.loading.Unlock()
	return store.Cached(t.Cache, key, func() (_ map[string]int64, size int, _ error) {
		readers, reaches := make([]*fileset.Reader, len(g.entries)), map[string]int64{}
		err := t.Each(ctx, len(readers), func(i int) (err error) {
			readers[i], err = t.openDeletes(ctx, g.entries[i], columns...)
			return err
		})
		for i := 0; i < len(readers) && err == nil; i++ {
			err = eachKey(ctx, readers[i], leaves, func(_ int, key []byte) error {
				const bytesPerKey = 48
				known, isKnown := reaches[string(key)]
				if !isKnown {
					size += bytesPerKey + len(key)
				}
				if reach := g.entries[i].reach(); !isKnown || reach > known {
					reaches[string(key)] = reach
				}
				return nil
			})
			readers[i] = nil
		}
		return reaches, size, err
	})
}

// eachKey gives visit bytes that are equal for the rows whose values are, NULLs included. They last until it returns.
func eachKey(ctx context.Context, reader *fileset.Reader, leaves []leaf, visit func(row int, key []byte) error) error {
	var key []byte
	appenders := make([]func(key []byte, row int) []byte, len(leaves))
	for at, chunk := range reader.Chunks {
		for i := range leaves {
			values, err := reader.ReadColumn(ctx, at, &leaves[i].column)
			if err != nil {
				return err
			}
			appenders[i] = keyAppender(values, leaves[i].depth)
		}
		for row := range chunk.Rows {
			key = key[:0]
			for _, add := range appenders {
				key = add(key, row)
			}
			if err := visit(chunk.First+row, key); err != nil {
				return err
			}
		}
	}
	return nil
}

// keyAppender spells NULL as a zero, and any other value as a one and its bytes.
func keyAppender(values arrow.Array, depth int) func(key []byte, row int) []byte {
	var present func(key []byte, row int) []byte
	switch {
	case depth > 0:
		present = keyAppender(values.(*array.Struct).Field(0), depth-1)
	case values.DataType().ID() == arrow.BOOL:
		present = func(key []byte, row int) []byte { return append(key, 1, values.ValueStr(row)[0]) }
	case arrow.IsBinaryLike(values.DataType().ID()):
		offsets, data := columnar.VariableBytes(values)
		present = func(key []byte, row int) []byte {
			return append(binary.AppendUvarint(append(key, 1), uint64(offsets[row+1]-offsets[row])), data[offsets[row]:offsets[row+1]]...)
		}
	default:
		width, data := columnar.Width(values.DataType()), columnar.FixedBytes(values)
		present = func(key []byte, row int) []byte { return append(append(key, 1), data[row*width:(row+1)*width]...) }
	}
	return func(key []byte, row int) []byte {
		if values.IsNull(row) {
			return append(key, 0)
		}
		return present(key, row)
	}
}
