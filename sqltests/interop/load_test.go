//go:build interop

package interop

import (
	"os/exec"
	"path/filepath"
	"testing"

	"lancegate/sqltests/internal/harness"
)

func TestLoadWritesForOfficialReaders(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "lancegate")
	harness.Run(t, exec.CommandContext(t.Context(), "go", "build", "-o", program, harness.Root("cmd", "lancegate")))
	t.Log(harness.Python(t, "-B", "load_files.py", program))
}
