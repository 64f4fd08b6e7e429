package filter

import (
	"cmp"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// interval is the keys from lo to hi, both included. For holds alone, hi may be below lo: it then lacks just the keys between them.
type interval struct{ lo, hi int64 }

// side returns -1, 0 or 1 as the value of a key is less than, equal to or greater than a constant.
func (x *number) side(key int64, constant pgtypes.Value) int {
	v, err := x.valueOf(key)
	if err == nil {
		return x.resultType().Info().Comparator()(v, constant)
	}
	// The value is too far from zero for the cast's type, so only an infinity lies beyond it.
	infinite := constant.IsInfinite()
	if isFloat(x.resultType()) {
		constant.Int = floatKey(constant.Float())
		infinite = max(constant.Int, -constant.Int) >= infinityKey
	}
	if infinite {
		return -cmp.Compare(constant.Int, 0)
	}
	return cmp.Compare(key, 0)
}

// intervalsOf returns, in order, the keys that a comparison with a constant keeps. It finds their bounds
// by bisection with the casts and the comparator themselves, and so rounds exactly as they do.
func (x *number) intervalsOf(constant pgtypes.Value, keep outcomes) (kept []interval) {
	next := x.domain.lo
	for side := -1; side <= 1; side++ {
		if x.side(next, constant) != side {
			continue
		}
		last := x.domain.hi
		// An integer is its own key, so two guesses end most searches.
		for lo, guess := next, int64(0); lo < last && side < 1; guess++ {
			middle := last - int64(uint64(last-lo)/2)
			if near := constant.Int + int64(side) + guess; guess < 2 && lo < near && near <= last {
				middle = near
			}
			if x.side(middle, constant) == side {
				lo = middle
			} else {
				last = middle - 1
			}
		}
		if keep[1+side] {
			kept = extend(kept, interval{next, last})
		}
		if last == x.domain.hi {
			break
		}
		next = last + 1
	}
	return kept
}

// extend adds an interval that starts no earlier than the last one.
func extend(intervals []interval, next interval) []interval {
	if last := len(intervals) - 1; last >= 0 && (next.lo <= intervals[last].hi || next.lo-1 == intervals[last].hi) {
		intervals[last].hi = max(intervals[last].hi, next.hi)
		return intervals
	}
	return append(intervals, next)
}

// union returns ascending intervals that neither overlap nor touch.
func union(intervals []interval) (joined []interval) {
	slices.SortFunc(intervals, func(a, b interval) int { return cmp.Compare(a.lo, b.lo) })
	for _, next := range intervals {
		joined = extend(joined, next)
	}
	return joined
}

// intervalsOfList returns, in order, the keys that equal one of some constants, or else none of them.
func (x *number) intervalsOfList(constants []pgtypes.Value, inside bool) (kept []interval) {
	var equal []interval
	for _, constant := range constants {
		equal = append(equal, x.intervalsOf(constant, comparisons["="])...)
	}
	if kept = union(equal); inside {
		return kept
	}
	var gaps []interval
	from := x.domain.lo
	for _, next := range kept {
		if next.lo > from {
			gaps = append(gaps, interval{from, next.lo - 1})
		}
		if from = next.hi + 1; next.hi == x.domain.hi {
			return gaps
		}
	}
	return append(gaps, interval{from, x.domain.hi})
}

// within keeps the rows whose keys lie in one of some ascending intervals.
func (x *number) within(intervals []interval) kernel {
	if len(intervals) == 2 && intervals[0].lo == x.domain.lo && intervals[1].hi == x.domain.hi {
		intervals = []interval{{intervals[1].lo, intervals[0].hi}}
	}
	return func(in *input, rows []int32) ([]int32, bool) {
		if rows = x.present(in, rows); x.hasShortKeys() {
			return keepWithin(rows, x.shortKeys(in), intervals), true
		}
		keys, ok := x.keys(in, rows)
		if !ok {
			return rows, false
		}
		return keepWithin(rows, keys, intervals), true
	}
}

func (i interval) holds(key int64) bool { return uint64(key-i.lo) <= uint64(i.hi-i.lo) }

func keepWithin[K int32 | int64](rows []int32, keys []K, intervals []interval) []int32 {
	n := 0
	if len(intervals) == 1 {
		return keepInterval(rows, keys, intervals[0])
	} else if len(intervals) > 1 {
		for _, row := range rows {
			key, at := int64(keys[row]), 0
			for left := len(intervals); left > 1; left -= left / 2 {
				at += left / 2 & -count(intervals[at+left/2].lo <= key)
			}
			rows[n] = row
			n += count(intervals[at].holds(key))
		}
	}
	return rows[:n]
}

// factor returns what the casts multiply a key by, if numerics are given some number of decimals.
// It is 0 where they do more than multiply.
func (x *number) factor(decimals int32) int64 {
	const maxDigits = 18
	from, to := x.base.Type, x.resultType()
	switch {
	case slices.ContainsFunc(x.casts, func(cast *expr.Node) bool { return isFloat(cast.Type) }) && !isFloat(from),
		from.Is(pgtypes.Date) && to.Is(pgtypes.Timestamptz), decimals-x.decimals() > maxDigits:
		return 0
	case from.Is(pgtypes.Date) && to.Is(pgtypes.Timestamp):
		return pgtypes.MicrosPerDay
	}
	return pgtypes.PowerOfTen(decimals - x.decimals()).Int64()
}

func (x *number) decimals() int32 {
	if t, ok := x.stored.(*arrow.Decimal128Type); ok {
		return t.Scale
	}
	return 0
}

// scaledKeys is keys, multiplied by a factor.
func (x *number) scaledKeys(in *input, rows []int32, factor int64) ([]int64, bool) {
	keys, ok := x.keys(in, rows)
	if !ok || factor == 1 {
		return keys, ok
	}
	scaled := columnar.Alloc[int64](in.scratch, in.Rows)
	return scaled, scale(scaled, keys, rows, factor)
}

func compareNumbers(x, y *number, keep outcomes) kernel {
	if y == nil {
		return nil
	}
	decimals := max(x.decimals(), y.decimals())
	xFactor, yFactor := x.factor(decimals), y.factor(decimals)
	if xFactor == 0 || yFactor == 0 {
		return nil
	}
	bothShort := xFactor == 1 && yFactor == 1 && x.hasShortKeys() && y.hasShortKeys()
	return func(in *input, rows []int32) ([]int32, bool) {
		if rows = y.present(in, x.present(in, rows)); bothShort {
			return keepCompared(rows, x.shortKeys(in), y.shortKeys(in), keep), true
		}
		left, leftOK := x.scaledKeys(in, rows, xFactor)
		right, rightOK := y.scaledKeys(in, rows, yFactor)
		if !leftOK || !rightOK {
			return rows, false
		}
		return keepCompared(rows, left, right, keep), true
	}
}

func keepCompared[K int32 | int64](rows []int32, left, right []K, keep outcomes) []int32 {
	if keep[0] != keep[2] && keep[2] != keep[1] {
		// > is <, and <= is >=, with the sides swapped.
		left, right, keep = right, left, outcomes{keep[2], keep[1], keep[0]}
	}
	n, right, wanted := 0, right[:len(left)], keep[1]
	if keep[0] == keep[2] {
		for _, row := range rows {
			rows[n] = row
			n += count(left[row] == right[row] == wanted)
		}
		return rows[:n]
	}
	for _, row := range rows {
		rows[n] = row
		n += count(left[row] >= right[row] == wanted)
	}
	return rows[:n]
}
