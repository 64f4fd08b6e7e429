//go:build interop

// Package formats holds the gateway to the programs that write Parquet, Delta and Iceberg tables.
package formats

import (
	"flag"
	"io/fs"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/store"
	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/huditest"
	"lancegate/sqltests/internal/recorded"
)

var keep = flag.Bool("keep-tables", false, "replace the archive of tables that the other tests read")

func TestPythonMakesTables(t *testing.T) {
	lake := t.TempDir()
	for _, script := range []string{"make_parquet.py", "make_delta.py", "make_iceberg.py"} {
		harness.Run(t, exec.CommandContext(t.Context(), harness.Peer(t, "formats/bin/python"), "-B", script, lake))
	}
	if recorded.Check(t, lake); *keep && !t.Failed() {
		recorded.Keep(t, lake, "python")
	}
}

func TestTablesOnS3(t *testing.T) {
	folder, server := t.TempDir(), harness.StartSeaweedFS(t)
	huditest.Unzip(t, recorded.Archive("python"), ".", folder)
	huditest.Unzip(t, recorded.Archive("spark"), ".", folder)
	lake, err := store.OpenS3(t.Context(), "s3://"+harness.Bucket+"/formats", store.S3Options{Endpoint: server.Endpoint, Delay: time.Minute, MemoryBytes: 64 << 20})
	require.NoError(t, err)
	files := os.DirFS(folder)
	require.NoError(t, fs.WalkDir(files, ".", func(key string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(files, key)
		require.NoError(t, err)
		return lake.Put(t.Context(), key, data)
	}))
	recorded.CheckCopy(t, harness.StartGatewayOn(t, lake, harness.Options{}), folder)
}
