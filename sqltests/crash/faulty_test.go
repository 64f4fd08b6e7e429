package crash

import (
	"context"
	"io/fs"
	"os"
	"syscall"

	"lancegate/internal/store"
)

// call is one use of a store, or one sync inside such a use.
type call struct {
	name, key string
	// changes is set unless it only reads.
	changes bool
}

func (c call) failure() error { return &fs.PathError{Op: c.name, Path: c.key, Err: syscall.EIO} }

// faulty passes every call of a real local store through a function, which may run it or not.
type faulty struct {
	local  *store.Local
	around func(c call, run func() error) error
}

// newFaulty reports the store's syncs to a disk, in place of making them.
func newFaulty(local *store.Local, d *disk) *faulty {
	f := &faulty{local: local, around: justRun}
	local.Sync = func(file *os.File) error {
		return f.change("sync", file.Name(), func() error { d.sync(file.Name()); return nil })
	}
	return f
}

func justRun(_ call, run func() error) error { return run() }

func (f *faulty) change(name, key string, run func() error) error {
	return f.around(call{name: name, key: key, changes: true}, run)
}

func read[T any](f *faulty, name, key string, run func() (T, error)) (value T, _ error) {
	err := f.around(call{name: name, key: key}, func() (err error) { value, err = run(); return err })
	return value, err
}

func (f *faulty) Open(ctx context.Context, key string) (store.Object, error) {
	object, err := read(f, "open", key, func() (store.Object, error) { return f.local.Open(ctx, key) })
	if err != nil {
		return nil, err
	}
	return faultyObject{Object: object, lake: f}, nil
}

func (f *faulty) Stat(ctx context.Context, key string) (store.Identity, error) {
	return read(f, "stat", key, func() (store.Identity, error) { return f.local.Stat(ctx, key) })
}

func (f *faulty) List(ctx context.Context, folder string) ([]store.Entry, error) {
	return read(f, "list", folder, func() ([]store.Entry, error) { return f.local.List(ctx, folder) })
}

func (f *faulty) Inventory(ctx context.Context, folder string) ([]store.Item, error) {
	return read(f, "inventory", folder, func() ([]store.Item, error) { return f.local.Inventory(ctx, folder) })
}

func (f *faulty) Create(ctx context.Context, key string) (store.Upload, error) {
	var upload store.Upload
	err := f.change("create", key, func() (err error) { upload, err = f.local.Create(ctx, key); return err })
	if err != nil {
		return nil, err
	}
	return faultyUpload{Upload: upload, lake: f, key: key}, nil
}

func (f *faulty) PutIfAbsent(ctx context.Context, key string, data []byte) error {
	return f.change("put if absent", key, func() error { return f.local.PutIfAbsent(ctx, key, data) })
}

func (f *faulty) Put(ctx context.Context, key string, data []byte) error {
	return f.change("put", key, func() error { return f.local.Put(ctx, key, data) })
}

func (f *faulty) Replace(ctx context.Context, key string, data []byte) error {
	return f.change("replace", key, func() error { return f.local.Replace(ctx, key, data) })
}

func (f *faulty) Remove(ctx context.Context, key string) error {
	return f.change("remove", key, func() error { return f.local.Remove(ctx, key) })
}

func (f *faulty) RemoveTree(ctx context.Context, folder string) error {
	return f.change("remove tree", folder, func() error { return f.local.RemoveTree(ctx, folder) })
}

func (f *faulty) KeyOf(location string) (string, bool) { return f.local.KeyOf(location) }

func (f *faulty) Folders() store.Folders { return f }

func (f *faulty) Make(ctx context.Context, folder string) error {
	return f.change("make", folder, func() error { return f.local.Make(ctx, folder) })
}

func (f *faulty) Move(ctx context.Context, from, to string) error {
	return f.change("move", from, func() error { return f.local.Move(ctx, from, to) })
}

func (f *faulty) Settle(ctx context.Context, folder string) error {
	return f.change("settle", folder, func() error { return f.local.Settle(ctx, folder) })
}

func (f *faulty) Lock(ctx context.Context, folder string, exclusive bool) (unlock func(), _ error) {
	return read(f, "lock", folder, func() (func(), error) { return f.local.Lock(ctx, folder, exclusive) })
}

type faultyObject struct {
	store.Object

	lake *faulty
}

func (o faultyObject) Read(ctx context.Context, extents ...store.Extent) ([][]byte, error) {
	return o.ReadInto(ctx, func(size int) []byte { return make([]byte, size) }, extents...)
}

func (o faultyObject) ReadInto(ctx context.Context, room func(int) []byte, extents ...store.Extent) ([][]byte, error) {
	return read(o.lake, "read", o.Identity().Key, func() ([][]byte, error) { return o.Object.ReadInto(ctx, room, extents...) })
}

type faultyUpload struct {
	store.Upload

	lake *faulty
	key  string
}

func (u faultyUpload) Write(data []byte) (n int, _ error) {
	err := u.lake.change("write", u.key, func() (err error) { n, err = u.Upload.Write(data); return err })
	return n, err
}

func (u faultyUpload) Finish() error { return u.lake.change("finish", u.key, u.Upload.Finish) }
