package lance

import (
	"context"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
	"lancegate/pushdown"
)

// stampFields is in the order of plan.Stamps.
var stampFields = []*file.Field{table.CreatedVersion, table.UpdatedVersion, table.UpdatedTime}

func (s *Source) firstStamp() int { return len(s.snapshot.Fields) + plan.StampsOffset }

// stamped is a version of a table with the columns of plan.WithStamps.
type stamped struct {
	source     *Source
	definition *tabledef.Table
	// view makes what answers a request, once the rows that the versions rule out are left out.
	view func(*Source) pushdown.Source
}

func (s *Source) errNoStableIDs(what string) *sqlerr.Error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%s cannot be known, because table %q has no stable row ids", what, s.definition.Name.Table).
		WithHint("Copy it with CREATE TABLE ... AS SELECT, or write it with enable_stable_row_ids.")
}

func (s *Source) stampedAs(view func(*Source) pushdown.Source) (pushdown.Source, error) {
	if !s.snapshot.StableRowIDs() {
		return nil, s.errNoStableIDs("the versions that wrote its rows")
	}
	return &stamped{source: s, definition: plan.WithStamps(s.definition), view: view}, nil
}

// Stamped implements history.Stamper.
func (s *Source) Stamped() (pushdown.Source, error) {
	return s.stampedAs(func(narrowed *Source) pushdown.Source { return narrowed })
}

// Stamped implements history.Stamper.
func (a *Addressed) Stamped() (pushdown.Source, error) {
	return a.stampedAs(func(narrowed *Source) pushdown.Source { return &Addressed{Source: narrowed, definition: a.definition} })
}

// Unstamped returns the table that Stamped has made a source of, and any other source as it is.
func Unstamped(source pushdown.Source) pushdown.Source {
	if s, isStamped := source.(*stamped); isStamped {
		return s.view(s.source)
	}
	return source
}

func (s *stamped) Definition() *tabledef.Table { return s.definition }

func (s *stamped) Observe(ctx context.Context, stats *pushdown.Stats) context.Context {
	return s.source.Observe(ctx, stats)
}

// Plan leaves out the runs of rows whose versions cannot pass the filter. That reads only manifests.
func (s *stamped) Plan(ctx context.Context, request *pushdown.Request) (pushdown.Access, error) {
	narrowed := *s.source
	if slices.ContainsFunc(expr.Columns(nil, request.Filter), func(column int) bool { return column >= s.source.firstStamp() }) {
		candidates, err := s.source.rowsWhere(func(run table.Stamp) (bool, error) { return s.source.mayPass(ctx, request, run) })
		if err != nil {
			return pushdown.Access{}, err
		} else if narrowed.candidates = candidates; s.source.candidates != nil {
			candidates.And(s.source.candidates)
		}
	}
	access, err := s.view(&narrowed).Plan(ctx, request)
	if access.Export = nil; s.source.candidates == nil { // or the view has counted
		access = narrowed.counting(access, request)
	}
	return access, err
}

// rowsWhere returns the addresses in the runs that a test keeps.
func (s *Source) rowsWhere(keeps func(run table.Stamp) (bool, error)) (*roaring64.Bitmap, error) {
	addresses, verdicts := roaring64.New(), map[[2]uint64]bool{}
	for _, fragment := range s.snapshot.Fragments {
		runs, err := fragment.Stamps()
		for i := 0; i < len(runs) && err == nil; i++ {
			versions := [2]uint64{runs[i].Created, runs[i].Updated}
			if _, isKnown := verdicts[versions]; !isKnown {
				verdicts[versions], err = keeps(runs[i])
			}
			if verdicts[versions] {
				addresses.AddRange(table.Address(fragment.ID, runs[i].Start), table.Address(fragment.ID, runs[i].End))
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return addresses, nil
}

func (s *Source) mayPass(ctx context.Context, request *pushdown.Request, run table.Stamp) (_ bool, err error) {
	bounds := []prune.Bounds{prune.Exactly(pgtypes.Value{Int: int64(run.Created)}), prune.Exactly(pgtypes.Value{Int: int64(run.Updated)}), {}}
	passes := func() bool {
		return prune.MayPass(request.Filter, request.Env, func(column int) prune.Bounds {
			if column < s.firstStamp() {
				return prune.Bounds{}
			}
			return bounds[column-s.firstStamp()]
		})
	}
	if !prune.Compares(request.Filter, s.firstStamp()+2) || !passes() {
		return passes(), nil
	}
	written, err := s.snapshot.TimeOf(ctx, run.Updated)
	if err != nil || !written.IsZero() {
		bounds[2] = prune.Exactly(pgtypes.Value{Int: written.UnixMicro()})
		return passes(), err
	}
	// A version that has been cleaned up is older than the next that remains.
	next, err := s.Location.versionAfter(ctx, run.Updated)
	if err == nil {
		written, err = s.snapshot.TimeOf(ctx, next)
	}
	if bounds[2].Max = (&pgtypes.Value{Int: written.UnixMicro()}); err != nil || !written.IsZero() && !passes() {
		return false, err
	}
	return false, sqlerr.New(sqlerr.UndefinedObject, "the time of version %d has been cleaned up; the oldest readable version after it is %d, of %s",
		run.Updated, next, written.UTC().Format(time.RFC3339Nano)).WithHint("Compare _row_last_updated_at_version, or ask only for later times.")
}

// counting tells EXPLAIN how many rows and fragments the source's candidates leave.
func (s *Source) counting(access pushdown.Access, request *pushdown.Request) pushdown.Access {
	if s.candidates == nil {
		return access
	}
	open := access.Open
	access.ExaminedRows = min(access.ExaminedRows, int64(s.candidates.GetCardinality()))
	access.Open = func(ctx context.Context) (pushdown.Stream, error) {
		for i := 0; i < len(s.snapshot.Fragments) && request.Stats != nil; i++ {
			if fragment := s.snapshot.Fragments[i]; s.countCandidates(fragment, file.Range{End: fragment.Rows}) > 0 {
				request.Stats.FragmentsRead.Add(1)
			} else {
				request.Stats.FragmentsSkipped.Add(1)
			}
		}
		return open(ctx)
	}
	return access
}
