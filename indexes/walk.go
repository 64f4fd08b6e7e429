package indexes

import (
	"context"
	"math"
	"sort"

	"lancegate/indexes/internal/segment"
	"lancegate/internal/columnar"
	"lancegate/knn"
)

// walk probes a segment's lists in order, a batch at a time: it scans their codes, and then scores the candidates.
type walk struct {
	*searcher
	model *knn.Model
	probe *knn.Probe
	plan  plan

	census
	// filteredReach is the latest reach that the filter's selectivity asked for.
	filteredReach float32
	// patience is the number of usable rows at which to look again whether the cutoff has moved from patientCutoff.
	patience      int
	patientCutoff float64
	batch         []probedList
	batchRows     int
}

// probedList is a list of the batch, whose candidates are numbered from first.
type probedList struct {
	knn.Stop
	first  int
	usable []int32
	codes  *knn.List
	keys   *segment.Keys
}

// A larger batch lets the best candidates come first, and so spares exact distances. But they are chosen by the cutoff
// of the batches before, so each has some times the rows of those, up to a limit.
const batchGrowth, maxBatchRows = 4, 32 << 10

// run goes on past the plan until it has seen enough usable rows, and has k of them.
// So deletions and filters cost time, not recall or rows.
func (w *walk) run(ctx context.Context) error {
	w.batch = make([]probedList, 0, 16)
	for !w.query.Trial.IsAbandoned() {
		stop, more := w.probe.NextList()
		if !more {
			return w.flush(ctx)
		} else if !w.plan.takes(stop, w.Size(stop.List)) && w.hasEnough(stop) {
			if err := w.flush(ctx); err != nil {
				return err
			} else if cutoff := w.top.Cutoff(); !math.IsInf(cutoff, 1) && w.hasEnough(stop) && w.hasSettled(cutoff) {
				return nil
			}
		}
		if err := w.add(ctx, stop); err != nil {
			return err
		}
		if w.usable >= w.top.K && math.IsInf(w.top.Cutoff(), 1) || w.batchRows >= min(batchGrowth*(w.seen-w.batchRows), maxBatchRows) {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// hasSettled keeps a skewed walk going until twice the usable rows bring no better hit.
func (w *walk) hasSettled(cutoff float64) bool {
	if w.patience == 0 && !w.isSkewed() || w.patience > 0 && cutoff == w.patientCutoff {
		return true
	}
	w.patience, w.patientCutoff = 2*w.usable+1, cutoff
	return false
}

// hasEnough judges a stop past the plan. The k nearest of one row in n are among the nk nearest of all,
// so the reach for that many is enough. Where it was not measured, the usable rows must make up the plan's.
func (w *walk) hasEnough(next knn.Stop) bool {
	passing := w.query.Trial.expected(w.usable)
	switch {
	case w.usable < w.patience:
		return false
	case w.isSkewed(): // the plan is short for a query that is near its first lists, but the answer may not lie there
		return passing >= max(w.plan.takenRows, w.plan.usual*w.Rows/w.Lists)
	case passing >= neededRows(w.plan.takenRows, w.seen, passing):
		return true
	case w.plan.recall == 0 || passing < minRows/2 || w.frontRarity == 0 || next.Reach <= w.filteredReach:
		return false
	}
	among := float64(w.top.K) * max(float64(w.seen), w.frontRarity*float64(w.usable)) / float64(passing)
	reach, _, measured := readCurves(w.RecallCurves(), among, w.plan.recall)
	w.filteredReach = reach
	return measured == among && reach > 0 && next.Reach > reach
}

func (w *walk) add(ctx context.Context, stop knn.Stop) error {
	rows, err := w.usableRows(ctx, stop.List)
	if err != nil {
		return err
	}
	size := w.Size(stop.List)
	w.work.Lists++
	w.note(size, columnar.Count(rows, size), w.top.K)
	if columnar.Count(rows, size) == 0 {
		return nil
	}
	codes, err := w.reader.Codes(ctx, w.model, stop.List)
	w.batch, w.batchRows = append(w.batch, probedList{Stop: stop, first: w.batchRows, usable: rows, codes: codes}), w.batchRows+size
	return err
}

func (w *walk) flush(ctx context.Context) error {
	for i, list := range w.batch {
		var next *knn.List
		if i+1 < len(w.batch) {
			next = w.batch[i+1].codes
		}
		w.probe.Collect(list.Stop, list.codes, next, list.usable, list.first, w.top.Cutoff())
	}
	err := w.rerank(ctx)
	w.work.Estimated, w.batch, w.batchRows = w.work.Estimated+w.batchRows, w.batch[:0], 0
	w.forgetSelections()
	return err
}

// rerank scores candidates from their original floats, best bound first, until none can enter the top.
func (w *walk) rerank(ctx context.Context) error {
	var queue scoringQueue
	for !w.query.Trial.IsAbandoned() {
		number, ok := w.probe.NextCandidate(w.top.Cutoff())
		if !ok {
			break
		}
		from := &w.batch[sort.Search(len(w.batch), func(i int) bool { return w.batch[i].first > number })-1]
		if from.keys == nil {
			var err error
			if from.keys, err = w.reader.Keys(ctx, w.index.key, from.List); err != nil {
				return err
			}
		}
		queue.push(w.searcher, from.keys, from.List, number-from.first)
	}
	queue.drain(w.searcher)
	return ctx.Err()
}

// scoringQueue offers rows a little later than it gets them, so that their vectors arrive from memory meanwhile.
type scoringQueue struct {
	waiting [2]waitingRow
	next    int
}

type waitingRow struct {
	keys      *segment.Keys
	part, row int
}

func (q *scoringQueue) push(s *searcher, keys *segment.Keys, part, row int) {
	if keys != nil {
		knn.Prefetch(keys.Vectors.At(row))
	}
	oldest := &q.waiting[q.next]
	if oldest.keys != nil {
		s.offer(oldest.keys, oldest.part, oldest.row)
	}
	*oldest, q.next = waitingRow{keys: keys, part: part, row: row}, (q.next+1)%len(q.waiting)
}

func (q *scoringQueue) drain(s *searcher) {
	for range q.waiting {
		q.push(s, nil, 0, 0)
	}
}
