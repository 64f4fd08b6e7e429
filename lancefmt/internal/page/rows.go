package page

import (
	"slices"

	"lancegate/internal/columnar"
)

// Range is the rows [Start, End). Lists of ranges are ascending and do not overlap.
type Range struct {
	Start, End int
}

// Count returns the rows in some ranges.
func Count(ranges []Range) int {
	total := 0
	for _, r := range ranges {
		total += r.End - r.Start
	}
	return total
}

// Scaled returns the ranges of the items of rows that each have size of them.
func Scaled(ranges []Range, size int) []Range {
	items := make([]Range, len(ranges))
	for i, r := range ranges {
		items[i] = Range{Start: r.Start * size, End: r.End * size}
	}
	return items
}

// RangesOf joins ascending rows that are counted from base.
func RangesOf(base int, rows []int32) (ranges []Range) {
	for _, row := range rows {
		if at, last := base+int(row), len(ranges)-1; last >= 0 && ranges[last].End == at {
			ranges[last].End++
		} else {
			ranges = append(ranges, Range{Start: at, End: at + 1})
		}
	}
	return ranges
}

// Rows says which rows to read, and where to put them.
type Rows struct {
	Ranges []Range
	// Picks, unless nil, narrows a single range to some ascending rows, counted from its start.
	Picks []int32
	// Arena, unless nil, may hold the result.
	Arena *columnar.Arena
}

// Count returns the number of rows.
func (r Rows) Count() int { return columnar.Count(r.Picks, Count(r.Ranges)) }

// PicksIn returns the picks that lie in a page, and the row of the page that they are counted from.
func (r Rows) PicksIn(p *Page) (base int, picks []int32) {
	span := r.Ranges[0]
	lo, _ := slices.BinarySearch(r.Picks, int32(max(p.First, span.Start)-span.Start))
	hi, _ := slices.BinarySearch(r.Picks, int32(min(p.First+p.Rows, span.End)-span.Start))
	return span.Start - p.First, r.Picks[lo:hi]
}
