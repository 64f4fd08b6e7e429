package structural

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/internal/codec"
	"lancegate/lancefmt/internal/page"
	"lancegate/lancefmt/internal/pb"
	"lancegate/lancefmt/internal/schema"
)

// Values of these sizes get the full-zip layout. Official writers use the first for both kinds,
// but one long string is no reason to give up chunks for a whole page.
const (
	fullZipWidth  = 256
	fullZipLength = 2048
)

// pageEncoder writes the entries of one leaf, uncompressed.
type pageEncoder struct {
	field       *schema.Field
	largeChunks bool
}

// draft is one page's entries with the levels as that page numbers them.
type draft struct {
	*indexedLeaf
	layers []pb.Layer
	defs   []uint16 // nil if nothing is NULL or empty
	maxDef uint16
}

func (e *pageEncoder) encode(entries *indexedLeaf) ([]page.Encoded, error) {
	d := number(entries)
	_, _, isDictionary := schema.SplitDictionary(e.field.Logical)
	var (
		layout  *pb.PageLayout
		buffers [][]byte
		err     error
	)
	switch {
	case d.stops != nil && !slices.Contains(d.stops, 0):
		layout = &pb.PageLayout{Constant: &pb.PageLayout_Constant{Layers: d.layers}}
		if len(d.path) > 1 {
			buffers = [][]byte{columnar.Bytes(d.reps), columnar.Bytes(d.defs)}
		}
	case !isDictionary && isLarge(&d.values):
		layout, buffers = e.fullZip(d)
	default:
		if layout, buffers, err = e.miniBlock(d); err != nil {
			return nil, err
		}
	}
	if layout == nil && d.rows() > 1 {
		return e.encodeHalves(entries)
	} else if layout == nil {
		if isDictionary || e.field.Type.ID() == arrow.BOOL {
			return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a value of %q has too many empty lists in a row", e.field.Name)
		}
		layout, buffers = e.fullZip(d)
	}
	message, err := proto.Marshal(layout)
	return []page.Encoded{{Rows: d.rows(), Buffers: buffers, Encoding: &pb.Typed{TypeUrl: layoutURL, Value: message}}}, err
}

// encodeHalves serves entries with so long a run of empty lists that no chunk can span it.
func (e *pageEncoder) encodeHalves(entries *indexedLeaf) ([]page.Encoded, error) {
	var pages []page.Encoded
	for _, rows := range []page.Range{{End: entries.rows() / 2}, {Start: entries.rows() / 2, End: entries.rows()}} {
		half := leaf{path: entries.path, values: entries.values.Shaped()}
		if err := half.appendRows(entries, rows.Start, rows.End); err != nil {
			return nil, err
		}
		indexed, err := half.index()
		if err != nil {
			return nil, err
		}
		encoded, err := e.encode(indexed)
		if err != nil {
			return nil, err
		}
		pages = append(pages, encoded...)
	}
	return pages, nil
}

func isLarge(values *codec.Block) bool {
	for i := 1; i < len(values.Offsets); i++ {
		if values.Offsets[i]-values.Offsets[i-1] >= fullZipLength {
			return true
		}
	}
	return values.Width >= fullZipWidth
}

// number gives a definition level to each stop that occurs, innermost first.
func number(entries *indexedLeaf) *draft {
	d := &draft{indexedLeaf: entries}
	levelOf := make([]uint16, emptyStop(len(d.path)))
	for _, stop := range d.stops {
		levelOf[stop] = min(stop, 1)
	}
	for layer, isList := range slices.Backward(d.path) {
		cases := 0
		for bit, stop := range []uint16{nullStop(layer), emptyStop(layer)} {
			if levelOf[stop] != 0 {
				d.maxDef++
				levelOf[stop], cases = d.maxDef, cases|1<<bit
			}
		}
		kinds := []pb.Layer{pb.Layer_LAYER_VALID_ITEM, pb.Layer_LAYER_NULLABLE_ITEM}
		if isList {
			kinds = []pb.Layer{
				pb.Layer_LAYER_VALID_LIST, pb.Layer_LAYER_NULLABLE_LIST,
				pb.Layer_LAYER_EMPTYABLE_LIST, pb.Layer_LAYER_NULLABLE_EMPTYABLE_LIST,
			}
		}
		d.layers = append(d.layers, kinds[cases])
	}
	if d.maxDef > 0 {
		d.defs = make([]uint16, d.entries)
		for entry, stop := range d.stops {
			d.defs[entry] = levelOf[stop]
		}
	}
	return d
}

