package indexes

import (
	"context"
	"math"
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/columnar"
	"lancegate/knn"
	"lancegate/lancefmt/file"
)

// Query is one search.
type Query struct {
	// Vector has the index's dimension, or is nil for a NULL.
	Vector []float32
	// Recall is the target; 1 is exact. Probes, unless 0, overrides it with a number of lists.
	Recall float64
	Probes int
	// Select filters on the carried fields in Tested: it returns those of some rows that pass.
	// It may be nil, and may be called concurrently. Nil rows means all.
	Select func(batch columnar.Batch, rows []int32) ([]int32, error)
	Tested []*file.Field
	// Allowed, unless nil, holds the only rows that pass. Trial, unless nil, tests candidates. At most one filter is set.
	Allowed []Matches
	Trial   *Trial
	// Fetched holds the fields that Fetch will be asked for, so that an object store can send them along.
	Fetched []*file.Field
}

// Work counts what a search did.
type Work struct {
	Lists, Estimated, Reranked int
	Ways                       Way
}

// A hit's Ref holds its segment, counted from 1, above its row in that segment. 0 is a row of the table.
const refRowBits = 48

// Search offers indexed rows to top, with their addresses as Row. Unindexed rows are the caller's to offer.
func (x *Index) Search(ctx context.Context, query *Query, top *knn.TopK) (Work, error) {
	var work Work
	ahead, err := x.lookAhead(ctx, query, top.K)
	if err == nil && x.isAdopted && query.Probes == 0 {
		err = x.calibrateAdopted(ctx)
	}
	if err != nil {
		return work, err
	}
	for i, c := range x.segments {
		s := searcher{
			coverage: c, reader: segment.Reader{Segment: c.Segment, Ahead: ahead}, index: x, query: query, top: top,
			scorer: c.Metric.Scorer(query.Vector), ref: uint64(i+1) << refRowBits, work: work,
		}
		err := s.run(ctx)
		if s.reader.Close(); err != nil {
			return work, failure(x.Name, err)
		}
		work = s.work
	}
	return work, nil
}

// searcher is one goroutine's part of a search of one segment.
type searcher struct {
	*coverage
	reader segment.Reader
	index  *Index
	query  *Query
	top    *knn.TopK
	scorer knn.Scorer
	ref    uint64
	work   Work
	// mask, unless nil, has a bit for each row that counts and is allowed.
	mask []uint64
	// pending holds the lists whose candidates are still to be scored.
	pending []pendingList
}

// pendingList is a list whose candidates are numbered from first.
type pendingList struct {
	list, first int
	keys        *segment.Keys
}

func (s *searcher) run(ctx context.Context) error {
	if isDone, err := s.applyFilter(ctx); isDone || err != nil {
		return err
	}
	isDone, err := s.searchLists(ctx)
	first := s.Lists
	if err != nil || s.query.Trial.IsAbandoned() {
		return err
	} else if !isDone {
		first, s.work.Lists = 0, s.work.Lists+s.Lists
	}
	if err := s.scoreParts(ctx, first, s.FirstDistant); err != nil || !s.top.TakesOddities() {
		return err
	}
	return s.scoreParts(ctx, s.FirstDistant, s.Parts())
}

// searchLists reports false if the codes are of no use, and every row is still to be scored.
func (s *searcher) searchLists(ctx context.Context) (bool, error) {
	effort := effortFor(s.Segment, s.top.K, s.query)
	if s.query.Vector == nil {
		return false, nil
	} else if effort.exact {
		return s.sift(ctx)
	}
	model, err := s.Model(ctx, s.index.dimension)
	if err != nil {
		return false, err
	}
	probe := model.Probe(s.query.Vector, effort.sigmas)
	if probe == nil {
		return false, nil
	}
	defer probe.Release()
	return true, s.probeLists(ctx, model, probe, effort)
}

// candidateRows is how many rows are estimated before their candidates are scored. More lets the
// best come first and so spares exact distances; the first list goes alone to give a cutoff.
const candidateRows = 8192

