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
	"sync"
	"time"

	"lancegate/internal/pgtypes"
	"lancegate/internal/sqlerr"
)

// parsed holds the settings that change what statements do.
type parsed struct {
	zone       *time.Location
	dayFirst   bool
	searchPath []string
	timeout    time.Duration
	recall     float64
	probes     int
	exactOnly  bool
	quiet      bool
	// Of each pair, the first is the transaction's own and is empty if the default applies.
	isolation, defaultIsolation string
	readOnly, defaultReadOnly   string
}

func (p *parsed) isRepeatable() bool {
	level := cmp.Or(p.isolation, p.defaultIsolation)
	return level == "repeatable read" || level == "serializable"
}

func (p *parsed) isReadOnly() bool { return cmp.Or(p.readOnly, p.defaultReadOnly) == "on" }

// parameter describes one setting.
type parameter struct {
	initial string
	// parse stores a value and returns it as SHOW gives it. Without one, any text is kept and nothing depends on it.
	parse func(into *parsed, value string) (string, error)
	// reported settings are sent to the client whenever they change.
	reported, fixed bool
}

func (p parameter) apply(into *parsed, value string) (string, error) {
	if p.parse == nil {
		return value, nil
	}
	return p.parse(into, value)
}

var isolationLevels = []string{"read committed", "read uncommitted", "repeatable read", "serializable"}

var parameters = sync.OnceValue(func() map[string]parameter {
	all := map[string]parameter{
		"lancegate.recall": {initial: "0.97", parse: parseRecall},
		"lancegate.probes": {initial: "0", parse: integer(0, math.MaxInt32, func(p *parsed, n int) { p.probes = n })},
		"hnsw.ef_search":   {initial: "40", parse: integer(1, 1000, nil)},
		"enable_indexscan": {initial: "on", parse: boolean(func(p *parsed, v string) { p.exactOnly = v == "off" })},

		"TimeZone":          {initial: "UTC", parse: parseZone, reported: true},
		"DateStyle":         {initial: "ISO, MDY", parse: parseDateStyle, reported: true},
		"search_path":       {initial: "public", parse: parseSearchPath, reported: true},
		"statement_timeout": {initial: "0", parse: parseTimeout},
		"application_name":  {reported: true},
		"client_min_messages": {initial: "notice", parse: oneOf(strings.Fields("debug5 debug4 debug3 debug2 debug1 debug log notice warning error"),
			func(p *parsed, v string) { p.quiet = v == "warning" || v == "error" })},

		"default_transaction_isolation":  {initial: "read committed", parse: oneOf(isolationLevels, func(p *parsed, v string) { p.defaultIsolation = v })},
		"transaction_isolation":          {parse: oneOf(append([]string{""}, isolationLevels...), func(p *parsed, v string) { p.isolation = v })},
		"default_transaction_read_only":  {initial: "off", parse: boolean(func(p *parsed, v string) { p.defaultReadOnly = v }), reported: true},
		"transaction_read_only":          {parse: orDefault(boolean, func(p *parsed, v string) { p.readOnly = v })},
		"default_transaction_deferrable": {initial: "off", parse: boolean(nil)},
		"transaction_deferrable":         {parse: orDefault(boolean, func(*parsed, string) {})},

		// Other values of these would change how text is read or written.
		"client_encoding":             {initial: "UTF8", parse: parseEncoding, reported: true},
		"IntervalStyle":               {initial: "postgres", parse: only("postgres"), reported: true},
		"standard_conforming_strings": {initial: "on", parse: only("on", "true"), reported: true},
		"bytea_output":                {initial: "hex", parse: only("hex")},
		"extra_float_digits":          {initial: "1", parse: only("1", "2", "3")},

		"server_version":        {initial: "17.0", reported: true, fixed: true},
		"server_version_num":    {initial: "170000", fixed: true},
		"server_encoding":       {initial: "UTF8", reported: true, fixed: true},
		"integer_datetimes":     {initial: "on", reported: true, fixed: true},
		"in_hot_standby":        {initial: "off", reported: true, fixed: true},
		"is_superuser":          {initial: "off", reported: true, fixed: true},
		"session_authorization": {reported: true, fixed: true},
		"max_identifier_length": {initial: "63", fixed: true},
	}
	// Scripts written for PostgreSQL set these, which tune machinery that is not here.
	for name, initial := range map[string]string{
		"enable_seqscan": "on", "enable_bitmapscan": "on", "jit": "off", "synchronous_commit": "on", "row_security": "on",
		"check_function_bodies": "on", "xmloption": "content", "work_mem": "4MB", "maintenance_work_mem": "64MB",
		"max_parallel_workers": "8", "max_parallel_workers_per_gather": "2", "max_parallel_maintenance_workers": "2",
		"lock_timeout": "0", "default_tablespace": "", "plan_cache_mode": "auto",
	} {
		all[name] = parameter{initial: initial}
	}
	return all
})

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
		into.searchPath = append(into.searchPath, cmp.Or(strings.ReplaceAll(item[1], `""`, `"`), strings.ToLower(item[0])))
	}
	return value, nil
}

func parseTimeout(into *parsed, value string) (string, error) {
	units := []struct {
		name string
		size time.Duration
	}{{"d", 24 * time.Hour}, {"h", time.Hour}, {"min", time.Minute}, {"s", time.Second}, {"ms", time.Millisecond}}
	digits := strings.TrimRight(value, "abcdefghijklmnopqrstuvwxyz ")
	number, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	into.timeout = -1
	for _, unit := range units {
		if milliseconds := math.Round(number * float64(unit.size/time.Millisecond)); unit.name == cmp.Or(strings.TrimSpace(value[len(digits):]), "ms") && milliseconds <= math.MaxInt32 {
			into.timeout = time.Duration(milliseconds) * time.Millisecond
		}
	}
	if err != nil || into.timeout < 0 {
		return "", errors.New("it must be a time in ms, s, min, h or d, of at most 24 days")
	}
	for _, unit := range units {
		if into.timeout > 0 && into.timeout%unit.size == 0 {
			return fmt.Sprintf("%d%s", into.timeout/unit.size, unit.name), nil
		}
	}
	return "0", nil
}
