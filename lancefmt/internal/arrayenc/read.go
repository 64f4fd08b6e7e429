// Package arrayenc reads and writes the pages of file version 2.0.
//
// Every field has a column. A struct's column only counts rows, so a struct is never NULL. A list's
// column holds end offsets into its child's column, counted anew in each page. A page of values is
// a tree of encodings over plain buffers.
package arrayenc

import (
	"context"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

// encodingURL marks a page of version 2.0.
const encodingURL = "/lance.encodings.ArrayEncoding"

// Read returns rows of a field, or nil if no file holds it.
func Read(ctx context.Context, field *schema.Field, locate page.Locator, ranges []page.Range) (arrow.Array, error) {
	column, err := locate(field.ID)
	if column == nil {
		return nil, err
	}
	validity := columnar.Validity{Len: page.Count(ranges)}
	if validity.Len > codec.MaxValues {
		return nil, columnar.ErrTooLarge()
	}
	var offsets []int32
	switch field.Kind {
	case schema.Struct:
	case schema.List:
		if offsets, ranges, err = readLists(ctx, column, ranges, &validity); err != nil {
			return nil, err
		}
	case schema.FixedList:
		return nil, sqlerr.Unsupported("a fixed-size list of structs is not supported in file version 2.0")
	default:
		return readLeaf(ctx, field, column, ranges, validity)
	}
	children := make([]arrow.Array, len(field.Children))
	for i, child := range field.Children {
		if children[i], err = Read(ctx, child, locate, ranges); err != nil {
			return nil, err
		}
	}
	return page.Nest(field, validity, offsets, children)
}

func encodingOf(p *page.Page) (*pb.ArrayEncoding, error) {
	return page.Prepared(p, func() (*pb.ArrayEncoding, error) {
		if p.Encoding.GetTypeUrl() != encodingURL {
			return nil, sqlerr.Unsupported("Lance page encoding %q is not supported", p.Encoding.GetTypeUrl())
		}
		encoding := &pb.ArrayEncoding{}
		if err := proto.Unmarshal(p.Encoding.GetValue(), encoding); err != nil {
			return nil, sqlerr.Corrupt("the encoding of a page does not parse")
		}
		return encoding, nil
	})
}

// readLists returns the lists' offsets and the ranges of their items.
func readLists(ctx context.Context, column *page.Column, ranges []page.Range, validity *columnar.Validity) ([]int32, []page.Range, error) {
	offsets := make([]int32, 1, validity.Len+1)
	var items []page.Range
	passed, firstItem := 0, 0
	err := column.Pages.Each(ranges, func(p *page.Page, ranges []page.Range) error {
		for ; column.Pages[passed] != p; passed++ {
			earlier, err := encodingOf(column.Pages[passed])
			if err != nil {
				return err
			}
			firstItem += int(min(earlier.GetList().GetItems(), math.MaxInt64>>24))
		}
		encoding, err := encodingOf(p)
		if err != nil {
			return err
		}
		list, d := encoding.GetList(), &decoder{column: column, page: p}
		if list == nil {
			return unknownEncoding(encoding)
		}
		found, err := d.bounds(ctx, list.GetEnds(), list.GetNullBias(), ranges)
		if err != nil {
			return err
		}
		for row, size := range found.sizes {
			if found.nulls[row] != 0 {
				validity.SetNull(len(offsets) - 1)
			}
			end := int(offsets[len(offsets)-1]) + size
			if end > codec.MaxValues {
				return columnar.ErrTooLarge()
			}
			offsets = append(offsets, int32(end))
		}
		for _, span := range found.spans {
			items = append(items, page.Range{Start: firstItem + span.Start, End: firstItem + span.End})
		}
		return nil
	})
	return offsets, items, err
}

func readLeaf(ctx context.Context, field *schema.Field, column *page.Column, ranges []page.Range, validity columnar.Validity) (arrow.Array, error) {
	values := page.NewBlock(field)
	if field.Kind == schema.Blob {
		values = page.NewBlobDescriptions(field)
	}
	if validity.Len*values.Width > codec.MaxBytes {
		return nil, columnar.ErrTooLarge()
	}
	_, _, isDictionary := schema.SplitDictionary(field.Logical)
	err := column.Pages.Each(ranges, func(p *page.Page, ranges []page.Range) error {
		encoding, err := encodingOf(p)
		if err != nil {
			return err
		}
		found, err := (&decoder{column: column, page: p, isDictionary: isDictionary}).decode(ctx, encoding, ranges)
		if err != nil {
			return err
		}
		for row, null := range found.nulls {
			if null != 0 {
				validity.SetNull(values.Len + row)
			}
		}
		if found.absent {
			values.AppendBlank(found.Len)
			return nil
		}
		found.WidenBlank(values.Width)
		return values.Append(&found.Block, 0, found.Len)
	})
	if err != nil {
		return nil, err
	}
	if field.Kind == schema.Blob {
		// A NULL blob is an empty one at position 1.
		for row := range values.Len {
			if values.Members[0].Uint(row) == 1 && values.Members[1].Uint(row) == 0 && !validity.IsNull(row) {
				validity.SetNull(row)
			}
		}
		if values, err = column.Blobs(ctx, &values, validity.IsNull); err != nil {
			return nil, err
		}
	}
	return page.ToArrow(field, &values, validity)
}
