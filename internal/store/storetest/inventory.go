package storetest

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
)

func inventory(t *testing.T, lake store.Store) {
	t.Helper()
	ctx := t.Context()
	for _, key := range []string{"t/a", "t/deep/er/50% +b", "t/.hidden", "t2/a"} {
		require.NoError(t, lake.Put(ctx, key, []byte("first")))
	}
	require.NoError(t, lake.Put(ctx, "t/a", []byte("2nd")))
	Holds(ctx, t, lake, "t/a", []byte("2nd"))

	items, err := lake.Inventory(ctx, "t")
	require.NoError(t, err)
	sizes := map[string]int64{}
	for _, item := range items {
		sizes[item.Path] = item.Size
		require.WithinDuration(t, time.Now(), item.Modified, time.Hour, item.Path)
	}
	require.Equal(t, map[string]int64{"a": 3, "deep/er/50% +b": 5, ".hidden": 5}, sizes)

	for _, folder := range []string{"missing", "t/a"} {
		items, err = lake.Inventory(ctx, folder)
		require.NoError(t, err)
		require.Empty(t, items, folder)
	}
}
