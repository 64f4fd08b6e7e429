package lance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/internal/expr"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
	"lancegate/pushdown"
)

// planSearch takes the index that leaves the least to read from the table, or else scans.
func (s *Source) planSearch(ctx context.Context, request *pushdown.Request) (pushdown.Access, error) {
	nearest := request.Nearest
	choice, err := s.findIndexes(ctx, nearest.Column, nearest.Metric)
	if err != nil {
		return pushdown.Access{}, err
	}
	var best *indexSearch
	reason := choice.Reason
	for _, index := range choice.Usable {
		search := &indexSearch{source: s, request: request, index: index, query: indexes.Query{Vector: nearest.Query, Recall: nearest.Recall, Probes: nearest.Probes}}
		search.uncarried = slices.DeleteFunc(s.fields(expr.Columns(slices.Clone(request.Columns), request.Filter)), search.takesFromIndex)
		if !index.Serves(&search.query) {
			reason = "the search must be exact, which an index of official Lance does not speed up"
		} else if best == nil || search.burden() < best.burden() {
			best = search
		}
	}
	var l *lookup
	if best == nil || request.Filter != nil && !best.carriesFilter() {
		if l, err = s.planLookup(ctx, request.Filter, request.Env); err != nil {
			return pushdown.Access{}, err
		}
	}
	if best == nil {
		return pushdown.Access{
			Method: pushdown.ExactVectorScan, ExaminedRows: s.rows,
			Details: func() [][2]string { return append(l.details(), [2]string{"Reason", reason}) },
			Export:  func() ([]byte, error) { return s.encodeQuery(request, nil) },
			Open:    func(ctx context.Context) (pushdown.Stream, error) { return s.searchExactly(ctx, request, l) },
		}, nil
	}
	best.lookup = l
	_, _, rows := best.index.Effort(request.Limit, &best.query)
	access := pushdown.Access{
		Method: pushdown.CoveredVectorSearch, Index: best.index.Name, ExaminedRows: int64(rows + best.index.UnindexedRows()),
		Details: best.details, Open: best.open, Sifts: true,
		Export: func() ([]byte, error) { return s.encodeQuery(request, best.index) },
	}
	if len(best.uncarried) > 0 || !best.index.IsOurs() {
		access.Method = pushdown.VectorSearch
	}
	return access, nil
}

type indexSearch struct {
	source    *Source
	request   *pushdown.Request
	index     *indexes.Index
	query     indexes.Query
	uncarried []*file.Field
	// lookup may be nil.
	lookup *lookup
}

// takesFromIndex also holds for the hidden columns, which need no data file either.
func (x *indexSearch) takesFromIndex(field *file.Field) bool {
	return table.IsStamp(field) || x.index.Carries(field) && !slices.ContainsFunc(x.request.Nearest.FromTable, func(column int) bool { return x.source.snapshot.Fields[column] == field })
}

// burden weighs a column fetched for the winners like a thousand rows scored from the table.
func (x *indexSearch) burden() int { return 1000*len(x.uncarried) + x.index.UnindexedRows() }

func (x *indexSearch) details() [][2]string {
	probes, lists, _ := x.index.Effort(x.request.Limit, &x.query)
	goal := fmt.Sprintf("for recall %v", x.query.Recall)
	if x.query.Probes > 0 {
		goal = "as set by lancegate.probes"
	}
	details := [][2]string{{"Probes", fmt.Sprintf("%d of %d lists, %s", probes, lists, goal)}}
	if !x.index.IsOurs() {
		details = append(details, [2]string{"Built By", "official Lance; the vectors of probed lists are read from the table"})
	}
	if len(x.uncarried) > 0 {
		var names []string
		for _, field := range x.uncarried {
			names = append(names, expr.Identifier(field.Name))
		}
		details = append(details, [2]string{"Read From Table", strings.Join(names, ", ")})
	}
	if rows := x.index.UnindexedRows(); rows > 0 {
		details = append(details, [2]string{"Unindexed Rows", fmt.Sprintf("%d, scored from data files", rows)})
	}
	return append(details, x.lookup.details()...)
}

func (x *indexSearch) open(ctx context.Context) (pushdown.Stream, error) {
	s, request, top := x.source, x.request, x.request.NewTopK()
	narrowed, err := s.narrowed(ctx, x.lookup)
	if err != nil {
		return nil, err
	}
	if len(x.index.Unindexed) > 0 {
		splits, err := narrowed.splitsOf(ctx, request.ScoredColumns(), x.index.Unindexed)
		if err != nil {
			return nil, err
		}
		if err := pushdown.ScoreSplits(ctx, s.definition, splits, request, top); err != nil {
			return nil, err
		}
	}
	x.query.Fetched = s.fields(request.Columns)
	work, err := x.searchIndexed(ctx, narrowed, top)
	if err != nil {
		return nil, err
	}
	if stats := request.Stats; stats != nil {
		noteWays(stats, work.Ways)
		stats.ListsProbed.Add(int64(work.Lists))
		stats.RowsEstimated.Add(int64(work.Estimated))
		stats.RowsReranked.Add(int64(work.Reranked))
	}
	return pushdown.Winners(top, func(ctx context.Context, hits []knn.Hit) (columnar.Batch, error) {
		return x.index.Fetch(ctx, x.query.Fetched, x.uncarried, hits)
	}), nil
}
