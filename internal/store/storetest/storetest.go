// Package storetest is the conformance suite that every store must pass.
package storetest

import (
	"context"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/parallel"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// Run checks the contract of store.Store. open returns an empty lake and its location.
func Run(t *testing.T, open func(*testing.T) (lake store.Store, location string)) {
	t.Helper()
	for name, check := range map[string]func(*testing.T, store.Store){
		"reads": reads, "large object": largeObject, "missing objects": missingObjects, "keys stay inside": keysStayInside,
		"odd keys": oddKeys, "long listing": longListing, "one rival wins": oneRivalWins, "unfinished uploads": unfinishedUploads,
		"removal": removal, "own changes": ownChanges, "inventory": inventory,
	} {
		t.Run(name, func(t *testing.T) {
			lake, _ := open(t)
			check(t, lake)
		})
	}
	t.Run("locations", func(t *testing.T) {
		lake, root := open(t)
		for location, want := range map[string]string{
			root + "/t.lance": "t.lance", root + "/a b/c/": "a b/c", root + "/50%25": "50%25",
			root: "", root + "2/t": "", root + "/../neighbour": "", "t.lance": "", "s3://elsewhere/t": "",
		} {
			key, inside := lake.KeyOf(location)
			require.Equal(t, want, key, location)
			require.Equal(t, want != "", inside, location)
		}
	})
}

// Noise returns the same bytes for the same seed.
func Noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

// Names lists a folder, with a slash after each folder in it.
func Names(ctx context.Context, t *testing.T, lake store.Store, folder string) (found []string) {
	t.Helper()
	entries, err := lake.List(ctx, folder)
	require.NoError(t, err)
	for _, entry := range entries {
		if entry.Folder {
			entry.Name += "/"
		}
		found = append(found, entry.Name)
	}
	return found
}

// Holds checks an object's bytes.
func Holds(ctx context.Context, t *testing.T, lake store.Store, key string, want []byte) {
	t.Helper()
	data, err := store.ReadAll(ctx, lake, key)
	require.NoError(t, err)
	require.True(t, slices.Equal(want, data), "%q holds other bytes", key)
}

func reads(t *testing.T, lake store.Store) {
	t.Helper()
	const size = 6<<20 + 17
	ctx, data, random := t.Context(), Noise(1, size), rand.New(rand.NewPCG(1, 2))
	require.NoError(t, store.WriteAll(ctx, lake, "a/b", data))
	object, err := lake.Open(ctx, "a/b")
	require.NoError(t, err)
	defer object.Close()
	for range 30 {
		extents := []store.Extent{{Offset: size}, {Offset: size - 1, Size: 1}}
		for range random.IntN(8) {
			offset := random.Int64N(size) &^ (1<<random.IntN(20) - 1)
			extents = append(extents, store.Extent{Offset: offset, Size: min(random.Int64N(1<<random.IntN(22)), size-offset)})
		}
		parts, err := object.Read(ctx, extents...)
		require.NoError(t, err)
		for i, e := range extents {
			require.True(t, slices.Equal(data[e.Offset:e.Offset+e.Size], parts[i]), "%v", e)
		}
		for _, part := range parts {
			clear(part) // the bytes are the caller's, and not a cache's
		}
	}
	for _, extent := range []store.Extent{{Offset: -1, Size: 1}, {Size: -1}, {Offset: size - 1, Size: 2}, {Offset: 1 << 62, Size: 1 << 62}} {
		_, err := object.Read(ctx, extent)
		require.True(t, sqlerr.Is(err, sqlerr.DataCorrupted), "%v: %v", extent, err)
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err = object.Read(cancelled, store.Extent{Size: 1})
	require.ErrorIs(t, err, context.Canceled)

	require.NoError(t, store.WriteAll(ctx, lake, "empty", nil))
	Holds(ctx, t, lake, "empty", nil)
}

func largeObject(t *testing.T, lake store.Store) {
	t.Helper()
	data := Noise(2, 80<<20+1)
	started, end := context.WithCancel(t.Context())
	upload, err := lake.Create(started, "large")
	require.NoError(t, err)
	end() // an upload outlives the statement that began it
	for chunk := range slices.Chunk(data, 7<<20+3) {
		n, err := upload.Write(chunk)
		require.NoError(t, err)
		require.Len(t, chunk, n)
	}
	require.NoError(t, upload.Finish())
	upload.Abort()
	Holds(t.Context(), t, lake, "large", data)
}

func missingObjects(t *testing.T, lake store.Store) {
	t.Helper()
	ctx := t.Context()
	require.NoError(t, store.WriteAll(ctx, lake, "file", []byte("x")))
	for _, key := range []string{"absent", "fil", "file/below"} {
		_, err := store.ReadAll(ctx, lake, key)
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.ErrorContains(t, err, key)
		require.Empty(t, Names(ctx, t, lake, key))
		require.NoError(t, lake.Remove(ctx, key))
		require.NoError(t, lake.RemoveTree(ctx, key))
	}
	require.Equal(t, []string{"file"}, Names(ctx, t, lake, ""))
}

func keysStayInside(t *testing.T, lake store.Store) {
	t.Helper()
	ctx := t.Context()
	for _, key := range []string{"../neighbour", "a/../../neighbour", "/neighbour", ".", "a//b", "a/", "a\x00", "\xff"} {
		_, opening := lake.Open(ctx, key)
		_, listing := lake.List(ctx, key)
		for _, err := range []error{
			opening, listing, store.WriteAll(ctx, lake, key, nil), lake.PutIfAbsent(ctx, key, nil),
			lake.Replace(ctx, key, nil), lake.Remove(ctx, key), lake.RemoveTree(ctx, key),
		} {
			require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege), "%q: %v", key, err)
		}
	}
	require.NoError(t, store.WriteAll(ctx, lake, "kept", nil))
	require.NoError(t, lake.RemoveTree(ctx, ""))
	require.Equal(t, []string{"kept"}, Names(ctx, t, lake, ""))
}

