// Package searchrel answers requests to search relations, in which conditions on columns stand for the
// arguments of a search. That is the only form in which postgres_fdw is sure to send one.
package searchrel

import (
	"context"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/internal/columnar"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// Source is the search relation of one column, for one statement. It implements pushdown.Source, for requests without an order.
type Source struct {
	// Table is the source of the table, and Relation the use of it.
	Table    pushdown.Source
	Relation *plan.Relation
	// Recall and Probes are those of pushdown.Nearest.
	Recall float64
	Probes int
	// Versions gives what is searched in place of Table.
	Versions Versions
}

// Definition implements pushdown.Source.
func (s *Source) Definition() *tabledef.Table { return s.Relation.Definition }

// Observe implements pushdown.Source.
func (s *Source) Observe(ctx context.Context, stats *pushdown.Stats) context.Context {
	return s.Table.Observe(ctx, stats)
}

// width is the number of the table's own columns.
func (s *Source) width() int { return len(s.Relation.Definition.Columns) - plan.SearchColumns }

// hopelessRows is what a request that is no search claims to examine, so that a remote planner takes any other way.
const hopelessRows = 1 << 50

// Plan implements pushdown.Source. A request that lacks an argument fails only when it is opened, because
// postgres_fdw asks for the cost of each way to join, and those include one without the join's conditions.
func (s *Source) Plan(ctx context.Context, request *pushdown.Request) (pushdown.Access, error) {
	if s.asksForStamp(request) {
		return s.planStamp(request), nil
	}
	args := s.arguments(request.Filter)
	if refusal := s.check(args); refusal != nil {
		return refusing(refusal), nil
	}
	s, err := s.asOf(ctx, request.Env, args.given[plan.SearchAsOf])
	if err != nil {
		return pushdown.Access{}, err
	}
	search, values, err := s.search(ctx, request, args)
	if err != nil {
		return pushdown.Access{}, err
	}
	access, err := pushdown.Plan(ctx, s.Table, search)
	open := access.Open
	access.TableRows, access.Sifts = min(access.TableRows, int64(search.Limit)), false
	access.Open = func(context.Context) (pushdown.Stream, error) {
		found := &stream{source: s, columns: request.Columns, values: values}
		if values.failure != nil || search.Limit == 0 {
			return found, values.failure
		}
		found.inner = &deferred{open: open}
		return found, nil
	}
	return access, err
}

func refusing(refusal *sqlerr.Error) pushdown.Access {
	return pushdown.Access{
		Method: pushdown.SeqScan, TableRows: 1, ExaminedRows: hopelessRows,
		Details: func() [][2]string { return [][2]string{{"Refused", refusal.Message}} },
		Open:    func(context.Context) (pushdown.Stream, error) { return nil, refusal },
	}
}

// stream puts the arguments beside the rows that the search has found.
type stream struct {
	source  *Source
	columns []int
	values  *values
	// inner is nil if there are no rows. left is the part of its latest batch that has not been passed on.
	inner pushdown.Stream
	left  columnar.Batch
}

// batchRows bounds a batch, since each row may repeat the query.
const batchRows = 256

func (s *stream) Next(ctx context.Context) (_ columnar.Batch, err error) {
	if s.inner == nil {
		return columnar.Batch{}, io.EOF
	} else if s.left.Rows == 0 {
		if s.left, err = s.inner.Next(ctx); err != nil || s.left.Rows == 0 {
			return columnar.Batch{}, err
		}
	}
	found := s.left
	if s.left = (columnar.Batch{}); found.Rows > batchRows {
		found, s.left = found.Slice(0, batchRows), found.Slice(batchRows, found.Rows)
	}
	batch, stored := columnar.Batch{Rows: found.Rows, Columns: make([]arrow.Array, len(s.columns))}, found.Columns
	for i := 0; i < len(s.columns) && err == nil; i++ {
		switch added := s.columns[i] - s.source.width(); {
		case added < 0:
			batch.Columns[i], stored = stored[0], stored[1:]
		case added == plan.SearchDistance:
			batch.Columns[i] = found.Columns[len(found.Columns)-1]
		default:
			batch.Columns[i], err = s.values.nodes[added].Type.Repeat(s.values.nodes[added].Value, found.Rows)
		}
	}
	return batch, err
}

func (s *stream) Close() {
	if s.inner != nil {
		s.inner.Close()
	}
}

// stored returns those of some columns that the table has.
func (s *Source) stored(columns []int) []int {
	return slices.DeleteFunc(slices.Clone(columns), func(column int) bool { return column >= s.width() })
}