func flat(bits int) *pb.Compression {
	return &pb.Compression{Flat: &pb.Compression_Flat{Bits: uint64(bits)}}
}

func (e *pageEncoder) offsetWidth() int {
	if e.field.WideOffsets() {
		return 8
	}
	return 4
}

// describe returns the compression of values that are stored as they are.
func (e *pageEncoder) describe(values *codec.Block) *pb.Compression {
	if values.Offsets != nil {
		return &pb.Compression{Variable: &pb.Compression_Variable{Offsets: flat(8 * e.offsetWidth())}}
	}
	switch t := e.field.Type.(type) {
	case *arrow.BooleanType:
		return flat(1)
	case *arrow.FixedSizeListType:
		return &pb.Compression{FixedList: &pb.Compression_FixedList{
			Dimension: uint64(t.Len()), Items: flat(8 * values.Width / int(t.Len())), HasValidity: values.ItemNulls != nil,
		}}
	}
	return flat(8 * values.Width)
}

// itemValidity returns the bitmap of the items in values [lo, hi) of a block of fixed-size lists.
func itemValidity(values *codec.Block, lo, hi int) []byte {
	items := len(values.ItemNulls[0]) / values.Len
	return codec.PackBits(codec.Invert(slices.Clone(values.ItemNulls[0][lo*items : hi*items])))
}

func (e *pageEncoder) fullZip(d *draft) (*pb.PageLayout, [][]byte) {
	values, newRow, hidden := &d.values, d.path.lists(), d.path.hiddenUpTo()
	message := &pb.PageLayout_FullZip{
		RepBits: uint32(bits.Len16(newRow)), DefBits: uint32(bits.Len16(d.maxDef)),
		LevelCount: uint32(d.entries), ValueCount: uint32(values.Len),
		Values: e.describe(values), Layers: d.layers,
	}
	layout, control := &pb.PageLayout{FullZip: message}, controlWidth(message.GetRepBits()+message.GetDefBits())
	switch {
	case values.Offsets != nil:
		message.LengthBits = new(uint32(8 * e.offsetWidth()))
	case values.ItemNulls != nil:
		message.ValueBits = new(uint32(8 * (values.Width + len(itemValidity(values, 0, 1)))))
	default:
		if message.ValueBits = new(uint32(8 * values.Width)); control == 0 {
			return layout, [][]byte{values.Data}
		}
	}
	data := make([]byte, 0, len(values.Data)+d.entries*(control+e.offsetWidth()))
	var rowOffsets []uint64
	for entry, slot := 0, 0; entry < d.entries; entry++ {
		if d.rep(entry) == newRow {
			rowOffsets = append(rowOffsets, uint64(len(data)))
		}
		word := uint64(d.rep(entry)) << message.GetDefBits()
		if d.defs != nil {
			word |= uint64(d.defs[entry])
		}
		if data = codec.AppendUint(data, word, control); visible(d.stop(entry), hidden) {
			data = e.appendZipped(data, values, slot, d.stop(entry) == 0)
			slot++
		}
	}
	if values.Offsets == nil && newRow == 0 {
		return layout, [][]byte{data}
	}
	return layout, [][]byte{data, columnar.Bytes(append(rowOffsets, uint64(len(data))))}
}

func (e *pageEncoder) appendZipped(data []byte, values *codec.Block, slot int, present bool) []byte {
	switch {
	case values.Offsets != nil && !present:
		return data
	case values.Offsets != nil:
		data = codec.AppendUint(data, uint64(len(values.Value(slot))), e.offsetWidth())
	case values.ItemNulls != nil:
		data = append(data, itemValidity(values, slot, slot+1)...)
	}
	return append(data, values.Value(slot)...)
}
