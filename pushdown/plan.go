package pushdown

import (
	"context"
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lancegate/internal/columnar"
	"lancegate/knn"
)

// Plan is Source.Plan, and also puts an index to use for a radius in the filter, and for an order without a limit.
func Plan(ctx context.Context, source Source, request *Request) (Access, error) {
	if search := request.within(source.Definition()); search != nil {
		access, err := planOrder(ctx, source, search)
		if err != nil || access.Sifts {
			return planRadius(source, request, search, access), err
		}
	}
	return planOrder(ctx, source, request)
}

func planOrder(ctx context.Context, source Source, request *Request) (Access, error) {
	access, err := source.Plan(ctx, request)
	nearest := request.Nearest
	if err != nil || nearest == nil || nearest.ByRow || request.Limit != NoLimit {
		return access, err
	}
	isExact, tableRows := nearest.Recall >= 1 && nearest.Probes == 0, access.TableRows
	switch {
	case isExact && access.Sifts:
		access.explain("Cursor", "complete, in rounds")
	case !isExact && access.IsIndexedSearch():
		access.explain("Cursor", "approximate, in rounds")
	default:
		return access, nil
	}
	access.IsLazy, access.Open = true, func(context.Context) (Stream, error) {
		return &cursor{source: source, request: *request, tableRows: tableRows}, nil
	}
	return access, nil
}

// explain adds a detail.
func (a *Access) explain(label, text string) {
	earlier := a.Details
	a.Details = func() (details [][2]string) {
		if earlier != nil {
			details = earlier()
		}
		return append(details, [2]string{label, text})
	}
}

func open(ctx context.Context, source Source, request *Request) (Stream, error) {
	access, err := source.Plan(ctx, request)
	if err != nil {
		return nil, err
	}
	return access.Open(ctx)
}

// hitAt returns the distance of a row of a search.
func hitAt(batch columnar.Batch, row int) knn.Hit {
	distances := batch.Columns[len(batch.Columns)-1].(*array.Float64)
	return knn.Hit{Distance: distances.Value(row), Null: distances.IsNull(row)}
}

// The first round of a cursor serves the 100 rows that postgres_fdw fetches at once. Growing
// eightfold keeps both the number of rounds and the rows that they repeat small.
const (
	firstRound  = 128
	roundGrowth = 8
)

// cursor answers an order without a limit by searches with growing limits. Each ends on a whole run
// of ties, and the next passes over all that is no farther. So the rows are sorted even where a search is approximate.
type cursor struct {
	source    Source
	request   Request
	tableRows int64

	// round is nil between rounds. It has given so many rows for its limit.
	round       Stream
	rows, limit int
	// passed is the last hit of the earlier rounds, and latest that of all. They are nil until there is one.
	passed, latest *knn.Hit
}

func (c *cursor) Next(ctx context.Context) (columnar.Batch, error) {
	for {
		if c.round == nil {
			if err := c.startRound(ctx); err != nil {
				return columnar.Batch{}, err
			}
		}
		batch, err := c.round.Next(ctx)
		if errors.Is(err, io.EOF) && c.rows >= c.limit {
			c.Close()
			continue
		} else if err != nil {
			return batch, err
		}
		first := 0
		for c.passed != nil && first < batch.Rows && c.request.Nearest.Compare(hitAt(batch, first), *c.passed) <= 0 {
			first++
		}
		if c.rows += batch.Rows; first < batch.Rows {
			c.latest = new(hitAt(batch, batch.Rows-1))
			return batch.Slice(first, batch.Rows), nil
		}
	}
}

func (c *cursor) startRound(ctx context.Context) (err error) {
	if c.limit = max(firstRound, c.rows*roundGrowth); int64(c.limit) > c.tableRows/4 {
		c.limit = NoLimit
	}
	request, nearest := c.request, *c.request.Nearest
	request.Nearest, request.Limit, nearest.WithTies = &nearest, c.limit, true
	c.rows, c.passed = 0, c.latest
	c.round, err = open(ctx, c.source, &request)
	return err
}

func (c *cursor) Close() {
	if c.round != nil {
		c.round.Close()
		c.round = nil
	}
}
