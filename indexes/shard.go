package indexes

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/internal/store"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// Share is the rows of a snapshot that belong to one shard. It may be shared.
//
// Which rows these are depends on the snapshot alone, and never on a query or its plan. So gateways agree without
// a word between them, however each of them answers. One index leads: its segments, or runs of their lists, are
// dealt out, and so a search by it reads nothing of other shards. The rows that it lacks are dealt out in ranges.
type Share struct {
	Shard
	// Rows estimates the number of live rows.
	Rows int64

	snapshot *table.Snapshot
	name     string
	// lead holds the shard's part of the leading index, and is nil if there is none.
	lead *Index
	// known holds the addresses of the shard's rows, and of some deleted ones, except those that only sliced can tell.
	known  *roaring64.Bitmap
	sliced []*coverage
}

// ShareOf divides a snapshot. An index of ours on the key leads if there is one, and otherwise that on the
// earliest column. The key may be nil.
func ShareOf(ctx context.Context, snapshot *table.Snapshot, shard Shard, key *file.Field) (*Share, error) {
	whole, err := leadOf(ctx, snapshot, key)
	if err != nil {
		return nil, err
	}
	s := &Share{Shard: shard, snapshot: snapshot, name: fmt.Sprintf("shard %d/%d ", shard.Number, shard.Of), known: roaring64.New()}
	if whole == nil {
		var all []Rows
		for _, fragment := range snapshot.Fragments {
			all = append(all, Rows{Fragment: fragment, Range: file.Range{End: fragment.Rows}})
		}
		s.takeRanges(all)
		return s, nil
	}
	s.name, s.lead = fmt.Sprintf("%sby %q ", s.name, whole.Name), new(*whole)
	s.lead.share, s.lead.Unindexed = s, s.takeRanges(whole.Unindexed)
	s.lead.segments, err = s.takeSegments(whole.segments)
	return s, err
}

// leadOf prefers the index that carries the most, which searches do too. The order of the manifest's entries does not matter.
func leadOf(ctx context.Context, snapshot *table.Snapshot, key *file.Field) (*Index, error) {
	for _, field := range slices.Concat([]*file.Field{key}, snapshot.Fields) {
		var entries []*table.Index
		for _, entry := range snapshot.Indexes {
			if _, isOurs := MetricOf(entry); isOurs && field != nil && entry.Fields[0] == field.ID {
				entries = append(entries, entry)
			}
		}
		slices.SortFunc(entries, func(a, b *table.Index) int {
			return cmp.Or(len(CarriedBy(b))-len(CarriedBy(a)), cmp.Compare(a.Name, b.Name))
		})
		for _, entry := range entries {
			metric, _ := MetricOf(entry)
			choice, err := Find(ctx, snapshot, field, metric)
			if err != nil {
				return nil, err
			} else if at := slices.IndexFunc(choice.Usable, func(x *Index) bool { return x.Name == entry.Name && x.IsOurs() }); at >= 0 {
				return choice.Usable[at], nil
			}
		}
	}
	return nil, nil
}

func (s *Share) takeRanges(all []Rows) (own []Rows) {
	piles := make([]pile, len(all))
	for i, rows := range all {
		piles[i] = pile{id: rows.Fragment.ID + uint32(rows.Start), rows: rows.End - rows.Start}
	}
	for i, dealt := range s.deal(piles) {
		if rows := all[i]; dealt.Start < dealt.End {
			rows.Range = file.Range{Start: rows.Start + dealt.Start, End: rows.Start + dealt.End}
			s.known.AddRange(rows.addresses())
			own, s.Rows = append(own, rows), s.Rows+int64((dealt.End-dealt.Start)*rows.Fragment.LiveRows()/rows.Fragment.Rows)
		}
	}
	return own
}

func (r Rows) addresses() (first, end uint64) {
	return table.Address(r.Fragment.ID, r.Start), table.Address(r.Fragment.ID, r.End)
}

func (s *Share) takeSegments(all []*coverage) (own []*coverage, err error) {
	// Unlike their order in the manifest, this one outlasts upkeep.
	all = slices.SortedStableFunc(slices.Values(all), func(a, b *coverage) int { return cmp.Compare(a.firstFragment(), b.firstFragment()) })
	piles := make([]pile, len(all))
	for i, c := range all {
		piles[i] = pile{id: c.firstFragment(), rows: max(c.ListedRows(), 1)}
	}
	for i, dealt := range s.deal(piles) {
		c := *all[i]
		if dealt.Start == dealt.End {
			continue
		} else if c.Segment, err = c.Slice(dealt); err != nil {
			return nil, err
		} else if c.Segment == nil {
			continue
		}
		live := int64(0)
		for _, run := range c.runs {
			if live += int64(run.rows); c.Segment == all[i].Segment {
				s.known.AddRange(run.address, run.address+run.rows)
			}
		}
		if own, s.Rows = append(own, c.sealed()), s.Rows+live*int64(c.Rows)/int64(max(all[i].Rows, 1)); c.Segment != all[i].Segment {
			s.sliced = append(s.sliced, &c)
		}
	}
	return own, nil
}

func (c *coverage) firstFragment() uint32 {
	if len(c.Fragments) == 0 {
		return 0
	}
	return c.Fragments[0].ID
}

// label tells what is cached for the share from the rest of a snapshot's. It is empty for nil.
func (s *Share) label() string {
	if s == nil {
		return ""
	}
	return s.name
}

// Lead returns the name of the index that leads, or "".
func (s *Share) Lead() string {
	if s.lead == nil {
		return ""
	}
	return s.lead.Name
}

// Size returns about how many bytes the share holds.
func (s *Share) Size() int { return int(s.known.GetSizeInBytes()) }

// Among returns a set that holds a live row of some ranges if, and only if, that is the shard's. The caller must not change it.
func (s *Share) Among(ctx context.Context, ranges []Rows) (*roaring64.Bitmap, error) {
	if s.sliced == nil || slices.Equal(ranges, s.lead.Unindexed) {
		return s.known, nil
	}
	return s.members(ctx)
}

// members reads the row ids of the shard's own lists.
func (s *Share) members(ctx context.Context) (*roaring64.Bitmap, error) {
	return store.Cached(s.snapshot.Table.Cache, store.CacheKey{Object: s.snapshot.Identity, Kind: s.name + "members"}, func() (*roaring64.Bitmap, int, error) {
		members := s.known.Clone()
		for _, c := range s.sliced {
			if err := c.eachCounted(ctx, func(_ int, address uint64) { members.Add(address) }); err != nil {
				return nil, 0, failure(s.lead.Name, err)
			}
		}
		return members, int(members.GetSizeInBytes()), nil
	})
}
