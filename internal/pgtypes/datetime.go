package pgtypes

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/bits"
	"time"

	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

// Units of timestamps.
const (
	MicrosPerSecond = 1_000_000
	MicrosPerMinute = 60 * MicrosPerSecond
	MicrosPerHour   = 60 * MicrosPerMinute
	MicrosPerDay    = secondsPerDay * MicrosPerSecond
	secondsPerDay   = 86400
)

// In a Value, the infinities of dates and timestamps alike are the extremes of an int64.
const (
	Infinity      = math.MaxInt64
	MinusInfinity = math.MinInt64
)

const (
	// wireEpochDays is 2000-01-01, from which the binary forms count.
	wireEpochDays = 10957
	// minDays is 4714-11-24 BC, and maxDays 5874897-12-31: PostgreSQL's range of dates.
	minDays = -2440588
	maxDays = 2145042905
	// maxTimestampDays ends in the year 294247, where microseconds since 1970 overflow; PostgreSQL goes 29 years further.
	maxTimestampDays = math.MaxInt64/MicrosPerDay - 2
)

// IsInfinite reports whether a date or timestamp is one of the infinities.
func (v Value) IsInfinite() bool { return v.Int == Infinity || v.Int == MinusInfinity }

// FloorDiv divides and rounds down.
func FloorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}

// DateValue checks the range of a date.
func DateValue(days int64) (Value, error) {
	if days < minDays || days > maxDays {
		return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "date out of range")
	}
	return Value{Int: days}, nil
}

// TimestampValue returns the timestamp that lies some microseconds after the start of a day.
func TimestampValue(days, micros int64) (Value, error) {
	carry := FloorDiv(micros, MicrosPerDay)
	if days += carry; days < minDays || days > maxTimestampDays {
		return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp out of range")
	}
	return Value{Int: days*MicrosPerDay + (micros - carry*MicrosPerDay)}, nil
}

func offsetAt(seconds int64, zone *time.Location) int64 {
	_, offset := time.Unix(seconds, 0).In(zone).Zone()
	return int64(offset)
}

// ToWall returns the timestamp that clocks in a zone show at an instant.
func ToWall(instant Value, zone *time.Location) Value {
	if zone == time.UTC || instant.IsInfinite() {
		return instant
	}
	return Value{Int: instant.Int + offsetAt(FloorDiv(instant.Int, MicrosPerSecond), zone)*MicrosPerSecond}
}

// FromWall is the inverse of ToWall. Like PostgreSQL, it reads a repeated time with the offset
// after the change, and a skipped one with the offset before it.
func FromWall(wall Value, zone *time.Location) Value {
	if zone == time.UTC || wall.IsInfinite() {
		return wall
	}
	seconds := FloorDiv(wall.Int, MicrosPerSecond)
	offset := offsetAt(seconds+secondsPerDay, zone)
	if offsetAt(seconds-offset, zone) != offset {
		offset = offsetAt(seconds-secondsPerDay, zone)
	}
	return Value{Int: wall.Int - offset*MicrosPerSecond}
}

