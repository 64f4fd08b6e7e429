package store

import (
	"context"
	"io/fs"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"time"
)

// Survey returns the identities of all files below a folder, in order, apart from those under a name that starts with a dot.
// A file that may have changed has another identity. The slice is shared, and tends to be the very same while nothing changes.
func Survey(ctx context.Context, s Store, folder string) ([]Identity, error) {
	if own, ok := route(s, folder).(surveyor); ok {
		return own.survey(ctx, folder)
	}
	items, err := s.Inventory(ctx, folder)
	for i, item := range items {
		items[i].revision[1] = item.Modified.UnixNano()
	}
	return identitiesOf(folder, items), err
}

// SurveyAsks reports whether Survey would send a request to an object store.
func SurveyAsks(ctx context.Context, s Store, folder string) bool {
	remote, isRemote := route(s, folder).(*S3)
	if !isRemote {
		return false
	}
	_, isKnown := remote.recent.known(ctx, question{key: folder, entries: surveyed})
	return !isKnown
}

type surveyor interface {
	survey(ctx context.Context, folder string) ([]Identity, error)
}

func identitiesOf(folder string, items []Item) (files []Identity) {
	for _, item := range items {
		if !strings.Contains("/"+item.Path, "/.") {
			files = append(files, Identity{Key: folder + "/" + item.Path, Size: item.Size, Revision: item.revision})
		}
	}
	slices.SortFunc(files, func(a, b Identity) int { return strings.Compare(a.Key, b.Key) })
	return files
}

func (s *S3) survey(ctx context.Context, folder string) ([]Identity, error) {
	return recall(ctx, s.recent, question{key: folder, entries: surveyed}, func() ([]Identity, error) {
		items, err := s.Inventory(ctx, folder)
		return identitiesOf(folder, items), err
	})
}

// survey is a folder's files as they stood while it had this identity, and the watcher this mark.
type survey struct {
	folder Identity
	mark   uint64
	files  []Identity
}

// survey costs one system call for a missing folder, and two for an unchanged one of any size. A file that is edited
// in place leaves its folder's time stamp as it was, so where the system cannot report that, every file is looked at.
func (l *Local) survey(ctx context.Context, folder string) ([]Identity, error) {
	identity, exists, err := l.find(folder)
	if !exists {
		return nil, err
	} else if known, ok := l.surveys.GetIfPresent(folder); ok && known.folder == identity && l.watcher().isQuietSince(known.mark) {
		return known.files, nil
	}
	found := survey{folder: identity, mark: l.watcher().mark()}
	isWatched, err := l.surveyInto(ctx, &found, folder)
	if isWatched && err == nil {
		l.surveys.Set(folder, found)
	}
	return found.files, err
}

func (l *Local) surveyInto(ctx context.Context, found *survey, folder string) (isWatched bool, _ error) {
	name, err := l.path(folder)
	if err != nil {
		return false, err
	}
	isWatched = l.watcher().watch(name)
	entries, err := os.ReadDir(name)
	if err != nil && !missing(err) {
		return false, failure("list", folder, err)
	}
	for _, entry := range entries {
		key := folder + "/" + entry.Name()
		if entry.Name()[0] == '.' || checkKey(key) != nil {
			continue
		} else if entry.IsDir() {
			isInnerWatched, err := l.surveyInto(ctx, found, key)
			if isWatched = isWatched && isInnerWatched; err != nil {
				return false, err
			}
			continue
		} else if entry.Type()&fs.ModeSymlink != 0 {
			isWatched = isWatched && l.watcher().watch(name+"/"+entry.Name())
		}
		file, exists, err := l.find(key)
		if !exists && err == nil {
			continue
		} else if err != nil || mayChangeUnstamped(file) {
			file.Key, file.Revision[0] = key, rand.Int64()
		}
		found.files = append(found.files, file)
	}
	return isWatched, ctx.Err()
}

// mayChangeUnstamped reports whether a file was changed within the present tick of its file system's clock.
func mayChangeUnstamped(file Identity) bool {
	const coarsestTick = 2 * time.Second
	return !settled(file) && time.Since(time.Unix(0, file.Revision[1])) < coarsestTick
}
