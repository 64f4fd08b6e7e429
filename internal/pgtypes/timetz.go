package pgtypes

import (
	"lancegate/internal/sqlerr"
)

// A timetz is one integer that sorts as PostgreSQL does: the time in UTC, then the offset from east to west.
const (
	offsetBits = 18
	offsetBias = 1 << (offsetBits - 1)
	// maxOffset is the greatest displacement of a zone in seconds, 15:59:59.
	maxOffset = 16*3600 - 1
)

// TimetzValue returns a time of day in a zone that is some seconds east of Greenwich.
func TimetzValue(micros, offset int64) (Value, error) {
	if offset < -maxOffset || offset > maxOffset {
		return Null, sqlerr.New(sqlerr.InvalidTimeZoneDisplacement, "time zone displacement out of range")
	}
	return Value{Int: (micros-offset*MicrosPerSecond)<<offsetBits | (offsetBias - offset)}, nil
}

// Timetz is the inverse of TimetzValue.
func (v Value) Timetz() (micros, offset int64) {
	offset = offsetBias - v.Int&(1<<offsetBits-1)
	return v.Int>>offsetBits + offset*MicrosPerSecond, offset
}

var timetzCodec = codec{
	parse: parseTimetz,
	format: func(dst []byte, v Value, _ *Env) []byte {
		micros, offset := v.Timetz()
		return appendOffset(appendClock(dst, uint64(micros)), offset)
	},
	receive: func(data []byte) (Value, error) {
		if len(data) != 12 {
			return Null, badBinary("time with time zone")
		}
		micros, _ := receiveInteger("", data[:8], 8)
		west, _ := receiveInteger("", data[8:], 4)
		if _, err := timeValue(micros); err != nil {
			return Null, err
		}
		return TimetzValue(micros, -west)
	},
	send: func(dst []byte, v Value) []byte {
		micros, offset := v.Timetz()
		return appendInteger(appendInteger(dst, micros, 8), -offset, 4)
	},
	compare: compareInts,
	fit: func(v Value, mod int32, _ bool) (Value, error) {
		micros, offset := v.Timetz()
		rounded, _ := timeCodec.fit(Value{Int: micros}, mod, false)
		return TimetzValue(rounded.Int, offset)
	},
}
