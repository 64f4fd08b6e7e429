//go:build interop

package metastore

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	metastoresync "lancegate/metastore_sync"
	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/metastores"
)

var (
	programFolder string
	building      sync.Once
)

func TestMain(m *testing.M) {
	var err error
	if programFolder, err = os.MkdirTemp("", "lancegate"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(programFolder) //nolint:errcheck // the tests are over
	m.Run()
}

func program(t *testing.T) string {
	t.Helper()
	building.Do(func() { harness.BuildProgram(t, programFolder) })
	return filepath.Join(programFolder, "lancegate")
}

func (f *fixture) command(verb string, flags ...string) *exec.Cmd {
	return exec.CommandContext(f.t.Context(), program(f.t), append([]string{"sync", verb, f.lake, "--metastore", f.uri, "--database", f.database}, flags...)...)
}

// run returns all that the program prints, and then its status.
func (f *fixture) run(verb string, flags ...string) string {
	command := f.command(verb, flags...)
	output, _ := command.CombinedOutput()
	return fmt.Sprint(string(output), "status ", command.ProcessState.ExitCode())
}

func runsAsAProgram(f *fixture) {
	t := f.t
	f.sql("CREATE TABLE items (id int)")
	f.parquet("trips/p=a", "trips/p=b")
	const created = "create  items (lance)\ncreate  trips (parquet)\n        add 2 partitions\n2 tables: 2 create"
	require.Equal(t, created+"; nothing was written\nlancegate: the lake and the metastore differ in 2 tables\nstatus 1", f.run("diff"))
	require.Equal(t, created+"; nothing was written\nstatus 0", f.run("push", "--dry-run"))
	require.Equal(t, created+"\nstatus 0", f.run("push"))
	require.Equal(t, "2 tables: 2 unchanged; nothing was written\nstatus 0", f.run("diff"))
	require.Equal(t, `{"database":"`+f.database+`","dry_run":false,"tables":[{"table":"items","action":"create","format":"lance",`+
		`"changes":["write _lakefs_tables/items.yaml"]}]}`+"\nstatus 0", f.run("pull", "--json", "--exclude", "tr*"))

	f.write("_lakefs_tables/bad.yaml", "name: bad\ntype: orc\npath: x")
	f.parquet("trips/p=c")
	require.Regexp(t, `(?s)fail    bad\n.*line 2.*\nlancegate: 1 table failed\nstatus 2$`, f.run("diff"))
	require.Regexp(t, `(?s)3 tables: 1 update, 1 fail, 1 unchanged\nlancegate: 1 table failed\nstatus 1$`, f.run("push"))
	f.remove("_lakefs_tables")

	f.parquet("main/t/p=a")
	export := t.TempDir() + "/new"
	require.Contains(t, f.run("push", "--schema", "main", "--symlinks", export), "create  t (symlink)\n")
	require.FileExists(t, export+"/"+f.database+"/t/p=a/symlink.txt")
	require.Contains(t, f.run("push", "--schema", "main"), "update  t (parquet)\n")
	require.Contains(t, f.run("copy", "--table", "t", "--to-ref", "dev", "--to-table", "t_dev"), "1 table: 1 create\nstatus 0")
	require.Equal(t, map[string]string{"a": "dev/t/p=a"}, f.partitions("t_dev"))
	standsByAfterAFailure(f)
}

func standsByAfterAFailure(f *fixture) {
	f.failAt("GetTables", 2)
	var complaints bytes.Buffer
	command := f.command("push", "--every", "20ms", "--json")
	output, err := command.StdoutPipe()
	require.NoError(f.t, err)
	command.Stderr = &complaints
	require.NoError(f.t, command.Start())
	lines := bufio.NewScanner(output)
	for runs, created := 0, 0; created == 0; runs++ {
		var report metastoresync.Report
		require.True(f.t, lines.Scan())
		require.NoError(f.t, json.Unmarshal(lines.Bytes(), &report))
		if created = report.Count(metastoresync.Create); runs == 2 {
			f.sql("CREATE TABLE later (id int)")
		}
	}
	require.NoError(f.t, command.Process.Signal(syscall.SIGTERM))
	for lines.Scan() {
	}
	require.NoError(f.t, command.Wait())
	require.Contains(f.t, complaints.String(), "AccessDeniedException")
	require.Contains(f.t, f.names(), "later")
	f.Inject(func(string) metastores.Fault { return metastores.Disconnect })
	require.Regexp(f.t, "(?s)^lancegate: cannot reach the metastore.*status 2$", f.run("diff"))
}
