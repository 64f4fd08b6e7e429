package pgtypes

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lancegate/internal/sqlerr"
)

// moment is what the text of a date, time or timestamp says.
type moment struct {
	typeName, text string
	env            *Env

	// special is a whole timestamp given by a word: an infinity, or the instant of "now" or "epoch".
	special *Value
	// numbers holds the date's numeric fields as written; month is set if one was a name.
	numbers []string
	month   int
	isBC    bool

	days     int64
	hasDays  bool
	micros   int64
	hasClock bool
	zone     *time.Location
}

var (
	momentToken = regexp.MustCompile(`^(?:(?P<clock>\d+:\d+(?::\d+(?:\.\d*)?)?)|(?P<date>\d+[-/.]\w+[-/.]\d+|[a-z]+[-/.]\d+[-/.]\d+)|(?P<number>\d+)|` +
		`(?P<offset>[+-] ?\d+(?::\d+){0,2})|(?P<word>[a-z]+/[\w/+-]+|(?:utc|gmt)[+-][\d:]+|[a-z]+))[\s,]*`)
	monthNames = strings.Fields("january february march april may june july august september october november december")
	dayNames   = strings.Fields("sunday monday tuesday wednesday thursday friday saturday")
)

func nameIndex(names []string, word string) int {
	return slices.IndexFunc(names, func(name string) bool {
		return word == name || word == name[:3] || word == "sept" && name == "september"
	})
}

func (m *moment) malformed() error {
	return sqlerr.New(sqlerr.InvalidDatetimeFormat, "invalid input syntax for type %s: %s", m.typeName, quoted(m.text))
}

func (m *moment) overflow() *sqlerr.Error {
	return sqlerr.New(sqlerr.DatetimeFieldOverflow, "date/time field value out of range: %s", quoted(m.text))
}

func parseMoment(typeName, text string, env *Env) (*moment, error) {
	const maxLength = 150 // PostgreSQL's MAXDATELEN and a little more
	m := &moment{typeName: typeName, text: text, env: env}
	rest := strings.ToLower(strings.Trim(text, spaces))
	switch rest {
	case "infinity", "+infinity":
		m.special = &Value{Int: Infinity}
	case "-infinity":
		m.special = &Value{Int: MinusInfinity}
	case "now":
		m.special, m.zone = &Value{Int: env.Now.UnixMicro()}, env.Zone
	case "epoch":
		m.special, m.zone = &Value{}, time.UTC
	}
	if m.special != nil {
		return m, nil
	}
	if len(rest) > maxLength {
		return nil, m.malformed()
	}
	if isISODate(rest) {
		m.numbers, rest = []string{rest[:4], rest[5:7], rest[8:10]}, strings.TrimLeft(rest[10:], " ")
	}
	for rest != "" {
		match := momentToken.FindStringSubmatch(rest)
		if match == nil {
			return nil, m.malformed()
		}
		kind := slices.IndexFunc(match[1:], func(group string) bool { return group != "" })
		if err := []func(string) error{m.addClock, m.addDate, m.addNumber, m.addOffset, m.addWord}[kind](match[1+kind]); err != nil {
			return nil, err
		}
		rest = rest[len(match[0]):]
	}
	return m, m.resolveDate()
}

// isISODate spares the commonest input the regular expression.
func isISODate(text string) bool {
	for i, c := range []byte("0000-00-00") {
		if i >= len(text) || c == '-' && text[i] != c || c == '0' && text[i]-'0' > 9 {
			return false
		}
	}
	return len(text) == 10 || text[10]-'0' > 9
}

func (m *moment) addClock(token string) error {
	if m.hasClock {
		return m.malformed()
	}
	parts := append(strings.Split(token, ":"), "0")
	hours, _ := strconv.ParseFloat(parts[0], 64)
	minutes, _ := strconv.ParseFloat(parts[1], 64)
	whole, fraction, _ := strings.Cut(parts[2], ".")
	seconds, _ := strconv.ParseFloat(whole, 64)
	part, _ := strconv.ParseFloat("0."+fraction, 64)
	micros := (hours*3600+minutes*60+seconds)*MicrosPerSecond + math.RoundToEven(part*MicrosPerSecond)
	if minutes > 59 || seconds > 60 || micros > MicrosPerDay {
		return m.overflow()
	}
	m.micros, m.hasClock = int64(micros), true
	return nil
}

func (m *moment) addDate(token string) error {
	for field := range strings.FieldsFuncSeq(token, func(r rune) bool { return r == '-' || r == '/' || r == '.' }) {
		if month := nameIndex(monthNames, field); month >= 0 && m.month == 0 {
			m.month = month + 1
		} else if strings.Trim(field, "0123456789") == "" {
			m.numbers = append(m.numbers, field)
		} else {
			return m.malformed()
		}
	}
	return nil
}

func (m *moment) addNumber(token string) error {
	switch hasDate := len(m.numbers) == 3 || !strings.HasPrefix(m.typeName, "timestamp") && m.typeName != "date"; {
	case hasDate && len(token) == 6:
		return m.addClock(token[:2] + ":" + token[2:4] + ":" + token[4:])
	case hasDate && len(token) == 4:
		return m.addClock(token[:2] + ":" + token[2:])
	case len(m.numbers) == 0 && m.month == 0 && len(token) == 8:
		m.numbers = []string{token[:4], token[4:6], token[6:]}
	case len(m.numbers) == 0 && m.month == 0 && len(token) == 6:
		year, _ := strconv.Atoi(token[:2])
		m.numbers = []string{strconv.Itoa(fullYear(year)), token[2:4], token[4:]}
	default:
		m.numbers = append(m.numbers, token)
	}
	return nil
}

