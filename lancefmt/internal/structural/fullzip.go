package structural

import (
	"context"
	"slices"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
)

// fullZipPage holds large values so that any row is one span of bytes.
//
// An entry is a control word with its levels, if there are any, and then its value. A fixed-width
// NULL keeps its slot; a value that varies has a length first, and its NULL has neither. Where rows
// differ in size, a second buffer holds their n+1 offsets.
type fullZipPage struct {
	page                                  *page.Page
	message                               *pb.PageLayout_FullZip
	stopOf                                []uint16
	controlWidth, valueWidth, lengthWidth int
}

func controlWidth(bits uint32) int {
	if bits > 16 {
		return 4
	}
	return int(bits+7) / 8
}

func prepareFullZip(p *page.Page, nesting path, message *pb.PageLayout_FullZip) (layout, error) {
	stopOf, err := nesting.stopsOf(message.GetLayers())
	if err != nil {
		return nil, err
	}
	z := &fullZipPage{
		page: p, message: message, stopOf: stopOf,
		controlWidth: controlWidth(message.GetRepBits() + message.GetDefBits()),
		valueWidth:   int(message.GetValueBits() / 8),
		lengthWidth:  int(message.GetLengthBits() / 8),
	}
	fixed := z.lengthWidth == 0 && z.valueWidth+z.controlWidth > 0
	varying := z.valueWidth == 0 && (z.lengthWidth == 4 || z.lengthWidth == 8)
	if !fixed && !varying || (varying || nesting.lists() > 0) && len(p.Buffers) < 2 ||
		message.GetRepBits() > 16 || message.GetDefBits() > 16 {
		return nil, sqlerr.Corrupt("the layout of a full-zip page is inconsistent")
	}
	return z, nil
}

func (z *fullZipPage) extents(ctx context.Context, column *page.Column, ranges []page.Range) ([]store.Extent, error) {
	bounds := make([]uint64, 0, 2*len(ranges))
	for _, r := range ranges {
		bounds = append(bounds, uint64(r.Start), uint64(r.End))
	}
	if len(z.page.Buffers) < 2 {
		for i := range bounds {
			bounds[i] *= uint64(z.controlWidth + z.valueWidth)
		}
	} else if err := z.lookUpOffsets(ctx, column, bounds); err != nil {
		return nil, err
	}
	extents := make([]store.Extent, len(ranges))
	for i := range extents {
		var err error
		if extents[i], err = z.page.Within(0, bounds[2*i], bounds[2*i+1]-bounds[2*i]); err != nil {
			return nil, err
		}
	}
	return extents, nil
}

// lookUpOffsets replaces row numbers with the rows' offsets.
func (z *fullZipPage) lookUpOffsets(ctx context.Context, column *page.Column, rows []uint64) error {
	width := z.page.Buffers[1].Size / int64(z.page.Rows+1)
	if width < 1 || width > 8 {
		return sqlerr.Corrupt("the row offsets of a page have an impossible size")
	}
	extents := make([]store.Extent, len(rows))
	for i, row := range rows {
		extents[i] = store.Extent{Offset: z.page.Buffers[1].Offset + int64(row)*width, Size: width}
	}
	offsets, err := column.Object.Read(ctx, extents...)
	for i, offset := range offsets {
		rows[i] = codec.Uint(offset)
	}
	return err
}

func (z *fullZipPage) read(ctx context.Context, column *page.Column, ranges []page.Range, out *leaf) error {
	extents, err := z.extents(ctx, column, ranges)
	if err != nil {
		return err
	}
	parts, err := column.Object.Read(ctx, extents...)
	if err != nil {
		return err
	}
	decoded, err := z.unzip(parts, out.path)
	if err != nil {
		return err
	}
	if decoded.values, err = codec.PerValue(z.message.GetValues(), &decoded.values); err != nil {
		return err
	}
	decoded.values.WidenBlank(out.values.Width)
	indexed, err := decoded.index()
	if err != nil {
		return err
	}
	return out.appendRows(indexed, -1, indexed.rows())
}

func (z *fullZipPage) unzip(parts [][]byte, nesting path) (*leaf, error) {
	decoded := &leaf{path: nesting, values: codec.Block{Width: z.valueWidth}}
	values, size := &decoded.values, 0
	if z.controlWidth == 0 && z.lengthWidth == 0 {
		if values.Data = parts[0]; len(parts) > 1 {
			values.Data = slices.Concat(parts...)
		}
		values.Len = len(values.Data) / z.valueWidth
		decoded.entries = values.Len
		return decoded, nil
	}
	for _, part := range parts {
		size += len(part)
	}
	if values.Data = make([]byte, 0, size); z.lengthWidth > 0 {
		values.Offsets = []int{0}
	}
	for _, part := range parts {
		if err := z.unzipEntries(&codec.Cursor{Data: part}, decoded); err != nil {
			return nil, err
		}
	}
	return decoded, nil
}

func (z *fullZipPage) unzipEntries(cursor *codec.Cursor, decoded *leaf) error {
	values, defBits, hidden := &decoded.values, z.message.GetDefBits(), decoded.path.hiddenUpTo()
	for len(cursor.Rest()) > 0 {
		control := cursor.Uint(z.controlWidth)
		level := control & (1<<defBits - 1)
		if level >= uint64(len(z.stopOf)) {
			return sqlerr.Corrupt("definition level %d is out of range", level)
		}
		stop := z.stopOf[level]
		if decoded.entries++; defBits > 0 {
			decoded.stops = append(decoded.stops, stop)
		}
		if z.message.GetRepBits() > 0 {
			decoded.reps = append(decoded.reps, uint16(control>>defBits))
		}
		switch {
		case !visible(stop, hidden):
		case z.lengthWidth == 0:
			values.Data = append(values.Data, cursor.Take(uint64(z.valueWidth))...)
			values.Len++
		case stop == 0:
			values.AppendValue(cursor.Take(cursor.Uint(z.lengthWidth)))
		default:
			values.AppendBlank(1)
		}
	}
	return cursor.Err("a full-zip row")
}
