package indexes

import (
	"context"
	"iter"
	"math/bits"
	"slices"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/store"
	"lancegate/lancefmt/file"
)

// Way is a set of the ways in which a filter was applied.
type Way uint8

// The ways.
const (
	// ScoredMatches is the exact distance of every row that passes.
	ScoredMatches Way = 1 << iota
	// MaskedLists is a probe of lists in which only the rows that pass are candidates.
	MaskedLists
	// TestedCandidates is a probe without the filter, whose candidates are then tested one by one.
	TestedCandidates
)

// Matches is some live rows of one fragment, counted from an address.
type Matches struct {
	First uint64
	Rows  []int32
}

// Trial tests candidates one by one, and is abandoned once too few of them pass. The search's hits are then worthless.
type Trial struct {
	// Passes may be called concurrently.
	Passes func(address uint64) (bool, error)

	// lastPassed is the number of the latest test that passed.
	tested, passed, lastPassed atomic.Int64
	isAbandoned                atomic.Bool
}

// A trial is judged after trialRows, and goes on while one candidate in trialShare passes. It ends at
// maxTrialRows in any case: a test costs as much as filtering a few hundred rows of a column.
const trialRows, trialShare, maxTrialRows = 24, 5, 2048

// maxRejected candidates in a row suggest a filter that goes with distance, whose recall only a mask can keep.
const maxRejected = 16

// IsAbandoned reports false for nil.
func (t *Trial) IsAbandoned() bool { return t != nil && t.isAbandoned.Load() }

// admits leaves an error to be met again by the search that follows.
func (t *Trial) admits(address uint64) bool {
	if t.IsAbandoned() {
		return false
	}
	passes, err := t.Passes(address)
	tested := t.tested.Add(1)
	if passes {
		t.passed.Add(1)
		t.lastPassed.Store(tested)
	}
	if err != nil || tested > maxTrialRows || tested-t.lastPassed.Load() >= maxRejected || tested >= trialRows && t.passed.Load()*trialShare < tested {
		t.isAbandoned.Store(true)
	}
	return passes
}

// expected estimates how many of some rows would pass. For nil, that is all.
func (t *Trial) expected(rows int) int {
	if t == nil {
		return rows
	}
	return int(int64(rows) * (t.passed.Load() + 1) / (t.tested.Load() + 1))
}

// applyFilter chooses the way. It reports true if so few rows pass that it has scored them all.
func (s *searcher) applyFilter(ctx context.Context) (isDone bool, err error) {
	var few []int32
	switch {
	case s.query.Trial != nil:
		s.work.Ways |= TestedCandidates
		return false, nil
	case s.query.Allowed != nil:
		few, err = s.maskAllowed(ctx)
	case s.query.Select != nil:
		few, err = s.sweepCarried(ctx)
	default:
		return false, nil
	}
	if few == nil || err != nil {
		s.work.Ways |= MaskedLists
		return false, err
	}
	s.work.Ways |= ScoredMatches
	return true, s.scoreFew(ctx, few)
}

// fewRows is the most matches that are scored without a probe. One would have to see as many, and so visit every list.
func (s *searcher) fewRows() int {
	// Visiting every list costs about as much as scoring one row in visitShare.
	const visitShare = 24
	limit, e := max(s.Rows/visitShare, minRows), effortFor(s.Segment, s.top.K, s.query)
	if e.exact {
		return limit
	}
	return min(limit, neededRows(max(e.rows, e.usual*s.Rows/max(s.Lists, 1)), 1, 0))
}

// scoreFew takes ascending rows of the segment.
func (s *searcher) scoreFew(ctx context.Context, rows []int32) error {
	// A share of so many elements takes about 0.2 ms, which is worth waking another thread.
	const shareElements = 1 << 19
	shares := len(rows) * s.index.dimension / shareElements
	if shares < 2 {
		return s.scoreInTurn(ctx, rows)
	}
	return s.inParallel(ctx, shares, func(w *searcher, _, i int) error {
		return w.scoreInTurn(ctx, rows[i*len(rows)/shares:(i+1)*len(rows)/shares])
	})
}

func (s *searcher) scoreInTurn(ctx context.Context, rows []int32) error {
	var queue scoringQueue
	for part := 0; len(rows) > 0; part++ {
		span := s.Span(part)
		if int(rows[0]) >= span.End {
			continue
		}
		keys, err := s.reader.Keys(ctx, s.index.key, part)
		if err != nil {
			return err
		}
		for ; len(rows) > 0 && int(rows[0]) < span.End; rows = rows[1:] {
			queue.push(s, keys, part, int(rows[0])-span.Start)
		}
	}
	queue.drain(s)
	return ctx.Err()
}

