// Package indexes builds and searches covering vector indexes on Lance tables: IVF with RaBitQ codes,
// in Lance's own format, with the key and the INCLUDE columns carried beside the codes.
package indexes

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

const (
	// lanceTypeURL declares an index that official Lance searches too.
	lanceTypeURL = "/lance.index.pb.VectorIndexDetails"
	// ownTypeURL declares the same files where official Lance has no such index; it then ignores the entry.
	// It must not end like the first, which is how some releases recognise a vector index.
	ownTypeURL = "/lancegate.index.PaddedRabitQ"
	// flagFreeTypeURL declares them with no covering_fields: fields holds the key and the other carried columns.
	flagFreeTypeURL = "/lancegate.index.FlagFreeRabitQ"
	// rabitQVersion is Lance's index_version for IVF_RQ. Carried columns do not change it.
	rabitQVersion = 2
)

// Index is an index as it stands for one snapshot: its segments, and the rows that they lack.
// It may be shared.
type Index struct {
	Name string
	// Unindexed holds the rows that a search must score from the table. Some may be deleted.
	Unindexed []Rows

	snapshot  *table.Snapshot
	key       *file.Field
	dimension int
	segments  []*coverage
	// isAdopted is set if a segment is official, and isRemote if reads are worth making ahead.
	isAdopted, isRemote bool
	// share is nil unless the index holds only the rows of one shard.
	share *Share
}

// Rows is a range of one fragment.
type Rows struct {
	Fragment *table.Fragment
	file.Range
}

// Choice is the indexes that can order a column by a metric.
type Choice struct {
	Usable []*Index
	// Reason says why there is none.
	Reason string
}

// Find returns the indexes of a snapshot for a key and a metric. It reads no centroids and no data file.
func Find(ctx context.Context, snapshot *table.Snapshot, key *file.Field, metric knn.Metric) (*Choice, error) {
	cacheKey := store.CacheKey{Object: snapshot.Identity, Kind: "indexes", Part: [3]int{int(key.ID), int(metric)}}
	return store.Cached(snapshot.Table.Cache, cacheKey, func() (*Choice, int, error) {
		choice, size := &Choice{Reason: "the column has no index"}, 0
		var names []string
		for _, entry := range snapshot.Indexes {
			if len(entry.Fields) > 0 && entry.Fields[0] == key.ID && !slices.Contains(names, entry.Name) {
				names = append(names, entry.Name)
			}
		}
		if store.Prefetches(snapshot.Table.Lake, snapshot.Table.Folder) {
			openAhead(ctx, snapshot, key)
		}
		// Ours come first. One that holds most of the rows leaves no need to read an official one.
		ours := Names(snapshot)
		names = slices.Concat(slices.DeleteFunc(slices.Clone(ours), func(name string) bool { return !slices.Contains(names, name) }),
			slices.DeleteFunc(names, func(name string) bool { return slices.Contains(ours, name) }))
		suffices := func(x *Index) bool { return x.IsOurs() && int64(x.UnindexedRows()) <= snapshot.Rows()/10 }
		for _, name := range names {
			if !slices.Contains(ours, name) && slices.ContainsFunc(choice.Usable, suffices) {
				break
			}
			index, reason, err := assemble(ctx, snapshot, name, key, metric)
			if err != nil {
				return nil, 0, failure(name, err)
			} else if index == nil {
				choice.Reason = fmt.Sprintf("index %q %s", name, reason)
				continue
			}
			choice.Usable = append(choice.Usable, index)
			for _, c := range index.segments {
				size += 24*(len(c.runs)+len(index.Unindexed)) + 32*len(c.stale)
			}
		}
		return choice, size, nil
	})
}

// failure names the index, and for damage gives the remedy that an index has and a table lacks.
func failure(name string, err error) error { return withRemedy(name, err, "REINDEX builds it again") }

func officialFailure(name string, err error) error {
	return withRemedy(name, err, "drop it and build it again")
}

func withRemedy(name string, err error, remedy string) error {
	if sqlerr.Is(err, sqlerr.DataCorrupted) || errors.Is(err, fs.ErrNotExist) {
		return sqlerr.New(sqlerr.From(err).Code, "index %q: %v", name, err).WithHint("If the index is damaged, %s; the table's rows are not affected.", remedy)
	}
	return err
}

func assemble(ctx context.Context, snapshot *table.Snapshot, name string, key *file.Field, metric knn.Metric) (*Index, string, error) {
	vector, isFixed := key.Type.(*arrow.FixedSizeListType)
	if !isFixed {
		return nil, "is not on a vector column", nil
	}
	index := &Index{Name: name, snapshot: snapshot, key: key, dimension: int(vector.Len()), isRemote: store.Prefetches(snapshot.Table.Lake, snapshot.Table.Folder)}
	claimed, reason := map[uint32]bool{}, ""
	for _, entry := range snapshot.Indexes {
		if entry.Name != name {
			continue
		}
		var c *coverage
		opened, why, err := openSegment(ctx, snapshot, entry, key, metric)
		if opened != nil {
			c, err = index.cover(ctx, opened, entry, claimed)
		} else if err == nil && why == foreign {
			c, why, err = index.adopt(ctx, entry, metric, claimed)
		}
		switch reason = why; {
		case err != nil:
			return nil, "", err
		case c == nil:
		case len(c.runs) > 0:
			index.segments, index.isAdopted = append(index.segments, c.sealed()), index.isAdopted || !c.IsOurs()
		case c.IsOurs():
			reason = "covers none of the table's rows; run OPTIMIZE"
		default:
			reason = "covers none of the table's rows"
		}
	}
	if len(index.segments) == 0 {
		return nil, reason, nil
	}
	for _, fragment := range snapshot.Fragments {
		if !claimed[fragment.ID] {
			index.Unindexed = append(index.Unindexed, Rows{Fragment: fragment, Range: file.Range{End: fragment.Rows}})
		}
	}
	return index, "", nil
}

// Why openSegment gives no segment.
const (
	foreign       = "was not built by Lancegate"
	otherDistance = "is for another distance"
)

func openSegment(ctx context.Context, snapshot *table.Snapshot, entry *table.Index, key *file.Field, metric knn.Metric) (*segment.Segment, string, error) {
	if declared, isOurs := MetricOf(entry); !isOurs || entry.Folder == "" {
		return nil, foreign, nil
	} else if declared != metric {
		return nil, otherDistance, nil
	}
	opened, err := segment.Open(ctx, snapshot.Table, entry)
	if opened == nil || err != nil || opened.Metric != metric || !opened.Carries(key) {
		return nil, foreign, err
	}
	return opened, "", nil
}

// Carries reports whether the index can give a field's values without the table.
func (x *Index) Carries(field *file.Field) bool {
	for _, c := range x.segments {
		if !slices.Contains(c.declared, field.ID) || !c.Carries(field) {
			return false
		}
	}
	return true
}

// UnindexedRows counts the rows in Unindexed.
func (x *Index) UnindexedRows() int {
	total := 0
	for _, rows := range x.Unindexed {
		total += rows.End - rows.Start
	}
	return total
}
