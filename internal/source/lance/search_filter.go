package lance

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync/atomic"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/internal/parallel"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/pushdown"
)

// searchIndexed offers the indexed rows that pass the filter. The index evaluates one on carried columns. Any other is
// first tried on the candidates alone; where too few pass, or a scalar index serves, it runs over the table instead.
func (x *indexSearch) searchIndexed(ctx context.Context, narrowed *Source, top *knn.TopK) (work indexes.Work, _ error) {
	predicate := x.request.Predicate()
	if predicate == nil {
		return x.index.Search(ctx, &x.query, top)
	}
	query := x.query
	if x.carriesFilter() {
		query.Select, query.Tested = predicate.Select, x.source.fields(predicate.Columns)
		return x.index.Search(ctx, &query, top)
	}
	splits, err := narrowed.Splits(ctx, predicate.Columns)
	if err != nil {
		return work, err
	}
	if x.isWorthATrial() {
		query.Trial = trialOver(ctx, splits, predicate)
		found := top.Empty()
		if work, err = x.index.Search(ctx, &query, found); err != nil || !query.Trial.IsAbandoned() {
			top.Merge(found)
			return work, err
		}
	}
	query.Trial, query.Allowed = nil, make([]indexes.Matches, len(splits))
	if err := parallel.For(ctx, len(splits), func(_, i int) (err error) {
		query.Allowed[i].First, _ = splits[i].Span()
		query.Allowed[i].Rows, err = pushdown.Matching(ctx, splits[i], predicate)
		return err
	}); err != nil {
		return work, err
	}
	return x.index.Search(ctx, &query, top)
}

func (x *indexSearch) carriesFilter() bool {
	return !slices.ContainsFunc(x.source.fields(expr.Columns(nil, x.request.Filter)), func(f *file.Field) bool { return !x.index.Carries(f) })
}

// isWorthATrial is false for searches with many candidates.
func (x *indexSearch) isWorthATrial() bool {
	const maxLimit = 256
	return x.lookup == nil && x.source.candidates == nil && x.request.Limit <= maxLimit && (x.query.Recall < 1 || x.query.Probes > 0) && !x.request.Filter.IsVolatile()
}

// trialOver takes the splits of all rows. It reads only those that candidates lie in.
func trialOver(ctx context.Context, splits []pushdown.Split, predicate *pushdown.Predicate) *indexes.Trial {
	firstOf := func(split pushdown.Split) uint64 { first, _ := split.Span(); return first }
	splits = slices.SortedFunc(slices.Values(splits), func(a, b pushdown.Split) int { return cmp.Compare(firstOf(a), firstOf(b)) })
	batches := make([]atomic.Pointer[columnar.Batch], len(splits))
	return &indexes.Trial{Passes: func(address uint64) (bool, error) {
		at := sort.Search(len(splits), func(i int) bool { return firstOf(splits[i]) > address }) - 1
		if batches[at].Load() == nil {
			batch, err := splits[at].Read(ctx, predicate.Columns, true)
			if err != nil {
				return false, err
			}
			batches[at].Store(&batch)
		}
		passed, err := predicate.Select(nil, *batches[at].Load(), []int32{int32(address - firstOf(splits[at]))})
		return len(passed) > 0, err
	}}
}

// noteWays records for EXPLAIN how a filter was applied.
func noteWays(stats *pushdown.Stats, ways indexes.Way) {
	for way, counter := range map[indexes.Way]*atomic.Int64{
		indexes.ScoredMatches: &stats.MatchesScored, indexes.MaskedLists: &stats.ListsMasked, indexes.TestedCandidates: &stats.CandidatesTested,
	} {
		if ways&way != 0 {
			counter.Add(1)
		}
	}
}

// searchExactly scores the rows that a lookup, which may be nil, leaves.
func (s *Source) searchExactly(ctx context.Context, request *pushdown.Request, l *lookup) (pushdown.Stream, error) {
	narrowed, err := s.narrowed(ctx, l)
	if err != nil {
		return nil, err
	}
	return pushdown.ExactSearch(ctx, narrowed, request)
}
