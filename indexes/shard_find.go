package indexes

import (
	"context"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
)

// Find is the package's Find for the shard's rows. The Unindexed of an index that does not lead holds those of all shards.
func (s *Share) Find(ctx context.Context, key *file.Field, metric knn.Metric) (*Choice, error) {
	cacheKey := store.CacheKey{Object: s.snapshot.Identity, Kind: s.name, Part: [3]int{int(key.ID), int(metric)}}
	return store.Cached(s.snapshot.Table.Cache, cacheKey, func() (*Choice, int, error) {
		whole, err := Find(ctx, s.snapshot, key, metric)
		if err != nil {
			return nil, 0, err
		}
		choice, size := &Choice{Reason: whole.Reason}, 0
		for _, index := range whole.Usable {
			if s.lead != nil && index.Name == s.lead.Name {
				choice.Usable = append(choice.Usable, s.lead)
				continue
			}
			follower, err := s.follow(ctx, index)
			if err != nil {
				return nil, 0, err
			}
			choice.Usable = append(choice.Usable, follower)
			for _, c := range follower.segments {
				if size += 24 * len(c.runs); !c.IsOurs() {
					size += 8 * c.Rows
				}
			}
		}
		return choice, size, nil
	})
}

// follow returns an index in which the entries of other shards do not count.
func (s *Share) follow(ctx context.Context, whole *Index) (*Index, error) {
	members, err := s.members(ctx)
	if err != nil {
		return nil, err
	}
	index := new(*whole)
	index.share, index.segments = s, nil
	for _, all := range whole.segments {
		c, isWhole := *all, false
		if c.runs, isWhole = runsAmong(all.runs, members); len(c.runs) == 0 {
			continue
		} else if c.IsOurs() {
			c.intact = c.intact && isWhole
		} else if !isWhole {
			// Its vectors come from the table, so its lists can simply leave rows out.
			if c.Segment, err = c.Keeping(index.dimension, members.Contains); err != nil {
				return nil, err
			}
		}
		index.segments = append(index.segments, c.sealed())
	}
	return index, nil
}

// runsAmong keeps the order of the ids, and reports whether it has kept every row.
func runsAmong(runs []idRun, members *roaring64.Bitmap) (kept []idRun, isWhole bool) {
	isWhole = true
	for _, run := range runs {
		first := len(kept)
		for i := range run.rows {
			switch last := len(kept) - 1; {
			case !members.Contains(run.address + i):
				isWhole = false
			case last >= first && kept[last].id+kept[last].rows == run.id+i:
				kept[last].rows++
			default:
				kept = append(kept, idRun{id: run.id + i, address: run.address + i, rows: 1})
			}
		}
	}
	return kept, isWhole
}
