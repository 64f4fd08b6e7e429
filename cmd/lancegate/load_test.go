package main

import (
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
)

// TestLoadCases runs "load TABLE FILE FLAG..." on the file's text, and "sql" on statements. A new table's rows are shown.
func TestLoadCases(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) { //nolint:thelper // it is the test
		lake := t.TempDir()
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string { //nolint:thelper // it is the test
			if d.Cmd == "sql" {
				return query(t, lake, d.Input)
			}
			table, file := d.CmdArgs[0].Key, writeFile(t, d.CmdArgs[1].Key, strings.NewReplacer("<blank>", "", "<tab>", "\t").Replace(d.Input)+"\n")
			args := []string{"load", lake, table, file}
			for _, flag := range d.CmdArgs[2:] {
				args = append(args, "--"+flag.Key)
				if len(flag.Vals) > 0 {
					args[len(args)-1] += "=" + strings.ReplaceAll(flag.Vals[0], ":", "=")
				}
			}
			output, notices, err := runWith(t.Context(), nil, args...)
			if err != nil {
				output = err.Error() + "\n"
			} else if strings.HasPrefix(output, "Created") {
				output += query(t, lake, "SELECT * FROM "+table)
			}
			return strings.ReplaceAll(notices+output, filepath.Dir(file)+"/", "")
		})
	})
}

func mustLoad(t *testing.T, lake string, args ...string) {
	t.Helper()
	_, err := run(t, append([]string{"load", lake, "t"}, args...)...)
	require.NoError(t, err)
}

func gzipped(t *testing.T, text string) string {
	t.Helper()
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, err := writer.Write([]byte(text))
	require.NoError(t, err)
	require.NoError(t, writer.Close())
	return packed.String()
}

func TestLoadReadsAFileHoweverItWasSaved(t *testing.T) {
	const plain = "id,name\n1,Café €\n2,Zoë\n"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	require.NoError(t, err)
	windows, err := charmap.Windows1252.NewEncoder().String(plain)
	require.NoError(t, err)
	encoder, err := zstd.NewWriter(nil)
	require.NoError(t, err)
	for _, args := range [][]string{
		{writeFile(t, "bom.CSV", "\ufeff"+strings.ReplaceAll(plain, "\n", "\r\n"))},
		{writeFile(t, "mac.csv", strings.ReplaceAll(plain, "\n", "\r"))},
		{writeFile(t, "unicode.txt", utf16)},
		{writeFile(t, "windows.csv", windows), "--encoding", "windows-1252"},
		{writeFile(t, "a.csv.gz", gzipped(t, utf16))},
		{writeFile(t, "a.csv.zst", string(encoder.EncodeAll([]byte(plain), nil)))},
		{writeFile(t, "1.csv", "id;name\n1;Café €"), writeFile(t, "2", `{"name": "Zo\u00eb", "id": 2}`)},
		{"-"},
	} {
		lake := t.TempDir()
		_, _, err := runWith(t.Context(), strings.NewReader(plain), append([]string{"load", lake, "t"}, args...)...)
		require.NoError(t, err)
		require.Equal(t, plain, query(t, lake, "SELECT id + 0 AS id, name FROM t"), args)
	}
	_, err = run(t, "load", t.TempDir(), "t", writeFile(t, "windows.csv", windows))
	require.Regexp(t, `(?s)line 2, column "name".*--encoding windows-1252`, err)
}

func filesIn(t *testing.T, folder string) (paths []string) {
	t.Helper()
	require.NoError(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			paths = append(paths, path)
		}
		return err
	}))
	return paths
}

