package pgtypes

import (
	"strings"
	"time"

	"lancegate/internal/pgtypes/calendar"
)

type timeKeywordKind uint8

const (
	fillerWord   timeKeywordKind = iota + 1
	monthWord                    // the value is the month
	weekdayWord                  // read and dropped
	meridiemWord                 // the value is the hours to add
	eraWord                      // the value is 1 for BC
	daylightWord                 // DST after a zone
	labelWord                    // says what the next number is; the value is its first letter
	dayWord                      // the value is the days after today
	instantWord                  // the value is the timestamp
	nowWord
	midnightWord
)

type timeKeyword struct {
	kind  timeKeywordKind
	value int64
}

var timeKeywords = func() map[string]timeKeyword {
	words := map[string]timeKeyword{
		"at": {kind: fillerWord}, "on": {kind: fillerWord}, "sept": {monthWord, 9}, "am": {meridiemWord, 0}, "pm": {meridiemWord, 12},
		"ad": {eraWord, 0}, "bc": {eraWord, 1}, "dst": {kind: daylightWord}, "yesterday": {dayWord, -1}, "today": {dayWord, 0}, "tomorrow": {dayWord, 1},
		"epoch": {instantWord, 0}, "infinity": {instantWord, Infinity}, "+infinity": {instantWord, Infinity}, "-infinity": {instantWord, MinusInfinity},
		"now": {kind: nowWord}, "allballs": {kind: midnightWord},
	}
	for label := range strings.FieldsSeq("t j jd julian y m d h mm s dow doy isodow isoyear") {
		words[label] = timeKeyword{labelWord, int64(label[0])}
	}
	for i, name := range calendar.MonthNames {
		name = strings.ToLower(name)
		words[name], words[name[:3]] = timeKeyword{monthWord, int64(i + 1)}, timeKeyword{monthWord, int64(i + 1)}
	}
	for _, name := range append(strings.Fields("tues weds thur thurs"), calendar.DayNames...) {
		name = strings.ToLower(name)
		words[name], words[name[:3]] = timeKeyword{kind: weekdayWord}, timeKeyword{kind: weekdayWord}
	}
	return words
}()

func (m *moment) addWord(word string) {
	if zone := abbreviations()[word]; zone != nil {
		m.setZone(zone)
		return
	}
	switch keyword := timeKeywords[word]; keyword.kind {
	case fillerWord:
	case monthWord:
		m.require(!m.isTimeOnly)
		m.addMonthName(keyword.value)
	case weekdayWord:
		m.require(!m.isTimeOnly)
		m.give(weekdayPart)
	case meridiemWord:
		m.give(meridiemPart)
		m.meridiem = keyword.value
	case eraWord:
		m.give(eraPart)
		m.isBC = keyword.value == 1
	case daylightWord:
		m.give(daylightPart)
	case labelWord:
		m.require(m.label == 0 && (word != "t" || m.isTimeOnly || m.has(dateParts)))
		m.label = byte(keyword.value)
	case 0:
		zone, known := LoadZone(word)
		m.require(known)
		m.setZone(zone)
		m.isZoneNamed = true
	default:
		m.addSpecial(keyword)
	}
}

// addMonthName takes a number that came first, and passed for the month, as the day.
func (m *moment) addMonthName(month int64) {
	if m.given&(monthPart|dayPart) == monthPart && !m.hasMonthName && m.month >= 1 && m.month <= 31 {
		m.day, m.given = m.month, m.given^(monthPart|dayPart)
	}
	m.give(monthPart)
	m.month, m.hasMonthName = month, true
}

// addSpecial adds a word that stands for a day, a time or both.
func (m *moment) addSpecial(keyword timeKeyword) {
	switch now := (Value{Int: m.env.Now.UnixMicro()}); {
	case keyword.kind == midnightWord:
		m.setClock(clockFields{})
		m.setZone(time.UTC)
	case keyword.kind == nowWord:
		wall := ToWall(now, m.env.Zone).Int
		days := FloorDiv(wall, MicrosPerDay)
		if m.setClock(clockAt(wall - days*MicrosPerDay)); !m.isTimeOnly {
			m.setDay(days)
			m.setOffset((wall - now.Int) / MicrosPerSecond)
		}
	case m.isTimeOnly:
		m.require(false)
	case keyword.kind == dayWord:
		m.setDay(m.today() + keyword.value)
	default:
		m.setDay(0)
		m.setClock(clockFields{})
		m.setZone(time.UTC)
		m.infinity = keyword.value
	}
}

func clockAt(micros int64) clockFields {
	return clockFields{micros / MicrosPerHour, micros / MicrosPerMinute % 60, micros / MicrosPerSecond % 60, micros % MicrosPerSecond}
}

func (m *moment) today() int64 {
	return FloorDiv(ToWall(Value{Int: m.env.Now.UnixMicro()}, m.env.Zone).Int, MicrosPerDay)
}
