package lance

import (
	"context"
	"slices"

	"lancegate/indexes"
	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/pgtypes"
	"lancegate/internal/store"
	"lancegate/knn"
	"lancegate/pushdown"
)

// Prewarm loads what searches read through one vector index, or for "" through all of them and in the vector columns
// that have none. It returns the bytes that these take in the cache, and whether all of them fitted.
func (s *Source) Prewarm(ctx context.Context, name string) (bytes int64, isWhole bool, _ error) {
	allowance := s.Location.Table.Cache.Allowance()
	for column, definition := range s.definition.Columns {
		if definition.TypeOID != pgtypes.Vector.OID && definition.TypeOID != pgtypes.Halfvec.OID {
			continue
		} else if err := s.prewarmColumn(ctx, column, name, allowance); err != nil {
			return 0, false, err
		}
	}
	bytes, isWhole = allowance.Spent()
	return bytes, isWhole, nil
}

func (s *Source) prewarmColumn(ctx context.Context, column int, name string, allowance *store.Allowance) error {
	var usable []*indexes.Index
	for _, metric := range []knn.Metric{knn.L2, knn.Cosine, knn.InnerProduct} {
		choice, err := s.findIndexes(ctx, column, metric)
		if err != nil {
			return err
		}
		usable = append(usable, choice.Usable...)
	}
	if usable == nil && name == "" {
		splits, err := s.Splits(ctx, []int{column})
		if err != nil {
			return err
		}
		return prewarmSplits(ctx, splits, column, allowance)
	}
	for _, index := range slices.DeleteFunc(usable, func(index *indexes.Index) bool { return name != "" && index.Name != name }) {
		splits, err := s.splitsOf(ctx, []int{column}, index.Unindexed)
		if err != nil {
			return err
		} else if err := prewarmSplits(ctx, splits, column, allowance); err != nil {
			return err
		} else if err := index.Prewarm(ctx, allowance); err != nil {
			return err
		}
	}
	return nil
}

func prewarmSplits(ctx context.Context, splits []pushdown.Split, column int, allowance *store.Allowance) error {
	return parallel.For(ctx, len(splits), func(_, i int) error {
		if !allowance.Admits() {
			return nil
		} else if _, err := splits[i].Live(ctx); err != nil {
			return err
		}
		batch, err := splits[i].Read(ctx, []int{column}, true)
		if err == nil {
			allowance.Spend(columnar.Size(batch.Columns[0]))
		}
		return err
	})
}
