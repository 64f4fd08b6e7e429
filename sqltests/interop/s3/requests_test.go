//go:build interop

package s3

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/internal/store/storetest"
)

func mergedReads(t *testing.T) {
	p, data := startProxy(t, cached), storetest.Noise(1, 8<<20)
	lake := open(t, newLocation(), p.options)
	require.NoError(t, store.WriteAll(t.Context(), lake, "file", data))
	object, err := lake.Open(t.Context(), "file")
	require.NoError(t, err)
	var extents []store.Extent
	for _, start := range []int64{6 << 20, 0, 3 << 20} {
		for i := range int64(100) {
			extents = append(extents, store.Extent{Offset: start + i*10_000, Size: 10})
		}
	}
	p.requests.Store(0)
	p.on(always, func(w http.ResponseWriter, r *http.Request) {
		assert.Eventually(t, func() bool { return p.requests.Load() >= 3 }, 20*time.Second, time.Millisecond, "the requests did not overlap")
		p.real.ServeHTTP(w, r)
	})
	for range 2 {
		parts, err := object.Read(t.Context(), extents...)
		require.NoError(t, err)
		for i, e := range extents {
			require.Equal(t, data[e.Offset:e.Offset+e.Size], parts[i])
		}
		require.EqualValues(t, 3, p.requests.Load())
	}
}

func diskCache(t *testing.T) {
	folder, location, data := t.TempDir(), newLocation(), storetest.Noise(1, 1<<20)
	p := startProxy(t, store.S3Options{CacheFolder: folder, CacheFolderBytes: 2 << 20})
	var gets atomic.Int64
	p.on(func(r *http.Request) bool { return r.Header.Get("Range") != "" }, func(w http.ResponseWriter, r *http.Request) {
		gets.Add(1)
		p.real.ServeHTTP(w, r)
	})
	writer, stranger := open(t, location, cached), filepath.Join(folder, "notes.txt")
	require.NoError(t, os.WriteFile(stranger, nil, 0o600))
	readAfterRestart := func(wantGets int) []string {
		t.Helper()
		gets.Store(0)
		storetest.Holds(t.Context(), t, open(t, location, p.options), "file", data)
		require.EqualValues(t, wantGets, gets.Load())
		blocks, err := filepath.Glob(filepath.Join(folder, "*.block"))
		require.NoError(t, err)
		return blocks
	}
	require.NoError(t, writer.Replace(t.Context(), "file", data))
	readAfterRestart(1)
	blocks := readAfterRestart(0)
	first, err := os.ReadFile(blocks[0])
	require.NoError(t, err)
	flipped := append([]byte{^first[0]}, first[1:]...)
	for _, damage := range []func() error{
		func() error { return os.WriteFile(blocks[0], flipped, 0o600) },
		func() error { return os.WriteFile(blocks[1], first, 0o600) },
		func() error { return os.Truncate(blocks[2], 100) },
		func() error { return os.Remove(blocks[3]) },
	} {
		require.NoError(t, damage())
		readAfterRestart(1)
		readAfterRestart(0)
	}

	for seed := range byte(3) {
		data = storetest.Noise(2+seed, len(data))
		require.NoError(t, writer.Replace(t.Context(), "file", data))
		require.LessOrEqual(t, len(readAfterRestart(1))*len(first), 2<<20)
	}
	require.FileExists(t, stranger)
}

func longHistory(t *testing.T) {
	p, location := startProxy(t, cached), newLocation()
	writer := connect(t, location, cached)
	writer.run("CREATE TABLE t (a int)")
	for range 40 {
		writer.run("INSERT INTO t VALUES (1)")
	}
	c := connect(t, location, p.options)
	p.requests.Store(0)
	c.run("SELECT FROM t LIMIT 0")
	require.EqualValues(t, 5, p.requests.Load(), "a listing each of the lake's record and of its definitions, one page of versions, and the newest manifest's identity and bytes")
	require.Equal(t, 40, c.number("SELECT sum(a) FROM t"))
	p.requests.Store(0)
	require.Equal(t, 1, c.number("SELECT max(a) FROM t"))
	require.Zero(t, p.requests.Load())

	// Plain numbers do not list the newest first.
	lake := open(t, location, cached)
	for version := range uint64(41) {
		manifest, err := store.ReadAll(t.Context(), lake, fmt.Sprintf("t.lance/_versions/%d.manifest", math.MaxUint64-version-1))
		require.NoError(t, err)
		require.NoError(t, store.WriteAll(t.Context(), lake, fmt.Sprintf("old.lance/_versions/%d.manifest", version+1), manifest))
	}
	require.Equal(t, 40, c.number("SELECT count(*) FROM old"))
}
