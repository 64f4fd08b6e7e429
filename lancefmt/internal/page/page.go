// Package page describes the columns and pages of a file to the encodings that read and write them,
// and converts between their untyped blocks and Arrow.
package page

import (
	"context"
	"math"
	"sort"
	"sync/atomic"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/pb"
)

// Page is a run of one column's rows with one encoding.
type Page struct {
	First, Rows int
	Buffers     []store.Extent
	Encoding    *pb.Typed
	prepared    atomic.Value
}

// Prepared returns what an encoding derives from a page once and keeps, such as its dictionary.
func Prepared[T any](p *Page, prepare func() (*T, error)) (*T, error) {
	if state, ok := p.prepared.Load().(*T); ok {
		return state, nil
	}
	state, err := prepare()
	if err == nil {
		p.prepared.CompareAndSwap(nil, state)
	}
	return state, err
}

// Within returns part of one of the page's buffers.
func (p *Page) Within(buffer int, offset, size uint64) (store.Extent, error) {
	if buffer < 0 || buffer >= len(p.Buffers) {
		return store.Extent{}, sqlerr.Corrupt("a page lacks buffer %d", buffer)
	}
	whole := p.Buffers[buffer]
	if offset > uint64(whole.Size) || size > uint64(whole.Size)-offset {
		return store.Extent{}, sqlerr.Corrupt("a page reaches past the end of its buffer")
	}
	return store.Extent{Offset: whole.Offset + int64(offset), Size: int64(size)}, nil
}

// Pages is the metadata of one column. Goroutines and readers of the same file may share it.
type Pages []*Page

// Parse checks a column's metadata.
func Parse(column *pb.Column) (Pages, error) {
	pages, first := make(Pages, 0, len(column.GetPages())), 0
	for _, message := range column.GetPages() {
		if len(message.GetBufferOffsets()) != len(message.GetBufferSizes()) || message.GetRows() > math.MaxInt64>>24 {
			return nil, sqlerr.Corrupt("the metadata of a page is inconsistent")
		}
		p := &Page{First: first, Rows: int(message.GetRows()), Encoding: message.GetEncoding().GetDirect().GetTyped()}
		for i, offset := range message.GetBufferOffsets() {
			p.Buffers = append(p.Buffers, store.Extent{Offset: int64(offset), Size: int64(message.GetBufferSizes()[i])})
		}
		if p.Rows > 0 {
			pages, first = append(pages, p), first+p.Rows
		}
	}
	return pages, nil
}

// Bytes returns the column's size in the file.
func (pages Pages) Bytes() int64 {
	var total int64
	for _, p := range pages {
		for _, buffer := range p.Buffers {
			total += buffer.Size
		}
	}
	return total
}

// Each calls visit for every page that the ranges touch, with the ranges counted from that page's start.
func (pages Pages) Each(ranges []Range, visit func(p *Page, ranges []Range) error) error {
	var (
		current *Page
		local   []Range
	)
	for _, r := range ranges {
		for r.Start < r.End {
			if current == nil || r.Start >= current.First+current.Rows {
				if current != nil {
					if err := visit(current, local); err != nil {
						return err
					}
				}
				at := sort.Search(len(pages), func(i int) bool { return pages[i].First+pages[i].Rows > r.Start })
				if at == len(pages) {
					return sqlerr.Corrupt("a column holds fewer rows than its table declares")
				}
				current, local = pages[at], local[:0]
			}
			if r.Start < current.First {
				return sqlerr.Corrupt("the rows of a column are out of order")
			}
			end := min(r.End, current.First+current.Rows)
			local = append(local, Range{Start: r.Start - current.First, End: end - current.First})
			r.Start = end
		}
	}
	if current == nil {
		return nil
	}
	return visit(current, local)
}

// Column is a column of an open file.
type Column struct {
	Object store.Object
	Pages  Pages
	// Sidecar reads from a blob file that belongs to the data file.
	Sidecar func(ctx context.Context, blobID uint32, extent store.Extent) ([]byte, error)
}

// Locator finds the column that holds a field. It returns nil if no file has one.
type Locator func(fieldID int32) (*Column, error)

// Encoded is a page that is ready to be written.
type Encoded struct {
	Rows     int
	Buffers  [][]byte
	Encoding *pb.Typed
}
