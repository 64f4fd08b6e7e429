package lance

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path"
	"slices"
	"time"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lancegate/indexes"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/lancefmt/table"
)

// VacuumOptions says what Vacuum takes for garbage.
type VacuumOptions = table.VacuumOptions

// Optimized is what Optimize has committed, and what it had to leave.
type Optimized struct {
	Fragments, NewFragments, CopiedRows int
	Segments, IndexedRows               int
	// Obstructing is that of table.Compaction.
	Obstructing []string
	// Unwritable says why fragments could not be rewritten, and may be nil.
	Unwritable error
}

// Commits counts the new versions.
func (o *Optimized) Commits() int { return o.NewFragments + o.Segments }

// retrying runs a step on the newest version until it meets no conflict. A file that has vanished counts as one if the table has moved on.
func (l Location) retrying(ctx context.Context, step func(head *table.Snapshot) error) error {
	const (
		attempts   = 20
		maxBackoff = 200 * time.Millisecond
	)
	for attempt := 1; ; attempt++ {
		head, err := l.Table.Latest(ctx)
		if errors.Is(err, table.ErrNoTable) {
			return sqlerr.New(sqlerr.UndefinedTable, "the table has been dropped")
		} else if err != nil {
			return err
		}
		err = step(head)
		isOvertaken := sqlerr.Is(err, sqlerr.SerializationFailure)
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, table.ErrNoTable) || sqlerr.Is(err, sqlerr.UndefinedFile) || sqlerr.Is(err, sqlerr.UndefinedObject) {
			now, looking := l.Table.Latest(ctx)
			isOvertaken = looking != nil || now.Identity != head.Identity
		}
		if !isOvertaken || attempt == attempts {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(rand.N(min(time.Millisecond<<attempt, maxBackoff))):
		}
	}
}

// Optimize compacts the table and then brings its indexes up to date. What it has committed stays if it fails.
func (l Location) Optimize(ctx context.Context, full bool) (done Optimized, _ error) {
	// One step can make work for the other. With no rival at work, a few rounds leave none.
	const rounds = 4
	for range rounds {
		var first, last uint64
		before := done.Commits()
		err := l.retrying(ctx, func(head *table.Snapshot) error {
			first = head.Version()
			return done.compact(ctx, head, full)
		})
		if err == nil {
			err = l.retrying(ctx, func(head *table.Snapshot) error {
				last = head.Version()
				earlier := done.Segments
				defer func() { last += uint64(done.Segments - earlier) }()
				if err := done.index(ctx, head, full); err != nil {
					return err
				}
				return done.indexScalars(ctx, head, full)
			})
		}
		if own := done.Commits() - before; err != nil || own == 0 || last-first != uint64(own) {
			return done, err
		}
	}
	return done, nil
}

func (o *Optimized) compact(ctx context.Context, head *table.Snapshot, full bool) error {
	draft, err := head.Edit()
	if err != nil {
		return err
	}
	upkeep, err := indexes.PlanUpkeep(ctx, head, full)
	if err != nil {
		return err
	}
	options := table.CompactOptions{Full: full, Tended: map[uuid.UUID]*roaring.Bitmap{}}
	for _, index := range upkeep {
		index.Tend(options.Tended)
	}
	for _, spec := range scalarSpecs(head) {
		for _, entry := range segmentsOf(head, spec.Name) {
			options.Tended[entry.ID] = roaring.New() // it is built again afterwards
		}
	}
	plan := head.PlanCompaction(options)
	if !plan.IsEmpty() {
		err = draft.CheckWritable()
	}
	if err == nil {
		o.Obstructing = slices.Compact(slices.Sorted(slices.Values(append(o.Obstructing, plan.Obstructing...))))
		err = plan.Run(ctx, func(fragments, rows int) {
			o.Fragments, o.NewFragments, o.CopiedRows = o.Fragments+fragments, o.NewFragments+1, o.CopiedRows+rows
		})
	}
	if sqlerr.Is(err, sqlerr.ProgramLimitExceeded) || sqlerr.Is(err, sqlerr.FeatureNotSupported) {
		o.Unwritable = err // the indexes can still be tended
		return nil
	}
	return err
}

