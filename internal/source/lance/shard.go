package lance

import (
	"context"
	"fmt"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/indexes"
	"lancegate/internal/expr"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
	"lancegate/pushdown"
)

// Shard is one of some equal parts of a table.
type Shard = indexes.Shard

// AnyColumn leaves it to the table which index divides it.
const AnyColumn = -1

// Limited returns the same version with only the rows of a shard. An index on the column, if there is one, decides which these are.
func (s *Source) Limited(ctx context.Context, shard Shard, column int) (*Source, error) {
	name := s.Location.Name
	key := store.CacheKey{Object: s.snapshot.Identity, Kind: "shard of " + name.Schema + "/" + name.Table, Part: [3]int{shard.Number, shard.Of, column}}
	return store.Cached(s.Location.Table.Cache, key, func() (*Source, int, error) {
		var field *file.Field
		if column != AnyColumn {
			field = s.snapshot.Fields[column]
		}
		share, err := indexes.ShareOf(ctx, s.snapshot, shard, field)
		if err != nil {
			return nil, 0, err
		}
		limited := newSource(s.Location, s.snapshot)
		limited.definition, limited.share, limited.rows = s.definition, share, share.Rows
		return limited, share.Size(), nil
	})
}

func (s *Source) findIndexes(ctx context.Context, column int, metric knn.Metric) (*indexes.Choice, error) {
	if s.share != nil {
		return s.share.Find(ctx, s.snapshot.Fields[column], metric)
	}
	return indexes.Find(ctx, s.snapshot, s.snapshot.Fields[column], metric)
}

// splitsInShare trims each range to the shard's first and last row in it, so that no split reads beyond them.
func (s *Source) splitsInShare(ctx context.Context, columns []int, ranges []indexes.Rows) ([]pushdown.Split, error) {
	members, err := s.share.Among(ctx, ranges)
	if err != nil {
		return nil, err
	}
	var trimmed []indexes.Rows
	for _, rows := range ranges {
		before, through := rankBelow(members, table.Address(rows.Fragment.ID, rows.Start)), rankBelow(members, table.Address(rows.Fragment.ID, rows.End))
		if before < through {
			first, _ := members.Select(before) // both ranks are within the set
			last, _ := members.Select(through - 1)
			trimmed = append(trimmed, indexes.Rows{Fragment: rows.Fragment, Range: file.Range{Start: int(uint32(first)), End: int(uint32(last)) + 1}})
		}
	}
	confined := *s
	if confined.share, confined.candidates = nil, members; s.candidates != nil {
		confined.candidates = roaring64.And(s.candidates, members)
	}
	return confined.splitsOf(ctx, columns, trimmed)
}

func rankBelow(set *roaring64.Bitmap, address uint64) uint64 {
	if address == 0 {
		return 0
	}
	return set.Rank(address - 1)
}

// withShard adds the shard, if there is one, to what EXPLAIN says.
func (s *Source) withShard(access pushdown.Access) pushdown.Access {
	if s.share == nil {
		return access
	}
	earlier := access.Details
	access.Details = func() (details [][2]string) {
		if earlier != nil {
			details = earlier()
		}
		division := "ranges of rows"
		if lead := s.share.Lead(); lead != "" {
			division = "index " + expr.Identifier(lead)
		}
		return append(details, [2]string{"Shard", fmt.Sprintf("%d of %d, by %s", s.share.Number, s.share.Of, division)})
	}
	return access
}

// KeyOf returns the column that an index is on, or AnyColumn.
func (s *Source) KeyOf(index string) int {
	return slices.IndexFunc(s.snapshot.Fields, func(field *file.Field) bool {
		return slices.ContainsFunc(s.snapshot.Indexes, func(entry *table.Index) bool {
			return entry.Name == index && len(entry.Fields) > 0 && entry.Fields[0] == field.ID
		})
	})
}
