package store_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/internal/store/storetest"
)

// The interop tests run the same suite on S3.
func TestLocalConforms(t *testing.T) {
	storetest.Run(t, func(t *testing.T) (store.Store, string) {
		t.Helper()
		folder := t.TempDir()
		lake, err := store.OpenLocal(folder)
		require.NoError(t, err)
		return lake, folder
	})
}