func (m *moment) addOffset(token string) error {
	parts := strings.Split(strings.TrimSpace(token[1:]), ":")
	if digits := parts[0]; len(parts) == 1 && len(digits) > 2 {
		parts = []string{digits[:len(digits)-2], digits[len(digits)-2:]}
	}
	seconds := 0
	for i, part := range append(parts, "0", "0")[:3] {
		n, err := strconv.Atoi(part)
		if err != nil || n > 59 || i == 0 && n > 15 {
			return sqlerr.New(sqlerr.InvalidTimeZoneDisplacement, "time zone displacement out of range: %s", quoted(m.text))
		}
		seconds = seconds*60 + n
	}
	if token[0] == '-' {
		seconds = -seconds
	}
	return m.setZone(time.FixedZone("", seconds))
}

func (m *moment) setZone(zone *time.Location) error {
	if m.zone != nil {
		return m.malformed()
	}
	m.zone = zone
	return nil
}

func (m *moment) addWord(word string) error {
	const noon = MicrosPerDay / 2
	switch relative := slices.Index([]string{"yesterday", "today", "tomorrow"}, word); {
	case word == "t", word == "ad", word == "at", word == "on", nameIndex(dayNames, word) >= 0:
	case word == "bc":
		m.isBC = true
	case (word == "am" || word == "pm") && m.hasClock:
		if m.micros >= noon+noon/12 {
			return m.overflow()
		}
		if m.micros %= noon; word == "pm" {
			m.micros += noon
		}
	case relative >= 0 && !m.hasDays:
		m.days, m.hasDays = m.today()+int64(relative-1), true
	case abbreviations()[word] != nil:
		return m.setZone(abbreviations()[word])
	case strings.ContainsAny(word, "/+-"):
		zone, err := ZoneNamed(word)
		if err != nil {
			return err
		}
		return m.setZone(zone)
	default:
		return m.addDate(word)
	}
	return nil
}

func (m *moment) today() int64 {
	return FloorDiv(ToWall(Value{Int: m.env.Now.UnixMicro()}, m.env.Zone).Int, MicrosPerDay)
}

// fullYear places a year of two digits from 1970 to 2069.
func fullYear(year int) int { return 1970 + (year+30)%100 }

// resolveDate takes a first field of three or more digits as the year, and otherwise follows the session's date order.
func (m *moment) resolveDate() error {
	fields := m.numbers
	if m.month != 0 && len(fields) == 2 {
		if len(fields[0]) <= 2 {
			fields = []string{fields[1], fields[0]}
		}
		fields = []string{fields[0], strconv.Itoa(m.month), fields[1]}
	} else if m.month == 0 && len(fields) == 0 {
		return nil
	} else if m.month != 0 || len(fields) != 3 {
		return m.malformed()
	} else if len(fields[0]) <= 2 && m.env.DayFirst {
		fields = []string{fields[2], fields[1], fields[0]}
	} else if len(fields[0]) <= 2 {
		fields = []string{fields[2], fields[0], fields[1]}
	}
	if m.hasDays {
		return m.malformed()
	}
	var ymd [3]int
	for i, field := range fields {
		n, err := strconv.ParseInt(field, 10, 32)
		if ymd[i] = int(n); err != nil {
			return m.overflow()
		}
	}
	year, month, day := ymd[0], ymd[1], ymd[2]
	if len(fields[0]) <= 2 && !m.isBC {
		year = fullYear(year)
	}
	if year == 0 {
		return m.overflow()
	} else if m.isBC {
		year = 1 - year
	}
	date := time.Date(year, time.Month(month), day, 0, 0, 0, 0, time.UTC)
	if month < 1 || month > 12 || day < 1 || day > 31 {
		return m.overflow().WithHint(`Perhaps you need a different "datestyle" setting.`)
	} else if date.Day() != day {
		return m.overflow()
	}
	m.days, m.hasDays = date.Unix()/secondsPerDay, true
	return nil
}

// wall returns the timestamp without its zone.
func (m *moment) wall() (Value, error) {
	if m.special != nil {
		return ToWall(*m.special, m.zone), nil
	} else if !m.hasDays {
		return Null, m.malformed()
	}
	return TimestampValue(m.days, m.micros)
}

func parseDate(text string, env *Env) (Value, error) {
	m, err := parseMoment("date", text, env)
	if err != nil {
		return Null, err
	} else if m.hasDays {
		return DateValue(m.days)
	}
	wall, err := m.wall()
	if !wall.IsInfinite() {
		wall.Int = FloorDiv(wall.Int, MicrosPerDay)
	}
	return wall, err
}

func parseTime(text string, env *Env) (Value, error) {
	m, err := parseMoment("time", text, env)
	if err != nil {
		return Null, err
	}
	return m.clock()
}

func (m *moment) clock() (Value, error) {
	switch {
	case m.hasClock:
		return Value{Int: m.micros}, nil
	case m.special != nil && m.special.Int == m.env.Now.UnixMicro():
		return Value{Int: ToWall(*m.special, m.zone).Int % MicrosPerDay}, nil
	}
	return Null, m.malformed()
}

func parseTimestamp(text string, zoned bool, env *Env) (Value, error) {
	typeName := "timestamp"
	if zoned {
		typeName = "timestamp with time zone"
	}
	m, err := parseMoment(typeName, text, env)
	if err != nil {
		return Null, err
	} else if zoned && m.special != nil {
		return *m.special, nil
	}
	if !zoned || !m.hasDays || m.days < minDays-1 || m.days > maxTimestampDays+1 {
		return m.wall()
	}
	// The range applies to the instant, whose day may differ from the one that is written.
	return TimestampValue(0, FromWall(Value{Int: m.days*MicrosPerDay + m.micros}, cmp.Or(m.zone, env.Zone)).Int)
}
