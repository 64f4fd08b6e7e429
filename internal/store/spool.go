package store

import (
	"context"
)

// Spool stands before a store for the sake of one object, which it holds in memory unless that outgrows a limit.
// A held object costs no request and no sync, and nobody else can see it. Once finished, it never changes.
type Spool struct {
	Store

	limit int
	key   string
	data  []byte
	// start makes the upload that takes over at the limit.
	start  func() (Upload, error)
	upload Upload
}

// NewSpool returns a spool that holds up to limit bytes.
func NewSpool(lake Store, limit int) *Spool { return &Spool{Store: lake, limit: limit} }

// Create starts the object. It may be called once.
func (s *Spool) Create(ctx context.Context, key string) (Upload, error) {
	s.key, s.start = key, func() (Upload, error) { return s.Store.Create(context.WithoutCancel(ctx), key) }
	return (*spoolUpload)(s), checkKey(key)
}

// IsHeld reports whether the object is only in memory.
func (s *Spool) IsHeld() bool { return s.upload == nil }

// Persist durably writes a held object to the store.
func (s *Spool) Persist(ctx context.Context) error { return WriteAll(ctx, s.Store, s.key, s.data) }

// Open implements Store.
func (s *Spool) Open(ctx context.Context, key string) (Object, error) {
	if key != s.key || !s.IsHeld() {
		return s.Store.Open(ctx, key)
	}
	return (*heldObject)(s), nil
}

type spoolUpload Spool

func (u *spoolUpload) Write(data []byte) (int, error) {
	if u.upload == nil {
		if len(u.data)+len(data) <= u.limit {
			u.data = append(u.data, data...)
			return len(data), nil
		}
		upload, err := u.start()
		if err != nil {
			return 0, err
		}
		held := u.data
		u.upload, u.data = upload, nil
		if _, err := upload.Write(held); err != nil {
			return 0, err
		}
	}
	return u.upload.Write(data)
}

func (u *spoolUpload) Finish() error {
	if u.start = nil; u.upload == nil {
		return nil
	}
	return u.upload.Finish()
}

func (u *spoolUpload) Abort() {
	if u.upload != nil {
		u.upload.Abort()
	}
}

type heldObject Spool

func (o *heldObject) Identity() Identity { return Identity{Key: o.key, Size: int64(len(o.data))} }

func (o *heldObject) Close() {}

func (o *heldObject) Read(ctx context.Context, extents ...Extent) ([][]byte, error) {
	return o.ReadInto(ctx, func(size int) []byte { return make([]byte, size) }, extents...)
}

func (o *heldObject) ReadInto(ctx context.Context, room func(size int) []byte, extents ...Extent) ([][]byte, error) {
	return readMerged(ctx, o.Identity(), extents, 0, room, func(into []byte, offset int64) error {
		copy(into, o.data[offset:])
		return nil
	})
}
