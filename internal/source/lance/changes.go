package lance

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/lancefmt/table"
	"lancegate/pushdown"
)

// Changes implements history.Versioned.
func (s *Source) Changes(ctx context.Context, period tabledef.Period) (pushdown.Source, error) {
	end, err := s.at(ctx, period.Through)
	if err != nil {
		return nil, err
	} else if end.snapshot.Table.Folder != s.Location.Table.Folder {
		return nil, sqlerr.Unsupported("changes up to a version of a branch are not supported")
	}
	after, err := s.Location.numberOf(ctx, period.After)
	if err == nil && after > end.snapshot.Version() && period.Through.IsOpen() {
		end, err = s.Location.Open(store.Fresh(ctx), "") // the cursor may come from a newer listing
	}
	switch {
	case err != nil:
		return nil, err
	case end == nil:
		return nil, sqlerr.New(sqlerr.UndefinedTable, "the table has been dropped")
	case after > end.snapshot.Version():
		return nil, tabledef.ErrBackwards(after, end.snapshot.Version())
	case after == end.snapshot.Version() || after == 0 && period.OfDeleted:
		return end.confinedTo(roaring64.New()), nil
	case after == 0:
		return end, nil
	}
	commits, err := s.Location.Table.HistoryBetween(store.Fresh(ctx), after, end.snapshot.Version())
	if err != nil {
		return nil, err
	}
	return (&span{end: end, after: after, commits: commits}).changes(ctx, period.OfDeleted)
}

// span is the versions after one, up to and including another.
type span struct {
	end   *Source
	after uint64
	// commits leaves out those that have been cleaned up.
	commits []table.Commit
}

func (p *span) has(operation string) bool {
	return slices.ContainsFunc(p.commits, func(c table.Commit) bool { return c.Operation == operation })
}

func (p *span) changes(ctx context.Context, ofDeleted bool) (pushdown.Source, error) {
	isStable := p.end.snapshot.StableRowIDs()
	var (
		written *roaring64.Bitmap
		err     error
	)
	if isStable && !ofDeleted {
		// A restore brings rows back under their old versions, so only the start can tell which of them are news.
		if written, err = p.end.rowsWhere(func(run table.Stamp) (bool, error) { return run.Updated > p.after, nil }); err != nil || !p.has("restore") {
			return p.end.confinedTo(written), err
		}
	}
	start, err := p.end.at(ctx, tabledef.Point{Cursor: strconv.FormatUint(p.after, 10)})
	if err != nil {
		return nil, err
	}
	if isReplaced := p.has("overwrite") && !p.has("restore"); isReplaced && ofDeleted {
		return start, nil
	} else if isReplaced {
		return p.end, nil
	} else if err := p.checkTraceable(start, ofDeleted); err != nil {
		return nil, err
	} else if ofDeleted {
		return start.without(ctx, p.end, false)
	}
	return p.end.without(ctx, start, isStable)
}

// checkTraceable refuses, where a row's id is its address, the commits after which an address says nothing of a row.
func (p *span) checkTraceable(start *Source, ofDeleted bool) error {
	if p.has("overwrite") && p.has("restore") {
		return sqlerr.Unsupported("changes across both an overwrite and a restore are not supported")
	} else if start.snapshot.StableRowIDs() && p.end.snapshot.StableRowIDs() {
		return nil
	}
	traceable := []string{"append", "delete", "create_index", "reserve_fragments", "project", "merge", "update_config", "update_bases"}
	if !ofDeleted {
		traceable = append(traceable, "update")
	}
	if len(p.commits) < int(p.end.snapshot.Version()-p.after) {
		return p.end.errNoStableIDs("the changes of versions that have been cleaned up")
	}
	for _, commit := range p.commits {
		if !slices.Contains(traceable, commit.Operation) {
			return p.end.errNoStableIDs(fmt.Sprintf("the changes across version %d (%s)", commit.Version, commit.Operation))
		}
	}
	for _, now := range p.end.snapshot.Fragments {
		if then := start.snapshot.Fragment(now.ID); then != nil && !ofDeleted && p.has("update") && then.Fingerprint(p.end.snapshot.Fields) != now.Fingerprint(p.end.snapshot.Fields) {
			return p.end.errNoStableIDs(fmt.Sprintf("which rows of fragment %d were updated in place", now.ID))
		}
	}
	return nil
}

