package store

import (
	"math"
	"sync/atomic"
)

// Allowance bounds what is loaded into a cache ahead of need, so that the end of a load does not push out its start.
// Its methods may run concurrently.
type Allowance struct {
	limit   int64
	spent   atomic.Int64
	isShort atomic.Bool
}

// Allowance returns most of the cache. The rest is for metadata, and for the loads under way when the limit is met.
func (c *Cache) Allowance() *Allowance {
	if c == nil {
		return &Allowance{}
	}
	return &Allowance{limit: int64(c.entries.GetMaximum() / 8 * 7)}
}

// Unlimited suits a load whose purpose is to read everything, and not to keep it.
func Unlimited() *Allowance { return &Allowance{limit: math.MaxInt64} }

// Admits reports whether one more value may be loaded.
func (a *Allowance) Admits() bool {
	if a.spent.Load() >= a.limit {
		a.isShort.Store(true)
	}
	return !a.isShort.Load()
}

// Spend counts a value of some size. 0 stands for none.
func (a *Allowance) Spend(bytes int) {
	if bytes > 0 {
		a.spent.Add(int64(bytes) + entryOverhead)
	}
}

// Spent returns the bytes that were loaded, and whether nothing was refused.
func (a *Allowance) Spent() (bytes int64, isWhole bool) { return a.spent.Load(), !a.isShort.Load() }
