package indexes

import (
	"context"
	"math"

	"lancegate/internal/columnar"
	"lancegate/internal/parallel"
	"lancegate/knn"
)

// seedRecall is the target of the search that gives an exact one its first cutoff. Any k rows give a true one.
const seedRecall = 0.9

// sift is an exact search of a segment's lists that scores only the rows which their codes cannot rule out.
// It reports false, having offered nothing, if it has no cutoff to rule them out by.
func (s *searcher) sift(ctx context.Context) (bool, error) {
	cutoff, err := s.firstCutoff(ctx)
	if err != nil || math.IsInf(cutoff, 1) {
		return false, err
	}
	model, err := s.Model(ctx, s.index.dimension)
	if err != nil {
		return false, err
	}
	sieves := make([]*knn.Sieve, parallel.Workers())
	for i := range sieves {
		if sieves[i] = model.Sieve(s.query.Vector); sieves[i] == nil {
			return false, nil
		}
		defer sieves[i].Release()
	}
	return true, s.inParallel(ctx, s.Lists, func(w *searcher, worker, list int) error {
		codes, err := w.reader.Codes(ctx, model, list)
		if err != nil {
			return err
		}
		near := sieves[worker].Sift(list, codes, min(cutoff, w.top.Cutoff()))
		if w.work.Estimated += s.Size(list); len(near) == 0 {
			return nil
		}
		w.work.Lists++
		usable, err := w.usableRows(ctx, list)
		if err != nil {
			return err
		}
		return w.scoreRows(ctx, list, knn.Intersect(near, usable))
	})
}

// firstCutoff returns a distance that the answer lies within, or +Inf where finding one would not pay.
func (s *searcher) firstCutoff(ctx context.Context) (float64, error) {
	if s.top.Within != nil || s.top.K > s.Rows/4 {
		return s.top.Cutoff(), nil
	}
	seed, query := s.fork(), *s.query
	defer seed.close()
	seed.query, seed.work = &query, s.work
	query.Recall = seedRecall
	err := seed.run(ctx)
	seed.work.Ways = s.work.Ways
	s.work = seed.work
	return min(s.top.Cutoff(), seed.top.Cutoff()), err
}

// scoreRows scores some rows of a part, or with nil all.
func (s *searcher) scoreRows(ctx context.Context, part int, rows []int32) error {
	if rows != nil && len(rows) == 0 {
		return nil
	}
	keys, err := s.reader.Keys(ctx, s.index.key, part)
	if err != nil {
		return err
	}
	for row := range columnar.Each(rows, len(keys.IDs)) {
		s.offer(keys, part, row)
	}
	return nil
}

// inParallel runs some tasks, each on its worker's own copy of the searcher, and gathers what they find.
func (s *searcher) inParallel(ctx context.Context, tasks int, run func(w *searcher, worker, task int) error) error {
	workers := make([]searcher, parallel.Workers())
	for i := range workers {
		workers[i] = s.fork()
	}
	err := parallel.For(ctx, tasks, func(worker, task int) error {
		workers[worker].forgetSelections()
		return run(&workers[worker], worker, task)
	})
	for i := range workers {
		w := &workers[i]
		w.close()
		s.top.Merge(w.top)
		s.work.Lists, s.work.Estimated, s.work.Reranked = s.work.Lists+w.work.Lists, s.work.Estimated+w.work.Estimated, s.work.Reranked+w.work.Reranked
	}
	return err
}
