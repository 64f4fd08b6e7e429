package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
)

func newLake(t *testing.T) *Local {
	t.Helper()
	root := filepath.Join(t.TempDir(), "lake")
	require.NoError(t, os.Mkdir(root, 0o700))
	lake, err := OpenLocal(root)
	require.NoError(t, err)
	return lake
}

func names(t *testing.T, lake Store, folder string) (found []string) {
	t.Helper()
	entries, err := lake.List(t.Context(), folder)
	require.NoError(t, err)
	for _, entry := range entries {
		found = append(found, entry.Name)
	}
	return found
}

func TestReadsShareRequestsAndNeverFallShort(t *testing.T) {
	lake, data := newLake(t), make([]byte, 100_000)
	for i := range data {
		data[i] = byte(i % 251)
	}
	require.NoError(t, WriteAll(t.Context(), lake, "a/b", data))
	object, err := lake.Open(t.Context(), "a/b")
	require.NoError(t, err)
	defer object.Close()

	var requests []int64
	extents := []Extent{{10, 20}, {15, 5}, {100, 10}, {90_000, 10_000}, {0, 1}, {100_000, 0}}
	parts, err := object.Read(Observe(t.Context(), func(_ string, bytes int64) { requests = append(requests, bytes) }), extents...)
	require.NoError(t, err)
	require.Equal(t, []int64{100, 10_000, 1}, requests)
	for i, e := range extents {
		require.Equal(t, data[e.Offset:e.Offset+e.Size], parts[i])
	}

	require.NoError(t, os.Truncate(filepath.Join(lake.root, "a/b"), 50))
	for _, extent := range []Extent{{-1, 1}, {0, -1}, {99_999, 2}, {1 << 62, 1 << 62}, {40, 20}} {
		_, err := object.Read(t.Context(), extent)
		require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted), "%v: %v", extent, err)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = object.Read(cancelled, Extent{Size: 1})
	require.ErrorIs(t, err, context.Canceled)
}

func TestKeysStayInsideTheLake(t *testing.T) {
	lake, ctx := newLake(t), t.Context()
	neighbour := filepath.Join(filepath.Dir(lake.root), "neighbour")
	require.NoError(t, os.WriteFile(neighbour, []byte("kept"), 0o600))
	for _, key := range []string{"../neighbour", "a/../../neighbour", neighbour, ".", "a//b", "a\x00"} {
		_, opening := lake.Open(ctx, key)
		_, listing := lake.List(ctx, key)
		for _, err := range []error{
			opening, listing, WriteAll(ctx, lake, key, nil), lake.PutIfAbsent(ctx, key, nil),
			lake.Replace(ctx, key, nil), lake.Remove(ctx, key), lake.RemoveTree(ctx, key),
		} {
			require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege), "%q: %v", key, err)
		}
	}
	require.NoError(t, lake.RemoveTree(ctx, ""))
	require.DirExists(t, lake.root)
	require.FileExists(t, neighbour)

	for location, want := range map[string]string{
		lake.root + "/t.lance": "t.lance", "file://" + lake.root + "/a%20b/": "a b",
		lake.root + "2/t": "", lake.root + "/../neighbour": "", "t.lance": "", "s3://bucket/t": "",
	} {
		key, inside := lake.KeyOf(location)
		require.Equal(t, want, key)
		require.Equal(t, want != "", inside)
	}
}

func TestAMissingObjectIsNamedByItsKey(t *testing.T) {
	lake := newLake(t)
	require.NoError(t, WriteAll(t.Context(), lake, "file", nil))
	for _, key := range []string{"absent", "file/below"} {
		_, err := ReadAll(t.Context(), lake, key)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.ErrorContains(t, err, key)
		require.NotContains(t, err.Error(), lake.root)
		require.Empty(t, names(t, lake, key))
		require.NoError(t, lake.Remove(t.Context(), key))
		require.NoError(t, lake.RemoveTree(t.Context(), key))
	}
}

func TestOnlyFinishedUploadsStay(t *testing.T) {
	lake := newLake(t)
	upload, err := lake.Create(t.Context(), "t/aborted")
	require.NoError(t, err)
	upload.Abort()
	require.NoError(t, WriteAll(t.Context(), lake, "t/finished", []byte("x")))
	require.ErrorIs(t, WriteAll(t.Context(), lake, "t/finished", nil), fs.ErrExist)
	require.Equal(t, []string{"finished"}, names(t, lake, "t"))
	require.NoError(t, lake.RemoveTree(t.Context(), "t"))
	require.Empty(t, names(t, lake, ""))
}

func TestAKeptListingSeesTheNextChange(t *testing.T) {
	lake := newLake(t)
	for i := range 3 {
		require.NoError(t, os.WriteFile(filepath.Join(lake.root, fmt.Sprint(i)), nil, 0o600))
		require.Len(t, names(t, lake, ""), i+1)
		time.Sleep(120 * time.Millisecond) // only the listing of a settled folder is kept
		require.Len(t, names(t, lake, ""), i+1)
	}
}

func TestTheCacheTellsAReplacedObjectAndForgetsFailures(t *testing.T) {
	lake, cache, loads := newLake(t), NewCache(1<<20), 0
	read := func(failure error) (string, error) {
		identity, err := lake.Stat(t.Context(), "hint")
		require.NoError(t, err)
		return Cached(cache, CacheKey{Object: identity}, func() (string, int, error) {
			loads++
			data, err := ReadAll(t.Context(), lake, "hint")
			return string(data), len(data), errors.Join(err, failure)
		})
	}
	for _, text := range []string{"old", "new"} {
		require.NoError(t, lake.Replace(t.Context(), "hint", []byte(text)))
		_, err := read(fs.ErrClosed)
		require.ErrorIs(t, err, fs.ErrClosed)
		for range 2 {
			got, err := read(nil)
			require.NoError(t, err)
			require.Equal(t, text, got)
		}
	}
	require.Equal(t, 4, loads)
}
