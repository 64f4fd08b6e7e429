package template

import (
	"strings"
)

// calendarMode tells the fields of ISO 8601's week dates from the usual ones; input cannot mix them.
type calendarMode uint8

const (
	gregorian calendarMode = iota + 1
	isoWeeks
)

// timePattern is one of the patterns for dates and times. It has a number or a word.
type timePattern struct {
	// name is in upper case. A word's pattern in a template also gives the word's letter case.
	name   string
	mode   calendarMode
	number func(m *Moment) int64
	// digits is the least number of digits written. A minus sign counts as one of them, unless signIsExtra.
	digits      int
	signIsExtra bool
	word        func(m *Moment, fill bool) string
	// padding is the least length of a word.
	padding int
	// needsDate marks what an interval does not have.
	needsDate bool
}

// timeNode is a pattern with its modifiers, or else literal text.
type timeNode struct {
	*timePattern
	// text is the pattern as it was written, or the literal.
	text     string
	isQuoted bool
	// fill is FM, which drops padding, and translate is TM, which does so for names.
	fill, translate bool
	// ordinal is TH or th.
	ordinal string
}

// Time is a template for dates, times and intervals. It is safe for concurrent use.
type Time struct{ nodes []timeNode }

// timePatternsBySpelling holds each pattern in upper and in lower case, and the names also capitalised.
var timePatternsBySpelling = func() map[string]*timePattern {
	spellings := map[string]*timePattern{}
	for _, pattern := range timePatterns() {
		spellings[pattern.name], spellings[strings.ToLower(pattern.name)] = &pattern, &pattern
	}
	for _, name := range []string{"Month", "Mon", "Day", "Dy"} {
		spellings[name] = spellings[strings.ToUpper(name)]
	}
	return spellings
}()

// cutAny splits off whichever of some prefixes a text has.
func cutAny(text string, prefixes ...string) (prefix, rest string) {
	for _, prefix := range prefixes {
		if rest, found := strings.CutPrefix(text, prefix); found {
			return prefix, rest
		}
	}
	return "", text
}

// NewTime reads a template. What is no pattern is literal text.
func NewTime(template string) (*Time, error) {
	const longestPattern = len("Y,YYY")
	if err := checkLength(template); err != nil {
		return nil, err
	}
	t := new(Time)
	for template != "" {
		var (
			node   timeNode
			prefix string
		)
		if prefix, template = cutAny(template, "FM", "fm", "TM", "tm"); template == "" {
			break
		}
		for length := min(longestPattern, len(template)); length > 0 && node.timePattern == nil; length-- {
			node.text = template[:length]
			node.timePattern = timePatternsBySpelling[node.text]
		}
		if node.timePattern == nil {
			node.text, template, node.isQuoted = cutLiteral(template)
		} else {
			node.fill, node.translate = strings.EqualFold(prefix, "FM"), strings.EqualFold(prefix, "TM")
			if node.ordinal, template = cutAny(template[len(node.text):], "TH", "th", "SP"); node.ordinal == "SP" {
				node.ordinal = "" // PostgreSQL accepts this suffix and ignores it
			}
		}
		if node.text != "" {
			t.nodes = append(t.nodes, node)
		}
	}
	return t, nil
}
