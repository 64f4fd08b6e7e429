// Package hudi answers requests from Apache Hudi tables, and appends to those that it has made.
package hudi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"lancegate/internal/source/hudi/internal/timeline"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

const (
	metaFolder     = ".hoodie"
	propertiesFile = "hoodie.properties"
	// backupFile stands in while Hudi rewrites the properties.
	backupFile = propertiesFile + ".backup"
)

// Location is where a table is, or would be.
type Location struct {
	Name   tabledef.Name
	Lake   store.Store
	Cache  *store.Cache
	Folder string
}

func (l Location) metaKey(name string) string { return l.Folder + "/" + metaFolder + "/" + name }

// propertiesKey returns "" if there is no table.
func (l Location) propertiesKey(ctx context.Context) (string, error) {
	entries, err := l.Lake.List(ctx, l.Folder+"/"+metaFolder)
	for _, name := range []string{propertiesFile, backupFile} {
		if _, found := slices.BinarySearchFunc(entries, name, func(e store.Entry, name string) int { return strings.Compare(e.Name, name) }); found {
			return l.metaKey(name), nil
		}
	}
	return "", err
}

// Exists reports whether there is a table, readable or not.
func (l Location) Exists(ctx context.Context) (bool, error) {
	key, err := l.propertiesKey(ctx)
	return key != "", err
}

// IsBegun also counts a table that is being made or dropped, and what a crash has left of one.
func (l Location) IsBegun(ctx context.Context) (bool, error) {
	entries, err := l.Lake.List(ctx, l.Folder+"/"+metaFolder)
	return len(entries) > 0, err
}

// Seal returns a text that tells the table from any other that has had its folder, or "" if there is none.
func (l Location) Seal(ctx context.Context) (string, error) {
	key, err := l.propertiesKey(ctx)
	if key == "" {
		return "", err
	}
	data, err := store.ReadAll(ctx, l.Lake, key)
	if id := parseProperties(data)[creatorKey]; id != "" {
		data = []byte(id)
	}
	return fmt.Sprintf("hudi %x", sha256.Sum256(data)), err
}

// Drop deletes the table. If it is cut short, the table is whole or gone.
func (l Location) Drop(ctx context.Context) error {
	unlock, err := store.Lock(ctx, l.Lake, l.Folder, true)
	if err != nil {
		return err
	}
	defer unlock()
	retire := func(remove store.Remover) error { return remove(l.metaKey(backupFile), l.metaKey(propertiesFile)) }
	return unlessRefused(store.Dismantle(ctx, l.Lake, l.Folder, retire))
}

// Open returns the table as it stands, or nil if there is none.
func (l Location) Open(ctx context.Context) (*Source, error) {
	key, err := l.propertiesKey(ctx)
	if key == "" {
		return nil, err
	}
	identity, err := l.Lake.Stat(ctx, key)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	settings, err := store.Cached(l.Cache, store.CacheKey{Object: identity, Kind: "hudi properties"}, func() (*config, int, error) {
		data, err := store.ReadAll(ctx, l.Lake, key)
		if err != nil {
			return nil, 0, err
		}
		parsed, err := parseConfig(data)
		return parsed, 2 * len(data), err
	})
	if err != nil {
		return nil, err
	}
	layout := l.layout(settings)
	entries, err := l.Lake.List(ctx, layout.Active)
	if err != nil {
		return nil, err
	}
	// An instant's file never changes, so the names of all say which files count.
	digest := xxh3.New()
	for _, entry := range entries {
		_, _ = digest.WriteString(entry.Name)
	}
	cacheKey := store.CacheKey{Object: identity, Kind: "hudi source " + l.Name.Schema + "/" + l.Name.Table, Part: [3]int{int(digest.Sum64()), len(entries)}}
	return store.Cached(l.Cache, cacheKey, func() (*Source, int, error) {
		instants, err := timeline.New(layout, entries)
		if err != nil {
			return nil, 0, err
		}
		source, err := newSource(ctx, state{Location: l, config: settings, timeline: instants, commits: instants.Commits})
		const bytesPerInstant = 1024
		return source, bytesPerInstant * (64 + len(entries)), err
	})
}

func (l Location) layout(c *config) timeline.Layout {
	layout := timeline.Layout{Lake: l.Lake, Cache: l.Cache, HasCompletionTimes: c.version >= firstCompletionVersion}
	if layout.HasCompletionTimes {
		layout.Active = l.metaKey(cmp.Or(c.properties[timelineKey], "timeline"))
		layout.Archive = layout.Active + "/" + cmp.Or(c.properties[historyKey], "history")
	} else {
		layout.Active, layout.Archive = l.Folder+"/"+metaFolder, l.metaKey(cmp.Or(c.properties["hoodie.archivelog.folder"], "archived"))
	}
	return layout
}
