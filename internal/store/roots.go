package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// rooted is a lake with some other places that its tables may lie in. The keys of those start with a mount, which
// spells the place, as in ".file/data/warehouse" or ".s3/bucket/prefix". So no two objects share a key in a cache.
type rooted struct {
	lake   Store
	mounts []string
	roots  []Store
}

// WithRoots returns a store that also reaches some folders and s3:// prefixes, under the keys that KeyOf gives for them.
func WithRoots(ctx context.Context, lake Store, locations []string, options S3Options) (Store, error) {
	if len(locations) == 0 {
		return lake, nil
	}
	r := &rooted{lake: lake}
	sharing, _ := lake.(*S3)
	for _, location := range locations {
		if folder, isFolder := plainPath(location); isFolder && folder != "" {
			root, err := OpenLocal(folder)
			if err != nil {
				return nil, err
			}
			root.mount = ".file" + strings.TrimSuffix(root.root, "/")
			r.mounts, r.roots = append(r.mounts, root.mount), append(r.roots, root)
			continue
		} else if _, _, ok := splitLocation(location); !ok {
			return nil, errors.New("a root must be a folder or s3://bucket/prefix")
		}
		if sharing != nil {
			options.CacheFolder = ""
		}
		root, err := OpenS3(ctx, location, options)
		if err != nil {
			return nil, err
		} else if sharing != nil {
			root.memory, root.disk = sharing.memory, sharing.disk
		}
		sharing, root.mount = root, fmt.Sprintf(".s3/%s/%s", root.bucket, root.prefix)
		r.mounts, r.roots = append(r.mounts, strings.TrimSuffix(root.mount, "/")), append(r.roots, root)
	}
	return r, nil
}

// route returns the one store that holds a key.
func route(s Store, key string) Store {
	if r, ok := s.(*rooted); ok {
		return r.route(key)
	}
	return s
}

func (r *rooted) route(key string) Store {
	if strings.HasPrefix(key, ".") {
		for i, mount := range r.mounts {
			if IsBelow(key, mount) {
				return r.roots[i]
			}
		}
	}
	return r.lake
}

// IsBelow reports whether a key is a folder's own, or inside it.
func IsBelow(key, folder string) bool {
	rest, hasPrefix := strings.CutPrefix(key, folder)
	return hasPrefix && (rest == "" || rest[0] == '/')
}

// IsInLake reports whether a key is of the lake itself, and not of another root.
func IsInLake(s Store, key string) bool { return route(s, key) == route(s, "") }

// IsRemote reports whether a key is of an object store.
func IsRemote(s Store, key string) bool { return route(s, key).Folders() == nil }

// Open follows no link out of a root, whose files need not be the operator's own.
func (r *rooted) Open(ctx context.Context, key string) (Object, error) {
	if !IsInLake(r, key) {
		if err := CheckLinks(r, key); err != nil {
			return nil, err
		}
	}
	return r.route(key).Open(ctx, key)
}

func (r *rooted) Stat(ctx context.Context, key string) (Identity, error) {
	return r.route(key).Stat(ctx, key)
}

func (r *rooted) List(ctx context.Context, folder string) ([]Entry, error) {
	return r.route(folder).List(ctx, folder)
}

func (r *rooted) Inventory(ctx context.Context, folder string) ([]Item, error) {
	return r.route(folder).Inventory(ctx, folder)
}

func (r *rooted) Create(ctx context.Context, key string) (Upload, error) {
	return r.route(key).Create(ctx, key)
}

func (r *rooted) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	return r.route(key).PutIfAbsent(ctx, key, data)
}

func (r *rooted) Put(ctx context.Context, key string, data []byte) error {
	return r.route(key).Put(ctx, key, data)
}

func (r *rooted) Replace(ctx context.Context, key string, data []byte) error {
	return r.route(key).Replace(ctx, key, data)
}

func (r *rooted) Remove(ctx context.Context, key string) error { return r.route(key).Remove(ctx, key) }

func (r *rooted) RemoveTree(ctx context.Context, folder string) error {
	return r.route(folder).RemoveTree(ctx, folder)
}

// KeyOf prefers the lake to a root that holds it.
func (r *rooted) KeyOf(location string) (key string, ok bool) {
	key, ok = r.lake.KeyOf(location)
	for i := 0; i < len(r.roots) && !ok; i++ {
		key, ok = r.roots[i].KeyOf(location)
	}
	return key, ok
}

// Folders returns the lake's, since only its tables are made and moved.
func (r *rooted) Folders() Folders { return r.lake.Folders() }

// holdsPath reports whether a path without links lies in the lake or in another root.
func holdsPath(s Store, resolved string) bool {
	stores := []Store{s}
	if r, ok := s.(*rooted); ok {
		stores = append([]Store{r.lake}, r.roots...)
	}
	for _, each := range stores {
		if local, ok := each.(*Local); ok {
			if root, err := filepath.EvalSymlinks(local.root); err == nil && IsBelow(resolved, strings.TrimSuffix(root, "/")) {
				return true
			}
		}
	}
	return false
}
