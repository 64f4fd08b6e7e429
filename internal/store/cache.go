package store

import (
	"math"

	"github.com/maypok86/otter/v2"
)

// Cache holds decoded parts of immutable objects within a memory budget. A nil Cache holds nothing.
type Cache struct {
	entries *otter.Cache[CacheKey, cached]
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
	return &Cache{entries: otter.Must(&otter.Options[CacheKey, cached]{
		MaximumWeight: uint64(bytes),
		Weigher: func(_ CacheKey, entry cached) uint32 {
			return uint32(min(int64(entry.bytes)+entryOverhead, math.MaxUint32))
		},
		OnAtomicDeletion: func(event otter.DeletionEvent[CacheKey, cached]) {
			if event.Value.slot != nil {
				event.Value.slot.release(event.Value.value)
			}
		},
	})}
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
		c.entries.Set(key, cached{value: value, bytes: bytes})
	}
}