// probeLists goes on past its share of lists until it has seen as many usable rows as those lists
// hold, and has k of them. So deletions and filters cost time, not recall or rows.
func (s *searcher) probeLists(ctx context.Context, model *knn.Model, probe *knn.Probe, effort effort) error {
	var visited, planned, seen, usable, numbered int
	walk := patience{k: s.top.K}
	hasEnough := func() bool {
		passing := s.query.Trial.expected(usable)
		return visited >= effort.probes && planned >= effort.rows && passing >= max(neededRows(planned, seen, passing), walk.until)
	}
	for !s.query.Trial.IsAbandoned() {
		if hasEnough() {
			if err := s.rerank(ctx, probe); err != nil || !math.IsInf(s.top.Cutoff(), 1) && hasEnough() && walk.isOver(seen, usable, s.top.Cutoff()) {
				return err
			}
		}
		list, more := probe.NextList()
		if !more {
			return s.rerank(ctx, probe)
		}
		size := s.Span(list).End - s.Span(list).Start
		if visited < effort.probes || planned < effort.rows {
			planned += size
		}
		rows, err := s.usableRows(ctx, list)
		if err != nil {
			return err
		}
		visited, seen, usable = visited+1, seen+size, usable+columnar.Count(rows, size)
		walk.note(seen, usable)
		if s.work.Lists++; columnar.Count(rows, size) == 0 {
			continue
		}
		codes, err := s.reader.Codes(ctx, model, list)
		if err != nil {
			return err
		}
		if len(s.pending) == 0 {
			numbered = 0
		}
		probe.Collect(codes, rows, numbered, s.top.Cutoff())
		s.pending, s.work.Estimated = append(s.pending, pendingList{list: list, first: numbered}), s.work.Estimated+size
		if numbered += size; numbered >= candidateRows || usable >= s.top.K && math.IsInf(s.top.Cutoff(), 1) {
			if err := s.rerank(ctx, probe); err != nil {
				return err
			}
		}
	}
	return nil
}

// rerank scores candidates from their original floats, best bound first, until none can enter the top.
func (s *searcher) rerank(ctx context.Context, probe *knn.Probe) error {
	for {
		number, ok := probe.NextCandidate(s.top.Cutoff())
		if !ok || s.query.Trial.IsAbandoned() {
			s.pending = s.pending[:0]
			return ctx.Err()
		}
		from := &s.pending[sort.Search(len(s.pending), func(i int) bool { return s.pending[i].first > number })-1]
		if from.keys == nil {
			var err error
			if from.keys, err = s.reader.Keys(ctx, s.index.key, from.list); err != nil {
				return err
			}
		}
		s.offer(from.keys, from.list, number-from.first)
	}
}

func (s *searcher) offer(keys *segment.Keys, part, row int) {
	if address, counts := s.address(keys.IDs[row]); counts && (s.query.Trial == nil || s.query.Trial.admits(address)) {
		s.work.Reranked++
		s.top.Offer(&s.scorer, keys.Vectors.At(row), address, s.ref|uint64(s.Span(part).Start+row))
	}
}

// scoreParts scores every usable row of parts [first, end), in parallel.
func (s *searcher) scoreParts(ctx context.Context, first, end int) error {
	if first == end {
		return nil
	}
	return s.inParallel(ctx, end-first, func(w *searcher, _, i int) error {
		rows, err := w.usableRows(ctx, first+i)
		if err != nil {
			return err
		}
		return w.scoreRows(ctx, first+i, rows)
	})
}

// usableRows returns the rows of a part that count and pass the filters, or nil for all.
func (s *searcher) usableRows(ctx context.Context, part int) ([]int32, error) {
	var rows []int32
	if span := s.Span(part); s.mask != nil {
		return s.maskedRows(span, span.End-span.Start), nil
	} else if !s.intact {
		ids, err := s.reader.IDs(ctx, part)
		if err != nil {
			return nil, err
		}
		rows = make([]int32, 0, len(ids))
		for row, id := range ids {
			if _, counts := s.address(id); counts {
				rows = append(rows, int32(row))
			}
		}
	}
	if s.query.Select == nil {
		return rows, nil
	}
	batch := columnar.Batch{Columns: make([]arrow.Array, len(s.query.Tested)), Rows: s.Span(part).End - s.Span(part).Start}
	for i, field := range s.query.Tested {
		var err error
		if batch.Columns[i], err = s.index.carriedColumn(ctx, &s.reader, field, part); err != nil {
			return nil, err
		}
	}
	return s.query.Select(batch, rows)
}

// carriedColumn takes the key from where searches keep it, so that the cache holds vectors once.
func (x *Index) carriedColumn(ctx context.Context, reader *segment.Reader, field *file.Field, part int) (arrow.Array, error) {
	if field.ID != x.key.ID {
		return reader.Column(ctx, field, part)
	}
	keys, err := reader.Keys(ctx, field, part)
	if err != nil {
		return nil, err
	}
	return keys.Column, nil
}
