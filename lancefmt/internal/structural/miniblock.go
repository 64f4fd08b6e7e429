package structural

import (
	"context"
	"slices"
	"sort"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
)

// miniBlockPage holds small values in chunks of a few kilobytes, each compressed on its own.
//
// Its buffers are the chunk table, the chunks, a dictionary if there is one, and a row index if
// there are lists. A word of the table is (chunk bytes/8 - 1) << 4 | log2(values); the last chunk
// takes the values that remain. The row index gives, for each chunk, the rows that end in it and
// the entries that it holds of a row that goes on.
type miniBlockPage struct {
	message    *pb.PageLayout_MiniBlock
	stopOf     []uint16
	chunks     []chunk
	dictionary *codec.Block
}

type chunk struct {
	extent store.Extent
	values int
	// firstRow and endRow bound the rows that begin in the chunk.
	firstRow, endRow int
	// continues is set if the chunk opens with the rest of row firstRow-1.
	continues bool
}

func sizeWidth(largeChunks bool) int {
	if largeChunks {
		return 4
	}
	return 2
}

func prepareMiniBlock(ctx context.Context, column *page.Column, p *page.Page, nesting path, message *pb.PageLayout_MiniBlock) (layout, error) {
	stopOf, err := nesting.stopsOf(message.GetLayers())
	if err != nil {
		return nil, err
	}
	hasDictionary, hasLists := message.GetDictionary() != nil, nesting.lists() > 0
	needed := 2
	for _, has := range []bool{hasDictionary, hasLists} {
		if has {
			needed++
		}
	}
	if len(p.Buffers) < needed {
		return nil, sqlerr.Corrupt("a mini-block page lacks a buffer")
	}
	buffers, err := column.Object.Read(ctx, append([]store.Extent{p.Buffers[0]}, p.Buffers[2:needed]...)...)
	if err != nil {
		return nil, err
	}
	m := &miniBlockPage{message: message, stopOf: stopOf}
	if err := m.placeChunks(p, buffers[0]); err != nil {
		return nil, err
	}
	if hasLists {
		if err := m.placeRows(buffers[len(buffers)-1]); err != nil {
			return nil, err
		}
	}
	if len(m.chunks) == 0 || m.chunks[len(m.chunks)-1].endRow != p.Rows {
		return nil, sqlerr.Corrupt("the chunks of a page hold another number of rows than it declares")
	}
	if hasDictionary {
		dictionary, err := codec.Whole(nil, message.GetDictionary(), buffers[1], int(message.GetDictionarySize()))
		if err != nil {
			return nil, err
		}
		// The blank entry at the end is for NULLs.
		m.dictionary = new(dictionary.Shaped())
		if err := m.dictionary.Append(&dictionary, 0, dictionary.Len); err != nil {
			return nil, err
		}
		m.dictionary.AppendBlank(1)
		m.dictionary.Data = slices.Grow(m.dictionary.Data, columnar.TakeSlack)
	}
	return m, nil
}

func (m *miniBlockPage) placeChunks(p *page.Page, table []byte) error {
	width := sizeWidth(m.message.GetLargeChunks())
	m.chunks = make([]chunk, len(table)/width)
	offset, left, row := uint64(0), m.message.GetValueCount(), 0
	for i := range m.chunks {
		word := codec.Uint(table[i*width:][:width])
		size, values := (word>>4+1)*8, uint64(1)<<(word&15)
		if i == len(m.chunks)-1 {
			values = left
		}
		if values > left || values > 1<<24 {
			return sqlerr.Corrupt("the chunks of a page hold another number of values than it declares")
		}
		extent, err := p.Within(1, offset, size)
		if err != nil {
			return err
		}
		m.chunks[i] = chunk{extent: extent, values: int(values), firstRow: row, endRow: row + int(values)}
		offset, left, row = offset+size, left-values, row+int(values)
	}
	return nil
}

func (m *miniBlockPage) placeRows(index []byte) error {
	cursor := codec.Cursor{Data: index}
	row, continues := 0, false
	for i := range m.chunks {
		ended, goesOn := cursor.Uint(8), cursor.Uint(8) > 0
		cursor.Take(8 * (uint64(m.message.GetRowIndexDepth()) - 1))
		begun := int(min(ended, codec.MaxValues))
		if goesOn {
			begun++
		}
		if continues {
			begun--
		}
		if begun < 0 {
			return sqlerr.Corrupt("the row index of a page is inconsistent")
		}
		c := &m.chunks[i]
		c.firstRow, c.endRow, c.continues = row, row+begun, continues
		row, continues = c.endRow, goesOn
	}
	return cursor.Err("the row index of a page")
}

// span returns the chunks [first, end) that hold a range of rows.
func (m *miniBlockPage) span(r page.Range) (first, end int) {
	first = sort.Search(len(m.chunks), func(i int) bool { return m.chunks[i].endRow > r.Start })
	for end = first + 1; end < len(m.chunks); end++ {
		if c := &m.chunks[end]; c.firstRow > r.End || c.firstRow == r.End && !c.continues {
			break
		}
	}
	return first, end
}

func (m *miniBlockPage) read(ctx context.Context, column *page.Column, ranges []page.Range, out *leaf) error {
	var extents []store.Extent
	next := 0
	for _, r := range ranges {
		first, end := m.span(r)
		for next = max(next, first); next < end; next++ {
			extents = append(extents, m.chunks[next].extent)
		}
	}
	chunks, err := m.fetch(ctx, column, extents, page.Count(ranges), out)
	if err != nil {
		return err
	}
	defer chunks.close()
	current := -1
	for _, r := range ranges {
		for at, end := m.span(r); at < end; at++ {
			c := &m.chunks[at]
			if at > current {
				if err := chunks.decodeNext(c); err != nil {
					return err
				}
				current = at
			}
			if err := out.appendRows(&chunks.decoded, r.Start-c.firstRow, r.End-c.firstRow); err != nil {
				return err
			}
		}
	}
	return nil
}

// pick is read for single rows of a page without lists. They ascend, and are counted from row base of the page.
func (m *miniBlockPage) pick(ctx context.Context, column *page.Column, base int, rows []int32, out *leaf) error {
	type visit struct {
		*chunk
		rows []int32
	}
	var (
		visits  []visit
		extents []store.Extent
	)
	for left := rows; len(left) > 0; {
		at, _ := m.span(page.Range{Start: base + int(left[0])})
		c := &m.chunks[at]
		n, _ := slices.BinarySearch(left, int32(c.endRow-base))
		visits, extents, left = append(visits, visit{c, left[:n]}), append(extents, c.extent), left[n:]
	}
	chunks, err := m.fetch(ctx, column, extents, len(rows), out)
	if err != nil {
		return err
	}
	defer chunks.close()
	for _, v := range visits {
		if err := chunks.decodeNext(v.chunk); err != nil {
			return err
		}
		if err := chunks.appendPicked(v.rows, base-v.firstRow); err != nil {
			return err
		}
	}
	return nil
}
