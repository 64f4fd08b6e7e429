package columnar

import (
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Vectors reads a list column of float32 or float16 as float32 vectors.
// A NULL item, which no PostgreSQL vector can hold, reads as NaN.
type Vectors struct {
	list   array.ListLike
	values []float32
	// dimension is 0 where rows may differ in length; first is then the offset of values[0].
	dimension int
	first     int64
	hasNulls  bool
}

// VectorsOf views a column. It copies only float16 items and columns with NULL items.
func VectorsOf(column arrow.Array) Vectors {
	list := column.(array.ListLike)
	v := Vectors{list: list, hasNulls: list.NullN() > 0}
	if fixed, ok := column.DataType().(*arrow.FixedSizeListType); ok {
		v.dimension = int(fixed.Len())
	} else if list.Len() > 0 {
		v.first, _ = list.ValueOffsets(0)
	}
	items := Items(list)
	if items.DataType().ID() == arrow.FLOAT16 {
		v.values = make([]float32, items.Len())
		for i, bits := range View[uint16](FixedBytes(items)) {
			v.values[i] = HalfToFloat(bits)
		}
	} else if v.values = View[float32](FixedBytes(items)); items.NullN() > 0 {
		v.values = append([]float32(nil), v.values...)
	}
	if items.NullN() > 0 {
		for i := range v.values {
			if items.IsNull(i) {
				v.values[i] = float32(math.NaN())
			}
		}
	}
	return v
}

// At returns a row's vector, which the caller must not change, or nil for a NULL.
func (v *Vectors) At(row int) []float32 {
	if v.hasNulls && v.list.IsNull(row) {
		return nil
	}
	if v.dimension > 0 {
		return v.values[row*v.dimension : (row+1)*v.dimension]
	}
	lo, hi := v.list.ValueOffsets(row)
	return v.values[lo-v.first : hi-v.first]
}

// Size is the memory that the view and its column keep alive.
func (v *Vectors) Size() int {
	if items := v.list.ListValues(); items.DataType().ID() == arrow.FLOAT16 || items.NullN() > 0 {
		return Size(v.list) + 4*len(v.values)
	}
	return Size(v.list)
}

// HalfToFloat widens an IEEE 754 half-precision number. Arrow's float16 package mishandles subnormals.
func HalfToFloat(bits uint16) float32 {
	sign, magnitude := uint32(bits&0x8000)<<16, uint32(bits&0x7fff)<<13
	if bits&0x7c00 == 0x7c00 {
		return math.Float32frombits(sign | magnitude | 0x7f800000)
	}
	// Multiplying corrects the exponent's bias and normalises subnormals in one step.
	return math.Float32frombits(sign | math.Float32bits(math.Float32frombits(magnitude)*0x1p112))
}

// FloatToHalf narrows to half precision, rounding to the nearest and ties to even.
func FloatToHalf(value float32) uint16 {
	bits := math.Float32bits(value)
	sign, magnitude := uint16(bits>>16)&0x8000, math.Abs(float64(value))
	switch {
	case math.IsNaN(magnitude):
		return sign | 0x7e00
	case magnitude >= 65520:
		return sign | 0x7c00
	case magnitude < 0x1p-14:
		return sign | uint16(math.RoundToEven(magnitude*0x1p24))
	}
	bits &= 0x7fffffff
	bits += 0xfff + bits>>13&1
	return sign | uint16(bits>>13-112<<10)
}

// RoundToHalf returns the nearest number that half precision can hold.
func RoundToHalf(value float32) float32 { return HalfToFloat(FloatToHalf(value)) }

// AllFinite reports whether no float is infinite or NaN.
func AllFinite(floats []float32) bool {
	// Adding one to an exponent carries into the sign only if all its bits are set. Two floats share a word.
	const exponents, ones, signs = 0x7f800000_7f800000, 0x00800000_00800000, 0x80000000_80000000
	var seen uint64
	for _, pair := range View[uint64](Bytes(floats)) {
		seen |= pair&exponents + ones
	}
	if len(floats)%2 == 1 {
		seen |= uint64(math.Float32bits(floats[len(floats)-1]))&exponents + ones
	}
	return seen&signs == 0
}
