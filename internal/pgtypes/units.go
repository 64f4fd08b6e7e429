package pgtypes

import "strings"

// Unit is a unit of time, or another field of a date or time.
type Unit uint8

// The units, in order of size up to Millennium. Those from Epoch on serve only extract.
const (
	Microsecond Unit = iota + 1
	Millisecond
	Second
	Minute
	Hour
	Day
	Week
	Month
	Quarter
	Year
	Decade
	Century
	Millennium
	ZoneOffset
	ZoneHour
	ZoneMinute
	Epoch
	DayOfWeek
	ISODayOfWeek
	DayOfYear
	ISOYear
	Julian
)

// unitNameLength is PostgreSQL's TOKMAXLEN: it ignores the rest of a name.
const unitNameLength = 10

var unitsByName = func() map[string]Unit {
	units := map[string]Unit{}
	for unit, names := range map[Unit]string{
		Microsecond: "microsecon us usec usecs usecond useconds",
		Millisecond: "millisecon ms msec msecs msecond mseconds",
		Second:      "second seconds s sec secs",
		Minute:      "minute minutes m min mins",
		Hour:        "hour hours h hr hrs",
		Day:         "day days d",
		Week:        "week weeks w",
		Month:       "month months mon mons",
		Quarter:     "quarter qtr",
		Year:        "year years y yr yrs",
		Decade:      "decade decades dec decs",
		Century:     "century centuries c cent",
		Millennium:  "millennium millennia mil mils",
		ZoneOffset:  "timezone", ZoneHour: "timezone_h", ZoneMinute: "timezone_m", Epoch: "epoch",
		DayOfWeek: "dow", ISODayOfWeek: "isodow", DayOfYear: "doy", ISOYear: "isoyear", Julian: "julian j jd",
	} {
		for name := range strings.FieldsSeq(names) {
			units[name] = unit
		}
	}
	return units
}()

// UnitNamed returns the unit with a name in any letter case, or 0.
func UnitNamed(name string) Unit {
	return unitsByName[strings.ToLower(name[:min(len(name), unitNameLength)])]
}

var unitSizes = [...]Interval{
	Microsecond: {Micros: 1}, Millisecond: {Micros: 1000}, Second: {Micros: MicrosPerSecond}, Minute: {Micros: MicrosPerMinute}, Hour: {Micros: MicrosPerHour},
	Day: {Days: 1}, Week: {Days: 7},
	Month: {Months: 1}, Quarter: {Months: 3}, Year: {Months: 12}, Decade: {Months: 120}, Century: {Months: 1200}, Millennium: {Months: 12000},
}

// Size returns the length of a unit up to Millennium, in exactly one of the three fields.
func (u Unit) Size() Interval { return unitSizes[u] }
