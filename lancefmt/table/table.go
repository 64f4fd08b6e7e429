// Package table reads and commits versions of Lance tables.
//
// A table is a folder:
//
//	_versions/      a manifest for each version, listing its schema, fragments and indexes
//	data/           the files of the fragments
//	_deletions/     the deleted rows of the fragments
//	_indices/       a folder for each index segment
//	_transactions/  what each commit meant to do, from which rivals judge conflicts
//	_refs/          tags, which name versions, and the records of branches
//	tree/           a table for each branch
//	_pins/          a copy of each manifest that is being restored
//	_index_plans/   the tasks of distributed index builds, and what each has made
package table

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"strconv"
	"strings"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// ErrNoTable is returned for a folder without any manifest.
var ErrNoTable = errors.New("the folder holds no Lance table")

// Table is the place of a table, which need not exist.
type Table struct {
	Lake   store.Store
	Cache  *store.Cache
	Folder string
}

// versionName is a manifest's file name. Inverted names count down from 2^64-1 in 20 digits, so
// that a listing has the newest first; older tables use the plain number.
type versionName struct {
	version  uint64
	inverted bool
}

const invertedDigits = 20

func parseVersionName(name string) (versionName, bool) {
	digits, isManifest := strings.CutSuffix(name, ".manifest")
	if !isManifest {
		return versionName{}, false
	}
	number, err := strconv.ParseUint(digits, 10, 64)
	if len(digits) == invertedDigits {
		return versionName{version: math.MaxUint64 - number, inverted: true}, err == nil
	}
	return versionName{version: number}, err == nil
}

func (n versionName) String() string {
	if n.inverted {
		return fmt.Sprintf("%020d.manifest", math.MaxUint64-n.version)
	}
	return fmt.Sprintf("%d.manifest", n.version)
}

// head finds the newest version by listing. Probing for the next number would stop at a gap left by a cleanup.
func (t Table) head(ctx context.Context) (name versionName, file string, err error) {
	const firstEntries = 16
	entries, err := store.ListFirst(ctx, t.Lake, t.Folder+"/_versions", firstEntries)
	if name, file = newest(entries); !name.inverted && len(entries) >= firstEntries {
		entries, err = t.Lake.List(ctx, t.Folder+"/_versions")
		name, file = newest(entries)
	}
	if err == nil && file == "" {
		err = ErrNoTable
	}
	return name, file, err
}

func newest(entries []store.Entry) (name versionName, file string) {
	for _, entry := range entries {
		if found, ok := parseVersionName(entry.Name); ok && (file == "" || found.version > name.version) {
			if name, file = found, entry.Name; found.inverted {
				break
			}
		}
	}
	return name, file
}

// Exists reports whether the table has any version, readable or not.
func (t Table) Exists(ctx context.Context) (bool, error) {
	_, _, err := t.head(ctx)
	if errors.Is(err, ErrNoTable) {
		return false, nil
	}
	return err == nil, err
}

// Latest opens the newest version.
func (t Table) Latest(ctx context.Context) (*Snapshot, error) {
	for attempt := 0; ; attempt++ {
		name, file, err := t.head(ctx)
		if err != nil {
			return nil, err
		}
		// The manifest vanishes if a commit and a cleanup, or a drop, come between the two steps.
		snapshot, err := t.open(ctx, name, file)
		if !errors.Is(err, fs.ErrNotExist) || attempt == 3 {
			return snapshot, err
		}
	}
}

// Version opens one version.
func (t Table) Version(ctx context.Context, version uint64) (*Snapshot, error) {
	name, _, err := t.head(ctx)
	if err != nil {
		return nil, err
	}
	name.version = version
	snapshot, err := t.open(ctx, name, name.String())
	if errors.Is(err, fs.ErrNotExist) {
		return nil, sqlerr.New(sqlerr.UndefinedObject, "version %d does not exist", version)
	}
	return snapshot, err
}

func (t Table) open(ctx context.Context, name versionName, file string) (*Snapshot, error) {
	key := t.Folder + "/_versions/" + file
	identity, err := t.Lake.Stat(ctx, key)
	if err != nil {
		return nil, err
	}
	return store.Cached(t.Cache, store.CacheKey{Object: identity, Kind: "manifest"}, func() (*Snapshot, int, error) {
		data, err := store.ReadAll(ctx, t.Lake, key)
		if err != nil {
			return nil, 0, err
		}
		contents, err := decodeManifest(data)
		var snapshot *Snapshot
		if err == nil && contents.manifest.GetVersion() != name.version {
			err = sqlerr.Corrupt("it holds version %d", contents.manifest.GetVersion())
		} else if err == nil {
			snapshot, err = newSnapshot(t, contents, name, identity)
		}
		if err != nil {
			return nil, 0, fmt.Errorf("manifest %q: %w", key, err)
		}
		return snapshot, 8 * len(data), nil
	})
}
