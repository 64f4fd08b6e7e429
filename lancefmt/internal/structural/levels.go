// Package structural reads and writes the pages of file versions 2.1 and 2.2.
//
// Only leaves have columns. The nesting above a leaf is stored beside its values as two streams of
// levels, with an entry for every value and for every list that is NULL or empty:
//
//   - The repetition level counts the lists, from the innermost, that begin at the entry.
//   - The definition level says which layer, if any, is NULL or empty there.
//
// Each page numbers its definition levels by the cases that occur in it. In memory they become
// stops, whose numbering depends on the schema alone, so that pages can be joined.
package structural

import (
	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/pb"
)

// path lists the layers from a top-level field down to a leaf; true marks a list.
type path []bool

// A stop is 0 at a present value, and otherwise names the layer at which the nesting ends.
func nullStop(layer int) uint16  { return uint16(2*layer + 1) }
func emptyStop(layer int) uint16 { return uint16(2*layer + 2) }

func (p path) with(isList bool) path { return append(p[:len(p):len(p)], isList) }

// lists counts the list layers. It is also the repetition level that begins a row.
func (p path) lists() uint16 {
	var n uint16
	for _, isList := range p {
		if isList {
			n++
		}
	}
	return n
}

// hiddenUpTo returns the highest stop of an entry that has no slot below the path's last list.
func (p path) hiddenUpTo() uint16 {
	for layer := len(p) - 1; layer >= 0; layer-- {
		if p[layer] {
			return emptyStop(layer)
		}
	}
	return 0
}

func visible(stop, hiddenUpTo uint16) bool { return stop == 0 || stop > hiddenUpTo }

// stopsOf maps a page's definition levels to stops.
func (p path) stopsOf(layers []pb.Layer) ([]uint16, error) {
	mismatch := sqlerr.Corrupt("a page is nested differently from its column's type")
	if len(layers) != len(p) {
		return nil, mismatch
	}
	stops := []uint16{0}
	for i, kind := range layers {
		layer, isList := len(p)-1-i, true
		switch kind {
		case pb.Layer_LAYER_VALID_ITEM:
			isList = false
		case pb.Layer_LAYER_NULLABLE_ITEM:
			isList, stops = false, append(stops, nullStop(layer))
		case pb.Layer_LAYER_VALID_LIST:
		case pb.Layer_LAYER_NULLABLE_LIST:
			stops = append(stops, nullStop(layer))
		case pb.Layer_LAYER_EMPTYABLE_LIST:
			stops = append(stops, emptyStop(layer))
		case pb.Layer_LAYER_NULLABLE_EMPTYABLE_LIST:
			stops = append(stops, nullStop(layer), emptyStop(layer))
		default:
			return nil, sqlerr.Unsupported("Lance nesting layer %d is not supported", kind)
		}
		if isList != p[layer] {
			return nil, mismatch
		}
	}
	return stops, nil
}

// toStops translates definition levels into new memory.
func toStops(levels, stopOf []uint16) ([]uint16, error) {
	if levels == nil {
		return nil, nil
	}
	stops := make([]uint16, len(levels))
	for i, level := range levels {
		if int(level) >= len(stopOf) {
			return nil, sqlerr.Corrupt("definition level %d is out of range", level)
		}
		stops[i] = stopOf[level]
	}
	return stops, nil
}

// decodeLevels reads n levels. Without a compression they are plain 16-bit integers.
func decodeLevels(c *pb.Compression, data []byte, n int) ([]uint16, error) {
	if c == nil {
		return columnar.View[uint16](data), nil
	}
	block, err := codec.Whole(nil, c, data, n)
	if err == nil && block.Width != 2 {
		err = sqlerr.Corrupt("levels are not 16-bit integers")
	}
	return columnar.View[uint16](block.Data), err
}

// leaf is a run of one column's entries.
type leaf struct {
	path    path
	entries int
	reps    []uint16 // nil if the path has no list
	stops   []uint16 // nil if all are 0
	values  codec.Block
}

func (l *leaf) stop(entry int) uint16 {
	if l.stops == nil {
		return 0
	}
	return l.stops[entry]
}

func (l *leaf) rep(entry int) uint16 {
	if l.reps == nil {
		return 0
	}
	return l.reps[entry]
}

