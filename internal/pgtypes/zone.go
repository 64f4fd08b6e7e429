package pgtypes

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that zones work on a machine without their files
	"unicode"

	"lancegate/internal/sqlerr"
)

var (
	// posixZone counts hours west of Greenwich, the opposite of an offset in a timestamp.
	posixZone = regexp.MustCompile(`^(?:[A-Za-z]*|<[^>]*>)([+-]?)(\d{1,3})(?::([0-5]?\d)(?::([0-5]?\d))?)?$`)
	// posixRules is the start of a POSIX zone that has daylight saving time.
	posixRules = regexp.MustCompile(`^(?:[A-Za-z]+|<[^>]*>)[+-]?[\d:]+[A-Za-z<]`)
	// loadedZones is keyed by names in lower case, of which there are few.
	loadedZones sync.Map
	// irregularWords restores the letter case of the IANA names that do not simply capitalise each word.
	irregularWords = strings.NewReplacer("_Of_", "_of_", "_Es_", "_es_", "-Au-", "-au-", "Mcmurdo", "McMurdo", "Dumontdurville", "DumontDUrville",
		"Comodrivadavia", "ComodRivadavia", "Knox_In", "Knox_IN", "Denoronha", "DeNoronha", "Easterisland", "EasterIsland", "Bajanorte", "BajaNorte",
		"Bajasur", "BajaSur", "Gb-Eire", "GB-Eire")
)

// LoadZone finds a time zone by its IANA name in any letter case, or as a POSIX offset such as UTC+5.
func LoadZone(name string) (*time.Location, bool) {
	key := strings.ToLower(name)
	if zone, ok := loadedZones.Load(key); ok {
		return zone.(*time.Location), true
	}
	if parts := posixZone.FindStringSubmatch(name); parts != nil {
		seconds := 0
		for _, part := range parts[2:] {
			n, _ := strconv.Atoi(part)
			seconds = 60*seconds + n
		}
		if parts[1] != "-" {
			seconds = -seconds
		}
		return time.FixedZone(strings.ToUpper(name), seconds), max(seconds, -seconds) <= maxOffset
	}
	previous := '/'
	titled := irregularWords.Replace(strings.Map(func(r rune) rune {
		convert := unicode.ToUpper
		if unicode.IsLetter(previous) {
			convert = unicode.ToLower
		}
		previous = r
		return convert(r)
	}, name))
	if titled == "" || titled == "Local" || strings.Contains(name, "//") || strings.Contains(name, ".") {
		return nil, false
	}
	region, place, _ := strings.Cut(titled, "/")
	for _, spelling := range []string{strings.ToUpper(name), titled, region + "/" + strings.ToUpper(place), strings.ToUpper(region) + "/" + place} {
		if zone, err := time.LoadLocation(spelling); err == nil {
			loadedZones.Store(key, zone)
			return zone, true
		}
	}
	return nil, false
}

// ZoneNamed finds the zone that a function's argument names. An abbreviation comes before an IANA name.
func ZoneNamed(name string) (*time.Location, error) {
	if zone := abbreviations()[strings.ToLower(name)]; zone != nil {
		return zone, nil
	} else if zone, known := LoadZone(name); known {
		return zone, nil
	} else if posixZone.MatchString(name) || posixRules.MatchString(name) {
		return nil, sqlerr.Unsupported("the POSIX time zone %s is not supported", quoted(name)).WithHint("Use an IANA name such as Europe/Paris.")
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "time zone %s not recognized", quoted(name))
}

// ZoneOrOffset is ZoneNamed where a number is an offset as in a timestamp, east of Greenwich.
func ZoneOrOffset(name string) (*time.Location, error) {
	var s timeScanner
	if offset := s.offset(name); s.mistake == "" {
		return time.FixedZone("", int(offset)), nil
	} else if s.mistake == sqlerr.InvalidDatetimeFormat && byteAt(name, 0)-'0' > 9 {
		return ZoneNamed(name)
	}
	return nil, sqlerr.New(sqlerr.InvalidParameterValue, "invalid numeric time zone %s", quoted(name))
}

// ZoneAt returns a zone's abbreviation at a finite instant, and its seconds east of Greenwich.
func ZoneAt(instant Value, zone *time.Location) (abbreviation string, offset int64) {
	name, seconds := time.UnixMicro(instant.Int).In(zone).Zone()
	if zone != time.UTC && name == zone.String() {
		// A POSIX zone has its abbreviation before its offset.
		if bracketed, _, found := strings.Cut(name, ">"); found {
			name = bracketed[1:]
		} else {
			name = strings.TrimRight(name, "+-:0123456789")
		}
	}
	return name, int64(seconds)
}
