package structural

import (
	"lancegate/internal/columnar"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
)

const (
	// Fewer values than this get no dictionary.
	minDictionaryRows = 100
	// maxDictionaryValues bounds what a reader must decode before it can fetch any row of a page.
	maxDictionaryValues = 100_000
)

// codedDictionary is the buffer with a page's distinct values.
type codedDictionary struct {
	compression *pb.Compression
	values      int
	data        []byte
}

// declaredDictionary serves a field whose type is a dictionary.
func (e *pageEncoder) declaredDictionary(d *draft) (*codedValues, error) {
	distinct, indices, err := page.Dictionary(e.field, &d.values, d.presentSlots())
	if err != nil {
		return nil, err
	}
	return e.withDictionary(d, distinct, indices)
}

// tryDictionary returns nil if more values differ than a limit, or than half of all.
func (e *pageEncoder) tryDictionary(d *draft, limit int) (*codedValues, error) {
	values := &d.values
	if limit = min(limit, maxDictionaryValues, values.Len/2); values.Len < minDictionaryRows || codec.LooksDiverse(values, limit) {
		return nil, nil
	}
	seen := codec.NewDistinct(values)
	indices := make([]uint32, values.Len)
	for slot := range d.presentSlots() {
		if indices[slot] = seen.Index(values.Value(slot)); seen.Values.Len > limit {
			return nil, nil
		}
	}
	return e.withDictionary(d, &seen.Values, &codec.Block{Len: values.Len, Width: 4, Data: columnar.Bytes(indices)})
}

func (e *pageEncoder) withDictionary(d *draft, distinct, indices *codec.Block) (_ *codedValues, err error) {
	coded := e.compressIntegers(d, d.withFilledNulls(indices))
	if coded.dictionary, err = e.compressDictionary(distinct); err != nil {
		return nil, err
	}
	coded.size += len(coded.dictionary.data)
	return coded, nil
}

func (e *pageEncoder) compressDictionary(distinct *codec.Block) (*codedDictionary, error) {
	best := &codedDictionary{compression: e.describe(distinct), values: distinct.Len, data: e.wholeBuffer(distinct)}
	if e.Plain || !e.Since22 {
		return best, nil
	}
	deflated, err := codec.DeflateLZ4(best.data)
	if err != nil {
		return nil, err
	} else if pays(len(deflated), len(best.data)) {
		best.compression, best.data = general(codec.LZ4, best.compression), deflated
	}
	if width := distinct.Width; width == 8 && distinct.Len > codec.PackedGroup {
		if bits := codec.UsedBits(distinct.Data, width); codec.OutOfLineSize(distinct.Len, width, bits) < len(best.data) {
			best.compression, best.data = outOfLine(width, bits), codec.PackOutOfLine(distinct.Data, width, bits)
		}
	}
	return best, nil
}
