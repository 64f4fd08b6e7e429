package hudi

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/source/hudi/internal/timeline"
	"lancegate/internal/source/prune"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/pushdown"
)

// Source is a table at one point of its timeline. It implements pushdown.Source, and may be shared.
type Source struct {
	state
	*schema
	// after, unless empty, confines the rows to those of the commits with later cursors.
	after string
	// isBaseOnly passes over the logs.
	isBaseOnly bool
	// uncommitted holds the files that a transaction has written.
	uncommitted []*slice
	listed      *atomic.Pointer[inventory]
}

// inventory is all slices of a state.
type inventory struct {
	*ledger
	slices []*slice
}

func newSource(ctx context.Context, at state) (*Source, error) {
	described, err := at.readSchema(ctx)
	return &Source{state: at, schema: described, listed: &atomic.Pointer[inventory]{}}, err
}

// Definition implements pushdown.Source.
func (s *Source) Definition() *tabledef.Table { return s.definition }

// Named returns the same state under a name.
func (s *Source) Named(name tabledef.Name) *Source {
	named, columns := *s, *s.schema
	columns.definition = s.definition.Clone()
	named.Name, named.schema, columns.definition.Name = name, &columns, name
	return &named
}

// ReadOptimized returns the table as its base files have it, without the changes that are still in logs.
func (s *Source) ReadOptimized() *Source {
	optimized := *s
	optimized.isBaseOnly = true
	return &optimized
}

// Observe implements pushdown.Source.
func (s *Source) Observe(ctx context.Context, stats *pushdown.Stats) context.Context {
	return store.Observe(ctx, func(key string, bytes int64) {
		if !strings.HasPrefix(key, s.metaKey("")) {
			stats.DataReads.Add(1)
			stats.DataBytes.Add(bytes)
		}
	})
}

func (s *Source) inventory(ctx context.Context) (all *inventory, err error) {
	if all = s.listed.Load(); all != nil {
		return all, nil
	}
	all = &inventory{}
	if all.ledger, err = s.readLedger(ctx, 0); err != nil {
		return nil, err
	} else if all.slices, err = s.list(ctx, all.ledger, nil); err == nil {
		err = s.checkOverwritten(ctx, all)
	}
	if err != nil {
		return nil, s.explainCleaned(ctx, err)
	}
	s.listed.Store(all)
	return all, nil
}

// Summary describes the table by what its commits say. One whose files cannot be listed has no size.
func (s *Source) Summary(ctx context.Context) (*tabledef.Summary, error) {
	summary := &tabledef.Summary{Table: s.definition, Format: tabledef.HudiFormat, Folder: s.Folder}
	all, err := s.inventory(ctx)
	if err == nil {
		summary.Rows = estimateRows(all.slices)
		for _, each := range all.slices {
			summary.Bytes += each.bytes
		}
	}
	return summary, store.Outage(err)
}

// estimateRows takes a slice of an archived commit to be like the others.
func estimateRows(all []*slice) int64 {
	var rows, known int64
	for _, each := range all {
		if each.bytes > 0 || each.rows > 0 {
			rows, known = rows+max(each.rows, 0), known+1
		}
	}
	if known == 0 {
		const guessedRows = 100_000
		return guessedRows * int64(len(all))
	}
	return int64(float64(rows) * float64(len(all)) / float64(known))
}

// Plan implements pushdown.Source.
func (s *Source) Plan(ctx context.Context, request *pushdown.Request) (pushdown.Access, error) {
	x := &scan{Source: s, request: request, comparesTime: prune.Compares(request.Filter, commitTimeColumn), open: map[int]*openSlice{}}
	if x.comparesTime {
		if err := s.definition.Columns[commitTimeColumn].Stamp.Check(); err != nil {
			return pushdown.Access{}, err
		}
	}
	if err := x.choose(ctx); err != nil {
		return pushdown.Access{}, err
	}
	rows := estimateRows(x.slices)
	access := pushdown.Access{Method: pushdown.SeqScan, TableRows: rows, ExaminedRows: rows, Open: func(ctx context.Context) (pushdown.Stream, error) {
		if request.Nearest != nil {
			return pushdown.ExactSearch(ctx, x, request)
		}
		return pushdown.Scan(ctx, x, request)
	}}
	if request.Nearest != nil {
		access.Method, access.Details = pushdown.ExactVectorScan, func() [][2]string { return [][2]string{{"Reason", "Hudi tables have no vector index"}} }
	}
	return access, nil
}

