// Package calendar is the proleptic Gregorian calendar. A day is a count from 1970-01-01, and the year 0 is 1 BC.
package calendar

// JulianEpoch is the Julian day number of 1970-01-01.
const JulianEpoch = 2440588

const (
	daysPerCycle = 146097 // of 400 years
	// Counting starts on a first of March so long ago that nothing is negative. Leap days then end the years.
	cyclesBefore = 1 << 24
	daysBefore   = 719468 + cyclesBefore*daysPerCycle
)

// MonthNames and DayNames start with January and Sunday.
var (
	MonthNames = []string{"January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December"}
	DayNames   = []string{"Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"}
)

// Date returns the date of a day.
func Date(days int64) (year, month, day int64) {
	quarterDays := 4*uint64(days+daysBefore) + 3
	inCentury := quarterDays%daysPerCycle | 3
	sinceMarch := inCentury % 1461 / 4
	months := (5*sinceMarch + 2) / 153
	year = int64(quarterDays/daysPerCycle*100+inCentury/1461) - 400*cyclesBefore
	day = int64(sinceMarch - (153*months+2)/5 + 1)
	if months >= 10 {
		return year + 1, int64(months) - 9, day
	}
	return year, int64(months) + 3, day
}

// Days is the inverse of Date. A month or day beyond its range carries over.
func Days(year, month, day int64) int64 {
	months := uint64((year+400*cyclesBefore)*12 + month - 3)
	years := months / 12
	return int64(years*365+years/4-years/100+years/400+(153*(months%12)+2)/5) + day - 1 - daysBefore
}

// MonthLength returns the number of days in a month.
func MonthLength(year, month int64) int64 { return Days(year, month+1, 1) - Days(year, month, 1) }

// IsDate reports whether a month has such a day.
func IsDate(year, month, day int64) bool {
	return month >= 1 && month <= 12 && day >= 1 && day <= MonthLength(year, month)
}

// AddMonths moves a day by whole months, to the last day of a month that is too short.
func AddMonths(days, months int64) int64 {
	year, month, day := Date(days)
	return min(Days(year, month+months, day), Days(year, month+months+1, 0))
}

// Weekday is 0 for a Sunday.
func Weekday(days int64) int64 { return (days%7 + 11) % 7 }

// ISOWeekday is 1 for a Monday.
func ISOWeekday(days int64) int64 { return (days%7+10)%7 + 1 }

// Monday returns the first day of a day's week.
func Monday(days int64) int64 { return days - ISOWeekday(days) + 1 }

// YearDay is 1 for the first of January.
func YearDay(days int64) int64 {
	year, _, _ := Date(days)
	return days - Days(year, 1, 0)
}

// ISOWeek returns the week of ISO 8601, which belongs to the year of its Thursday.
func ISOWeek(days int64) (year, week int64) {
	thursday := Monday(days) + 3
	year, _, _ = Date(thursday)
	return year, (thursday-Days(year, 1, 1))/7 + 1
}

// ISOWeekStart is the inverse of ISOWeek.
func ISOWeekStart(year, week int64) int64 { return Monday(Days(year, 1, 4)) + 7*(week-1) }
