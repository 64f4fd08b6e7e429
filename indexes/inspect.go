package indexes

import (
	"cmp"
	"context"
	"slices"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/lancefmt/file"
	"lancegate/lancefmt/table"
)

// Health is how well an index serves one snapshot. Its rows include deleted ones.
type Health struct {
	Segments, IndexedRows, UnindexedRows int
	// Lists is 0 unless it is a vector index. A search for ten rows usually probes Probes of them, and Recall is what was measured for those.
	Lists, Probes int
	Recall        float64
	// Unused says why no query reads it, and is otherwise empty.
	Unused string
}

// Inspect describes an index for searches that aim at some recall. With verify it reads all that a query could, and fails on damage.
func Inspect(ctx context.Context, snapshot *table.Snapshot, name string, recall float64, verify bool) (health Health, err error) {
	entries := slices.DeleteFunc(slices.Clone(snapshot.Indexes), func(entry *table.Index) bool { return entry.Name != name })
	at := slices.IndexFunc(snapshot.Fields, func(field *file.Field) bool {
		return len(entries) > 0 && len(entries[0].Fields) > 0 && field.ID == entries[0].Fields[0]
	})
	switch {
	case at < 0:
		health.Unused = "it is not on a column of its own"
	case IsScalar(entries[0]):
		health, err = inspectScalar(ctx, snapshot, entries, snapshot.Fields[at], verify)
	default:
		health, err = inspectVectors(ctx, snapshot, name, snapshot.Fields[at], recall, verify)
	}
	for _, fragment := range snapshot.Fragments {
		health.UnindexedRows += fragment.Rows
	}
	health.Segments, health.UnindexedRows = len(entries), health.UnindexedRows-health.IndexedRows
	return health, err
}

func inspectVectors(ctx context.Context, snapshot *table.Snapshot, name string, key *file.Field, recall float64, verify bool) (health Health, _ error) {
	for _, metric := range []knn.Metric{knn.L2, knn.Cosine, knn.InnerProduct} {
		index, reason, err := assemble(ctx, snapshot, name, key, metric)
		if err != nil {
			return health, failure(name, err)
		} else if index == nil && reason != otherDistance {
			health.Unused = cmp.Or(health.Unused, "it "+reason)
		} else if index != nil && verify {
			return index.health(recall), index.Prewarm(ctx, store.Unlimited())
		} else if index != nil {
			return index.health(recall), nil
		}
	}
	health.Unused = cmp.Or(health.Unused, "it "+otherDistance)
	return health, nil
}

func (x *Index) health(recall float64) (health Health) {
	const k = 10
	query, entries := &Query{Recall: recall}, 0
	health.Probes, health.Lists, _ = x.Effort(k, query)
	for _, c := range x.segments {
		health.Recall, entries = health.Recall+float64(c.Rows)*measuredRecall(c.Segment, k, effortFor(c.Segment, k, query)), entries+c.Rows
	}
	for _, fragment := range x.snapshot.Fragments {
		health.IndexedRows += fragment.Rows
	}
	health.IndexedRows, health.Recall = health.IndexedRows-x.UnindexedRows(), health.Recall/float64(max(entries, 1))
	return health
}

// measuredRecall is 1 where a search probes every list, as it does for want of a measurement.
func measuredRecall(s *segment.Segment, k int, planned effort) float64 {
	for _, curve := range s.RecallCurves() {
		step := slices.IndexFunc(curve.Recall, func(reached float32) bool { return float64(reached) >= planned.recall })
		if curve.K >= k && step >= 0 && planned.usual < s.Lists {
			return float64(curve.Recall[step])
		}
	}
	return 1
}

func inspectScalar(ctx context.Context, snapshot *table.Snapshot, entries []*table.Index, key *file.Field, verify bool) (health Health, _ error) {
	index := &Scalar{Name: entries[0].Name}
	for _, entry := range entries {
		opened, err := openScalar(ctx, snapshot, entry, key)
		if err == nil && verify {
			err = opened.verify(ctx)
		}
		if err != nil {
			return health, failure(index.Name, err)
		}
		index.segments = append(index.segments, opened)
	}
	index.findUnindexed(snapshot)
	return Health{IndexedRows: index.IndexedRows}, nil
}

func (s *scalarSegment) verify(ctx context.Context) error {
	if s.tree != nil {
		return s.tree.EachID(ctx, file.Range{End: s.tree.Entries()}, func([]uint64) {})
	}
	_, err := s.bitmaps.Keys(ctx)
	for key := 0; key < s.bitmaps.Len() && err == nil; key++ {
		_, err = s.bitmaps.IDs(ctx, key)
	}
	return err
}
