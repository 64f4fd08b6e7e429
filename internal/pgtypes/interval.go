package pgtypes

import (
	"cmp"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
)

const daysPerMonth = 30

// intervalUnit has some spellings, and a size in exactly one of the three fields.
type intervalUnit struct {
	names string
	size  Interval
}

var intervalUnits = []intervalUnit{
	{"microsecond microseconds us usec usecs", Interval{Micros: 1}},
	{"millisecond milliseconds ms msec msecs", Interval{Micros: 1000}},
	{"second seconds s sec secs", Interval{Micros: MicrosPerSecond}},
	{"minute minutes m min mins", Interval{Micros: 60 * MicrosPerSecond}},
	{"hour hours h hr hrs", Interval{Micros: 3600 * MicrosPerSecond}},
	{"day days d", Interval{Days: 1}},
	{"week weeks w", Interval{Days: 7}},
	{"month months mon mons", Interval{Months: 1}},
	{"year years y yr yrs", Interval{Months: 12}},
	{"decade decades", Interval{Months: 120}},
	{"century centuries", Interval{Months: 1200}},
	{"millennium millennia", Interval{Months: 12000}},
}

var (
	intervalToken = regexp.MustCompile(`^([+-]?) ?(?:(\d+):(\d\d?)(?::(\d\d?(?:\.\d*)?))?|(\d+)-(\d|1[01])\b|(\d+\.?\d*|\.\d+) ?([a-z]*))[\s,]*`)
	isoInterval   = regexp.MustCompile(`^p(?:([-\d.]+)y)?(?:([-\d.]+)m)?(?:([-\d.]+)w)?(?:([-\d.]+)d)?(?:t(?:([-\d.]+)h)?(?:([-\d.]+)m)?(?:([-\d.]+)s)?)?$`)
)

// intervalSum adds quantities, and notes a mistake instead of stopping.
type intervalSum struct {
	months, days        int64
	micros              big.Int
	used                []Interval
	malformed, overflow bool
}

// add spills a fraction into the next smaller field, as PostgreSQL does; a fraction of a year rounds to months.
func (s *intervalSum) add(sign, number, unit string) {
	at := slices.IndexFunc(intervalUnits, func(u intervalUnit) bool { return slices.Contains(strings.Fields(u.names), unit) })
	quantity, err := strconv.ParseFloat(sign+number, 64)
	if at < 0 || err != nil || slices.Contains(s.used, intervalUnits[at].size) {
		s.malformed = true
		return
	}
	size := intervalUnits[at].size
	s.used = append(s.used, size)
	// The whole part is read apart, because a float cannot hold every count of microseconds.
	digits, decimals, _ := strings.Cut(strings.TrimLeft(sign+number, "+-"), ".")
	whole, err := strconv.ParseInt("0"+digits, 10, 64)
	fraction, _ := strconv.ParseFloat("0."+decimals, 64)
	if err != nil || size.Micros == 0 && whole > -math.MinInt32 {
		s.overflow = true
		return
	} else if quantity < 0 {
		whole, fraction = -whole, -fraction
	}
	s.months, s.days = s.months+whole*int64(size.Months), s.days+whole*int64(size.Days)
	s.micros.Add(&s.micros, new(big.Int).Mul(big.NewInt(whole), big.NewInt(size.Micros)))
	days := fraction * float64(size.Days)
	if size.Months > 1 {
		s.months += int64(math.RoundToEven(fraction * float64(size.Months)))
	} else if size.Months == 1 {
		days = fraction * daysPerMonth
	}
	wholeDays, partDay := math.Modf(days)
	s.days += int64(wholeDays)
	s.micros.Add(&s.micros, big.NewInt(int64(math.RoundToEven(partDay*MicrosPerDay+fraction*float64(size.Micros)))))
}

