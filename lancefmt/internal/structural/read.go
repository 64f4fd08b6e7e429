package structural

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

const layoutURL = "/lance.encodings21.PageLayout"

// Read returns rows of a top-level field, or nil if no file holds any of its leaves.
func Read(ctx context.Context, field *schema.Field, locate page.Locator, ranges []page.Range) (arrow.Array, error) {
	values, _, err := readField(ctx, field, nil, locate, ranges)
	return values, err
}

// ReadLeaf is Read for a top-level field that is a leaf.
func ReadLeaf(ctx context.Context, field *schema.Field, locate page.Locator, rows page.Rows) (arrow.Array, error) {
	values, _, err := readLeaf(ctx, field, path{false}, locate, rows)
	return values, err
}

// readField also returns the shapes of the layers above the field, which every leaf records.
func readField(ctx context.Context, field *schema.Field, above path, locate page.Locator, ranges []page.Range) (arrow.Array, []shape, error) {
	if field.Kind == schema.Leaf || field.Kind == schema.Packed || field.Kind == schema.Blob {
		return readLeaf(ctx, field, above.with(false), locate, page.Rows{Ranges: ranges})
	}
	repeat := 1
	if field.Kind == schema.FixedList {
		if above.lists() > 0 {
			return nil, nil, sqlerr.Unsupported("a fixed-size list of structs inside a list is not supported")
		}
		repeat = int(field.Type.(*arrow.FixedSizeListType).Len())
		ranges = page.Scaled(ranges, repeat) // the leaves below have a row for each item
	}
	var shapes []shape
	children := make([]arrow.Array, len(field.Children))
	for i, child := range field.Children {
		values, childShapes, err := readField(ctx, child, above.with(field.Kind == schema.List), locate, ranges)
		if err != nil {
			return nil, nil, err
		}
		if children[i] = values; shapes == nil {
			shapes = childShapes
		}
	}
	if shapes == nil {
		return nil, nil, nil
	}
	if repeat > 1 {
		for layer := range shapes {
			shapes[layer].validity = everyNth(&shapes[layer].validity, repeat)
		}
	}
	own := shapes[len(above)]
	nested, err := page.Nest(field, own.validity, own.offsets, children)
	return nested, shapes[:len(above):len(above)], err
}

func everyNth(validity *columnar.Validity, n int) columnar.Validity {
	kept := columnar.Validity{Len: validity.Len / n}
	for slot := range kept.Len {
		if validity.IsNull(slot * n) {
			kept.SetNull(slot)
		}
	}
	return kept
}

func readLeaf(ctx context.Context, field *schema.Field, nesting path, locate page.Locator, wanted page.Rows) (arrow.Array, []shape, error) {
	column, err := locate(field.ID)
	if column == nil {
		return nil, nil, err
	}
	out := &leaf{path: nesting, values: page.NewBlock(field)}
	if field.Kind == schema.Blob {
		out.values = page.NewBlobDescriptions(field)
	}
	if out.values.Arena = wanted.Arena; wanted.Arena == nil && out.values.Offsets != nil && field.Kind == schema.Leaf {
		// How much room strings need shows only at the end, when they are copied out.
		out.values.Arena = columnar.BorrowArena()
		defer out.values.Arena.Return()
	}
	rows := wanted.Count()
	if rows > codec.MaxValues || rows*out.values.Width > codec.MaxBytes {
		return nil, nil, columnar.ErrTooLarge()
	}
	err = column.Pages.Each(wanted.Ranges, func(p *page.Page, ranges []page.Range) error {
		prepared, err := page.Prepared(p, func() (*preparedPage, error) { return prepare(ctx, column, p, nesting) })
		if err != nil {
			return err
		} else if wanted.Picks == nil {
			return prepared.read(ctx, column, ranges, out)
		}
		base, picks := wanted.PicksIn(p)
		if len(picks) == 0 {
			return nil
		} else if chunked, ok := prepared.layout.(*miniBlockPage); ok {
			return chunked.pick(ctx, column, base, picks, out)
		}
		return prepared.read(ctx, column, page.RangesOf(base, picks), out)
	})
	if err != nil {
		return nil, nil, err
	}
	shapes, err := out.shapes()
	if err != nil {
		return nil, nil, err
	}
	if shapes[0].validity.Len != rows {
		return nil, nil, sqlerr.Corrupt("a page holds another number of rows than it declares")
	}
	validity := shapes[len(nesting)-1].validity
	if field.Kind == schema.Blob {
		if out.values, err = column.Blobs(ctx, &out.values, validity.IsNull); err != nil {
			return nil, nil, err
		}
	}
	if out.values.Arena != wanted.Arena {
		out.values.Data, out.values.Arena = slices.Clone(out.values.Data), nil
	}
	values, err := page.ToArrow(field, &out.values, validity)
	return values, shapes[:len(nesting)-1], err
}

