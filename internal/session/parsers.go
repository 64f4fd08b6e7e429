package session

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

type parser = func(into *parsed, value string) (string, error)

func oneOf(choices []string, store func(*parsed, string)) parser {
	return func(into *parsed, value string) (string, error) {
		if value = strings.ToLower(value); !slices.Contains(choices, value) {
			return "", fmt.Errorf("the choices are %s", strings.Trim(strings.Join(choices, ", "), ", "))
		}
		store(into, value)
		return value, nil
	}
}

func only(choices ...string) parser {
	return func(_ *parsed, value string) (string, error) {
		if value = strings.ToLower(value); !slices.Contains(choices, value) {
			return "", sqlerr.Unsupported("only %s is supported", strings.Join(choices, " or "))
		}
		return strings.Replace(value, "true", "on", 1), nil
	}
}

func boolean(store func(*parsed, string)) parser {
	return func(into *parsed, value string) (string, error) {
		v, err := pgtypes.Bool.Info().Parse(value, nil)
		if value = []string{"off", "on"}[v.Int]; err != nil {
			return "", errors.New("it must be a Boolean value")
		} else if store != nil {
			store(into, value)
		}
		return value, nil
	}
}

// orDefault also takes the empty value, by which a transaction's mode defers to its default.
func orDefault(kind func(store func(*parsed, string)) parser, store func(*parsed, string)) parser {
	return func(into *parsed, value string) (string, error) {
		if value != "" {
			return kind(store)(into, value)
		}
		store(into, "")
		return "", nil
	}
}

func integer(least, most int, store func(*parsed, int)) parser {
	return func(into *parsed, value string) (string, error) {
		n, err := strconv.Atoi(strings.TrimSpace(value))
		if err != nil || n < least || n > most {
			return "", fmt.Errorf("it must be an integer from %d to %d", least, most)
		} else if store != nil {
			store(into, n)
		}
		return strconv.Itoa(n), nil
	}
}

func parseRecall(into *parsed, value string) (_ string, err error) {
	if into.recall, err = strconv.ParseFloat(strings.TrimSpace(value), 64); err != nil || !(into.recall > 0 && into.recall <= 1) {
		return "", errors.New("it must be above 0 and at most 1")
	}
	return strconv.FormatFloat(into.recall, 'g', -1, 64), nil
}

func parseEncoding(_ *parsed, value string) (string, error) {
	switch strings.ToUpper(strings.NewReplacer("-", "", "_", "", "'", "").Replace(value)) {
	case "UTF8", "UNICODE":
		return "UTF8", nil
	case "SQLASCII": // which asks for no conversion
		return "SQL_ASCII", nil
	}
	return "", sqlerr.Unsupported("only UTF8 is supported")
}

// parseZone reads a bare number as hours east of Greenwich.
func parseZone(into *parsed, value string) (string, error) {
	if hours, err := strconv.ParseFloat(value, 64); err == nil && math.Abs(hours) < 16 {
		east := time.Unix(0, 0).In(time.FixedZone("", int(hours*3600))).Format("-07:00")
		east = strings.TrimSuffix(east, ":00")
		value = "<" + east + ">" + map[byte]string{'+': "-", '-': "+"}[east[0]] + east[1:]
	}
	zone, known := pgtypes.LoadZone(value)
	if !known {
		return "", errors.New("there is no such time zone")
	}
	into.zone = zone
	return zone.String(), nil
}

func parseTimelineZone(into *parsed, value string) (string, error) {
	var own parsed
	name, err := parseZone(&own, value)
	into.timelineZone = own.zone
	return name, err
}

func parseDateStyle(into *parsed, value string) (string, error) {
	for word := range strings.FieldsFuncSeq(strings.ToLower(value), func(r rune) bool { return r == ',' || r == ' ' }) {
		switch word {
		case "iso":
		case "dmy", "euro", "european":
			into.dayFirst = true
		case "mdy", "us", "noneuro", "noneuropean", "default":
			into.dayFirst = false
		default:
			return "", sqlerr.Unsupported("only ISO output, with MDY or DMY input, is supported")
		}
	}
	return map[bool]string{false: "ISO, MDY", true: "ISO, DMY"}[into.dayFirst], nil
}

var pathItem = regexp.MustCompile(`"((?:[^"]|"")*)"|[^\s,]+`)

func parseSearchPath(into *parsed, value string) (string, error) {
	into.searchPath = nil
	for _, item := range pathItem.FindAllStringSubmatch(value, -1) {
		schema := cmp.Or(strings.ReplaceAll(item[1], `""`, `"`), strings.ToLower(item[0]))
		if schema == "$user" {
			schema = into.user
		}
		into.searchPath = append(into.searchPath, schema)
	}
	return value, nil
}

func plainLocale(_ *parsed, value string) (string, error) {
	if !slices.Contains([]string{"C", "POSIX", "C.UTF-8"}, value) {
		return "", sqlerr.Unsupported("only the C locale is supported")
	}
	return value, nil
}

// ownUserOr takes the session's user, which is the only role, or one of some other words.
func ownUserOr(others ...string) parser {
	return func(into *parsed, value string) (string, error) {
		if value != into.user && !slices.Contains(others, value) {
			return "", fmt.Errorf("role %q does not exist", value)
		}
		return value, nil
	}
}

func timeout(store func(*parsed, time.Duration)) parser {
	return func(into *parsed, value string) (string, error) {
		limit, shown, err := parseTimeout(value)
		store(into, limit)
		return shown, err
	}
}

func parseTimeout(value string) (limit time.Duration, shown string, _ error) {
	units := []struct {
		name string
		size time.Duration
	}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}
	digits := strings.TrimRight(value, "abcdefghijklmnopqrstuvwxyz ")
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	limit = -1
	for _, unit := range units {
		if milliseconds := math.Round(number * float64(unit.size/time.Millisecond)); unit.name == cmp.Or(strings.TrimSpace(value[len(digits):]), "ms") && milliseconds <= math.MaxInt32 {
			limit = time.Duration(milliseconds) * time.Millisecond
		}
	}
	if err != nil || limit < 0 {
		return 0, "", errors.New("it must be a time in ms, s, min, h or d, of at most 24 days")
	}
	for _, unit := range units {
		if limit > 0 && limit%unit.size == 0 {
			return limit, fmt.Sprintf("%d%s", limit/unit.size, unit.name), nil
		}
	}
	return 0, "0", nil
}
