package regex

import (
	"cmp"
	"slices"
	"sync"
	"unicode"
)

type charRange struct{ first, last rune }

// charSet holds ranges that are sorted and do not touch.
type charSet []charRange

func union(sets ...charSet) charSet {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b charRange) int { return cmp.Compare(a.first, b.first) })
	merged := all[:0]
	for _, r := range all {
		if last := len(merged) - 1; last >= 0 && r.first <= merged[last].last+1 {
			merged[last].last = max(merged[last].last, r.last)
		} else {
			merged = append(merged, r)
		}
	}
	return merged
}

func single(c rune) charSet { return charSet{{c, c}} }

func (s charSet) complement() charSet {
	var others charSet
	next := rune(0)
	for _, r := range s {
		if r.first > next {
			others = append(others, charRange{next, min(r.first-1, unicode.MaxRune)})
		}
		if next = r.last + 1; next > unicode.MaxRune {
			return others
		}
	}
	return append(others, charRange{next, unicode.MaxRune})
}

func (s charSet) without(other charSet) charSet { return union(s.complement(), other).complement() }

func (s charSet) has(c rune) bool {
	for len(s) > 4 && c > unicode.MaxASCII {
		if middle := len(s) / 2; c < s[middle].first {
			s = s[:middle]
		} else {
			s = s[middle:]
		}
	}
	for _, r := range s {
		if c <= r.last {
			return c >= r.first
		}
	}
	return false
}

// inAnyCase returns a range with the upper and lower case of each of its characters.
func (r charRange) inAnyCase() charSet {
	set := charSet{r}
	for _, cased := range unicode.CaseRanges {
		for c := max(r.first, rune(cased.Lo)); c <= min(r.last, rune(cased.Hi)); c++ {
			lower, upper := unicode.ToLower(c), unicode.ToUpper(c)
			set = append(set, charRange{lower, lower}, charRange{upper, upper})
		}
	}
	return union(set)
}

func fromTables(tables ...*unicode.RangeTable) charSet {
	var set charSet
	add := func(first, last, stride rune) {
		if stride == 1 {
			set = append(set, charRange{first, last})
			return
		}
		for c := first; c <= last; c += stride {
			set = append(set, charRange{c, c})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(set)
}

// classes holds the named classes as PostgreSQL's collation pg_c_utf8 defines them.
var classes = sync.OnceValue(func() map[string]charSet {
	digit := charSet{{'0', '9'}}
	lower, upper := fromTables(unicode.Ll, unicode.Other_Lowercase), fromTables(unicode.Lu, unicode.Other_Uppercase)
	alpha := union(lower, upper, fromTables(unicode.L, unicode.Nl, unicode.Other_Alphabetic))
	space := fromTables(unicode.White_Space)
	graph := fromTables(unicode.L, unicode.M, unicode.N, unicode.P, unicode.S, unicode.Cf, unicode.Co)
	return map[string]charSet{
		"alpha": alpha, "lower": lower, "upper": upper, "digit": digit, "space": space, "graph": graph,
		"alnum":  union(alpha, digit),
		"word":   union(alpha, digit, single('_')),
		"xdigit": {{'0', '9'}, {'A', 'F'}, {'a', 'f'}},
		"ascii":  {{0, unicode.MaxASCII}},
		"blank":  {{'\t', '\t'}, {' ', ' '}},
		"cntrl":  fromTables(unicode.Cc),
		"print":  union(graph, fromTables(unicode.Zs)),
		"punct":  fromTables(unicode.P, unicode.S).without(alpha),
	}
})
