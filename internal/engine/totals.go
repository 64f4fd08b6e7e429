package engine

import (
	"lancegate/internal/engine/program"
	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
)

// accumulatorBytes is a generous size for an accumulator that holds a few numerics.
const accumulatorBytes = 256

// totals holds the accumulators of a running program, by slot. They lie in Go's memory, which DuckDB neither counts nor spills.
type totals struct {
	all  []total
	free []int64
	// bytes is the sum of the sizes of all.
	bytes int64
}

type total struct {
	expr.Merger
	bytes int64
}

// sizeFor allows for the sum of a vector in doubles.
func sizeFor(args []pgtypes.Value) int64 {
	size := accumulatorBytes
	for _, arg := range args {
		size += 2 * len(arg.Text)
	}
	return int64(size)
}

// accumulators returns the one of each state, and starts those that are missing. Each then counts for at least size(i) bytes.
func (r *running) accumulators(among []*state, reference program.Reference, part *program.Aggregate, size func(i int) int64) ([]total, error) {
	r.lock.Lock()
	defer r.lock.Unlock()
	found, pool := make([]total, len(among)), &r.totals
	before := pool.bytes
	for i, s := range among {
		if s.reference == 0 {
			if len(pool.free) == 0 {
				pool.all, pool.free = append(pool.all, total{}), append(pool.free, int64(len(pool.all)))
			}
			last := len(pool.free) - 1
			*s, pool.free = state{reference: reference, slot: pool.free[last]}, pool.free[:last]
			pool.all[s.slot].Merger = part.Start()
		}
		held := &pool.all[s.slot]
		growth := max(size(i)-held.bytes, 0)
		held.bytes, pool.bytes = held.bytes+growth, pool.bytes+growth
		found[i] = *held
	}
	if limits := r.engine.options; r.engine.totalsBytes.Add(pool.bytes-before) > limits.shared() {
		return nil, errOutOfMemory().WithDetail("The running totals of all queries exceed %d MiB.", limits.shared()>>20)
	} else if limits.EachQueryBytes > 0 && pool.bytes > limits.EachQueryBytes {
		return nil, errOutOfMemory().WithDetail("The query's running totals exceed %d MiB.", limits.EachQueryBytes>>20)
	}
	return found, nil
}

func (r *running) release(started []*state) {
	r.lock.Lock()
	defer r.lock.Unlock()
	pool, freed := &r.totals, int64(0)
	for _, s := range started {
		freed += pool.all[s.slot].bytes
		pool.all[s.slot], pool.free, *s = total{}, append(pool.free, s.slot), state{}
	}
	pool.bytes -= freed
	r.engine.totalsBytes.Add(-freed)
}

func (r *running) held(started []*state) []total {
	r.lock.Lock()
	defer r.lock.Unlock()
	found := make([]total, len(started))
	for i, s := range started {
		found[i] = r.totals.all[s.slot]
	}
	return found
}