// layout reads ranges of one page's rows and appends them to out. It may be used concurrently.
type layout interface {
	read(ctx context.Context, column *page.Column, ranges []page.Range, out *leaf) error
}

type preparedPage struct{ layout }

func prepare(ctx context.Context, column *page.Column, p *page.Page, nesting path) (*preparedPage, error) {
	if p.Encoding.GetTypeUrl() != layoutURL {
		return nil, sqlerr.Unsupported("Lance page encoding %q is not supported", p.Encoding.GetTypeUrl())
	}
	var message pb.PageLayout
	if err := proto.Unmarshal(p.Encoding.GetValue(), &message); err != nil {
		return nil, sqlerr.Corrupt("the layout of a page does not parse")
	}
	prepared, err := prepareLayout(ctx, column, p, nesting, &message)
	return &preparedPage{prepared}, err
}

func prepareLayout(ctx context.Context, column *page.Column, p *page.Page, nesting path, message *pb.PageLayout) (layout, error) {
	switch {
	case message.GetMiniBlock() != nil:
		return prepareMiniBlock(ctx, column, p, nesting, message.GetMiniBlock())
	case message.GetFullZip() != nil:
		return prepareFullZip(p, nesting, message.GetFullZip())
	case message.GetConstant() != nil:
		return prepareConstant(ctx, column, p, nesting, message.GetConstant())
	case message.GetBlob() != nil:
		return prepareBlob(ctx, column, p, nesting, message.GetBlob())
	}
	return nil, codec.Unknown("page layout", message, map[protowire.Number]string{5: "sparse"})
}

// blobPage holds a position and a size for each row. With a size of 0, the position carries the levels.
type blobPage struct {
	descriptions layout
	stopOf       []uint16
}

func prepareBlob(ctx context.Context, column *page.Column, p *page.Page, nesting path, message *pb.PageLayout_Blob) (layout, error) {
	if nesting.lists() > 0 {
		return nil, sqlerr.Unsupported("blobs inside lists are not supported")
	}
	stopOf, err := nesting.stopsOf(message.GetLayers())
	if err != nil {
		return nil, err
	}
	descriptions, err := prepareLayout(ctx, column, p, path{false}, message.GetDescriptions())
	return &blobPage{descriptions: descriptions, stopOf: stopOf}, err
}

func (b *blobPage) read(ctx context.Context, column *page.Column, ranges []page.Range, out *leaf) error {
	found := &leaf{path: path{false}, values: codec.Block{Members: []codec.Block{{Width: 8}, {Width: 8}}}}
	if err := b.descriptions.read(ctx, column, ranges, found); err != nil {
		return err
	}
	found.entries = found.values.Len
	levels := make([]uint16, found.entries)
	for i := range levels {
		if found.values.Members[1].Uint(i) == 0 {
			levels[i] = uint16(found.values.Members[0].Uint(i) >> 16)
		}
	}
	var err error
	if found.stops, err = toStops(levels, b.stopOf); err != nil {
		return err
	}
	return out.appendRows(&indexedLeaf{leaf: *found}, 0, found.entries)
}