// appendLevels adds entries [lo, hi) of src without their values.
func (l *leaf) appendLevels(src *leaf, lo, hi int) {
	if src.reps != nil {
		l.reps = append(l.reps, src.reps[lo:hi]...)
	}
	switch {
	case src.stops != nil:
		l.stops = append(l.stops, make([]uint16, l.entries-len(l.stops))...)
		l.stops = append(l.stops, src.stops[lo:hi]...)
	case l.stops != nil:
		l.stops = append(l.stops, make([]uint16, hi-lo)...)
	}
	l.entries += hi - lo
}

// position counts entries, and the values among them.
type position struct {
	entry, value int
}

// indexedLeaf is a leaf whose rows can be found. Entries before the first row belong to a row of an earlier chunk.
type indexedLeaf struct {
	leaf
	// starts holds the start of each row and then the end; nil if every entry is a row.
	starts []position
	// dictionary, unless nil, holds the values, and values holds a valid 32-bit index for each slot.
	dictionary *codec.Block
}

func (l *leaf) index() (*indexedLeaf, error) {
	indexed := &indexedLeaf{leaf: *l}
	return indexed, indexed.findRows()
}

// findRows also checks that the levels agree with each other.
func (l *indexedLeaf) findRows() error {
	newRow, hidden := l.path.lists(), l.path.hiddenUpTo()
	if l.stops != nil && len(l.stops) != l.entries || (newRow > 0 || l.reps != nil) && len(l.reps) != l.entries {
		return sqlerr.Corrupt("a page holds another number of levels than it declares")
	}
	if newRow == 0 {
		l.reps = nil
		return nil
	}
	values := 0
	for entry, rep := range l.reps {
		if rep > newRow {
			return sqlerr.Corrupt("repetition level %d is out of range", rep)
		} else if rep == newRow {
			l.starts = append(l.starts, position{entry: entry, value: values})
		}
		if visible(l.stop(entry), hidden) {
			values++
		}
	}
	l.starts = append(l.starts, position{entry: l.entries, value: values})
	return nil
}

func (l *indexedLeaf) rows() int {
	if l.starts == nil {
		return l.entries
	}
	return len(l.starts) - 1
}

// startOf clamps the row: any negative one starts at the first entry, and any past the last at the end.
func (l *indexedLeaf) startOf(row int) position {
	switch row = min(row, l.rows()); {
	case row < 0:
		return position{}
	case l.starts == nil:
		return position{entry: row, value: row}
	}
	return l.starts[row]
}

// appendRows adds rows [lo, hi) of src, clamped as by startOf.
func (l *leaf) appendRows(src *indexedLeaf, lo, hi int) error {
	from, to := src.startOf(lo), src.startOf(hi)
	l.appendLevels(&src.leaf, from.entry, to.entry)
	if src.dictionary != nil {
		return codec.AppendTaken(&l.values, src.dictionary, columnar.View[uint32](src.values.Data)[from.value:to.value])
	}
	return l.values.Append(&src.values, from.value, to.value)
}

// shape is the structure of one layer: which slots are NULL and, for a list, where each one's items start.
type shape struct {
	validity columnar.Validity
	offsets  []int32
}

// shapes recovers every layer of the path from the levels.
func (l *leaf) shapes() ([]shape, error) {
	shapes := make([]shape, len(l.path))
	for layer, isList := range l.path {
		s, begins, hidden := &shapes[layer], l.path[layer:].lists(), l.path[:layer].hiddenUpTo()
		s.validity.Len = l.entries
		if l.reps == nil && l.stops == nil {
			continue
		}
		slots, items := 0, int32(0)
		for entry := range l.entries {
			rep, stop := l.rep(entry), l.stop(entry)
			if rep >= begins && visible(stop, hidden) {
				if stop != 0 && stop <= nullStop(layer) {
					s.validity.SetNull(slots)
				}
				if slots++; isList {
					s.offsets = append(s.offsets, items)
				}
			}
			if isList && rep >= begins-1 && visible(stop, emptyStop(layer)) {
				items++
			}
		}
		if s.validity.Len = slots; isList {
			if s.offsets = append(s.offsets, items); s.offsets[0] != 0 {
				return nil, sqlerr.Corrupt("a list has items before it begins")
			}
		}
	}
	return shapes, nil
}
