package fileset

import (
	"context"
	"fmt"
	"path"
	"regexp"
	"strings"

	"github.com/zeebo/xxh3"

	"lancegate/internal/parallel"
	"lancegate/internal/source/parquet"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

// Place is where a table is, or would be.
type Place struct {
	Name   tabledef.Name
	Lake   store.Store
	Cache  *store.Cache
	Folder string
}

// Key returns that of a name in the table's folder.
func (p Place) Key(name string) string {
	if p.Folder == "" {
		return name
	}
	return p.Folder + "/" + name
}

// Plain gives the spellings of a location one form: a file's has no scheme, and S3's is s3. It decodes nothing.
func Plain(location string) string {
	scheme, rest, _ := strings.Cut(location, ":")
	switch {
	case scheme == "file" && (strings.HasPrefix(rest, "///") || !strings.HasPrefix(rest, "//")):
		return path.Clean(rest)
	case scheme == "s3a" || scheme == "s3n":
		return "s3:" + rest
	}
	return strings.TrimPrefix(location, "./")
}

// KeyOf returns the key of a location that a log or a manifest gives, if the store reaches it.
func (p Place) KeyOf(location string) (string, error) {
	if key, isInside := p.Lake.KeyOf(Plain(location)); isInside {
		return key, nil
	}
	return "", sqlerr.New(sqlerr.InsufficientPrivilege, "the table refers to %q, which is not inside the lake", location)
}

// SealOf returns a text that stands for a format's file, by its name and contents.
func (p Place) SealOf(ctx context.Context, format, key string) (string, error) {
	data, err := store.ReadAll(ctx, p.Lake, key)
	return fmt.Sprintf("%s %s %x", format, path.Base(key), xxh3.Hash128(data).Bytes()), err
}

// ListingKey names what is made of a folder's entries while one of its files stays the same, for a table of this name.
func (p Place) ListingKey(kind string, file store.Identity, entries []store.Entry) store.CacheKey {
	digest := xxh3.New()
	for _, entry := range entries {
		_, _ = digest.WriteString(entry.Name)
	}
	return store.CacheKey{Object: file, Kind: kind + " " + p.Name.Schema + "/" + p.Name.Table, Part: [3]int{int(digest.Sum64())}}
}

// requestsAtOnce hides an object store's latency.
const requestsAtOnce = 32

// Each runs jobs that mostly wait for the store, and stops at the first error.
func (p Place) Each(ctx context.Context, n int, job func(i int) error) error {
	if !store.IsRemote(p.Lake, p.Folder) || n <= 1 {
		return parallel.For(ctx, n, func(_, i int) error { return job(i) })
	}
	return parallel.Requests(ctx, n, requestsAtOnce, func(_ context.Context, i int) error { return job(i) })
}

var randomID = regexp.MustCompile(`[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}[^/]*$`)

// identify completes the identity of a file. An object store is not asked for one that has a size, and a name that nobody uses twice.
func (p Place) identify(ctx context.Context, file store.Identity) (store.Identity, error) {
	if file.Revision != [2]int64{} {
		return file, nil
	} else if store.IsRemote(p.Lake, file.Key) && !randomID.MatchString(file.Key) {
		file.Size = 0
	}
	object, err := store.OpenSized(ctx, p.Lake, file.Key, file.Size)
	if err != nil {
		return file, err
	}
	defer object.Close()
	return object.Identity(), nil
}

// Footer opens a Parquet file.
func (p Place) Footer(ctx context.Context, file store.Identity) (*parquet.File, error) {
	identity, err := p.identify(ctx, file)
	if err != nil {
		return nil, err
	}
	return parquet.OpenExactly(ctx, p.Lake, p.Cache, identity)
}

// Load returns what decode makes of a whole file, or takes that from the cache. It reports the
// panics of decode, and its errors without a SQLSTATE, as damage.
func Load[T any](ctx context.Context, p Place, file store.Identity, kind string, decode func(data []byte) (_ T, size int, _ error)) (value T, err error) {
	if file, err = p.identify(ctx, file); err != nil {
		return value, err
	}
	return store.Cached(p.Cache, store.CacheKey{Object: file, Kind: kind}, func() (value T, size int, _ error) {
		data, err := p.readExtent(ctx, file, store.Extent{Size: file.Size})
		if err != nil {
			return value, 0, err
		}
		err = sqlerr.Guard(func() (err error) {
			value, size, err = decode(data)
			return err
		})
		return value, size, AsDamage(file.Key, err)
	})
}

func (p Place) readExtent(ctx context.Context, file store.Identity, extent store.Extent) ([]byte, error) {
	object, err := store.Reopen(ctx, p.Lake, file)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return store.ReadExtent(ctx, object, extent)
}

// AsDamage names the file in an error of decoding it, which may be nil, and gives it a SQLSTATE if it has none.
func AsDamage(key string, err error) error {
	if err == nil {
		return nil
	} else if sqlerr.Is(err, sqlerr.InternalError) {
		err = sqlerr.Corrupt("%v", err)
	}
	return fmt.Errorf("file %q: %w", key, err)
}
