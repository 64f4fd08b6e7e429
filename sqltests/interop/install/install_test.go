//go:build interop

// Package install tests the two ways to get the program out of a checkout.
package install

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

func TestInstalledAndUnpackedProgramsRunTheDemo(t *testing.T) {
	prefix, archives, unpacked := t.TempDir(), t.TempDir(), t.TempDir()
	harness.Run(t, exec.CommandContext(t.Context(), "make", "-C", harness.Root(), "install", "dist", "PREFIX="+prefix, "DIST="+archives))
	sums, err := filepath.Glob(filepath.Join(archives, "lancegate-*.tar.gz.sha256"))
	require.NoError(t, err)
	require.Len(t, sums, 1)
	verify := exec.CommandContext(t.Context(), "sha256sum", "--check", sums[0])
	verify.Dir = archives
	harness.Run(t, verify)
	harness.Run(t, exec.CommandContext(t.Context(), "tar", "-xzf", sums[0][:len(sums[0])-len(".sha256")], "-C", unpacked, "--strip-components=1"))
	assert.FileExists(t, filepath.Join(unpacked, "docs", "server.md"))

	for _, root := range []string{prefix, unpacked} {
		demo := exec.CommandContext(t.Context(), filepath.Join(root, "bin", "lancegate"), "demo", "lake")
		demo.Dir, demo.Env = t.TempDir(), []string{}
		assert.Contains(t, harness.Run(t, demo), "Covered Vector Search")
	}
}
