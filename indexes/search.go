package indexes

import (
	"context"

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
	// Select filters on the carried fields in Tested: it returns those of some rows that pass, in the arena.
	// It may be nil, and may be called concurrently. Nil rows means all.
	Select func(arena *columnar.Arena, batch columnar.Batch, rows []int32) ([]int32, error)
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
		if s.close(); err != nil {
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
	// arena holds the selections of rows. It is nil until one is needed.
	arena *columnar.Arena
	// tested is the columns of the latest part that the filter saw.
	tested []arrow.Array
}

// fork returns a searcher for another goroutine, or for a trial run. It must be closed.
func (s *searcher) fork() searcher {
	other := *s
	other.reader, other.work, other.top, other.arena, other.tested = segment.Reader{Segment: s.Segment}, Work{}, s.top.Empty(), nil, nil
	return other
}

func (s *searcher) close() {
	if s.reader.Close(); s.arena != nil {
		s.arena.Return()
	}
}

func (s *searcher) scratch() *columnar.Arena {
	if s.arena == nil {
		s.arena = columnar.BorrowArena()
	}
	return s.arena
}

// forgetSelections ends the life of all that usableRows has returned.
func (s *searcher) forgetSelections() {
	if s.arena != nil {
		s.arena.Reset()
	}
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
	w := walk{searcher: s, model: model, probe: probe, plan: plan{effort: effort}}
	return true, w.run(ctx)
}

// offer scores a row of a part, if its entry counts.
func (s *searcher) offer(keys *segment.Keys, part, row int) {
	vector, hit := keys.Vectors.At(row), knn.Hit{Ref: s.ref | uint64(s.Span(part).Start+row)}
	// Most rows end at their distance, which is cheaper than to look up their ids.
	if hit.Null = vector == nil || s.query.Vector == nil; !hit.Null {
		hit.Distance = s.scorer.Distance(vector)
	}
	if s.work.Reranked++; !hit.Null && hit.Distance > s.top.Cutoff() {
		return
	}
	var counts bool
	if hit.Row, counts = s.address(keys.IDs[row]); counts && (s.query.Trial == nil || s.query.Trial.admits(hit.Row)) {
		s.top.Push(hit)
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
	if s.mask != nil {
		return s.maskedRows(s.Span(part), s.Size(part)), nil
	}
	rows, err := s.liveRows(ctx, part)
	if err != nil || s.query.Select == nil {
		return rows, err
	}
	s.tested = s.tested[:0]
	for _, field := range s.query.Tested {
		column, err := s.index.carriedColumn(ctx, &s.reader, field, part)
		if err != nil {
			return nil, err
		}
		s.tested = append(s.tested, column.Array)
	}
	return s.query.Select(s.scratch(), columnar.Batch{Columns: s.tested, Rows: s.Size(part)}, rows)
}

// liveRows returns the rows of a part whose entries count, or nil for all.
func (s *searcher) liveRows(ctx context.Context, part int) ([]int32, error) {
	if s.intact {
		return nil, nil
	}
	stale, err := s.staleRows(ctx, &s.reader, part)
	if len(stale) == 0 || err != nil {
		return nil, err
	}
	rows := columnar.Alloc[int32](s.scratch(), s.Size(part))[:0]
	for row := range int32(s.Size(part)) {
		if len(stale) > 0 && stale[0] == row {
			stale = stale[1:]
		} else {
			rows = append(rows, row)
		}
	}
	return rows, nil
}

// carriedColumn takes the key from where searches keep it, so that the cache holds vectors once.
func (x *Index) carriedColumn(ctx context.Context, reader *segment.Reader, field *file.Field, part int) (*columnar.Source, error) {
	if field.ID != x.key.ID {
		return reader.Column(ctx, field, part)
	}
	keys, err := reader.Keys(ctx, field, part)
	if err != nil {
		return nil, err
	}
	return keys.Column, nil
}
