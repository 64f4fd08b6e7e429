//go:build interop

package interop

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/damagetest"
	"lancegate/sqltests/internal/harness"
)

// Our writer compresses nothing, so only official files lead damage into the decompressors.
func TestLanceDamageToOfficialFilesIsAnError(t *testing.T) {
	const rows, tries = 2000, 600
	samples, folder := t.TempDir(), t.TempDir()
	harness.Python(t, "-B", "lance_samples.py", samples)
	files, err := os.ReadDir(samples)
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, entry := range files {
		t.Run(entry.Name(), func(t *testing.T) {
			data, err := os.ReadFile(filepath.Join(samples, entry.Name()))
			require.NoError(t, err)
			require.NoError(t, damagetest.Read(t, folder, "intact", data, rows))
			random, noticed := rand.New(rand.NewPCG(1, 1)), 0
			for try := range tries {
				// Headers come first and metadata last.
				near := random.IntN(min(len(data), 400))
				at := []int{near, len(data) - 1 - near, random.IntN(len(data))}[try%3]
				flip := damagetest.Flips[random.IntN(len(damagetest.Flips))]
				damaged := bytes.Clone(data)
				damaged[at] ^= flip
				if damagetest.Read(t, folder, fmt.Sprintf("byte %d ^ %#x", at, flip), damaged, rows) != nil {
					noticed++
				}
			}
			require.Greater(t, noticed, tries/10)
		})
	}
}