func (s *intervalSum) addWords(text string) {
	for s.malformed = text == ""; text != "" && !s.malformed; {
		match := intervalToken.FindStringSubmatch(text)
		if match == nil {
			s.malformed = true
			return
		}
		switch text = text[len(match[0]):]; {
		case match[2] != "":
			minutes, _ := strconv.Atoi(match[3])
			seconds, _ := strconv.ParseFloat(match[4], 64)
			s.overflow = s.overflow || minutes > 59 || seconds >= 61
			s.add(match[1], match[2], "h")
			s.add(match[1], match[3], "m")
			s.add(match[1], cmp.Or(match[4], "0"), "s")
		case match[5] != "":
			s.add(match[1], match[5], "y")
			s.add(match[1], match[6], "mon")
		case text == "":
			s.add(match[1], match[7], cmp.Or(match[8], "s"))
		case strings.Contains(strings.Fields(text)[0], ":"):
			s.add(match[1], match[7], cmp.Or(match[8], "d"))
		default:
			s.add(match[1], match[7], match[8])
		}
	}
}

func parseInterval(text string, _ *Env) (Value, error) {
	var sum intervalSum
	words, isPast := strings.CutSuffix(strings.TrimLeft(strings.ToLower(strings.Join(strings.Fields(text), " ")), "@ "), " ago")
	if strings.TrimLeft(words, "+-") == "infinity" {
		return Null, sqlerr.Unsupported("infinite intervals are not supported")
	}
	if match := isoInterval.FindStringSubmatch(words); match != nil && len(words) > 1 {
		for i, unit := range []string{"y", "mon", "w", "d", "h", "m", "s"} {
			if match[1+i] != "" {
				sum.add("", match[1+i], unit)
			}
		}
	} else {
		sum.addWords(words)
	}
	if isPast {
		sum.months, sum.days = -sum.months, -sum.days
		sum.micros.Neg(&sum.micros)
	}
	if sum.malformed {
		return Null, sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid input syntax for type interval: %s", quoted(text))
	} else if v, err := IntervalValue(sum.months, sum.days, sum.micros.Int64()); err == nil && !sum.overflow && sum.micros.IsInt64() {
		return v, nil
	}
	return Null, sqlerr.New(sqlerr.IntervalFieldOverflow, "interval field value out of range: %s", quoted(text))
}

// IntervalValue checks the range of an interval's fields.
func IntervalValue(months, days, micros int64) (Value, error) {
	if months != int64(int32(months)) || days != int64(int32(days)) {
		return Null, sqlerr.New(sqlerr.DatetimeFieldOverflow, "interval out of range")
	}
	return Value{Ref: Interval{Months: int32(months), Days: int32(days), Micros: micros}}, nil
}

func formatInterval(dst []byte, v Value, _ *Env) []byte {
	interval, start, afterNegative := v.Interval(), len(dst), false
	begin := func(n int64) {
		if len(dst) > start {
			dst = append(dst, ' ')
		}
		if afterNegative && n > 0 {
			dst = append(dst, '+')
		}
		afterNegative = n < 0
	}
	for i, n := range []int32{interval.Months / 12, interval.Months % 12, interval.Days} {
		if n != 0 {
			begin(int64(n))
			if dst = fmt.Appendf(dst, "%d %s", n, []string{"year", "mon", "day"}[i]); n != 1 {
				dst = append(dst, 's')
			}
		}
	}
	if interval.Micros == 0 && len(dst) > start {
		return dst
	}
	if begin(interval.Micros); interval.Micros < 0 {
		return appendClock(append(dst, '-'), uint64(-interval.Micros))
	}
	return appendClock(dst, uint64(interval.Micros))
}

// span returns the length for comparisons, in which a month is 30 days.
func (i Interval) span() []int64 {
	days := FloorDiv(i.Micros, MicrosPerDay)
	return []int64{int64(i.Months)*daysPerMonth + int64(i.Days) + days, i.Micros - days*MicrosPerDay}
}

var intervalCodec = codec{
	parse:  parseInterval,
	format: formatInterval,
	receive: func(data []byte) (Value, error) {
		if len(data) != 16 {
			return Null, badBinary("interval")
		}
		micros, _ := receiveInteger("", data[:8], 8)
		days, _ := receiveInteger("", data[8:12], 4)
		months, _ := receiveInteger("", data[12:], 4)
		return IntervalValue(months, days, micros)
	},
	send: func(dst []byte, v Value) []byte {
		interval := v.Interval()
		return appendInteger(appendInteger(appendInteger(dst, interval.Micros, 8), int64(interval.Days), 4), int64(interval.Months), 4)
	},
	compare: func(a, b Value) int { return slices.Compare(a.Interval().span(), b.Interval().span()) },
}
