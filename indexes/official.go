package indexes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sort"
	"strings"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// IsOurs reports whether Lancegate built every segment. Any other reads its vectors from the table, list by list,
// which does not pay for a search that must be exact.
func (x *Index) IsOurs() bool { return !x.isAdopted }

// adopt covers what it can with a segment of official Lance, or says why it cannot. Damage is such a reason.
func (x *Index) adopt(ctx context.Context, entry *table.Index, metric knn.Metric, claimed map[uint32]bool) (*coverage, string, error) {
	switch {
	case !strings.HasSuffix(strings.ToLower(entry.TypeURL), ".vectorindexdetails") || entry.Version > rabitQVersion:
		return nil, "is of a kind or version that is not supported", nil
	case entry.Folder == "":
		return nil, "has its files outside the lake", nil
	}
	official, err := segment.OpenOfficial(ctx, x.snapshot.Table, entry)
	var c *coverage
	if err == nil && official.Metric != metric {
		return nil, otherDistance, nil
	} else if err == nil {
		c, err = x.coverOfficial(ctx, official, entry, claimed)
	}
	if sqlerr.Is(err, sqlerr.DataCorrupted) || sqlerr.Is(err, sqlerr.FeatureNotSupported) || errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Sprintf("cannot be read: %v", err), nil
	}
	return c, "", err
}

// coverOfficial is cover for a segment without Facts. It changes nothing if it fails.
//
// The segment's files decide only in which list a row is looked for. Which rows there are, and their values, come
// from the table, so a stale or missing entry cannot give a wrong row. The bitmap is trusted over the rows'
// versions, because an official merge of segments keeps the oldest one's version.
func (x *Index) coverOfficial(ctx context.Context, official *segment.Official, entry *table.Index, claimed map[uint32]bool) (*coverage, error) {
	moved, movesName, err := movesOf(ctx, x.snapshot)
	if err != nil {
		return nil, err
	}
	var (
		runs   []idRun
		served []uint32
	)
	fragments, state := moved.follow(entry.Fragments), sha256.New()
	for _, fragment := range x.snapshot.Fragments {
		if claimed[fragment.ID] || !fragments.Contains(fragment.ID) {
			continue
		}
		live, err := liveRuns(ctx, fragment, nil)
		if err != nil {
			return nil, err
		}
		runs, served = append(runs, live...), append(served, fragment.ID)
		_, _ = fmt.Fprintln(state, fragment.ID, fragment.Fingerprint([]*file.Field{x.key}), fragment.DeletionMark())
	}
	// Appends leave the name as it is, and so keep all that is cached of the segment.
	name := fmt.Sprintf("%s %s %x", entry.Folder, movesName, state.Sum(nil))
	placement, err := store.Cached(x.snapshot.Table.Cache, store.CacheKey{Object: store.Identity{Key: name}, Kind: "placement"}, func() (*segment.Placement, int, error) {
		ids, err := official.IDs(ctx)
		if err == nil {
			err = moved.apply(ctx, ids)
		}
		if err == nil {
			err = x.checkRows(ctx, runs, len(ids))
		}
		if err != nil {
			return nil, 0, err
		}
		placement := place(name, official.Lists, ids, runs)
		return placement, 8 * len(placement.Addresses), nil
	})
	if err != nil {
		return nil, err
	}
	adopted, err := official.Adopt(x.snapshot, x.key, x.dimension, placement)
	if err != nil {
		return nil, err
	}
	for _, id := range served {
		claimed[id] = true
	}
	for i := range runs {
		runs[i].id = runs[i].address
	}
	return &coverage{Segment: adopted, runs: sortedRuns(runs), intact: true}, nil
}

// checkRows has the data files vouch for rows that far outnumber a segment's, before memory is spent on a manifest's word.
func (x *Index) checkRows(ctx context.Context, runs []idRun, indexed int) error {
	counts, total := map[uint32]bool{}, 0
	for _, run := range runs {
		counts[uint32(run.address>>32)], total = true, total+int(run.rows)
	}
	if total <= 2*indexed {
		return nil
	}
	for id := range counts {
		if _, err := x.snapshot.Fragment(id).Read(ctx, []*file.Field{x.key}, nil); err != nil {
			return err
		}
	}
	return nil
}

func sortedRuns(runs []idRun) []idRun {
	return slices.SortedFunc(slices.Values(runs), func(a, b idRun) int { return cmp.Compare(a.id, b.id) })
}

// place puts each row of the runs in the list that names it. Official builds leave out NULLs and vectors that
// are not finite once normalised, and an updated row may be named twice. All these go after the lists.
func place(name string, lists []file.Range, ids []uint64, runs []idRun) *segment.Placement {
	runs = sortedRuns(runs)
	firsts := make([]uint64, len(runs)+1)
	for i, run := range runs {
		firsts[i+1] = firsts[i] + run.rows
	}
	const unnamed = -1
	listOf, none := slices.Repeat([]int32{unnamed}, int(firsts[len(runs)])), int32(len(lists))
	for list, rows := range lists {
		for _, id := range ids[rows.Start:rows.End] {
			at := sort.Search(len(runs), func(i int) bool { return runs[i].id+runs[i].rows > id })
			if at == len(runs) || runs[at].id > id {
				continue
			} else if slot := &listOf[firsts[at]+id-runs[at].id]; *slot == unnamed {
				*slot = int32(list)
			} else {
				*slot = none
			}
		}
	}
	members := make([][]uint64, len(lists)+1)
	for i, run := range runs {
		for row, list := range listOf[firsts[i]:firsts[i+1]] {
			if list == unnamed {
				list = none
			}
			members[list] = append(members[list], run.address+uint64(row))
		}
	}
	placement := &segment.Placement{Name: name}
	for _, addresses := range members {
		slices.Sort(addresses)
		placement.ListRows = append(placement.ListRows, uint32(len(addresses)))
	}
	placement.Addresses, placement.ListRows = slices.Concat(members...), placement.ListRows[:len(lists)]
	return placement
}
