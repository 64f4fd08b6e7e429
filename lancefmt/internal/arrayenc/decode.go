package arrayenc

import (
	"context"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
)

// decoder reads ranges of one page.
type decoder struct {
	column *page.Column
	page   *page.Page
	// isDictionary is set for a field with a dictionary type, whose indices start at 0.
	// Where a writer chose a dictionary for plain strings, 0 is NULL and the first entry is 1.
	isDictionary bool
}

// decoded has exactly as many values as were asked for.
type decoded struct {
	codec.Block
	// nulls has a 1 for each NULL, or is nil.
	nulls []byte
	// absent is set if all are NULL and the block has no shape.
	absent bool
}

func unknownEncoding(encoding *pb.ArrayEncoding) error {
	return codec.Unknown("2.0 encoding", encoding, map[protowire.Number]string{10: "bitpacked", 12: "bitpacked_for_non_neg", 13: "constant"})
}

func (d *decoder) decode(ctx context.Context, e *pb.ArrayEncoding, ranges []page.Range) (decoded, error) {
	n := page.Count(ranges)
	if n > codec.MaxValues {
		return decoded{}, columnar.ErrTooLarge()
	}
	switch {
	case e.GetFlat() != nil:
		values, err := d.flat(ctx, e.GetFlat(), ranges)
		return decoded{Block: values}, err
	case e.GetNullable().GetNever() != nil:
		return d.decode(ctx, e.GetNullable().GetNever().GetValues(), ranges)
	case e.GetNullable().GetAlways() != nil:
		return decoded{Block: codec.Block{Len: n}, nulls: slices.Repeat([]byte{1}, n), absent: true}, nil
	case e.GetNullable().GetSometimes().GetValidity().GetFlat().GetBits() == 1:
		valid, err := d.flat(ctx, e.GetNullable().GetSometimes().GetValidity().GetFlat(), ranges)
		if err != nil {
			return decoded{}, err
		}
		values, err := d.decode(ctx, e.GetNullable().GetSometimes().GetValues(), ranges)
		values.nulls = codec.Invert(valid.Data)
		return values, err
	case e.GetFixedList() != nil:
		return d.grouped(ctx, e.GetFixedList().GetItems(), e.GetFixedList().GetDimension(), ranges)
	case e.GetFixedBinary() != nil:
		return d.grouped(ctx, e.GetFixedBinary().GetBytes(), e.GetFixedBinary().GetWidth(), ranges)
	case e.GetBinary() != nil:
		return d.binary(ctx, e.GetBinary(), ranges)
	case e.GetFsst() != nil:
		values, err := d.decode(ctx, e.GetFsst().GetBinary(), ranges)
		if err == nil {
			values.Block, err = codec.ExpandFSST(nil, e.GetFsst().GetSymbolTable(), &values.Block)
		}
		return values, err
	case e.GetDictionary() != nil:
		return d.dictionary(ctx, e.GetDictionary(), ranges)
	case e.GetPackedStruct() != nil:
		return d.packedStruct(ctx, e.GetPackedStruct(), ranges)
	}
	return decoded{}, unknownEncoding(e)
}

func (d *decoder) flat(ctx context.Context, e *pb.ArrayEncoding_Flat, ranges []page.Range) (codec.Block, error) {
	bits := e.GetBits()
	if bits != 1 && (bits == 0 || bits%8 != 0 || bits > 1<<24) || e.GetBuffer().GetOwner() != 0 {
		return codec.Block{}, unknownEncoding(&pb.ArrayEncoding{Flat: e})
	}
	spans := make([]store.Extent, len(ranges))
	for i, r := range ranges {
		start := int64(r.Start) * int64(bits) / 8
		spans[i] = store.Extent{Offset: start, Size: (int64(r.End)*int64(bits)+7)/8 - start}
	}
	parts, err := d.readBuffer(ctx, int(e.GetBuffer().GetIndex()), e.GetCompression().GetScheme(), spans)
	if err != nil {
		return codec.Block{}, err
	}
	if bits == 1 {
		for i, r := range ranges {
			if parts[i], err = codec.ExpandBits(parts[i], r.Start%8, r.End-r.Start); err != nil {
				return codec.Block{}, err
			}
		}
	}
	values := codec.Block{Len: page.Count(ranges), Width: int(bits+7) / 8}
	if len(parts) == 1 {
		values.Data = parts[0]
	} else {
		values.Data = slices.Concat(parts...)
	}
	return values, nil
}

