package store

import (
	"math"
	"sync/atomic"

	"github.com/maypok86/otter/v2"
)

// Cache holds decoded parts of immutable objects within a memory budget. A nil Cache holds nothing.
type Cache struct {
	entries *otter.Cache[CacheKey, cached]
	// Hits are not counted, because a search has hundreds and all would write to one place.
	loads, loadedBytes, evictions atomic.Int64
}

// Usage is what a cache holds, and what it has done since it was made.
type Usage struct {
	Capacity, Bytes, Entries      int64
	Loads, LoadedBytes, Evictions int64
}

// CacheKey names one decoded part of one object.
type CacheKey struct {
	Object Identity
	Kind   string
	Part   [3]int
}

type cached struct {
	value any
	bytes int
	// slot is nil unless a Slot holds the value too.
	slot interface{ release(value any) }
}

// entryOverhead stands for the key, the node and the headers of a cached value.
const entryOverhead = 256

// NewCache returns a cache that keeps about the given number of bytes; nil if that is zero.
func NewCache(bytes int64) *Cache {
	if bytes <= 0 {
		return nil
	}
	c := &Cache{}
	c.entries = otter.Must(&otter.Options[CacheKey, cached]{
		MaximumWeight: uint64(bytes),
		Weigher: func(_ CacheKey, entry cached) uint32 {
			return uint32(min(int64(entry.bytes)+entryOverhead, math.MaxUint32))
		},
		OnAtomicDeletion: func(event otter.DeletionEvent[CacheKey, cached]) {
			if event.WasEvicted() {
				c.evictions.Add(1)
			}
			if event.Value.slot != nil {
				event.Value.slot.release(event.Value.value)
			}
		},
	})
	return c
}

// Usage is zero for a nil Cache.
func (c *Cache) Usage() Usage {
	if c == nil {
		return Usage{}
	}
	return Usage{
		Capacity: int64(c.entries.GetMaximum()), Bytes: int64(c.entries.WeightedSize()), Entries: int64(c.entries.EstimatedSize()),
		Loads: c.loads.Load(), LoadedBytes: c.loadedBytes.Load(), Evictions: c.evictions.Load(),
	}
}

// Empty drops all values.
func (c *Cache) Empty() {
	if c != nil {
		c.entries.InvalidateAll()
	}
}

func (c *Cache) countLoad(bytes int) {
	c.loads.Add(1)
	c.loadedBytes.Add(int64(bytes))
}

// Cached returns the value under key. On a miss it calls load, which also gives the value's size.
// Concurrent misses each load, so that one caller's cancellation cannot fail another.
func Cached[T any](c *Cache, key CacheKey, load func() (T, int, error)) (T, error) {
	if value, found := c.get(key).(T); found {
		return value, nil
	}
	value, bytes, err := load()
	if err == nil {
		c.put(key, value, bytes)
	}
	return value, err
}

func (c *Cache) get(key CacheKey) any {
	if c == nil {
		return nil
	}
	entry, _ := c.entries.GetIfPresent(key)
	return entry.value
}

func (c *Cache) put(key CacheKey, value any, bytes int) {
	if c != nil {
		c.countLoad(bytes)
		c.entries.Set(key, cached{value: value, bytes: bytes})
	}
}
