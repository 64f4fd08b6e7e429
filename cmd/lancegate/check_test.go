package main

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCheckFindsEachDamageAndItsRemedyWorks(t *testing.T) {
	lake := t.TempDir()
	sql := func(statements string) {
		_, err := run(t, "sql", lake, statements)
		require.NoError(t, err)
	}
	files := func(pattern string) []string {
		paths, err := filepath.Glob(filepath.Join(lake, pattern))
		require.NoError(t, err)
		require.NotEmpty(t, paths)
		return paths
	}
	sql(`CREATE TABLE items AS SELECT n, ARRAY[n, n % 7]::vector(2) AS v FROM generate_series(1, 500) n; CREATE VIEW few AS SELECT n FROM items;
		CREATE TABLE "Odd name" (a int) USING hudi; INSERT INTO "Odd name" VALUES (1)`)
	sql("CREATE INDEX near ON items USING ivf_rq (v vector_l2_ops)")
	older := files("items.lance/data/*")
	sql("INSERT INTO items SELECT n + 500, v FROM items")
	output, err := run(t, "check", lake)
	require.NoError(t, err)
	assert.Equal(t, `ok      table public."Odd name": hudi, 1 rows
ok      view public.few: its query is valid
ok      table public.items: lance, 1000 rows
note    index public.near: it lacks 500 of 1000 rows, which queries scan; run OPTIMIZE public.items
`, output)

	require.NoError(t, os.Truncate(files("items.lance/_indices/*/auxiliary.idx")[0], 100))
	output, err = run(t, "check", lake, "items")
	require.ErrorContains(t, err, "1 of the checks failed")
	assert.Regexp(t, `^ok .*\nFAILED  index public.near: .*XX001.*\n.*REINDEX INDEX public.near`, output)
	sql("REINDEX INDEX public.near")
	_, err = run(t, "check", lake)
	require.NoError(t, err)

	newer := slices.DeleteFunc(files("items.lance/data/*"), func(path string) bool { return slices.Contains(older, path) })
	require.NoError(t, os.Remove(newer[0]))
	output, err = run(t, "check", lake)
	require.Error(t, err)
	assert.Regexp(t, `FAILED  table public.items: .*\n.*reads whole is public."items@2"`, output)

	_, err = run(t, "check", lake, "missing")
	require.ErrorContains(t, err, "does not exist")
}
