package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"lancegate/internal/sqlerr"
)

// Folders is what a store can do if its folders are more than the prefixes of keys.
type Folders interface {
	// Make durably creates a folder, unless it exists.
	Make(ctx context.Context, folder string) error
	// Move renames a folder atomically and durably. It never replaces another.
	Move(ctx context.Context, from, to string) error
	// Settle makes the names that a folder now has durable, and so the removals from it.
	Settle(ctx context.Context, folder string) error
	// Lock waits for a lock that binds only those who ask for it, and that ends with the process. The lock
	// follows the folder when that moves. A missing folder, or a file system without locks, grants it at once.
	Lock(ctx context.Context, folder string, exclusive bool) (unlock func(), err error)
}

// Folders implements Store.
func (l *Local) Folders() Folders { return l }

// Folders implements Store.
func (s *S3) Folders() Folders { return nil }

// Lock is Folders.Lock for any store.
func Lock(ctx context.Context, s Store, folder string, exclusive bool) (unlock func(), err error) {
	if folders := route(s, folder).Folders(); folders != nil {
		return folders.Lock(ctx, folder, exclusive)
	}
	return func() {}, nil
}

// Settle is Folders.Settle for any store.
func Settle(ctx context.Context, s Store, folder string) error {
	if folders := route(s, folder).Folders(); folders != nil {
		return folders.Settle(ctx, folder)
	}
	return nil
}

// Settle implements Folders.
func (l *Local) Settle(_ context.Context, folder string) error {
	name, err := l.path(folder)
	if err != nil {
		return err
	} else if err := l.syncFolder(name); err != nil && !missing(err) {
		return failure("sync", folder, err)
	}
	return nil
}

// Make implements Folders.
func (l *Local) Make(_ context.Context, folder string) error {
	name, err := l.path(folder)
	if err != nil {
		return err
	} else if err := l.makeFolder(name); err != nil {
		return failure("create", folder, err)
	}
	return nil
}

// Move implements Folders.
func (l *Local) Move(_ context.Context, from, to string) error {
	source, err := l.path(from)
	if err != nil {
		return err
	}
	target, err := l.path(to)
	if err != nil {
		return err
	}
	if info, err := os.Lstat(source); err == nil && info.Mode()&fs.ModeSymlink != 0 && filepath.Dir(source) != filepath.Dir(target) {
		return failure("move", from, errors.New("a symbolic link may lead elsewhere from another folder"))
	}
	if err = l.makeFolder(filepath.Dir(target)); err == nil {
		err = os.Rename(source, target)
	}
	if err == nil {
		err = errors.Join(l.syncFolder(filepath.Dir(target)), l.syncFolder(filepath.Dir(source)))
	}
	if err != nil {
		return failure("move", from, err)
	}
	return nil
}

// lockPatience is far longer than any holder needs, unless its process is stopped.
const lockPatience = 30 * time.Second

// Lock implements Folders. It polls, because a call that blocks could not be cancelled.
func (l *Local) Lock(ctx context.Context, folder string, exclusive bool) (unlock func(), _ error) {
	name, err := l.path(folder)
	if err != nil {
		return nil, err
	}
	file, err := os.Open(name)
	if missing(err) {
		return func() {}, nil
	} else if err != nil {
		return nil, failure("lock", folder, err)
	}
	unlock, mode := func() { _ = file.Close() }, unix.LOCK_SH
	if exclusive {
		mode = unix.LOCK_EX
	}
	for started := time.Now(); errors.Is(unix.Flock(int(file.Fd()), mode|unix.LOCK_NB), unix.EWOULDBLOCK); time.Sleep(time.Millisecond) {
		if err = ctx.Err(); time.Since(started) > lockPatience {
			err = sqlerr.New(sqlerr.LockNotAvailable, "another process has held the lock on folder %q for %v", folder, lockPatience)
		}
		if err != nil {
			unlock()
			return nil, err
		}
	}
	return unlock, nil
}

// Temporary is a lake in a folder of its own, which Close deletes.
type Temporary struct{ *Local }

// NewTemporary makes one inside a folder, or for "" in the system's place for temporary files.
func NewTemporary(inside string) (*Temporary, error) {
	root, err := os.MkdirTemp(inside, "lancegate-tables-")
	if err != nil {
		return nil, failure("create", "a folder for temporary tables", err)
	}
	local, err := OpenLocal(root)
	return &Temporary{Local: local}, err
}

// Close deletes all that the lake holds.
func (t *Temporary) Close() error { return os.RemoveAll(t.root) }
