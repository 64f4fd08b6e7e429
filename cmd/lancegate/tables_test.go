package main

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTablesDraft(t *testing.T) {
	lake := t.TempDir()
	output, err := run(t, "tables", "draft", lake)
	require.NoError(t, err)
	require.Equal(t, "No table was found.\n", output)

	query(t, lake, "CREATE SCHEMA sales; CREATE TABLE sales.orders AS SELECT 7 AS id")
	const line = "created  _lakefs_tables/orders.yaml  lance  sales/orders.lance\n"
	output, err = run(t, "tables", "draft", lake, "--dry-run")
	require.NoError(t, err)
	require.Equal(t, line+"This was a dry run, and nothing was written.\n", output)
	require.NoDirExists(t, filepath.Join(lake, "_lakefs_tables"))

	require.NoError(t, os.Mkdir(filepath.Join(lake, "_lakefs_tables"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(lake, "_lakefs_tables", "bad.yaml"), []byte("name: bad\ntype: orc\n"), 0o600))
	output, complaints, err := runWith(t.Context(), nil, "tables", "draft", lake)
	require.EqualError(t, err, "1 of 2 tables failed")
	require.Equal(t, line, output)
	require.Contains(t, complaints, `definition "_lakefs_tables/bad.yaml", line 2: `)
	require.Equal(t, "id\n7\n", query(t, lake, "SELECT * FROM orders"))

	_, err = run(t, "tables", "draught", lake)
	require.Error(t, err)
}

func TestAllowedRootsAsFlagAndVariable(t *testing.T) {
	lake, other := t.TempDir(), t.TempDir()
	query(t, other, "CREATE TABLE t AS SELECT 7 AS id")
	require.NoError(t, os.Mkdir(filepath.Join(lake, "_lakefs_tables"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(lake, "_lakefs_tables", "t.yaml"), []byte("name: t\ntype: lance\npath: "+other+"/t.lance"), 0o600))
	_, err := run(t, "sql", lake, "TABLE t")
	require.ErrorContains(t, err, "--allow-root")
	_, err = run(t, "sql", lake, "TABLE t", "--allow-root", other)
	require.NoError(t, err)
	t.Setenv("LANCEGATE_ALLOW_ROOT", t.TempDir()+","+other)
	require.Equal(t, "id\n7\n", query(t, lake, "TABLE t"))
}
