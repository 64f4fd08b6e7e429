package expr

import (
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// addZones adds AT TIME ZONE and AT LOCAL, which the grammar turns into calls of timezone.
func addZones(t table) {
	wall, instant, interval := pgtypes.Timestamp, pgtypes.Timestamptz, pgtypes.IntervalType
	for _, c := range []struct {
		from, to pgtypes.Type
		convert  func(env *Env, v value, zone *time.Location) (value, error)
	}{
		{instant, wall, func(_ *Env, v value, zone *time.Location) (value, error) {
			return checkTimestamp(pgtypes.ToWall(v, zone))
		}},
		{wall, instant, func(_ *Env, v value, zone *time.Location) (value, error) {
			return checkTimestamp(pgtypes.FromWall(v, zone))
		}},
		{pgtypes.Timetz, pgtypes.Timetz, timetzIn},
	} {
		t.function("timezone", types{c.from}, c.to, func(env *Env, args []value) (value, error) { return c.convert(env, args[0], env.Zone) })
		for given, zoneFor := range map[pgtypes.Type]func(value) (*time.Location, error){
			pgtypes.Text: func(name value) (*time.Location, error) { return pgtypes.ZoneNamed(name.Text) },
			interval:     zoneAhead,
		} {
			t.preparedAt(0, "timezone", types{given, c.from}, c.to, func(first value) (body, error) {
				zone, err := zoneFor(first)
				return func(env *Env, args []value) (value, error) {
					if args[1].IsInfinite() {
						return args[1], nil
					} else if err != nil {
						return pgtypes.Null, err
					}
					return c.convert(env, args[1], zone)
				}, nil
			})
		}
	}
	for name, sign := range map[string]int64{"date_add": 1, "date_subtract": -1} {
		t.function(name, types{instant, interval}, instant, func(env *Env, args []value) (value, error) {
			return shift(args[0], args[1].Interval(), sign, env.Zone)
		})
		t.preparedAt(2, name, types{instant, interval, pgtypes.Text}, instant, func(name value) (body, error) {
			zone, err := pgtypes.ZoneNamed(name.Text)
			return binary(func(a, b value) (value, error) { return shift(a, b.Interval(), sign, zone) }), err
		})
	}
}

// zoneAhead returns the zone that is an interval ahead of UTC.
func zoneAhead(by value) (*time.Location, error) {
	interval := by.Interval()
	if interval.Months != 0 || interval.Days != 0 {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "an interval time zone must be finite and must not include months or days")
	} else if max(interval.Micros, -interval.Micros) > microsPerDay {
		return nil, sqlerr.Unsupported("a time zone more than 24 hours from UTC is not supported")
	}
	return time.FixedZone("", int(interval.Micros/microsPerSecond)), nil
}

// timetzIn takes the offset that the zone has now.
func timetzIn(env *Env, v value, zone *time.Location) (value, error) {
	micros, from := v.Timetz()
	to := offsetOf(value{Int: env.Now.UnixMicro()}, zone)
	_, micros = splitDay(micros + (to-from)*microsPerSecond)
	return pgtypes.TimetzValue(micros, to)
}
