package store_test

import (
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/internal/store/storetest"
)

func TestASpoolHoldsAnObjectUpToItsLimit(t *testing.T) {
	const limit = 100
	for _, size := range []int{0, limit, limit + 1, 5 * limit} {
		lake, err := store.OpenLocal(t.TempDir())
		require.NoError(t, err)
		spool, data := store.NewSpool(lake, limit), storetest.Noise(1, size)
		upload, err := spool.Create(t.Context(), "a/b")
		require.NoError(t, err)
		for _, part := range [][]byte{data[:size/3], data[size/3:]} {
			_, err := upload.Write(part)
			require.NoError(t, err)
		}
		require.NoError(t, upload.Finish())
		read, err := store.ReadAll(t.Context(), spool, "a/b")
		require.NoError(t, err)
		require.Equal(t, string(data), string(read))
		if require.Equal(t, size <= limit, spool.IsHeld()); spool.IsHeld() {
			_, err = lake.Stat(t.Context(), "a/b")
			require.ErrorIs(t, err, fs.ErrNotExist)
			require.NoError(t, spool.Persist(t.Context()))
		}
		storetest.Holds(t.Context(), t, lake, "a/b", data)
	}
}
