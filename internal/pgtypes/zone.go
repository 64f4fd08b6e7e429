package pgtypes

import (
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that zones work on a machine without their files
	"unicode"
)

// zoneAbbreviations are the commonest of PostgreSQL's, in minutes east of Greenwich.
var zoneAbbreviations = map[string]int{
	"z": 0, "utc": 0, "ut": 0, "gmt": 0, "zulu": 0, "wet": 0, "bst": 60, "cet": 60, "cest": 120, "eet": 120, "eest": 180,
	"msk": 180, "hkt": 480, "sgt": 480, "jst": 540, "kst": 540, "aest": 600, "aedt": 660, "nzst": 720, "nzdt": 780,
	"hst": -600, "akst": -540, "akdt": -480, "pst": -480, "pdt": -420, "mst": -420, "mdt": -360,
	"cst": -360, "cdt": -300, "est": -300, "edt": -240, "ast": -240, "adt": -180,
}

var (
	// posixZone counts hours west of Greenwich, the opposite of an offset in a timestamp.
	posixZone   = regexp.MustCompile(`^(?:[A-Za-z]{3,}|<[^>]+>)?([+-]?)(\d{1,2})(?::(\d\d))?$`)
	loadedZones sync.Map
)

// LoadZone finds a time zone by its IANA name in any common letter case, or as a POSIX offset such as UTC+5.
func LoadZone(name string) (*time.Location, bool) {
	if zone, ok := loadedZones.Load(name); ok {
		return zone.(*time.Location), true
	}
	if parts := posixZone.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[2])
		minutes, _ := strconv.Atoi(parts[3])
		if parts[1] != "-" {
			hours, minutes = -hours, -minutes
		}
		return time.FixedZone(name, hours*3600+minutes*60), hours*hours < 16*16
	}
	previous := '/'
	titled := strings.Map(func(r rune) rune {
		convert := unicode.ToUpper
		if unicode.IsLetter(previous) {
			convert = unicode.ToLower
		}
		previous = r
		return convert(r)
	}, name)
	region, place, _ := strings.Cut(titled, "/")
	for _, spelling := range []string{name, titled, strings.ToUpper(name), region + "/" + strings.ToUpper(place), strings.ToUpper(region) + "/" + place} {
		if zone, err := time.LoadLocation(spelling); err == nil && spelling != "" && spelling != "Local" {
			if spelling == name {
				loadedZones.Store(name, zone)
			}
			return zone, true
		}
	}
	return nil, false
}
