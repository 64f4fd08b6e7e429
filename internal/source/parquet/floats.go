package parquet

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lancegate/internal/columnar"
)

const (
	// slabEntries are decoded at a time, few enough to stay in the processor's cache.
	slabEntries = 8192
	// maxFixedLength bounds the blanks that one NULL turns into.
	maxFixedLength = 1 << 16
	maxBatchItems  = 1 << 28
)

// floatChunk is the library's reader for one column of a row group.
type floatChunk[T float32 | float64] interface {
	ReadBatch(size int64, values []T, defs, reps []int16) (entries int64, valuesRead int, err error)
	Err() error
}

// floatLists reads lists of floats a row at a time. The library's Arrow reader walks them item by item, twice,
// which was two thirds of the time of loading vectors.
type floatLists[T float32 | float64] struct {
	chunk floatChunk[T]
	kind  arrow.ListLikeType
	// length is that of a fixed-size list, or -1.
	length int
	// An entry is an item from definition level hasItem, and not NULL at hasValue. Just below hasItem it is an empty list.
	hasItem, hasValue int16
	itemsPerRow       float64
	room, unread      slab[T]
}

// slab is some entries, and the values of those that have one.
type slab[T float32 | float64] struct {
	defs, reps []int16
	values     []T
}

// openFloatLists returns nil for a field of another type.
func openFloatLists(group *file.RowGroupReader, node *pqarrow.SchemaField, kind arrow.DataType) (columnReader, error) {
	list, isList := kind.(arrow.ListLikeType)
	if !isList || list.Elem().ID() != arrow.FLOAT32 && list.Elem().ID() != arrow.FLOAT64 || FixedLength(kind) > maxFixedLength {
		return nil, nil
	}
	item := &node.Children[0]
	chunk, err := group.Column(item.ColIndex)
	if err != nil {
		return nil, err
	}
	described, err := group.MetaData().ColumnChunk(item.ColIndex)
	if err != nil {
		return nil, err
	}
	itemsPerRow := max(float64(described.NumValues())/float64(max(group.NumRows(), 1)), 0)
	if singles, ok := chunk.(*file.Float32ColumnChunkReader); ok && list.Elem().ID() == arrow.FLOAT32 {
		return newFloatLists(singles, list, item.LevelInfo, itemsPerRow), nil
	} else if doubles, ok := chunk.(*file.Float64ColumnChunkReader); ok && list.Elem().ID() == arrow.FLOAT64 {
		return newFloatLists(doubles, list, item.LevelInfo, itemsPerRow), nil
	}
	return nil, nil
}

// FixedLength returns the length of a fixed-size list, and -1 for any other type.
func FixedLength(kind arrow.DataType) int {
	if fixed, ok := kind.(*arrow.FixedSizeListType); ok {
		return int(fixed.Len())
	}
	return -1
}

func newFloatLists[T float32 | float64](chunk floatChunk[T], kind arrow.ListLikeType, levels file.LevelInfo, itemsPerRow float64) columnReader {
	r := &floatLists[T]{
		chunk: chunk, kind: kind, length: FixedLength(kind), itemsPerRow: itemsPerRow,
		hasItem: levels.RepeatedAncestorDefLevel, hasValue: levels.DefLevel,
		room: slab[T]{defs: make([]int16, slabEntries), reps: make([]int16, slabEntries), values: make([]T, slabEntries)},
	}
	return r.next
}

// fill leaves nothing unread only at the end of the chunk.
func (r *floatLists[T]) fill() error {
	if len(r.unread.reps) > 0 {
		return nil
	}
	entries, values, err := r.chunk.ReadBatch(slabEntries, r.room.values, r.room.defs, r.room.reps)
	r.unread = slab[T]{defs: r.room.defs[:entries], reps: r.room.reps[:entries], values: r.room.values[:values]}
	return errors.Join(err, r.chunk.Err())
}

// rowEnd returns where the next row starts after the first entry, or the end. Four levels are compared at once.
func rowEnd(reps []int16) int {
	const fourOnes = 0x0001_0001_0001_0001
	end := 1
	for _, four := range columnar.View[uint64](columnar.Bytes(reps[1:])) {
		if four != fourOnes {
			break
		}
		end += 4
	}
	for end < len(reps) && reps[end] != 0 {
		end++
	}
	return end
}

// listBatch collects rows.
type listBatch[T float32 | float64] struct {
	items     []T
	nullItems []int
	offsets   []int32
	validity  columnar.Validity
}

func (r *floatLists[T]) next(rows int) (arrow.Array, error) {
	b := listBatch[T]{offsets: make([]int32, 1, rows+1), validity: columnar.Validity{Len: rows}}
	b.items = make([]T, 0, int(min(float64(rows)*max(r.itemsPerRow, float64(r.length)), chunkBytes/4)))
	for row := range rows {
		start := len(b.items)
		if err := r.readRow(&b, row); err != nil {
			return nil, err
		} else if n := len(b.items) - start; r.length >= 0 && n == 0 && b.validity.IsNull(row) {
			b.items = append(b.items, make([]T, r.length)...)
		} else if r.length >= 0 && n != r.length {
			return nil, fmt.Errorf("a list has %d items instead of %d", n, r.length)
		}
		b.offsets = append(b.offsets, int32(len(b.items)))
	}
	itemValidity := columnar.Validity{Len: len(b.items)}
	for _, item := range b.nullItems {
		itemValidity.SetNull(item)
	}
	items := columnar.Make(r.kind.Elem(), itemValidity, [][]byte{columnar.Bytes(b.items)})
	if r.length >= 0 {
		return columnar.Make(r.kind, b.validity, nil, items), nil
	}
	return columnar.Make(r.kind, b.validity, [][]byte{columnar.Bytes(b.offsets)}, items), nil
}

func (r *floatLists[T]) readRow(b *listBatch[T], row int) error {
	if err := r.fill(); err != nil {
		return err
	} else if len(r.unread.reps) == 0 {
		return errFewerRows
	} else if r.unread.reps[0] != 0 {
		return errors.New("it starts in the middle of a list")
	}
	if r.unread.defs[0] < r.hasItem-1 {
		b.validity.SetNull(row)
	}
	for {
		r.take(b, rowEnd(r.unread.reps))
		if len(b.items) > maxBatchItems {
			return columnar.ErrTooLarge()
		} else if err := r.fill(); err != nil || len(r.unread.reps) == 0 || r.unread.reps[0] == 0 {
			return err
		}
	}
}

// take moves the items among some unread entries to a batch.
func (r *floatLists[T]) take(b *listBatch[T], entries int) {
	unread := &r.unread
	if len(unread.values) == len(unread.defs) {
		b.items, unread.values = append(b.items, unread.values[:entries]...), unread.values[entries:]
	} else {
		for _, def := range unread.defs[:entries] {
			if def == r.hasValue {
				b.items, unread.values = append(b.items, unread.values[0]), unread.values[1:]
			} else if def >= r.hasItem {
				b.nullItems, b.items = append(b.nullItems, len(b.items)), append(b.items, 0)
			}
		}
	}
	unread.defs, unread.reps = unread.defs[entries:], unread.reps[entries:]
}