// readBuffer returns spans of a buffer's plain bytes. A compressed buffer must be read whole.
func (d *decoder) readBuffer(ctx context.Context, buffer int, scheme string, spans []store.Extent) ([][]byte, error) {
	if scheme == "" || scheme == "none" {
		for i, span := range spans {
			var err error
			if spans[i], err = d.page.Within(buffer, uint64(span.Offset), uint64(span.Size)); err != nil {
				return nil, err
			}
		}
		return d.column.Object.Read(ctx, spans...)
	}
	id, known := map[string]int32{"lz4": codec.LZ4, "zstd": codec.Zstd}[scheme]
	if !known {
		return nil, sqlerr.Unsupported("Lance compression scheme %q is not supported", scheme)
	}
	if _, err := d.page.Within(buffer, 0, 0); err != nil {
		return nil, err
	}
	data, err := store.ReadExtent(ctx, d.column.Object, d.page.Buffers[buffer])
	if err != nil {
		return nil, err
	}
	if data, err = codec.Inflate(id, data); err != nil {
		return nil, err
	}
	parts := make([][]byte, len(spans))
	for i, span := range spans {
		cursor := codec.Cursor{Data: data}
		cursor.Take(uint64(span.Offset))
		if parts[i] = cursor.Take(uint64(span.Size)); parts[i] == nil && span.Size > 0 {
			return nil, cursor.Err("a compressed buffer")
		}
	}
	return parts, nil
}

// grouped reads values that each consist of a fixed number of items.
func (d *decoder) grouped(ctx context.Context, e *pb.ArrayEncoding, size uint32, ranges []page.Range) (decoded, error) {
	if size == 0 || size > 1<<24 {
		return decoded{}, sqlerr.Corrupt("a fixed-size value has %d items", size)
	}
	items, err := d.decode(ctx, e, page.Scaled(ranges, int(size)))
	if err != nil {
		return decoded{}, err
	}
	if items.Offsets != nil || items.Members != nil {
		return decoded{}, unknownEncoding(e)
	}
	return decoded{Block: codec.Block{
		Len: page.Count(ranges), Width: items.Width * int(size), Data: items.Data,
		ItemNulls: append([][]byte{items.nulls}, items.ItemNulls...),
	}}, nil
}

// extents is where the items of some variable-size rows lie.
type extents struct {
	sizes []int
	nulls []byte
	spans []page.Range
}

// bounds reads end offsets. A row starts where the one before it ends, and a NULL has the bias added.
func (d *decoder) bounds(ctx context.Context, e *pb.ArrayEncoding, nullBias uint64, ranges []page.Range) (extents, error) {
	widened := make([]page.Range, len(ranges))
	for i, r := range ranges {
		widened[i] = page.Range{Start: max(r.Start-1, 0), End: r.End}
	}
	ends, err := d.decode(ctx, e, widened)
	if err != nil {
		return extents{}, err
	}
	if ends.Width < 1 || ends.Width > 8 || nullBias == 0 || nullBias > 1<<40 {
		return extents{}, sqlerr.Corrupt("the offsets of a page are not integers")
	}
	var found extents
	at := 0
	for _, r := range ranges {
		span := page.Range{}
		if r.Start > 0 {
			span.Start, at = int(ends.Uint(at)%nullBias), at+1
		}
		span.End = span.Start
		for range r.End - r.Start {
			end, null := int(ends.Uint(at)%nullBias), min(ends.Uint(at)/nullBias, 1)
			if end < span.End {
				return extents{}, sqlerr.Corrupt("the offsets of a page are out of order")
			}
			found.sizes, found.nulls = append(found.sizes, end-span.End), append(found.nulls, byte(null))
			span.End, at = end, at+1
		}
		found.spans = append(found.spans, span)
	}
	return found, nil
}

