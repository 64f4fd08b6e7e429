package columnar

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"lancegate/internal/sqlerr"
)

// Pick names one row of one of several arrays.
type Pick struct {
	Source, Row int32
}

// ErrTooLarge reports values that overflow the 32-bit offsets of one array.
func ErrTooLarge() error {
	return sqlerr.New(sqlerr.ProgramLimitExceeded, "the values of one batch exceed 2 GB")
}

// Gather copies the picked rows into a new array. All sources have type t.
// Arrow's own take kernel reads one array, and costs more to set up than ten rows cost to copy.
func Gather(t arrow.DataType, sources []arrow.Array, picks []Pick) (arrow.Array, error) {
	if t.ID() == arrow.NULL {
		return array.NewNull(len(picks)), nil
	}
	validity := Validity{Len: len(picks)}
	for i, pick := range picks {
		if sources[pick.Source].IsNull(int(pick.Row)) {
			validity.SetNull(i)
		}
	}
	switch t := t.(type) {
	case *arrow.BooleanType:
		bits := make([]byte, (len(picks)+7)/8)
		for i, pick := range picks {
			bitutil.SetBitTo(bits, i, sources[pick.Source].(*array.Boolean).Value(int(pick.Row)))
		}
		return Make(t, validity, [][]byte{bits}), nil
	case *arrow.StringType, *arrow.BinaryType:
		return gatherVariable(t, validity, sources, picks)
	case *arrow.StructType:
		return gatherStructs(t, validity, sources, picks)
	case *arrow.FixedSizeListType:
		if items, ok := gatherDenseItems(t, sources, picks); ok {
			return Make(t, validity, nil, items), nil
		}
		return gatherLists(t, validity, sources, picks)
	case arrow.ListLikeType:
		return gatherLists(t, validity, sources, picks)
	}
	return Make(t, validity, [][]byte{gatherFixed(Width(t), sources, picks, FixedBytes)}), nil
}

func gatherFixed(width int, sources []arrow.Array, picks []Pick, bytesOf func(arrow.Array) []byte) []byte {
	data := make([]byte, len(picks)*width)
	values := make([][]byte, len(sources))
	for i, pick := range picks {
		if values[pick.Source] == nil {
			values[pick.Source] = bytesOf(sources[pick.Source])
		}
		copy(data[i*width:(i+1)*width], values[pick.Source][int(pick.Row)*width:])
	}
	return data
}

func gatherVariable(t arrow.DataType, validity Validity, sources []arrow.Array, picks []Pick) (arrow.Array, error) {
	value := func(pick Pick) []byte {
		offsets, data := VariableBytes(sources[pick.Source])
		return data[offsets[pick.Row]:offsets[pick.Row+1]]
	}
	offsets, total := make([]int32, len(picks)+1), 0
	for i, pick := range picks {
		if total += len(value(pick)); total > math.MaxInt32 {
			return nil, ErrTooLarge()
		}
		offsets[i+1] = int32(total)
	}
	data := make([]byte, 0, total)
	for _, pick := range picks {
		data = append(data, value(pick)...)
	}
	return Make(t, validity, [][]byte{Bytes(offsets), data}), nil
}

func gatherStructs(t *arrow.StructType, validity Validity, sources []arrow.Array, picks []Pick) (arrow.Array, error) {
	fields := make([]arrow.Array, t.NumFields())
	members := make([]arrow.Array, len(sources))
	for f := range fields {
		for s, source := range sources {
			members[s] = source.(*array.Struct).Field(f)
		}
		var err error
		if fields[f], err = Gather(t.Field(f).Type, members, picks); err != nil {
			return nil, err
		}
	}
	return Make(t, validity, nil, fields...), nil
}

// gatherDenseItems copies whole vectors at a time. It declines if any item is NULL.
func gatherDenseItems(t *arrow.FixedSizeListType, sources []arrow.Array, picks []Pick) (arrow.Array, bool) {
	width := Width(t.Elem()) * int(t.Len())
	for _, source := range sources {
		if source.(array.ListLike).ListValues().NullN() > 0 {
			return nil, false
		}
	}
	if width == 0 {
		return nil, false
	}
	data := gatherFixed(width, sources, picks, func(a arrow.Array) []byte { return FixedBytes(Items(a.(array.ListLike))) })
	return Make(t.Elem(), Validity{Len: len(picks) * int(t.Len())}, [][]byte{data}), true
}

func gatherLists(t arrow.ListLikeType, validity Validity, sources []arrow.Array, picks []Pick) (arrow.Array, error) {
	offsets := make([]int32, len(picks)+1)
	var itemPicks []Pick
	for i, pick := range picks {
		lo, hi := sources[pick.Source].(array.ListLike).ValueOffsets(int(pick.Row))
		if len(itemPicks)+int(hi-lo) > math.MaxInt32 {
			return nil, ErrTooLarge()
		}
		for item := lo; item < hi; item++ {
			itemPicks = append(itemPicks, Pick{Source: pick.Source, Row: int32(item)})
		}
		offsets[i+1] = int32(len(itemPicks))
	}
	itemSources := make([]arrow.Array, len(sources))
	for s, source := range sources {
		itemSources[s] = source.(array.ListLike).ListValues()
	}
	items, err := Gather(t.Elem(), itemSources, itemPicks)
	if err != nil {
		return nil, err
	}
	if t.ID() == arrow.FIXED_SIZE_LIST {
		return Make(t, validity, nil, items), nil
	}
	return Make(t, validity, [][]byte{Bytes(offsets)}, items), nil
}

// Concat joins arrays of type t. A single array is returned as it is.
func Concat(t arrow.DataType, parts []arrow.Array) (arrow.Array, error) {
	if len(parts) == 1 {
		return parts[0], nil
	}
	var picks []Pick
	for source, part := range parts {
		for row := range part.Len() {
			picks = append(picks, Pick{Source: int32(source), Row: int32(row)})
		}
	}
	return Gather(t, parts, picks)
}
