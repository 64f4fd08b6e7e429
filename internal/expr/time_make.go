package expr

import (
	"math"
	"strings"
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/pgtypes/calendar"
	"lancegate/internal/sqlerr"
)

func addTimeConstructors(t table) {
	integer, float, instant := pgtypes.Int4, pgtypes.Float8, pgtypes.Timestamptz
	named := func(name, parameters string, args types, result pgtypes.Type, run body) *Function {
		f := t.function(name, args, result, run)
		f.ArgNames = strings.Fields(parameters)[:len(args)]
		return f
	}
	const timestampFields = "year month mday hour min sec timezone"
	six := types{integer, integer, integer, integer, integer, float}
	named("make_date", "year month day", six[:3], pgtypes.Date, func(_ *Env, args []value) (value, error) { return makeDate(args) })
	named("make_time", "hour min sec", six[3:], pgtypes.Time, func(_ *Env, args []value) (value, error) { return makeTime(args) })
	named("make_timestamp", timestampFields, six, pgtypes.Timestamp, func(_ *Env, args []value) (value, error) { return makeTimestamp(args, time.UTC) })
	named("make_timestamptz", timestampFields, six, instant, func(env *Env, args []value) (value, error) { return makeTimestamp(args, env.Zone) })
	named("make_timestamptz", timestampFields, append(six[:6:6], pgtypes.Text), instant, func(_ *Env, args []value) (value, error) {
		zone, err := pgtypes.ZoneOrOffset(args[6].Text)
		if err != nil {
			return pgtypes.Null, err
		}
		return makeTimestamp(args, zone)
	})
	named("make_interval", "years months weeks days hours mins secs", append(types{integer}, six...), pgtypes.IntervalType, makeInterval).Defaults = make([]value, 7)
	t.function("to_timestamp", types{float}, instant, unary(timestampOfEpoch))
}

func makeDate(args []value) (value, error) {
	year, month, day := args[0].Int, args[1].Int, args[2].Int
	if year < 0 {
		year++
	}
	if args[0].Int == 0 || !calendar.IsDate(year, month, day) {
		return pgtypes.Null, errTimeOverflow("date field value out of range: %d-%02d-%02d", args[0].Int, month, day)
	}
	return pgtypes.DateValue(calendar.Days(year, month, day))
}

func makeTime(args []value) (value, error) {
	hour, minute, micros := args[0].Int, args[1].Int, math.RoundToEven(args[2].Float()*microsPerSecond)
	if hour >= 0 && minute >= 0 && minute < 60 && micros >= 0 && micros <= microsPerMinute {
		if clock := min(hour, 25)*microsPerHour + minute*microsPerMinute + int64(micros); clock <= microsPerDay {
			return value{Int: clock}, nil
		}
	}
	return pgtypes.Null, errTimeOverflow("time field value out of range: %d:%02d:%02g", hour, minute, args[2].Float())
}

func makeTimestamp(args []value, zone *time.Location) (value, error) {
	date, err := makeDate(args)
	if err != nil {
		return date, err
	}
	clock, err := makeTime(args[3:])
	if err != nil {
		return clock, err
	}
	wall, err := timestampOn(date, clock.Int)
	if err != nil {
		return wall, err
	}
	return checkTimestamp(pgtypes.FromWall(wall, zone))
}

func makeInterval(_ *Env, args []value) (value, error) {
	seconds := args[6].Float()
	fraction := math.RoundToEven(seconds * microsPerSecond)
	if math.IsInf(fraction, 0) && !isInf(args[6]) {
		return floatOf(pgtypes.Float8, fraction, false, true)
	}
	var micros pgtypes.Checked
	micros.Add(args[4].Int, microsPerHour)
	micros.Add(args[5].Int, microsPerMinute)
	if micros.Add(int64(fraction), 1); micros.Overflow || !(fraction >= -0x1p63 && fraction < 0x1p63) {
		return pgtypes.Null, pgtypes.ErrIntervalRange()
	}
	return pgtypes.IntervalValue(12*args[0].Int+args[1].Int, 7*args[2].Int+args[3].Int, micros.Sum)
}

// timestampOfEpoch rounds the distance from the year 2000, as PostgreSQL does.
func timestampOfEpoch(seconds value) (value, error) {
	const daysTo2000 = 10957
	micros := math.RoundToEven((seconds.Float() - daysTo2000*secondsPerDay) * microsPerSecond)
	if isInf(seconds) {
		return infiniteTimestamp(int64(math.Copysign(1, micros))), nil
	} else if !(math.Abs(micros) < 0x1p63) {
		return seconds, sqlerr.New(sqlerr.DatetimeFieldOverflow, "timestamp out of range: \"%g\"", seconds.Float())
	}
	return pgtypes.TimestampValue(daysTo2000, int64(micros))
}
