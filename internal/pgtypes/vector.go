package pgtypes

import (
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/columnar"
	"lancegate/internal/sqlerr"
)

// vectorKind is true for halfvec, whose values hold float32s that are exact in half precision.
type vectorKind bool

func (half vectorKind) String() string {
	if half {
		return "halfvec"
	}
	return "vector"
}

// NewVector checks elements as pgvector does, and for a halfvec rounds them in place.
func NewVector(t Type, elements []float32) (Value, error) {
	return vectorKind(t.Is(Halfvec)).value(elements)
}

func (half vectorKind) value(elements []float32) (Value, error) {
	if err := half.checkDimensions(len(elements)); err != nil {
		return Null, err
	}
	if !bool(half) && columnar.AllFinite(elements) {
		return vectorValue(elements), nil
	}
	const exponentBits = 0x7f800000
	for i, x := range elements {
		switch {
		case math.Float32bits(x)&exponentBits != exponentBits:
		case x != x:
			return Null, sqlerr.New(sqlerr.DataException, "NaN not allowed in %s", half)
		default:
			return Null, sqlerr.New(sqlerr.DataException, "infinite value not allowed in %s", half)
		}
		if half {
			if elements[i] = columnar.RoundToHalf(x); math.IsInf(float64(elements[i]), 0) {
				return Null, half.outOfRange(string(appendFloat(nil, float64(x), 32)))
			}
		}
	}
	return vectorValue(elements), nil
}

func (half vectorKind) outOfRange(text string) error {
	return sqlerr.New(sqlerr.NumericValueOutOfRange, "%s is out of range for type %s", quoted(text), half)
}

func (half vectorKind) checkDimensions(n int) error {
	if n < 1 {
		return sqlerr.New(sqlerr.DataException, "%s must have at least 1 dimension", half)
	} else if n > MaxDimensions {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "%s cannot have more than %d dimensions", half, MaxDimensions)
	}
	return nil
}

func (half vectorKind) parse(text string, _ *Env) (Value, error) {
	body, opened := strings.CutPrefix(strings.TrimLeft(text, spaces), "[")
	body, after, closed := strings.Cut(body, "]")
	switch {
	case !opened:
		return Null, badSyntax(half.String(), text).WithDetail(`Vector contents must start with "[".`)
	case !closed:
		return Null, badSyntax(half.String(), text).WithDetail("Unexpected end of input.")
	case strings.TrimLeft(after, spaces) != "":
		return Null, badSyntax(half.String(), text).WithDetail("Junk after closing right brace.")
	case strings.TrimLeft(body, spaces) == "":
		return Null, half.checkDimensions(0)
	}
	n := strings.Count(body, ",") + 1
	if err := half.checkDimensions(n); err != nil {
		return Null, err
	}
	elements := make([]float32, 0, n)
	for at := 0; len(elements) < n; {
		elements, at = appendWholeElements(elements, body, at)
		elements, at = appendPlainElements(elements, body, at)
		element, _, _ := strings.Cut(body[at:], ",")
		if at += len(element) + 1; element == "" || element[0] <= ' ' || element[len(element)-1] <= ' ' {
			element = strings.Trim(element, spaces)
		}
		x, err := parseFloat(element, 32)
		if errors.Is(err, strconv.ErrRange) {
			return Null, half.outOfRange(element)
		} else if err != nil {
			return Null, badSyntax(half.String(), text).WithDetail("Element %d, %s, is not a number.", len(elements)+1, quoted(element))
		}
		elements = append(elements, float32(x))
	}
	return half.value(elements)
}

// receive reads a 16-bit dimension, 16 unused bits and the elements.
func (half vectorKind) receive(data []byte) (Value, error) {
	width := 4
	if half {
		width = 2
	}
	if len(data) < 4 || len(data) != 4+width*int(binary.BigEndian.Uint16(data)) || data[2]|data[3] != 0 {
		return Null, badBinary(half.String())
	}
	elements := make([]float32, binary.BigEndian.Uint16(data))
	done := 0
	if !half {
		pairs := columnar.View[uint64](columnar.Bytes(elements))
		for i, pair := range columnar.View[uint64](data[4:])[:len(pairs)] {
			pairs[i] = bits.RotateLeft64(bits.ReverseBytes64(pair), 32)
		}
		done = 2 * len(pairs)
	}
	for i := done; i < len(elements); i++ {
		if half {
			elements[i] = columnar.HalfToFloat(binary.BigEndian.Uint16(data[4+2*i:]))
		} else {
			elements[i] = math.Float32frombits(binary.BigEndian.Uint32(data[4+4*i:]))
		}
	}
	return half.value(elements)
}

func (half vectorKind) send(dst []byte, v Value) []byte {
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(v.Vector()))<<16)
	for _, x := range v.Vector() {
		if half {
			dst = binary.BigEndian.AppendUint16(dst, columnar.FloatToHalf(x))
		} else {
			dst = binary.BigEndian.AppendUint32(dst, math.Float32bits(x))
		}
	}
	return dst
}

func vectorCodec(half vectorKind) codec {
	return codec{
		parse: half.parse,
		format: func(dst []byte, v Value, _ *Env) []byte {
			dst = append(dst, '[')
			for i, x := range v.Vector() {
				if i > 0 {
					dst = append(dst, ',')
				}
				dst = appendFloat32(dst, x)
			}
			return append(dst, ']')
		},
		receive: half.receive,
		send:    half.send,
		compare: func(a, b Value) int { return slices.Compare(a.Vector(), b.Vector()) },
		fit: func(v Value, mod int32, _ bool) (Value, error) {
			if n := len(v.Vector()); n != int(mod) {
				return Null, sqlerr.New(sqlerr.DataException, "expected %d dimensions, not %d", mod, n)
			}
			return v, nil
		},
	}
}

// CheckSameDimensions is pgvector's test before it combines two values of a vector type.
func CheckSameDimensions(t Type, a, b int) error {
	if a != b {
		return sqlerr.New(sqlerr.DataException, "different %s dimensions %d and %d", t.Info().Name, a, b)
	}
	return nil
}
