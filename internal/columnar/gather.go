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

// Source is an array that is ready to be gathered from. An array's own values lie five pointers deep,
// which for a few rows from each of many arrays costs more than the copying.
type Source struct {
	Array    arrow.Array
	hasNulls bool
	// values is set for a flat type of whole bytes, and with offsets for strings.
	values  []byte
	offsets []int32
}

// SourceOf prepares an array.
func SourceOf(a arrow.Array) *Source {
	s := &Source{Array: a, hasNulls: a.NullN() > 0}
	if id := a.DataType().ID(); id == arrow.STRING || id == arrow.BINARY {
		s.offsets, s.values = VariableBytes(a)
	} else if Width(a.DataType()) > 0 {
		s.values = FixedBytes(a)
	}
	return s
}

// Gather copies the picked rows into a new array. All sources have type t.
// Arrow's own take kernel reads one array, and costs more to set up than ten rows cost to copy.
func Gather(t arrow.DataType, arrays []arrow.Array, picks []Pick) (arrow.Array, error) {
	sources := make([]*Source, len(arrays))
	for _, pick := range picks {
		if sources[pick.Source] == nil {
			sources[pick.Source] = SourceOf(arrays[pick.Source])
		}
	}
	return GatherFrom(t, sources, picks)
}

// GatherFrom is Gather for prepared arrays. One that no pick names may be nil.
func GatherFrom(t arrow.DataType, sources []*Source, picks []Pick) (arrow.Array, error) {
	if t.ID() == arrow.NULL {
		return array.NewNull(len(picks)), nil
	}
	validity := Validity{Len: len(picks)}
	for i, pick := range picks {
		if source := sources[pick.Source]; source.hasNulls && source.Array.IsNull(int(pick.Row)) {
			validity.SetNull(i)
		}
	}
	switch t := t.(type) {
	case *arrow.BooleanType:
		bits := make([]byte, (len(picks)+7)/8)
		for i, pick := range picks {
			bitutil.SetBitTo(bits, i, sources[pick.Source].Array.(*array.Boolean).Value(int(pick.Row)))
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
	return Make(t, validity, [][]byte{gatherFixed(Width(t), sources, picks, func(s *Source) []byte { return s.values })}), nil
}

func gatherFixed(width int, sources []*Source, picks []Pick, bytesOf func(*Source) []byte) []byte {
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

func gatherVariable(t arrow.DataType, validity Validity, sources []*Source, picks []Pick) (arrow.Array, error) {
	value := func(pick Pick) []byte {
		source := sources[pick.Source]
		return source.values[source.offsets[pick.Row]:source.offsets[pick.Row+1]]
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

func gatherStructs(t *arrow.StructType, validity Validity, sources []*Source, picks []Pick) (arrow.Array, error) {
	fields := make([]arrow.Array, t.NumFields())
	members := make([]arrow.Array, len(sources))
	for f := range fields {
		for s, source := range sources {
			if source != nil {
				members[s] = source.Array.(*array.Struct).Field(f)
			}
		}
		var err error
		if fields[f], err = Gather(t.Field(f).Type, members, picks); err != nil {
			return nil, err
		}
	}
	return Make(t, validity, nil, fields...), nil
}

// gatherDenseItems copies whole vectors at a time. It declines if any item is NULL.
func gatherDenseItems(t *arrow.FixedSizeListType, sources []*Source, picks []Pick) (arrow.Array, bool) {
	width := Width(t.Elem()) * int(t.Len())
	for _, source := range sources {
		if source != nil && source.Array.(array.ListLike).ListValues().NullN() > 0 {
			return nil, false
		}
	}
	if width == 0 {
		return nil, false
	}
	data := gatherFixed(width, sources, picks, func(s *Source) []byte { return FixedBytes(Items(s.Array.(array.ListLike))) })
	return Make(t.Elem(), Validity{Len: len(picks) * int(t.Len())}, [][]byte{data}), true
}

func gatherLists(t arrow.ListLikeType, validity Validity, sources []*Source, picks []Pick) (arrow.Array, error) {
	offsets := make([]int32, len(picks)+1)
	var itemPicks []Pick
	for i, pick := range picks {
		lo, hi := sources[pick.Source].Array.(array.ListLike).ValueOffsets(int(pick.Row))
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
		if source != nil {
			itemSources[s] = source.Array.(array.ListLike).ListValues()
		}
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