func TestLoadIsOneCommitOrNone(t *testing.T) {
	lake := t.TempDir()
	var rows strings.Builder
	for i := range 10_000 { // more than is buffered
		fmt.Fprintf(&rows, "%d,%s\n", i, strings.Repeat("x", 1000))
	}
	good, bad := writeFile(t, "good.csv", "n,s\n"+rows.String()), writeFile(t, "bad.csv", "n,s\n1,a\nx,b\n")
	_, err := run(t, "load", lake, "t", good, bad, "--type", "n=int")
	require.ErrorContains(t, err, `bad.csv: line 3, column "n"`)
	require.Empty(t, filesIn(t, lake))

	mustLoad(t, lake, good, good)
	versions, err := filepath.Glob(filepath.Join(lake, "t.lance", "_versions", "*.manifest"))
	require.NoError(t, err)
	require.Len(t, versions, 1)

	before, packed := filesIn(t, lake), gzipped(t, "n,s\n"+rows.String())
	for message, file := range map[string]string{
		"is not a number":   bad,
		"cannot decompress": writeFile(t, "cut.csv.gz", packed[:len(packed)-100]),
		"no such file":      filepath.Join(lake, "missing.csv"),
		"it is a folder":    lake,
	} {
		_, err = run(t, "load", lake, "t", good, file)
		require.ErrorContains(t, err, message)
	}
	ctx, input := interrupted(t, "n,s\n1,a\n")
	_, _, err = runWith(ctx, input, "load", lake, "t", good, "-")
	require.ErrorContains(t, err, "57014")
	require.Equal(t, before, filesIn(t, lake))
	require.Equal(t, "count\n20000\n", query(t, lake, "SELECT count(*) FROM t"))
}

func TestLoadLetsTheLastRowDecideAType(t *testing.T) {
	lake := t.TempDir()
	mustLoad(t, lake, writeFile(t, "a.csv", "a,b,c,d\n"+strings.Repeat("1,1,1,01/02/2024\n", 30_000)+"0.5,007,123456789012345678901,01/13/2024\n"))
	require.Equal(t, "a,b,c,d\n1,1,1,2024-01-02\n0.5,007,123456789012345678901,2024-01-13\n", query(t, lake, "SELECT DISTINCT * FROM t ORDER BY d"))
}

func TestLoadNumbersTheRowsOfMatrices(t *testing.T) {
	encode := func(order binary.ByteOrder, values ...any) (data []byte) {
		for _, value := range values {
			data, _ = binary.Append(data, order, value)
		}
		return data
	}
	const header = "{'descr': '>f8', 'fortran_order': False, 'shape': (1, 2), }\n"
	npy := writeFile(t, "a.npy", "\x93NUMPY\x01\x00"+string(encode(binary.LittleEndian, uint16(len(header))))+header+string(encode(binary.BigEndian, 5.0, 6.5)))
	fvecs := writeFile(t, "a.fvecs.gz", gzipped(t, string(encode(binary.LittleEndian, int32(2), []float32{1, 2}, int32(2), []float32{3, 4}))))
	lake := t.TempDir()
	mustLoad(t, lake, fvecs)
	mustLoad(t, lake, npy, fvecs)
	require.Equal(t, "id,embedding\n0,\"[1,2]\"\n1,\"[3,4]\"\n2,\"[5,6.5]\"\n3,\"[1,2]\"\n4,\"[3,4]\"\n", query(t, lake, "SELECT * FROM t"))

	query(t, lake, "DROP TABLE t; CREATE TABLE t (note text, v halfvec(2)); CREATE TABLE wide (v vector(3))")
	mustLoad(t, lake, npy)
	require.Equal(t, "note,v\n,\"[5,6.5]\"\n", query(t, lake, "SELECT * FROM t"))
	_, err := run(t, "load", lake, "wide", fvecs)
	require.ErrorContains(t, err, `row 1, column "v": expected 3 dimensions, not 2`)
	require.NoError(t, os.Truncate(npy, int64(10+len(header)+15)))
	_, err = run(t, "load", lake, "t", npy)
	require.ErrorContains(t, err, "the file ends inside row 1")
}

func TestProgressGivesWayToNotices(t *testing.T) {
	var terminal strings.Builder
	progress := &progressLine{out: &terminal}
	progress.show("Loading", 500, 2000)
	_, err := progress.Write([]byte("NOTICE\n"))
	require.NoError(t, err)
	progress.erase()
	require.Equal(t, "\rLoading: 25% of 2.0 kB\x1b[K\r\x1b[KNOTICE\n", terminal.String())
}