func appendInfinity(dst []byte, v Value) []byte {
	if v.Int < 0 {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

func appendPair(dst []byte, n int64) []byte { return append(dst, '0'+byte(n)/10, '0'+byte(n)%10) }

func appendPadded(dst []byte, n int64, digits int) []byte {
	if digits == 2 && n < 100 {
		return appendPair(dst, n)
	}
	return fmt.Appendf(dst, "%0*d", digits, n)
}

// appendDate returns the era apart, because it follows the time.
func appendDate(dst []byte, days int64) (_ []byte, era string) {
	year, month, day := calendar.Date(days)
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	dst = appendPair(appendPadded(dst, year/100, 2), year%100)
	return appendPair(append(appendPair(append(dst, '-'), month), '-'), day), era
}

func appendClock(dst []byte, micros uint64) []byte {
	seconds := int64(micros / MicrosPerSecond)
	dst = append(appendPadded(dst, seconds/3600, 2), ':')
	dst = appendPair(append(appendPair(dst, seconds/60%60), ':'), seconds%60)
	if fraction := micros % MicrosPerSecond; fraction != 0 {
		digits := spreadDigits(100 * fraction)
		dst = binary.LittleEndian.AppendUint64(append(dst, '.'), digits|'0'*everyByte)
		dst = dst[:len(dst)-bits.LeadingZeros64(digits)/8]
	}
	return dst
}

func appendOffset(dst []byte, seconds int64) []byte {
	sign := byte('+')
	if seconds < 0 {
		sign, seconds = '-', -seconds
	}
	if dst = append(dst, sign); seconds%3600 == 0 {
		return appendPadded(dst, seconds/3600, 2)
	}
	return bytes.TrimSuffix(appendClock(dst, uint64(seconds)*MicrosPerSecond), []byte(":00"))
}

// fitFraction rounds to mod decimal digits of a second, half away from the binary forms' epoch as PostgreSQL does.
func fitFraction(epoch int64) func(v Value, mod int32, _ bool) (Value, error) {
	return func(v Value, mod int32, _ bool) (Value, error) {
		if v.IsInfinite() {
			return v, nil
		}
		unit, since := int64(math.Pow10(6-int(mod))), v.Int-epoch
		if since < 0 {
			return Value{Int: epoch + (since-unit/2)/unit*unit}, nil
		}
		return Value{Int: epoch + (since+unit/2)/unit*unit}, nil
	}
}

// daysOf32 widens a 32-bit date, whose extremes are the infinities.
func daysOf32(days int32) Value {
	switch days {
	case math.MaxInt32:
		return Value{Int: Infinity}
	case math.MinInt32:
		return Value{Int: MinusInfinity}
	}
	return Value{Int: int64(days)}
}

func daysTo32(days int64) int32 { return int32(min(max(days, math.MinInt32), math.MaxInt32)) }

var dateCodec = codec{
	parse: parseDate,
	format: func(dst []byte, v Value, _ *Env) []byte {
		if v.IsInfinite() {
			return appendInfinity(dst, v)
		}
		dst, era := appendDate(dst, v.Int)
		return append(dst, era...)
	},
	receive: func(data []byte) (Value, error) {
		days, err := receiveInteger("date", data, 4)
		if v := daysOf32(int32(days)); err != nil || v.IsInfinite() {
			return v, err
		}
		return DateValue(days + wireEpochDays)
	},
	send: func(dst []byte, v Value) []byte {
		if !v.IsInfinite() {
			v.Int -= wireEpochDays
		}
		return appendInteger(dst, int64(daysTo32(v.Int)), 4)
	},
	compare: compareInts,
}

func timeValue(micros int64) (Value, error) {
	if micros < 0 || micros > MicrosPerDay {
		return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "time out of range")
	}
	return Value{Int: micros}, nil
}

var timeCodec = codec{
	parse:  parseTime,
	format: func(dst []byte, v Value, _ *Env) []byte { return appendClock(dst, uint64(v.Int)) },
	receive: func(data []byte) (Value, error) {
		micros, err := receiveInteger("time", data, 8)
		if err != nil {
			return Null, err
		}
		return timeValue(micros)
	},
	send:    func(dst []byte, v Value) []byte { return appendInteger(dst, v.Int, 8) },
	compare: compareInts,
	fit:     fitFraction(0),
}

func timestampCodec(zoned bool) codec {
	return codec{
		parse: func(text string, env *Env) (Value, error) { return parseTimestamp(text, zoned, env) },
		format: func(dst []byte, v Value, env *Env) []byte {
			if v.IsInfinite() {
				return appendInfinity(dst, v)
			}
			wall := v
			if zoned {
				wall = ToWall(v, env.Zone)
			}
			days := FloorDiv(wall.Int, MicrosPerDay)
			dst, era := appendDate(dst, days)
			if dst = appendClock(append(dst, ' '), uint64(wall.Int-days*MicrosPerDay)); zoned {
				dst = appendOffset(dst, (wall.Int-v.Int)/MicrosPerSecond)
			}
			return append(dst, era...)
		},
		receive: func(data []byte) (Value, error) {
			micros, err := receiveInteger("timestamp", data, 8)
			if v := (Value{Int: micros}); err != nil || v.IsInfinite() {
				return v, err
			}
			return TimestampValue(wireEpochDays, micros)
		},
		send: func(dst []byte, v Value) []byte {
			if !v.IsInfinite() {
				v.Int -= wireEpochDays * MicrosPerDay
			}
			return appendInteger(dst, v.Int, 8)
		},
		compare: compareInts,
		fit:     fitFraction(wireEpochDays * MicrosPerDay),
	}
}