func oddKeys(t *testing.T, lake store.Store) {
	t.Helper()
	ctx := t.Context()
	odd := []string{"a b", "a+b", "a%20b", "a%2Fb", "100%", "a?b=c&d", "a#b", `<a>&"'`, "é🚀", "a=b;c:d,e", "*[a]{b}", "a\tb", " a ", "..a"}
	var folders []string
	for _, name := range slices.Sorted(slices.Values(odd)) {
		require.NoError(t, lake.PutIfAbsent(ctx, name+"/"+name, []byte(name)), name)
		folders = append(folders, name+"/")
	}
	require.Equal(t, folders, Names(ctx, t, lake, ""))
	for _, name := range odd {
		require.Equal(t, []string{name}, Names(ctx, t, lake, name))
		Holds(ctx, t, lake, name+"/"+name, []byte(name))
		require.NoError(t, lake.RemoveTree(ctx, name))
		require.Empty(t, Names(ctx, t, lake, name))
	}
}

func longListing(t *testing.T, lake store.Store) {
	t.Helper()
	// By name "a" comes before "a.b", though by key "a/" comes after it.
	ctx, want := t.Context(), []string{"a/", "a.b"}
	for i := range 1050 {
		want = append(want, fmt.Sprintf("n %04d", i))
	}
	require.NoError(t, lake.Replace(ctx, "long/a/b", nil))
	require.NoError(t, parallel.For(ctx, len(want)-1, func(_, i int) error { return lake.Replace(ctx, "long/"+want[i+1], nil) }))
	require.Equal(t, want, Names(ctx, t, lake, "long"))
	first, err := store.ListFirst(ctx, lake, "long", 5)
	require.NoError(t, err)
	require.Equal(t, store.Entry{Name: want[4]}, first[4])
	require.NoError(t, lake.RemoveTree(ctx, "long"))
	require.Subset(t, []string{"a/"}, Names(ctx, t, lake, "long"))
}

func oneRivalWins(t *testing.T, lake store.Store) {
	t.Helper()
	var (
		outcomes [10][4]error
		rivals   sync.WaitGroup
	)
	for race := range outcomes {
		for i := range outcomes[race] {
			rivals.Go(func() {
				outcomes[race][i] = lake.PutIfAbsent(t.Context(), fmt.Sprintf("race/%d/name", race), []byte{byte(i)})
			})
		}
	}
	rivals.Wait()
	for race := range outcomes {
		data, err := store.ReadAll(t.Context(), lake, fmt.Sprintf("race/%d/name", race))
		require.NoError(t, err)
		for i, outcome := range outcomes[race] {
			if i == int(data[0]) {
				require.NoError(t, outcome)
			} else {
				require.ErrorIs(t, outcome, fs.ErrExist)
			}
		}
		require.Equal(t, []string{"name"}, Names(t.Context(), t, lake, fmt.Sprintf("race/%d", race)))
	}
}

func unfinishedUploads(t *testing.T, lake store.Store) {
	t.Helper()
	for _, size := range []int{0, 10, 17 << 20} {
		upload, err := lake.Create(t.Context(), "aborted")
		require.NoError(t, err)
		_, err = upload.Write(make([]byte, size))
		require.NoError(t, err)
		upload.Abort()
		upload.Abort()
		require.Empty(t, Names(t.Context(), t, lake, ""))
	}
}

func removal(t *testing.T, lake store.Store) {
	t.Helper()
	ctx := t.Context()
	for _, key := range []string{"t/a/b", "t/c", "t2/a", "t.x"} {
		require.NoError(t, store.WriteAll(ctx, lake, key, []byte(key)))
	}
	_ = lake.Remove(ctx, "t/a") // it may fail, but must spare a folder that holds anything
	require.NoError(t, lake.Remove(ctx, "t/c"))
	require.Equal(t, []string{"a/"}, Names(ctx, t, lake, "t"))
	Holds(ctx, t, lake, "t/a/b", []byte("t/a/b"))
	require.NoError(t, lake.RemoveTree(ctx, "t"))
	require.Empty(t, Names(ctx, t, lake, "t/a"))
	Holds(ctx, t, lake, "t.x", []byte("t.x"))
	Holds(ctx, t, lake, "t2/a", []byte("t2/a"))
}

func ownChanges(t *testing.T, lake store.Store) {
	t.Helper()
	ctx, seen := store.AllowStale(t.Context()), map[store.Identity]bool{}
	require.Empty(t, Names(ctx, t, lake, ""))
	for _, text := range []string{"old", "new", "newer"} {
		require.NoError(t, lake.Replace(ctx, "a/hint", []byte(text)))
		Holds(ctx, t, lake, "a/hint", []byte(text))
		identity, err := lake.Stat(ctx, "a/hint")
		require.NoError(t, err)
		require.Equal(t, int64(len(text)), identity.Size)
		seen[identity] = true
	}
	require.Len(t, seen, 3)
	require.Equal(t, []string{"a/"}, Names(ctx, t, lake, ""))
	require.Equal(t, []string{"hint"}, Names(ctx, t, lake, "a"))
	require.NoError(t, lake.PutIfAbsent(ctx, "a/more", nil))
	require.NoError(t, lake.Remove(ctx, "a/hint"))
	require.Equal(t, []string{"more"}, Names(ctx, t, lake, "a"))
	_, err := lake.Stat(ctx, "a/hint")
	require.ErrorIs(t, err, fs.ErrNotExist)
}