// A sweep starts with a short stretch, which is all that it costs where many rows pass.
const firstStretch, stretchRows = 2 << 10, 32 << 10

func stretchesOf(total int) iter.Seq[file.Range] {
	return func(yield func(file.Range) bool) {
		for rows := (file.Range{End: min(firstStretch, total)}); rows.Start < total && yield(rows); {
			rows = file.Range{Start: rows.End, End: min(rows.End+stretchRows, total)}
		}
	}
}

// sweepCarried runs the filter over the whole segment and returns the rows that pass, or nil once they promise to be many.
// It takes in deleted rows, so it also gives up if the filter fails.
func (s *searcher) sweepCarried(ctx context.Context) (few []int32, err error) {
	if slices.ContainsFunc(s.query.Tested, func(f *file.Field) bool { return f.ID == s.index.key.ID }) {
		return nil, nil
	}
	few, limit := []int32{}, s.fewRows()
	batch := columnar.Batch{Columns: make([]arrow.Array, len(s.query.Tested))}
	for rows := range stretchesOf(s.Rows) {
		batch.Rows = rows.End - rows.Start
		for i, field := range s.query.Tested {
			if batch.Columns[i], err = s.ColumnOver(ctx, field, rows); err != nil {
				return nil, err
			}
		}
		s.forgetSelections()
		passed, failure := s.query.Select(s.scratch(), batch, nil)
		if count := len(few) + len(passed); failure != nil || count > limit || count > minRows/8 && count*s.Rows/rows.End > 2*limit {
			return nil, ctx.Err()
		}
		for _, row := range passed {
			few = append(few, row+int32(rows.Start))
		}
	}
	return few, nil
}

// maskAllowed sets the mask, and returns its rows if they are few.
func (s *searcher) maskAllowed(ctx context.Context) ([]int32, error) {
	places, err := s.places(ctx)
	if err != nil {
		return nil, err
	}
	// The mask is counted from 1 like places, so that the rows of other segments need no branch.
	mask := make([]uint64, s.Rows/64+1)
	for _, matches := range s.query.Allowed {
		if inFragment := places[uint32(matches.First>>32)]; inFragment != nil {
			inFragment = inFragment[uint32(matches.First):]
			for _, row := range matches.Rows {
				mask[inFragment[row]>>6] |= 1 << (inFragment[row] & 63)
			}
		}
	}
	mask[0] &^= 1
	count := 0
	for _, word := range mask {
		count += bits.OnesCount64(word)
	}
	if s.mask = mask; count > s.fewRows() {
		return nil, nil
	}
	return s.maskedRows(file.Range{End: s.Rows}, count), nil
}

// maskedRows returns the rows of a span that are in the mask, counted from its start. It is never nil.
func (s *searcher) maskedRows(span file.Range, capacity int) []int32 {
	rows := columnar.Alloc[int32](s.scratch(), capacity)[:0]
	for at, end := span.Start+1, span.End+1; at < end; at = at | 63 + 1 {
		for word := s.mask[at>>6] >> (at & 63); word != 0; word &= word - 1 {
			if place := at + bits.TrailingZeros64(word); place < end {
				rows = append(rows, int32(place-1-span.Start))
			}
		}
	}
	return rows
}

// places gives, by fragment and offset, each table row's place in the segment. It counts from 1, and 0 is none.
func (s *searcher) places(ctx context.Context) (map[uint32][]uint32, error) {
	snapshot := s.index.snapshot
	key := store.CacheKey{Object: snapshot.Identity, Kind: "places " + s.index.share.label() + s.index.Name, Part: [3]int{int(s.ref >> refRowBits), int(s.Metric)}}
	return store.Cached(snapshot.Table.Cache, key, func() (map[uint32][]uint32, int, error) {
		places, size := map[uint32][]uint32{}, 0
		for _, run := range s.runs {
			if id := uint32(run.address >> 32); places[id] == nil {
				places[id] = make([]uint32, snapshot.Fragment(id).Rows)
				size += 4 * len(places[id])
			}
		}
		err := s.eachCounted(ctx, func(row int, address uint64) { places[uint32(address>>32)][uint32(address)] = uint32(row + 1) })
		return places, size, err
	})
}
