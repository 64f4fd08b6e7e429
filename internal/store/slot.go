package store

import (
	"math/rand/v2"
	"sync/atomic"
)

// Slot is a short cut to one cached value, for a reader that needs hundreds in a search and cannot afford
// to hash their keys. It is emptied when the cache drops the value.
type Slot[T any] struct {
	value atomic.Pointer[T]
}

// Peek returns the value, or nil if the caller is to ask Cached. It does so one time in a few even for a value
// that it holds, so that the cache still sees what is in use.
func (s *Slot[T]) Peek() *T {
	const share = 16
	if rand.Uint32()%share == 0 {
		return nil
	}
	return s.value.Load()
}

// Cached is the function of that name, and fills the slot. A slot serves one key.
func (s *Slot[T]) Cached(c *Cache, key CacheKey, load func() (*T, int, error)) (_ *T, err error) {
	if c == nil {
		value, _, err := load()
		return value, err
	}
	entry, _ := c.entries.GetIfPresent(key)
	value, found := entry.value.(*T)
	if found && entry.slot == s && s.value.Load() == value {
		return value, nil
	} else if !found {
		if value, entry.bytes, err = load(); err != nil {
			return nil, err
		}
		c.countLoad(entry.bytes)
	} else {
		value = new(*value) // the old entry's release must not take this one for its own
	}
	s.value.Store(value)
	c.entries.Set(key, cached{value: value, bytes: entry.bytes, slot: s})
	return value, nil
}

func (s *Slot[T]) release(value any) { s.value.CompareAndSwap(value.(*T), nil) }
