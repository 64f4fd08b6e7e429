package store

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
)

const writebackBytes = 8 << 20

type localUpload struct {
	lake             *Local
	file             *os.File
	key              string
	written, flushed int64
	finished         bool
}

// Create implements Store.
func (l *Local) Create(_ context.Context, key string) (Upload, error) {
	return l.create(key)
}

func (l *Local) create(key string) (*localUpload, error) {
	name, err := l.path(key)
	if err != nil {
		return nil, err
	}
	if err := l.makeFolder(filepath.Dir(name)); err != nil {
		return nil, failure("create", key, err)
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, failure("create", key, err)
	}
	return &localUpload{lake: l, file: file, key: key}, nil
}

// makeFolder creates a folder and its parents below the root, each durably.
func (l *Local) makeFolder(name string) error {
	made, err := l.makeMissing(name)
	// The innermost is synced first, so that no crash leaves an outer one empty: that would be a schema.
	for i := 0; i < len(made) && err == nil; i++ {
		err = l.syncFolder(filepath.Dir(made[i]))
	}
	for i := 0; i < len(made) && err != nil; i++ {
		_ = os.Remove(made[i]) // or the next write would take it for durable
	}
	return err
}

// makeMissing returns the folders that were not there, from the innermost outwards.
func (l *Local) makeMissing(name string) (made []string, _ error) {
	if _, err := os.Stat(name); err == nil || name == l.root {
		return nil, err
	}
	made, err := l.makeMissing(filepath.Dir(name))
	if err != nil {
		return made, err
	} else if err := os.Mkdir(name, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return made, err
	}
	return append([]string{name}, made...), nil
}

func (l *Local) syncFolder(name string) error {
	folder, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(l.Sync(folder), folder.Close())
}

func (u *localUpload) Write(data []byte) (int, error) {
	n, err := u.file.Write(data)
	if err != nil {
		return n, failure("write", u.key, err)
	}
	if u.written += int64(n); u.written-u.flushed >= writebackBytes {
		startWriteback(u.file.Fd(), u.flushed, u.written-u.flushed)
		u.flushed = u.written
	}
	return n, nil
}

func (u *localUpload) Finish() error {
	if err := errors.Join(u.lake.Sync(u.file), u.file.Close(), u.lake.syncFolder(filepath.Dir(u.file.Name()))); err != nil {
		return failure("sync", u.key, err)
	}
	u.finished = true
	return nil
}

func (u *localUpload) Abort() {
	if !u.finished {
		_ = u.file.Close()
		_ = os.Remove(u.file.Name())
	}
}

// publish writes data beside key under a hidden name, and has place give it the final one.
func (l *Local) publish(key string, data []byte, place func(draft *os.File, final string) error) error {
	final, err := l.path(key)
	if err != nil {
		return err
	}
	draft, err := l.create(path.Join(path.Dir(key), ".tmp-"+rand.Text()))
	if err != nil {
		return err
	}
	defer draft.Abort()
	if _, err := draft.Write(data); err != nil {
		return err
	}
	if err := place(draft.file, final); err != nil {
		return failure("publish", key, err)
	}
	return nil
}

// publishDurably syncs the data before place gives it its final name, and the name afterwards.
func (l *Local) publishDurably(key string, data []byte, place func(draft, final string) error) error {
	return l.publish(key, data, func(draft *os.File, final string) error {
		if err := l.Sync(draft); err != nil {
			return err
		}
		if err := place(draft.Name(), final); err != nil {
			return err
		}
		return l.syncFolder(filepath.Dir(final))
	})
}

// PutIfAbsent implements Store with a hard link, because a rename would overwrite a rival.
func (l *Local) PutIfAbsent(_ context.Context, key string, data []byte) error {
	return l.publishDurably(key, data, os.Link)
}

// Put implements Store.
func (l *Local) Put(_ context.Context, key string, data []byte) error {
	return l.publishDurably(key, data, os.Rename)
}

// Replace implements Store.
func (l *Local) Replace(_ context.Context, key string, data []byte) error {
	return l.publish(key, data, func(draft *os.File, final string) error {
		return os.Rename(draft.Name(), final)
	})
}

// Remove implements Store.
func (l *Local) Remove(_ context.Context, key string) error {
	name, err := l.path(key)
	if err != nil || key == "" {
		return err
	}
	if err := os.Remove(name); err != nil && !missing(err) {
		return failure("remove", key, err)
	}
	return nil
}

// Doomed starts the name of a folder that RemoveTree has begun to delete.
const Doomed = ".dropped-"

// RemoveTree implements Store. The folder first takes a hidden name, so it vanishes at once even
// if a crash interrupts the deletion. Of a symbolic link, only the link goes.
func (l *Local) RemoveTree(_ context.Context, folder string) error {
	name, err := l.path(folder)
	if err != nil || folder == "" {
		return err
	}
	parent := filepath.Dir(name)
	hidden := filepath.Join(parent, Doomed+rand.Text())
	if err := os.Rename(name, hidden); missing(err) {
		return nil
	} else if err != nil {
		return failure("remove", folder, err)
	}
	if err := errors.Join(l.syncFolder(parent), os.RemoveAll(hidden)); err != nil {
		return failure("remove", folder, err)
	}
	return nil
}
