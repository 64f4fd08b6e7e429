package indexes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/sqlerr"
	"lancegate/lancefmt/table"
)

// receipt names the one attempt at a segment that counts.
type receipt struct {
	ID uuid.UUID `json:"id"`
	// The sizes of its files.
	IndexBytes     int64 `json:"index_bytes"`
	AuxiliaryBytes int64 `json:"auxiliary_bytes"`
}

// Build makes the segment of a number, from 1, unless that has been done. It reports whether this call's files are the ones that count.
func (p *Plan) Build(ctx context.Context, number int) (isNew bool, _ error) {
	if number < 1 || number > len(p.record.Segments) {
		return false, sqlerr.New(sqlerr.InvalidParameterValue, "plan %q has segments 1 to %d, and no segment %d", p.ID, len(p.record.Segments), number)
	} else if found, err := p.get(ctx, number, &receipt{}); found || err != nil {
		return false, err
	} else if err := p.resolve(ctx); err != nil {
		return false, err
	}
	entry, err := buildOver(ctx, p.snapshot, p.fragments(number), p.spec)
	if err != nil {
		return false, err
	}
	if found, err := p.get(ctx, "plan", &planRecord{}); !found {
		discard(ctx, p.table, entry)
		return false, cmp.Or(err, errNoPlan(p.ID))
	}
	// After any other failure the receipt may exist, so the files stay.
	err = p.put(ctx, number, receipt{ID: entry.ID, IndexBytes: entry.SizeOf(segment.IndexFile), AuxiliaryBytes: entry.SizeOf(segment.AuxiliaryFile)})
	if !errors.Is(err, fs.ErrExist) {
		return err == nil, err
	}
	var first receipt
	if found, err := p.get(ctx, number, &first); !found || first.ID == entry.ID {
		return found, err // a store's own retry has met its first attempt
	}
	discard(ctx, p.table, entry)
	return false, nil
}

// Committed is the outcome of Commit.
type Committed struct {
	// IsNew is false if the plan had been committed before. Nothing else is set then.
	IsNew bool
	// Segments were committed. Outdated holds the numbers of the others, whose rows stay unindexed.
	Segments int
	Outdated []int
}

var errCommitted = errors.New("the plan has been committed")

// Commit makes all segments the index, in one version. It does nothing the second time.
func (p *Plan) Commit(ctx context.Context) (done Committed, _ error) {
	if found, err := p.get(ctx, "committed", &struct{}{}); found || err != nil {
		return done, err
	} else if err := p.resolve(ctx); err != nil {
		return done, err
	}
	entries, err := p.builtSegments(ctx)
	if err != nil {
		return done, err
	}
	outdated, err := p.snapshot.CommitIndex(ctx, entries, func(head *table.Snapshot) error { return p.admit(head, entries) })
	if err == nil {
		done = Committed{IsNew: true, Segments: len(entries) - len(outdated)}
		for _, entry := range outdated {
			done.Outdated = append(done.Outdated, slices.Index(entries, entry)+1)
		}
	} else if !errors.Is(err, errCommitted) {
		return done, err
	}
	// The index has landed in any case. The mark only keeps a late twin from bringing it back once it is dropped or replaced.
	_ = p.put(context.WithoutCancel(ctx), "committed", struct{}{})
	return done, nil
}

func (p *Plan) admit(head *table.Snapshot, entries []*table.Index) error {
	present := segmentsOf(head, p.Name())
	for _, entry := range present {
		if slices.ContainsFunc(entries, func(own *table.Index) bool { return own.ID == entry.ID }) {
			return errCommitted
		}
	}
	isAlike := func(entry *table.Index) bool {
		metric, isOurs := MetricOf(entry)
		return isOurs && metric == p.spec.Metric && entry.TypeURL == entries[0].TypeURL && slices.Equal(entry.Fields, entries[0].Fields)
	}
	if !p.record.Replaces && len(present) > 0 {
		return sqlerr.New(sqlerr.DuplicateTable, "relation %q already exists", p.Name())
	} else if p.record.Replaces && !slices.ContainsFunc(present, isAlike) {
		return sqlerr.New(sqlerr.SerializationFailure, "index %q was dropped or defined anew during the build", p.Name())
	}
	return nil
}

// builtSegments takes each entry from the plan, and from a receipt only where its files are.
func (p *Plan) builtSegments(ctx context.Context) ([]*table.Index, error) {
	entries := make([]*table.Index, len(p.record.Segments))
	if err := together(ctx, len(entries), func(i int) (err error) {
		entries[i], err = p.builtSegment(ctx, i+1)
		return err
	}); err != nil {
		return nil, err
	}
	var missing []int
	for i, entry := range entries {
		if entry == nil {
			missing = append(missing, i+1)
		}
	}
	if missing != nil {
		return nil, sqlerr.New(sqlerr.ObjectNotInPrerequisiteState, "%d of the %d segments of plan %q are not built", len(missing), len(entries), p.ID).
			WithDetail("Missing: %s.", strings.Trim(fmt.Sprint(missing), "[]"))
	}
	return entries, nil
}

// builtSegment returns nil if there is no receipt.
func (p *Plan) builtSegment(ctx context.Context, number int) (*table.Index, error) {
	var built receipt
	if found, err := p.get(ctx, number, &built); !found {
		return nil, err
	}
	entry := &table.Index{ID: built.ID, Name: p.Name(), Folder: p.table.Folder + "/_indices/" + built.ID.String(), Fragments: roaring.BitmapOf(p.record.Segments[number-1]...)}
	entry.Files = []table.IndexFile{{Name: segment.AuxiliaryFile, Size: built.AuxiliaryBytes}, {Name: segment.IndexFile, Size: built.IndexBytes}}
	opened, err := segment.Open(ctx, p.table, entry)
	if err != nil {
		return nil, sqlerr.New(sqlerr.From(err).Code, "segment %d: %v", number, err).
			WithHint("If its files are damaged or gone, remove %q and build it again.", p.key(number))
	} else if opened == nil || opened.Plan != p.ID ||
		!slices.EqualFunc(opened.Fragments, p.record.Segments[number-1], func(f segment.Fragment, id uint32) bool { return f.ID == id }) {
		return nil, p.damaged(number)
	}
	return entry, p.spec.declare(entry, opened.Bound)
}
