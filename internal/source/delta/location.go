// Package delta reads the log of a Delta Lake table, to tell which files make up each of its versions.
package delta

import (
	"context"
	"slices"

	"lancegate/internal/source/fileset"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
)

const logFolder = "_delta_log"

// Location is where a table is, or would be.
type Location struct{ fileset.Place }

func (l Location) logKey(name string) string { return l.Key(logFolder + "/" + name) }

// newest returns the log's entries, and the key of its last commit or checkpoint. That is "" if there is no table.
// The whole log is listed, so _last_checkpoint, which may be stale or missing, is not needed.
func (l Location) newest(ctx context.Context) (entries []store.Entry, key string, err error) {
	entries, err = l.Lake.List(ctx, l.Key(logFolder))
	for _, entry := range slices.Backward(entries) {
		if _, isOfLog := parseName(entry); isOfLog {
			return entries, l.logKey(entry.Name), nil
		}
	}
	return nil, "", err
}

// Exists reports whether there is a table, readable or not.
func (l Location) Exists(ctx context.Context) (bool, error) {
	_, key, err := l.newest(ctx)
	return key != "", err
}

// Seal returns a text that tells the table from any other that has had its folder, or "" if there is none.
func (l Location) Seal(ctx context.Context) (string, error) {
	_, key, err := l.newest(ctx)
	if key == "" {
		return "", err
	}
	return l.SealOf(ctx, tabledef.DeltaFormat, key)
}

// Open returns the table as it stands, or nil if there is none.
func (l Location) Open(ctx context.Context) (*fileset.Source, error) {
	found, err := l.openLog(ctx)
	if found == nil {
		return nil, err
	}
	return found.source(ctx, found.head)
}

func (l Location) openLog(ctx context.Context) (*log, error) {
	entries, key, err := l.newest(ctx)
	if key == "" {
		return nil, err
	}
	identity, err := l.Lake.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	cacheKey := l.ListingKey("delta log", identity, entries)
	return store.Cached(l.Cache, cacheKey, func() (*log, int, error) {
		const bytesPerEntry = 64
		return newLog(l, cacheKey, entries), bytesPerEntry * len(entries), nil
	})
}
