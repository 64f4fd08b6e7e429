package indexes

import (
	"context"
	"slices"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/parallel"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// A cold search on an object store takes three round trips, each for all segments at once:
//
//  1. the end of auxiliary.idx, while planning
//  2. index.idx, and the tables that say where the rows of auxiliary.idx are
//  3. the codes, vectors and carried columns of the lists that it will probe

// together runs jobs that mostly wait. After a failure, those that have started still finish.
func together(ctx context.Context, n int, job func(i int) error) error {
	const atOnce = 64
	return parallel.Requests(ctx, n, atOnce, func(_ context.Context, i int) error { return job(i) })
}

// openAhead brings the segments of our indexes on a key into the cache.
func openAhead(ctx context.Context, snapshot *table.Snapshot, key *file.Field) {
	_ = together(ctx, len(snapshot.Indexes), func(i int) error {
		entry := snapshot.Indexes[i]
		if _, isOurs := MetricOf(entry); isOurs && entry.Fields[0] == key.ID && entry.Folder != "" {
			_, _ = segment.Open(ctx, snapshot.Table, entry) // whoever needs the segment meets its failure again
		}
		return nil
	})
}

// lookahead fetches the lists of one search before it asks for them. It does nothing while the cache serves the search.
type lookahead struct {
	index *Index
	query *Query
	k     int
	// fetched holds the parts of each segment, or is nil before the first fetch.
	fetched [][]int
}

// lookAhead returns nil for a lake that has no use for it.
func (x *Index) lookAhead(ctx context.Context, query *Query, k int) (segment.Lookahead, error) {
	if !x.isRemote || x.isAdopted || query.Vector == nil {
		return nil, nil
	}
	l := &lookahead{index: x, query: query, k: k}
	if slices.ContainsFunc(x.segments, func(c *coverage) bool { return !c.IsPrepared() }) {
		return l, failure(x.Name, l.start(ctx))
	}
	return l, nil
}

func (l *lookahead) fields() []*file.Field {
	return slices.DeleteFunc(slices.Concat([]*file.Field{l.index.key}, l.query.Tested, l.query.Fetched), func(f *file.Field) bool { return !l.index.Carries(f) })
}

func (l *lookahead) start(ctx context.Context) error {
	l.fetched = make([][]int, len(l.index.segments))
	return together(ctx, len(l.fetched), func(at int) error {
		c := l.index.segments[at]
		if err := together(ctx, 2, func(i int) error {
			if i == 0 {
				return c.Prepare(ctx, l.fields())
			}
			_, err := c.Model(ctx, l.index.dimension)
			return err
		}); err != nil {
			return err
		}
		return l.fetch(ctx, at, nil)
	})
}

// Before implements segment.Lookahead. A search that outruns its plan gets twice as many lists each time.
func (l *lookahead) Before(ctx context.Context, s *segment.Segment, part int) error {
	if l.fetched == nil {
		if err := l.start(ctx); err != nil {
			return err
		}
	}
	at := slices.IndexFunc(l.index.segments, func(c *coverage) bool { return c.Segment == s })
	if slices.Contains(l.fetched[at], part) {
		return nil
	}
	return l.fetch(ctx, at, []int{part})
}

func (l *lookahead) fetch(ctx context.Context, at int, parts []int) error {
	c, query := l.index.segments[at], *l.query
	if l.query.Recall >= 1 {
		query.Recall = seedRecall
	}
	planned := plan{effort: effortFor(c.Segment, l.k, &query)}
	model, err := c.Model(ctx, l.index.dimension)
	if err != nil {
		return err
	}
	probe := model.Probe(query.Vector, planned.sigmas)
	if probe == nil {
		return nil
	}
	defer probe.Release()
	share := 1
	if !c.intact || query.Select != nil || query.Allowed != nil || query.Trial != nil {
		share = 2 // to make up for the rows that will not count
	}
	planned.lists, planned.rows = max(planned.lists, 2*len(l.fetched[at])), max(planned.rows, l.k)
	for rows := 0; ; {
		stop, more := probe.NextList()
		size := c.Size(stop.List)
		if !more || !planned.takes(stop, size) && rows >= share*planned.takenRows {
			break
		}
		parts, rows = append(parts, stop.List), rows+size
	}
	for part := c.Lists; part < c.FirstDistant; part++ {
		parts = append(parts, part)
	}
	l.fetched[at] = parts
	return c.Prefetch(ctx, parts, l.fields(), l.index.key, true)
}

// Before implements segment.Lookahead for the winners' columns, which a search that the cache served has not fetched.
func (o *origins) Before(ctx context.Context, _ *segment.Segment, _ int) error {
	fields := o.ahead
	if o.ahead = nil; fields == nil {
		return nil
	}
	return together(ctx, len(o.readers), func(at int) error {
		var parts []int
		for _, ref := range o.parts {
			if ref.segment == at {
				parts = append(parts, ref.part)
			}
		}
		return o.readers[at].Prefetch(ctx, parts, fields, o.index.key, false)
	})
}
