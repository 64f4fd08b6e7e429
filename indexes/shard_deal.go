package indexes

import (
	"slices"

	"lancegate/lancefmt/file"
)

// Shard is one of some equal parts of a table. Number counts from 1.
type Shard struct {
	Number, Of int
}

// ShardScheme must change whenever a release would put any row into another shard than an earlier one does.
const ShardScheme = 1

// pile is a segment, or a range of rows, that is to be dealt out.
type pile struct {
	// id stays the same in later versions.
	id   uint32
	rows int
}

const (
	// A pile is large if the largest has at most largeRatio times its rows.
	largeRatio = 4
	// A cut moves by up to one in snapShare of a shard's rows if that keeps a pile whole.
	snapShare = 16
)

// deal returns the shard's rows of each pile. Over all shards, each row is dealt once.
//
// The large piles lie end to end and are cut into equal runs, so a shard visits few of them. Each smaller one is
// dealt out alone, so the piles that writes add move no other cut, and leave the gateways' caches as they are.
func (s Shard) deal(piles []pile) []file.Range {
	largest := 0
	for _, p := range piles {
		largest = max(largest, p.rows)
	}
	isLarge := func(p pile) bool { return p.rows > 0 && p.rows*largeRatio >= largest }
	ends := []int{0}
	for _, p := range piles {
		if isLarge(p) {
			ends = append(ends, ends[len(ends)-1]+p.rows)
		}
	}
	run, dealt := s.runOf(ends), make([]file.Range, len(piles))
	for i, p := range piles {
		switch {
		case isLarge(p):
			dealt[i] = file.Range{Start: min(max(run.Start-ends[0], 0), p.rows), End: min(max(run.End-ends[0], 0), p.rows)}
			ends = ends[1:]
		case p.rows >= tinyRows:
			dealt[i] = s.runOf([]int{0, p.rows})
		case int(p.id%uint32(s.Of)) == s.Number-1:
			dealt[i].End = p.rows
		}
	}
	return dealt
}

// runOf takes 0 and then the ends of piles that lie in a row.
func (s Shard) runOf(ends []int) file.Range {
	total := ends[len(ends)-1]
	cutAfter := func(shards int) int {
		cut, slack := total*shards/s.Of, total/s.Of/snapShare
		if at, _ := slices.BinarySearch(ends, cut-slack); ends[at] <= cut+slack && shards < s.Of {
			return ends[at]
		}
		return cut
	}
	return file.Range{Start: cutAfter(s.Number - 1), End: cutAfter(s.Number)}
}