func (o *Optimized) index(ctx context.Context, head *table.Snapshot, full bool) error {
	upkeep, err := indexes.PlanUpkeep(ctx, head, full)
	for _, index := range upkeep {
		if index.IsDone() {
			continue
		} else if err := index.Run(ctx, nil); err != nil {
			return err
		}
		o.Segments, o.IndexedRows = o.Segments+1, o.IndexedRows+index.Rows()
	}
	return err
}

// Vacuum removes expired versions and the files that nothing needs. What it reports is gone even if it fails.
func (l Location) Vacuum(ctx context.Context, options VacuumOptions) (all table.Removed, _ error) {
	err := l.retrying(ctx, func(*table.Snapshot) error {
		removed, err := l.Table.Vacuum(ctx, options)
		all = table.Removed{Versions: all.Versions + removed.Versions, Files: all.Files + removed.Files, Bytes: all.Bytes + removed.Bytes}
		return err
	})
	return all, err
}

// Loans is the files that shallow clones take from other tables.
type Loans = table.Loans

// FindLoans returns the files that the lake's shallow clones take from other tables. It goes through all folders but one, and not
// by names, so that it misses none, and then through some that lie deeper. A clone whose manifest is damaged can tell nothing, and is passed over.
func (l Location) FindLoans(ctx context.Context, except string, deeper []string) (loans table.Loans, _ error) {
	unlock, err := store.Lock(ctx, l.Table.Lake, "", false) // so that no clone is renamed out of sight
	if err != nil {
		return loans, err
	}
	defer unlock()
	var visit func(folder string, depth int) error
	visit = func(folder string, depth int) error {
		entries, err := l.Table.Lake.List(ctx, folder)
		for _, entry := range entries {
			other := table.Table{Lake: l.Table.Lake, Folder: path.Join(folder, entry.Name)}
			if !entry.Folder || entry.Name[0] == '.' || other.Folder == except {
				continue
			}
			isTable, err := loans.Add(ctx, other)
			if err == nil && !isTable && depth == 0 {
				err = visit(other.Folder, depth+1)
			}
			if mayHideLoans(err) {
				return err
			}
		}
		return cmp.Or(err, ctx.Err())
	}
	if err := visit("", 0); err != nil {
		return loans, err
	}
	for _, folder := range deeper {
		if _, err := loans.Add(ctx, table.Table{Lake: l.Table.Lake, Folder: folder}); mayHideLoans(err) {
			return loans, err
		}
	}
	return loans, nil
}

func mayHideLoans(err error) bool {
	return store.Outage(err) != nil || err != nil && !sqlerr.Is(err, sqlerr.DataCorrupted) && !errors.Is(err, fs.ErrPermission)
}

// IndexNames returns the names of the table's indexes of all kinds.
func (s *Source) IndexNames() (names []string) {
	for _, entry := range s.snapshot.Indexes {
		if len(entry.Fields) > 0 && !slices.Contains(names, entry.Name) {
			names = append(names, entry.Name)
		}
	}
	return names
}

// Reindex builds an index again as one segment, over the rows of the latest preview. It does nothing to one that is not ours.
func (c *Change) Reindex(ctx context.Context, over *Source, name string) (isOurs bool, _ error) {
	if isBuilt, err := c.BuildScalar(ctx, over, name); isBuilt {
		return true, err
	}
	spec, err := indexes.SpecOf(ctx, over.snapshot, name)
	if spec == nil {
		return false, err
	}
	entry, err := indexes.Build(ctx, over.snapshot, *spec)
	if err == nil {
		c.DropIndex(over, name)
		c.draft.AddIndex(entry, over.snapshot)
	}
	return true, err
}
