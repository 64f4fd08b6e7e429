// Package store is the one door to a lake's bytes.
//
// A key is a slash-separated path below the lake's root; "" is the root. A key that would leave
// the root is refused. A missing object is an error that matches fs.ErrNotExist.
package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"time"

	"lancegate/internal/sqlerr"
)

// Store is a lake's storage. All methods may run concurrently.
type Store interface {
	// Open returns a reader that the caller must close.
	Open(ctx context.Context, key string) (Object, error)
	Stat(ctx context.Context, key string) (Identity, error)
	// List returns a folder's entries sorted by name, and none for a missing folder.
	// The slice is shared: do not change it.
	List(ctx context.Context, folder string) ([]Entry, error)
	// Inventory returns all objects below a folder, at any depth and in no order. It follows no link inside the folder.
	Inventory(ctx context.Context, folder string) ([]Item, error)
	// Create starts an object under a key that nobody else uses.
	Create(ctx context.Context, key string) (Upload, error)
	// PutIfAbsent publishes a whole object atomically and durably, or fails with fs.ErrExist.
	// After any other error the object may or may not exist.
	PutIfAbsent(ctx context.Context, key string, data []byte) error
	// Put overwrites an object atomically and durably.
	Put(ctx context.Context, key string, data []byte) error
	// Replace is a cheaper Put that a crash may undo or leave empty, so it suits only hints.
	Replace(ctx context.Context, key string, data []byte) error
	// Remove deletes an object or an empty folder. A missing one is no error. A crash may bring it back, until Settle.
	Remove(ctx context.Context, key string) error
	// RemoveTree deletes a folder with all that it holds. Some S3 servers go on listing it, empty, for a while.
	RemoveTree(ctx context.Context, folder string) error
	// KeyOf returns the key of an absolute path or URI, if that lies inside the lake.
	KeyOf(location string) (string, bool)
	// Folders returns nil for an object store.
	Folders() Folders
}

// Entry is one name in a folder.
type Entry struct {
	Name   string
	Folder bool
}

// Item is an object in an inventory.
type Item struct {
	// Path is the part of the key after the folder.
	Path     string
	Size     int64
	Modified time.Time
	revision [2]int64
}

// Identity tells an object from any other that has had the same key. Caches key on it.
type Identity struct {
	Key      string
	Size     int64
	Revision [2]int64
}

// Extent is a span of bytes in an object.
type Extent struct {
	Offset, Size int64
}

// Object reads one object. Reads may run concurrently.
type Object interface {
	Identity() Identity
	// Read returns the bytes of each extent, which the caller then owns. It never reads short:
	// an extent that reaches past the end is reported as damage. Ascending extents that lie
	// close together share a request.
	Read(ctx context.Context, extents ...Extent) ([][]byte, error)
	// ReadInto is Read into memory that room gives, once for each request.
	ReadInto(ctx context.Context, room func(size int) []byte, extents ...Extent) ([][]byte, error)
	Close()
}

// Upload writes one object. It ends in Finish or Abort; only Finish makes the bytes durable.
type Upload interface {
	io.Writer
	Finish() error
	// Abort removes what was written. It does nothing after a successful Finish.
	Abort()
}

func checkKey(key string) error {
	if key != "" && (key == "." || !fs.ValidPath(key) || strings.IndexByte(key, 0) >= 0) {
		return sqlerr.New(sqlerr.InsufficientPrivilege, "path %q is not inside the lake", key)
	}
	return nil
}

// ListFirst is List for a caller that needs only the first entries. It gives at least so many, or all.
func ListFirst(ctx context.Context, s Store, folder string, atLeast int) ([]Entry, error) {
	if remote, ok := route(s, folder).(*S3); ok {
		return remote.listFirst(ctx, folder, atLeast)
	}
	return s.List(ctx, folder)
}

// Remover deletes objects, starting with the first but several at a time.
type Remover func(keys ...string) error

// Dismantle is RemoveTree for a folder that must not be seen half gone. A store that cannot make it
// vanish at once notes what it holds, has retire remove the objects that lead readers to the others,
// and then removes the rest of what it noted.
func Dismantle(ctx context.Context, s Store, folder string, retire func(Remover) error) error {
	if remote, ok := route(s, folder).(*S3); ok {
		return remote.dismantle(ctx, folder, retire)
	}
	return s.RemoveTree(ctx, folder)
}

// ReadExtent returns the bytes of one extent.
func ReadExtent(ctx context.Context, object Object, extent Extent) ([]byte, error) {
	parts, err := object.Read(ctx, extent)
	if err != nil {
		return nil, err
	}
	return parts[0], nil
}

// ReadAll returns a whole object.
func ReadAll(ctx context.Context, s Store, key string) ([]byte, error) {
	object, err := s.Open(ctx, key)
	if err != nil {
		return nil, err
	}
	defer object.Close()
	return ReadExtent(ctx, object, Extent{Size: object.Identity().Size})
}

// WriteAll durably writes a whole object under a key that nobody else uses.
func WriteAll(ctx context.Context, s Store, key string, data []byte) error {
	upload, err := s.Create(ctx, key)
	if err != nil {
		return err
	}
	defer upload.Abort()
	if _, err := upload.Write(data); err != nil {
		return err
	}
	return upload.Finish()
}

type observerKey struct{}

// Observe returns a context under which every read request is reported, possibly from several goroutines.
func Observe(ctx context.Context, observer func(key string, bytes int64)) context.Context {
	return context.WithValue(ctx, observerKey{}, observer)
}

func report(ctx context.Context, key string, bytes int64) {
	if observer, ok := ctx.Value(observerKey{}).(func(string, int64)); ok {
		observer(key, bytes)
	}
}

// MayHaveLanded reports whether a change that failed may have taken effect all the same, because the store did not refuse it.
func MayHaveLanded(err error) bool {
	return err != nil && !errors.Is(err, fs.ErrExist) && slices.Contains([]sqlerr.Code{sqlerr.IOError, sqlerr.DiskFull, sqlerr.InsufficientResources}, sqlerr.From(err).Code)
}