// mayPassAt reports whether a row whose commit time lies within some bounds may pass the filter.
func (x *scan) mayPassAt(times prune.Bounds) bool {
	return prune.MayPass(x.request.Filter, x.request.Env, func(column int) prune.Bounds {
		if column == commitTimeColumn {
			return times
		}
		return prune.Bounds{}
	})
}

// mayWant takes commits in the order of their cursors.
func (x *scan) mayWant(commits []*timeline.Commit) bool {
	if isLater := commits[len(commits)-1].Cursor > x.after; !isLater || !x.comparesTime {
		return isLater
	}
	least, most := commits[0].Requested, commits[0].Requested
	for _, commit := range commits[1:] {
		least, most = min(least, commit.Requested), max(most, commit.Requested)
	}
	return x.mayPassAt(prune.Bounds{Min: &pgtypes.Value{Text: least}, Max: &pgtypes.Value{Text: most}, NoNulls: true})
}

// wantedCommits returns those whose rows may be asked for and the position of the first, and whether older rows may be.
func (x *scan) wantedCommits() (wanted map[*timeline.Commit]bool, first int, older bool) {
	wanted, first = map[*timeline.Commit]bool{}, len(x.commits)
	if first == 0 {
		return wanted, 0, true
	}
	const runLength = 32 // most runs are ruled out at once
	for start := 0; start < len(x.commits); start += runLength {
		run := x.commits[start:min(start+runLength, len(x.commits))]
		if !x.mayWant(run) {
			continue
		}
		for i, commit := range run {
			if x.mayWant(run[i : i+1]) {
				wanted[commit], first = true, min(first, start+i)
			}
		}
	}
	time := &pgtypes.Value{Text: x.timeline.Start}
	return wanted, first, x.after < x.commits[0].Cursor && x.mayPassAt(prune.Bounds{Max: time})
}

// choose finds the slices that may hold rows for the request. If only recent commits are asked for, it lists only their partitions.
func (x *scan) choose(ctx context.Context) (err error) {
	isNarrowed := x.after != "" || x.comparesTime
	var (
		held  map[timeline.Group]bool
		found []*slice
	)
	wanted, first, older := map[*timeline.Commit]bool{}, 0, true
	if isNarrowed {
		wanted, first, older = x.wantedCommits()
	}
	if !older {
		for commit := range wanted {
			x.oldestAfter = min(cmp.Or(x.oldestAfter, commit.Requested), commit.Requested)
		}
		if x.ledger, err = x.readLedger(ctx, first); err != nil {
			return err
		} else if held = x.ledger.holders(wanted, false); held != nil {
			if found, err = x.list(ctx, x.ledger, held); err != nil {
				return x.explainCleaned(ctx, err)
			}
		}
	}
	if held == nil {
		all, err := x.inventory(ctx)
		if err != nil {
			return err
		} else if x.ledger, found = all.ledger, all.slices; isNarrowed {
			held = all.holders(wanted, older)
		}
	}
	var values map[int]pgtypes.Value
	for i, each := range append(slices.Clip(found), x.uncommitted...) {
		if i >= len(found) || i == 0 || each.Partition != found[i-1].Partition {
			values = x.partitionValues(each.Partition)
		}
		isHeld := held == nil || i >= len(found) || held[each.Group] || older && x.ledger.creator(each.Group) == nil
		if x.isBaseOnly {
			each = &slice{Group: each.Group, base: each.base, rows: each.rows, bytes: each.bytes}
		}
		if isHeld && each.files() > 0 && x.mayPassIn(each.Partition, values) {
			x.slices = append(x.slices, each)
		}
	}
	return nil
}

func (x *scan) mayPassIn(partition string, values map[int]pgtypes.Value) bool {
	return prune.MayPass(x.request.Filter, x.request.Env, func(column int) prune.Bounds {
		if v, isKnown := values[column]; isKnown {
			return prune.Exactly(v)
		} else if column == partitionColumn {
			path := &pgtypes.Value{Text: partition}
			return prune.Bounds{Min: path, Max: path}
		}
		return prune.Bounds{}
	})
}

func (s *Source) typeOf(column int) pgtypes.Type { return expr.TypeOf(s.definition.Columns[column]) }

// errUnstamped reports rows that were written before the table began to record commit times.
func errUnstamped(key, instant string) error {
	return sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "file %q holds rows without a commit time, which were written while %s or %s had it off", key, populateKey, modeKey).
		WithHint("Ask only for commits after %s, or write the rows to a new table.", instant)
}
