package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/maypok86/otter/v2"
	"golang.org/x/sys/unix"
)

// Local is a lake in a folder on disk.
type Local struct {
	// Sync makes a file's bytes or a folder's names durable. A test may replace it, to learn what a crash would leave.
	Sync func(*os.File) error

	// mount starts every key of a root other than the lake.
	root, mount string
	listings    *otter.Cache[string, listing]
	surveys     *otter.Cache[string, survey]
	watcher     func() *watcher
}

// listing is a folder's entries as they stood while the folder had this identity.
type listing struct {
	folder  Identity
	entries []Entry
}

const maxListedEntries = 1 << 20

// OpenLocal returns the lake in an existing folder.
func OpenLocal(folder string) (*Local, error) {
	root, err := filepath.Abs(folder)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("%s is not a folder", folder)
	}
	return &Local{Sync: (*os.File).Sync, root: root, listings: otter.Must(&otter.Options[string, listing]{
		MaximumWeight: maxListedEntries,
		Weigher:       func(_ string, l listing) uint32 { return uint32(len(l.entries) + 1) },
	}), watcher: sync.OnceValue(newWatcher), surveys: otter.Must(&otter.Options[string, survey]{
		MaximumWeight: maxListedEntries,
		Weigher:       func(_ string, s survey) uint32 { return uint32(len(s.files) + 1) },
	})}, nil
}

func (l *Local) path(key string) (string, error) {
	if key == l.mount {
		return l.root, nil
	}
	if err := checkKey(key); err != nil {
		return "", err
	} else if l.mount != "" {
		return l.locationOf(key), nil
	}
	return l.root + "/" + key, nil
}

// failure names the key and not the machine's path, because the message may reach a client.
func failure(operation, key string, err error) error {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
		if errno == syscall.ENOTDIR {
			err = syscall.ENOENT
		}
	}
	return &fs.PathError{Op: operation, Path: key, Err: err}
}

// missing also holds for a path that leads through a file.
func missing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// identify uses the change time, which no tool can set back, unlike the modification time.
func identify(key string, stat *unix.Stat_t) Identity {
	return Identity{Key: key, Size: stat.Size, Revision: [2]int64{int64(stat.Ino), stat.Ctim.Nano()}}
}

// Stat implements Store.
func (l *Local) Stat(_ context.Context, key string) (Identity, error) {
	identity, exists, err := l.find(key)
	if !exists && err == nil {
		err = failure("stat", key, syscall.ENOENT)
	}
	return identity, err
}

// find makes no error of a missing file, since every statement looks for some that most lakes lack.
func (l *Local) find(key string) (_ Identity, exists bool, _ error) {
	path, err := l.path(key)
	if err != nil {
		return Identity{}, false, err
	}
	for {
		var stat unix.Stat_t
		switch err := unix.Stat(path, &stat); err {
		case nil:
			return identify(key, &stat), true, nil
		case unix.ENOENT, unix.ENOTDIR:
			return Identity{}, false, nil
		case unix.EINTR:
		default:
			return Identity{}, false, failure("stat", key, err)
		}
	}
}

// List implements Store. Every statement lists a table's versions, so a listing is reused for
// as long as the folder itself is unchanged.
func (l *Local) List(_ context.Context, folder string) ([]Entry, error) {
	identity, exists, err := l.find(folder)
	if !exists {
		return nil, err
	}
	if known, ok := l.listings.GetIfPresent(folder); ok && known.folder == identity {
		return known.entries, nil
	}
	path := l.locationOf(folder)
	reusable := settled(identity) && stampsFolders(path)
	found, err := os.ReadDir(path)
	if err != nil {
		if missing(err) {
			return nil, nil
		}
		return nil, failure("list", folder, err)
	}
	entries := make([]Entry, len(found))
	for i, entry := range found {
		entries[i] = Entry{Name: entry.Name(), Folder: entry.IsDir()}
		if entry.Type()&fs.ModeSymlink != 0 {
			target, err := os.Stat(filepath.Join(path, entry.Name()))
			entries[i].Folder = err == nil && target.IsDir()
		}
	}
	if reusable {
		l.listings.Set(folder, listing{folder: identity, entries: entries})
	}
	return entries, nil
}

// Inventory implements Store.
func (l *Local) Inventory(ctx context.Context, folder string) (items []Item, err error) {
	root, err := l.path(folder)
	if err != nil {
		return nil, err
	}
	err = fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			var info fs.FileInfo
			if info, err = entry.Info(); err == nil {
				items = append(items, Item{Path: path, Size: info.Size(), Modified: info.ModTime()})
			}
		}
		if err != nil && !missing(err) {
			return failure("list", folder+"/"+path, err)
		}
		return ctx.Err()
	})
	return items, err
}

// settled reports whether any further change to a folder must give it a new time stamp. Stamps
// advance by clock ticks of up to 10 ms. One with no fraction of a second comes from a file system
// that is coarser or, like a mounted bucket, makes its stamps up; such a folder never settles.
func settled(folder Identity) bool {
	changed := time.Unix(0, folder.Revision[1])
	return changed.Nanosecond() != 0 && time.Since(changed) > 100*time.Millisecond
}

// KeyOf implements Store.
func (l *Local) KeyOf(location string) (string, bool) {
	if strings.HasPrefix(location, "file:") {
		uri, err := url.Parse(location)
		if err != nil || uri.Host != "" {
			return "", false
		}
		location = uri.Path
	}
	if !filepath.IsAbs(location) {
		return "", false
	}
	roots := []string{l.root}
	if resolved, err := filepath.EvalSymlinks(l.root); err == nil {
		roots = append(roots, resolved)
	}
	for _, root := range roots {
		if key, err := filepath.Rel(root, location); err == nil && (key != "." || l.mount != "") && filepath.IsLocal(key) {
			return filepath.ToSlash(filepath.Join(l.mount, key)), true
		}
	}
	return "", false
}
