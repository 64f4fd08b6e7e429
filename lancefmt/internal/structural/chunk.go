package structural

import (
	"context"
	"sort"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
)

// maxValueBuffers is more than any compression uses.
const maxValueBuffers = 8

// chunkReader decodes chunks of a mini-block page one after another, into memory that it reuses.
type chunkReader struct {
	*miniBlockPage

	out          *leaf
	raw, scratch *columnar.Arena
	pending      [][]byte
	buffers      [2 + maxValueBuffers][]byte
	// decoded lasts until the next chunk is decoded.
	decoded indexedLeaf
}

// fetch reads chunks, from which some number of rows will be added to out. The reader must be closed.
func (m *miniBlockPage) fetch(ctx context.Context, column *page.Column, extents []store.Extent, rows int, out *leaf) (_ *chunkReader, err error) {
	r := &chunkReader{miniBlockPage: m, out: out, raw: columnar.BorrowArena(), scratch: columnar.BorrowArena()}
	r.pending, err = column.Object.ReadInto(ctx, func(size int) []byte { return columnar.Alloc[byte](r.raw, size) }, extents...)
	if err != nil {
		r.close()
		return nil, err
	}
	reserve(&out.values, rows)
	return r, nil
}

// reserve makes room for rows. A block that has room copies what it is given, and so shares nothing with a chunkReader.
func reserve(values *codec.Block, rows int) {
	if values.Data = columnar.Grow(values.Arena, values.Data, rows*values.Width); values.Offsets != nil {
		values.Offsets = columnar.Grow(values.Arena, values.Offsets, rows)
	}
	for i := range values.Members {
		reserve(&values.Members[i], rows)
	}
}

func (r *chunkReader) close() {
	r.scratch.Return()
	r.raw.Return()
}

// decodeNext reads a chunk: a 16-bit count of entries, the size of each buffer, and the buffers, all padded to 8 bytes.
func (r *chunkReader) decodeNext(c *chunk) error {
	cursor, decoded := codec.Cursor{Data: r.pending[0]}, &r.decoded
	r.pending = r.pending[1:]
	r.scratch.Reset()
	*decoded = indexedLeaf{leaf: leaf{path: r.out.path, entries: int(cursor.Uint(2))}, dictionary: r.dictionary}
	sizes := make([]uint64, 0, len(r.buffers))
	for _, levels := range []*pb.Compression{r.message.GetRep(), r.message.GetDef()} {
		if levels != nil {
			sizes = append(sizes, cursor.Uint(2))
		}
	}
	if len(sizes) == 0 {
		decoded.entries = c.values
	}
	for range min(r.message.GetValueBuffers(), maxValueBuffers) {
		sizes = append(sizes, cursor.Uint(sizeWidth(r.message.GetLargeChunks())))
	}
	for i, size := range sizes {
		cursor.Align()
		r.buffers[i] = cursor.Take(size)
	}
	if err := cursor.Err("a chunk"); err != nil {
		return err
	}
	buffers, err := r.decodeLevels(&decoded.leaf, r.buffers[:len(sizes)])
	if err != nil {
		return err
	}
	if decoded.values, err = codec.Chunk(r.scratch, r.message.GetValues(), buffers, c.values); err != nil {
		return err
	}
	decoded.values.WidenBlank(r.out.values.Width)
	if err := decoded.findRows(); err != nil {
		return err
	}
	if decoded.rows() != c.endRow-c.firstRow || decoded.startOf(decoded.rows()).value != c.values || decoded.values.Len != c.values {
		return sqlerr.Corrupt("the levels of a chunk disagree with its values")
	}
	if r.dictionary != nil {
		return r.checkIndices()
	}
	return nil
}

// longRun is the mean length of runs from which copying each run beats copying each row.
const longRun = 24

// appendPicked adds some rows of the decoded chunk, whose path has no list. Their numbers there are more by shift.
func (r *chunkReader) appendPicked(rows []int32, shift int) error {
	src, out := &r.decoded, r.out
	if holes := int(rows[len(rows)-1]-rows[0]) + 1 - len(rows); holes*longRun < len(rows) {
		for len(rows) > 0 {
			first := int(rows[0])
			n := sort.Search(len(rows), func(i int) bool { return int(rows[i]) > first+i })
			if err := out.appendRows(src, first+shift, first+shift+n); err != nil {
				return err
			}
			rows = rows[n:]
		}
		return nil
	}
	if src.stops != nil || out.stops != nil {
		out.stops = append(out.stops, make([]uint16, out.entries-len(out.stops))...)
		for _, row := range rows {
			out.stops = append(out.stops, src.stop(int(row)+shift))
		}
	}
	positions := columnar.Alloc[uint32](r.scratch, len(rows))[:len(rows)]
	if out.entries += len(rows); src.dictionary == nil {
		for i, row := range rows {
			positions[i] = uint32(int(row) + shift)
		}
		return codec.AppendTaken(&out.values, &src.values, positions)
	}
	indices := columnar.View[uint32](src.values.Data)
	for i, row := range rows {
		positions[i] = indices[int(row)+shift]
	}
	return codec.AppendTaken(&out.values, src.dictionary, positions)
}

// decodeLevels consumes the level buffers and returns the rest.
func (m *miniBlockPage) decodeLevels(decoded *leaf, buffers [][]byte) ([][]byte, error) {
	var levels [2][]uint16
	streams := []*pb.Compression{m.message.GetRep(), m.message.GetDef()}
	at := 0
	for _, c := range streams {
		if c != nil {
			// Some writers let the 16-bit count wrap around; runs still tell the true one.
			if total, known := codec.RunTotal(c, buffers[at]); known && total&0xffff == decoded.entries {
				decoded.entries = total
			}
			at++
		}
	}
	var err error
	for i, c := range streams {
		if c != nil {
			if levels[i], err = decodeLevels(c, buffers[0], decoded.entries); err != nil {
				return nil, err
			}
			buffers = buffers[1:]
		}
	}
	decoded.reps = levels[0]
	decoded.stops, err = toStops(levels[1], m.stopOf)
	return buffers, err
}

// checkIndices gives the decoded indices 32 bits. The index under a NULL is arbitrary, and comes to name the blank entry.
func (r *chunkReader) checkIndices() error {
	decoded, blank := &r.decoded, uint32(r.dictionary.Len-1)
	if decoded.values.Width < 1 || decoded.values.Width > 8 {
		return sqlerr.Corrupt("dictionary indices are not integers")
	}
	if decoded.values.Width == 4 && decoded.stops == nil && allBelow(columnar.View[uint32](decoded.values.Data), blank) {
		return nil
	}
	indices, slot, hidden := columnar.Alloc[uint32](r.scratch, decoded.values.Len), 0, decoded.path.hiddenUpTo()
	for entry := range decoded.entries {
		if stop := decoded.stop(entry); stop == 0 {
			index := decoded.values.Uint(slot)
			if index >= uint64(blank) {
				return sqlerr.Corrupt("a dictionary index is out of range")
			}
			indices[slot], slot = uint32(index), slot+1
		} else if visible(stop, hidden) {
			indices[slot], slot = blank, slot+1
		}
	}
	decoded.values = codec.Block{Len: len(indices), Width: 4, Data: columnar.Bytes(indices)}
	return nil
}

func allBelow(indices []uint32, limit uint32) bool {
	for ; len(indices) >= 4; indices = indices[4:] {
		if indices[0] >= limit || indices[1] >= limit || indices[2] >= limit || indices[3] >= limit {
			return false
		}
	}
	for _, index := range indices {
		if index >= limit {
			return false
		}
	}
	return true
}
