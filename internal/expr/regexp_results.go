package expr

import (
	"cmp"
	"strings"
	"unicode/utf8"

	"lancegate/internal/pgtypes"
)

// each visits the match that the call asks for, or all of them.
func (c regexpCall) each(withGroups bool, visit func(spans []int) error) error {
	var failure error
	seen := 0
	err := c.re.Each(c.env.Context, c.text, c.from, withGroups, func(spans []int) bool {
		if seen++; c.nth == 0 || seen == c.nth {
			failure = visit(spans)
		}
		return failure == nil && seen != c.nth
	})
	return cmp.Or(err, failure)
}

func (c regexpCall) textOf(spans []int, group int) value {
	if 2*group >= len(spans) || spans[2*group] < 0 {
		return pgtypes.Null
	}
	return value{Text: c.text[spans[2*group]:spans[2*group+1]]}
}

func (c regexpCall) like() (value, error) {
	matches, err := c.re.Matches(c.env.Context, c.text)
	return pgtypes.BoolValue(matches), err
}

func (c regexpCall) count() (count value, err error) {
	c.nth = 0
	err = c.each(false, func([]int) error { count.Int++; return nil })
	return count, err
}

// span returns the offsets of the group asked for, or -1. In a pattern without groups, the first is the whole.
func (c regexpCall) span() (start, end int, err error) {
	start, end = -1, -1
	if c.group == 1 && c.re.Groups() == 0 {
		c.group = 0
	}
	if c.group <= c.re.Groups() {
		err = c.each(c.group > 0, func(spans []int) error { start, end = spans[2*c.group], spans[2*c.group+1]; return nil })
	}
	return start, end, err
}

func (c regexpCall) position() (value, error) {
	at, end, err := c.span()
	if at < 0 {
		return value{}, err
	} else if c.wantsEnd {
		at = end
	}
	return value{Int: int64(utf8.RuneCountInString(c.text[:at]) + 1)}, err
}

func (c regexpCall) substring() (value, error) {
	start, end, err := c.span()
	return c.textOf([]int{start, end}, 0), err
}

func (c regexpCall) firstGroup() (value, error) {
	c.group = 1
	return c.substring()
}

// groups yields an array for each match: its groups or, if there are none, the whole.
func (c regexpCall) groups(yield func(value) error) error {
	return c.each(true, func(spans []int) error {
		items := make([]value, max(c.re.Groups(), 1))
		for i := range items {
			items[i] = c.textOf(spans, i+min(c.re.Groups(), 1))
		}
		array, err := sizedArray(items)
		if err != nil {
			return err
		}
		return yield(array)
	})
}

func (c regexpCall) firstGroups() (value, error) {
	first := pgtypes.Null
	err := c.groups(func(groups value) error { first = groups; return nil })
	return first, err
}

// split ignores an empty match at either end of the text or right after another match.
func (c regexpCall) split(yield func(value) error) error {
	c.nth = 0
	pieceStart, previousEnd := 0, 0
	err := c.each(false, func(spans []int) (err error) {
		if spans[0] < len(c.text) && spans[1] > previousEnd {
			err = yield(value{Text: c.text[pieceStart:spans[0]]})
			pieceStart = spans[1]
		}
		previousEnd = spans[1]
		return err
	})
	if err != nil {
		return err
	}
	return yield(value{Text: c.text[pieceStart:]})
}

func (c regexpCall) replace() (value, error) {
	var out boundedText
	copied := 0
	err := c.each(strings.Contains(c.replacement, `\`), func(spans []int) error {
		out.write(c.text[copied:spans[0]])
		copied = spans[1]
		c.writeReplacement(&out, spans)
		return cmp.Or(out.err, c.env.Context.Err())
	})
	if err != nil {
		return pgtypes.Null, err
	}
	out.write(c.text[copied:])
	return out.result()
}

func (c regexpCall) writeReplacement(out *boundedText, spans []int) {
	for rest := c.replacement; rest != ""; {
		plain, escaped, found := strings.Cut(rest, `\`)
		out.write(plain)
		switch rest = escaped; {
		case !found:
		case strings.HasPrefix(rest, `\`):
			out.write(`\`)
			rest = rest[1:]
		case strings.HasPrefix(rest, "&"):
			out.write(c.textOf(spans, 0).Text)
			rest = rest[1:]
		case rest != "" && '1' <= rest[0] && rest[0] <= '9':
			out.write(c.textOf(spans, int(rest[0]-'0')).Text)
			rest = rest[1:]
		default:
			out.write(`\`)
		}
	}
}