// identified is a run of live rows with consecutive ids that one version wrote.
type identified struct {
	id, address, rows, version uint64
}

// eachLive visits the rows that are not deleted. Without byVersion, their version is given as 0.
func (s *Source) eachLive(ctx context.Context, byVersion bool, visit func(identified)) error {
	for _, fragment := range s.snapshot.Fragments {
		runs, err := fragment.RowIDs()
		if err != nil {
			return err
		}
		stamps := []table.Stamp{{}}
		if stamps[0].End = fragment.Rows; byVersion {
			if stamps, err = fragment.Stamps(); err != nil {
				return err
			}
		}
		deleted, err := fragment.Deleted(ctx)
		if err != nil {
			return err
		}
		for _, run := range runs {
			for row, end := run.Offset, 0; row < run.Offset+run.Rows; row = end {
				for stamps[0].End <= row {
					stamps = stamps[1:]
				}
				if end = min(run.Offset+run.Rows, stamps[0].End); deleted != nil && deleted.Contains(uint32(row)) {
					end = row + 1
					continue
				} else if deleted != nil && deleted.NextValue(uint32(row)) >= 0 {
					end = min(end, int(deleted.NextValue(uint32(row))))
				}
				visit(identified{id: run.ID + uint64(row-run.Offset), address: table.Address(fragment.ID, row), rows: uint64(end - row), version: stamps[0].Updated})
			}
		}
	}
	return ctx.Err()
}

// without returns the rows that another version does not have, or with byVersion does not have from the same write.
func (s *Source) without(ctx context.Context, other *Source, byVersion bool) (pushdown.Source, error) {
	kept, missing := map[uint64]*roaring64.Bitmap{}, roaring64.New()
	if err := other.eachLive(ctx, byVersion, func(run identified) {
		if kept[run.version] == nil {
			kept[run.version] = roaring64.New()
		}
		kept[run.version].AddRange(run.id, run.id+run.rows)
	}); err != nil {
		return nil, err
	}
	err := s.eachLive(ctx, byVersion, func(run identified) {
		ids := roaring64.New()
		if ids.AddRange(run.id, run.id+run.rows); kept[run.version] != nil {
			ids.AndNot(kept[run.version])
		}
		for each := ids.Iterator(); each.HasNext(); {
			missing.Add(run.address + each.Next() - run.id)
		}
	})
	return s.confinedTo(missing), err
}

// confined is some rows of a version. A search of them is exact, since an index knows only whole tables.
type confined struct{ source *Source }

func (s *Source) confinedTo(addresses *roaring64.Bitmap) pushdown.Source {
	narrowed := *s
	narrowed.candidates = addresses
	return confined{&narrowed}
}

func (c confined) Definition() *tabledef.Table { return c.source.definition }

func (c confined) Observe(ctx context.Context, stats *pushdown.Stats) context.Context {
	return c.source.Observe(ctx, stats)
}

// Stamped implements history.Stamper.
func (c confined) Stamped() (pushdown.Source, error) {
	return c.source.stampedAs(func(narrowed *Source) pushdown.Source { return confined{narrowed} })
}

func (c confined) Plan(_ context.Context, request *pushdown.Request) (pushdown.Access, error) {
	rows, method, answer := int64(c.source.candidates.GetCardinality()), pushdown.SeqScan, pushdown.Scan
	if request.Nearest != nil {
		method, answer = pushdown.ExactVectorScan, pushdown.ExactSearch
	}
	return c.source.counting(pushdown.Access{Method: method, TableRows: rows, ExaminedRows: rows, Open: func(ctx context.Context) (pushdown.Stream, error) {
		return answer(ctx, c.source, request)
	}}, request), nil
}
