package pgtypes

import (
	"strconv"
	"strings"
)

// TID is the type of ctid. A value's Int holds its block above the 16 bits of its offset.
var TID = Type{27, -1}

const (
	tidSize       = 6
	tidOffsetBits = 16
)

// TupleID returns the Int of a tid.
func TupleID(block uint32, offset uint16) int64 { return int64(block)<<tidOffsetBits | int64(offset) }

// TupleID returns the parts of a tid.
func (v Value) TupleID() (block uint32, offset uint16) {
	return uint32(v.Int >> tidOffsetBits), uint16(v.Int)
}

var tidCodec = codec{
	parse: func(text string, _ *Env) (Value, error) {
		inner, isOpened := strings.CutPrefix(strings.Trim(text, spaces), "(")
		inner, isClosed := strings.CutSuffix(inner, ")")
		first, second, _ := strings.Cut(inner, ",")
		block, badBlock := strconv.ParseUint(strings.TrimLeft(first, spaces), 10, 32)
		offset, badOffset := strconv.ParseUint(strings.TrimLeft(second, spaces), 10, tidOffsetBits)
		if !isOpened || !isClosed || badBlock != nil || badOffset != nil {
			return Null, badSyntax("tid", text)
		}
		return Value{Int: TupleID(uint32(block), uint16(offset))}, nil
	},
	format: func(dst []byte, v Value, _ *Env) []byte {
		block, offset := v.TupleID()
		dst = strconv.AppendUint(append(dst, '('), uint64(block), 10)
		return append(strconv.AppendUint(append(dst, ','), uint64(offset), 10), ')')
	},
	receive: func(data []byte) (Value, error) {
		n, err := receiveInteger("tid", data, tidSize)
		return Value{Int: n & (1<<(8*tidSize) - 1)}, err
	},
	send:    func(dst []byte, v Value) []byte { return appendInteger(dst, v.Int, tidSize) },
	compare: compareInts,
}
