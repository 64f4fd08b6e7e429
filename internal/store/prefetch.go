package store

import (
	"context"
	"maps"
	"slices"
)

// prefetchesAtOnce is high, because a request that waits for another's turn costs a whole round trip.
const prefetchesAtOnce = 256

// OpenSized is Open for an object that is never replaced, and whose size is known unless it is 0.
// An object store is then asked nothing until the first read.
func OpenSized(ctx context.Context, s Store, key string, size int64) (Object, error) {
	if remote, ok := route(s, key).(*S3); ok && size > 0 {
		return &s3Object{lake: remote, identity: Identity{Key: key, Size: size}}, checkKey(key)
	}
	return s.Open(AllowStale(ctx), key)
}

// Prefetches reports whether Prefetch does anything for the objects in a folder.
func Prefetches(s Store, folder string) bool {
	remote, ok := route(s, folder).(*S3)
	return ok && remote.memory != nil
}

// Prefetch brings extents into an object store's cache in one round trip. It takes the first of them that fit in half of that cache.
func Prefetch(ctx context.Context, object Object, extents ...Extent) error {
	o, ok := object.(*s3Object)
	if !ok || o.lake.memory == nil {
		return nil
	}
	room, blocks := int(o.lake.memory.entries.GetMaximum()/2/blockBytes), map[int]bool{}
	for _, extent := range extents {
		end := min(extent.Offset+extent.Size, o.identity.Size)
		for at := max(extent.Offset, 0); at < end && len(blocks) < room; at += blockBytes - at%blockBytes {
			blocks[int(at/blockBytes)] = true
		}
	}
	absent := slices.DeleteFunc(slices.Sorted(maps.Keys(blocks)), func(block int) bool {
		_, found := o.cached(block)
		return found
	})
	return o.fetchAll(ctx, absent, nil, prefetchesAtOnce)
}

// Holds reports whether the cache has a value under a key.
func (c *Cache) Holds(key CacheKey) bool { return c.get(key) != nil }
