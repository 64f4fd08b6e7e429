package indexes

import (
	"context"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/internal/store"
	"lancegate/knn"
)

// Prewarm loads the index into the cache until the allowance is spent. What more searches need comes first:
// centroids, then codes, vectors, the other carried columns, and those again as filters sweep them.
func (x *Index) Prewarm(ctx context.Context, allowance *store.Allowance) error {
	models := map[*segment.Segment]*knn.Model{}
	for _, c := range x.segments {
		if !allowance.Admits() {
			return nil
		}
		model, err := c.Model(ctx, x.dimension)
		if err != nil {
			return failure(x.Name, err)
		}
		models[c.Segment] = model
		allowance.Spend(5 * c.Lists * x.dimension)
	}
	stages := []partLoader{
		func(r *segment.Reader, part int) (int, error) {
			if part >= r.Lists || r.Span(part).Start == r.Span(part).End {
				return 0, nil
			}
			codes, err := r.Codes(ctx, models[r.Segment], part)
			if err != nil {
				return 0, err
			}
			return codes.Size(), nil
		},
		func(r *segment.Reader, part int) (int, error) {
			keys, err := r.Keys(ctx, x.key, part)
			if err != nil {
				return 0, err
			}
			return 16*len(keys.IDs) + keys.Vectors.Size(), nil // the ids are also cached by themselves
		},
	}
	for _, field := range x.snapshot.Fields {
		if field.ID == x.key.ID || !x.Carries(field) {
			continue
		}
		stages = append(stages, func(r *segment.Reader, part int) (int, error) {
			column, err := r.Column(ctx, field, part)
			if err != nil {
				return 0, err
			}
			return columnar.Size(column.Array), nil
		})
	}
	for _, stage := range stages {
		for _, c := range x.segments {
			if err := loadParts(ctx, c.Segment, allowance, stage); err != nil {
				return failure(x.Name, err)
			}
		}
	}
	return failure(x.Name, x.prewarmSweeps(ctx, allowance))
}

func (x *Index) prewarmSweeps(ctx context.Context, allowance *store.Allowance) error {
	for _, field := range x.snapshot.Fields {
		if field.ID == x.key.ID || !x.Carries(field) {
			continue
		}
		for _, c := range x.segments {
			for rows := range stretchesOf(c.Rows) {
				if !allowance.Admits() {
					return nil
				}
				column, err := c.ColumnOver(ctx, field, rows)
				if err != nil {
					return err
				}
				allowance.Spend(columnar.Size(column))
			}
		}
	}
	return nil
}

// partLoader returns the bytes that the part takes in the cache.
type partLoader func(r *segment.Reader, part int) (int, error)

func loadParts(ctx context.Context, s *segment.Segment, allowance *store.Allowance, load partLoader) error {
	readers := make([]segment.Reader, parallel.Workers())
	for i := range readers {
		readers[i].Segment = s
		defer readers[i].Close()
	}
	return parallel.For(ctx, s.Parts(), func(worker, part int) error {
		if !allowance.Admits() {
			return nil
		}
		bytes, err := load(&readers[worker], part)
		allowance.Spend(bytes)
		return err
	})
}
