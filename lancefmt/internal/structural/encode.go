package structural

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"google.golang.org/protobuf/proto"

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

// pageEncoder writes the entries of one leaf.
type pageEncoder struct {
	Options
	field *schema.Field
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
	layout, buffers, err := e.layOut(d)
	switch {
	case err != nil:
		return nil, err
	case layout != nil:
	case d.rows() > 1:
		return e.encodeHalves(entries)
	case e.hasDictionaryType() || e.field.Type.ID() == arrow.BOOL:
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "a value of %q has too many empty lists in a row", e.field.Name)
	default:
		layout, buffers = e.fullZip(d, e.asIs(&d.values))
	}
	message, err := proto.Marshal(layout)
	return []page.Encoded{{Rows: d.rows(), Buffers: buffers, Encoding: &pb.Typed{TypeUrl: layoutURL, Value: message}}}, err
}

// layOut returns no layout if the values belong in chunks, but two of them are too many entries apart for one.
func (e *pageEncoder) layOut(d *draft) (*pb.PageLayout, [][]byte, error) {
	if d.stops != nil && !slices.Contains(d.stops, 0) {
		layout, buffers := e.withoutValues(d)
		return layout, buffers, nil
	} else if e.allowsConstant(d) && isConstant(&d.values) {
		layout, buffers := e.constant(d)
		return layout, buffers, nil
	}
	coded, err := e.compress(d)
	if err != nil {
		return nil, nil, err
	}
	lay := e.miniBlock
	if coded.dictionary == nil && isLarge(&d.values) {
		lay = e.fullZip
	}
	layout, buffers := lay(d, coded)
	return layout, buffers, nil
}

func (e *pageEncoder) hasDictionaryType() bool {
	_, _, isDictionary := schema.SplitDictionary(e.field.Logical)
	return isDictionary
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