func (d *decoder) binary(ctx context.Context, e *pb.ArrayEncoding_Binary, ranges []page.Range) (decoded, error) {
	found, err := d.bounds(ctx, e.GetEnds(), e.GetNullBias(), ranges)
	if err != nil {
		return decoded{}, err
	}
	if e.GetBytes().GetFlat().GetBits() != 8 {
		return decoded{}, unknownEncoding(e.GetBytes())
	}
	bytes, err := d.flat(ctx, e.GetBytes().GetFlat(), found.spans)
	offsets := make([]int, len(found.sizes)+1)
	for i, size := range found.sizes {
		offsets[i+1] = offsets[i] + size
	}
	return decoded{Block: codec.Block{Len: len(found.sizes), Data: bytes.Data, Offsets: offsets}, nulls: found.nulls}, err
}

func (d *decoder) dictionary(ctx context.Context, e *pb.ArrayEncoding_Dictionary, ranges []page.Range) (decoded, error) {
	entries, err := d.decode(ctx, e.GetItems(), []page.Range{{End: int(e.GetSize())}})
	if err != nil {
		return decoded{}, err
	}
	indices, err := d.decode(ctx, e.GetIndices(), ranges)
	if err != nil || indices.absent {
		return indices, err
	}
	if entries.absent {
		return d.decode(ctx, e.GetItems(), ranges)
	}
	if entries.nulls == nil {
		entries.nulls = make([]byte, entries.Len)
	}
	if !d.isDictionary {
		shifted := entries.Shaped()
		shifted.AppendBlank(1)
		if err := shifted.Append(&entries.Block, 0, entries.Len); err != nil {
			return decoded{}, err
		}
		entries = decoded{Block: shifted, nulls: append([]byte{1}, entries.nulls...)}
	}
	values := decoded{nulls: make([]byte, indices.Len)}
	if values.Block, err = codec.Lookup(&entries.Block, &indices.Block); err != nil {
		return decoded{}, err
	}
	copy(values.nulls, indices.nulls)
	for row, null := range values.nulls {
		if index := indices.Uint(row); null == 0 && index >= uint64(entries.Len) {
			return decoded{}, sqlerr.Corrupt("a dictionary index is out of range")
		} else if null == 0 {
			values.nulls[row] = entries.nulls[index]
		}
	}
	return values, nil
}

func (d *decoder) packedStruct(ctx context.Context, e *pb.ArrayEncoding_PackedStruct, ranges []page.Range) (decoded, error) {
	row := &pb.ArrayEncoding_Flat{Buffer: e.GetBuffer()}
	var fieldBits []uint64
	for _, field := range e.GetFields() {
		fieldBits = append(fieldBits, plainBits(field))
		row.Bits += plainBits(field)
	}
	rows, err := d.flat(ctx, row, ranges)
	if err != nil {
		return decoded{}, err
	}
	members, err := codec.SplitMembers(&rows, fieldBits)
	return decoded{Block: members}, err
}

// plainBits returns the size of a fixed-width value that is never NULL, and otherwise 0.
func plainBits(e *pb.ArrayEncoding) uint64 {
	switch {
	case e.GetNullable().GetNever() != nil:
		return plainBits(e.GetNullable().GetNever().GetValues())
	case e.GetFixedList() != nil:
		return uint64(e.GetFixedList().GetDimension()) * plainBits(e.GetFixedList().GetItems())
	}
	return e.GetFlat().GetBits()
}
