package sqltests

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"lancegate/internal/catalog"
	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
	"lancegate/internal/tabledef"
	"lancegate/sqltests/internal/cases"
	"lancegate/sqltests/internal/harness"
)

// site is a folder with a lake, an allowed root "allowed" and whatever else a case puts there. Paths start
// from the lake, and $SITE stands for the folder. Its directives are:
//
//	file, append PATH        writes its input
//	parquet PATH [wide]      writes rows of id and name, and if wide of score, given as JSON
//	move, copy, link FROM TO
//	remove PATH, show PATH
//	register DB [VALUE=PATH...]  puts a definition in the metastore, with some partitions
//	metastore up|down|empty
//	base                     shows the base of each line's schema and table
//	draft [dry]              drafts definitions
type site struct {
	folder    string
	lake      store.Store
	metastore fakeMetastore
}

// fakeMetastore can be down on demand. The interop tests serve real ones.
type fakeMetastore struct {
	lock      sync.Mutex
	isDown    bool
	calls     int
	databases map[string][]catalog.Registered
}

func (m *fakeMetastore) with(work func()) error {
	m.lock.Lock()
	defer m.lock.Unlock()
	if work(); m.isDown {
		return errors.New("connection refused")
	}
	return nil
}

func (m *fakeMetastore) Databases(context.Context) (names []string, _ error) {
	err := m.with(func() { names, m.calls = slices.Sorted(maps.Keys(m.databases)), m.calls+1 })
	return names, err
}

func (m *fakeMetastore) Tables(_ context.Context, database string) (tables []catalog.Registered, _ error) {
	err := m.with(func() { tables, m.calls = slices.Clone(m.databases[database]), m.calls+1 })
	return tables, err
}

func newSite(t *testing.T) *site {
	t.Helper()
	s := &site{folder: t.TempDir(), metastore: fakeMetastore{databases: map[string][]catalog.Registered{}}}
	require.NoError(t, errors.Join(os.Mkdir(s.path("."), 0o700), os.Mkdir(s.path("../allowed"), 0o700)))
	local, err := store.OpenLocal(s.path("."))
	require.NoError(t, err)
	s.lake, err = store.WithRoots(t.Context(), local, []string{s.path("../allowed")}, store.S3Options{})
	require.NoError(t, err)
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.folder, "lake", name) }

// place returns a path whose folder exists.
func (s *site) place(t *testing.T, name string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(s.path(name)), 0o700))
	return s.path(name)
}

func (s *site) write(t *testing.T, name, text string) {
	t.Helper()
	require.NoError(t, os.WriteFile(s.place(t, name), []byte(strings.ReplaceAll(text, "$SITE", s.folder)), 0o600))
}

func (s *site) writeParquet(t *testing.T, name, rows string, isWide bool) {
	t.Helper()
	fields := []arrow.Field{{Name: "id", Type: arrow.PrimitiveTypes.Int64, Nullable: true}, {Name: "name", Type: arrow.BinaryTypes.String, Nullable: true}}
	if isWide {
		fields = append(fields, arrow.Field{Name: "score", Type: arrow.PrimitiveTypes.Float64, Nullable: true})
	}
	table, err := array.TableFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), []string{rows})
	require.NoError(t, err)
	var file strings.Builder
	require.NoError(t, pqarrow.WriteTable(table, &file, 1024, nil, pqarrow.DefaultWriterProps()))
	require.NoError(t, os.WriteFile(s.place(t, name), []byte(file.String()), 0o600))
}

func (s *site) register(t *testing.T, database, definition string, partitionArgs []string) {
	t.Helper()
	var table catalog.Registered
	if table.Entry, table.Failure = tabledef.ParseDefinition([]byte(strings.ReplaceAll(definition, "$SITE", s.folder))); table.Failure != nil {
		table.Failure = sqlerr.Unsupported("its format is not read")
	}
	if len(partitionArgs) > 0 {
		table.Partitions = func(context.Context) (partitions []tabledef.Partition, _ error) {
			for _, arg := range partitionArgs {
				value, name, _ := strings.Cut(arg, "=")
				partitions = append(partitions, tabledef.Partition{Values: []string{value}, Location: "file:" + s.path(name)})
			}
			return partitions, nil
		}
	}
	_ = s.metastore.with(func() {
		others := slices.DeleteFunc(s.metastore.databases[database], func(other catalog.Registered) bool { return other.Name == table.Name })
		s.metastore.databases[database] = append(others, table)
	})
}

// argsOf joins the keys and values that datadriven has split.
func argsOf(d *datadriven.TestData) (args []string) {
	for _, arg := range d.CmdArgs {
		args = append(args, strings.Join(append([]string{arg.Key}, arg.Vals...), "="))
	}
	return args
}

func (s *site) change(t *testing.T, d *datadriven.TestData) string {
	t.Helper()
	switch args := argsOf(d); d.Cmd {
	case "file":
		s.write(t, args[0], d.Input+"\n")
	case "append":
		s.write(t, args[0], s.show(t, d)+d.Input+"\n")
	case "parquet":
		s.writeParquet(t, args[0], d.Input, d.HasArg("wide"))
	case "move":
		require.NoError(t, os.Rename(s.path(args[0]), s.place(t, args[1])))
	case "copy":
		require.NoError(t, os.CopyFS(s.place(t, args[1]), os.DirFS(s.path(args[0]))))
	case "link":
		require.NoError(t, os.Symlink(s.path(args[0]), s.place(t, args[1])))
	case "remove":
		require.NoError(t, os.RemoveAll(s.path(args[0])))
	case "register":
		s.register(t, args[0], d.Input, args[1:])
	case "metastore":
		_ = s.metastore.with(func() {
			if s.metastore.isDown = args[0] == "down"; args[0] == "empty" {
				clear(s.metastore.databases)
			}
		})
	}
	return ""
}

func (s *site) show(t *testing.T, d *datadriven.TestData) string {
	t.Helper()
	text, err := os.ReadFile(s.path(argsOf(d)[0]))
	if errors.Is(err, fs.ErrNotExist) {
		return "missing"
	}
	require.NoError(t, err)
	return string(text)
}

func (s *site) base(t *testing.T, d *datadriven.TestData) string {
	t.Helper()
	names := catalog.NewWith(s.lake, nil, catalog.Options{Metastore: &s.metastore}).Draft()
	state, err := names.State(t.Context())
	require.NoError(t, err)
	var output strings.Builder
	for line := range strings.SplitSeq(d.Input, "\n") {
		schema, table, _ := strings.Cut(line, " ")
		base, err := state.BaseOf(t.Context(), tabledef.Name{Schema: schema, Table: table})
		require.NoError(t, err)
		fmt.Fprintln(&output, line, " => ", base.Schema, base.Table)
	}
	return output.String()
}

func (s *site) draft(t *testing.T, d *datadriven.TestData) string {
	t.Helper()
	reports, err := catalog.New(s.lake, nil).DraftDefinitions(t.Context(), d.HasArg("dry"))
	require.NoError(t, err)
	var output strings.Builder
	for _, report := range reports {
		fmt.Fprintln(&output, strings.Join(strings.Fields(fmt.Sprint(report.Outcome, " ", report.File, " ", report.Format, " ", report.Folder)), " "))
		if report.Failure != nil {
			fmt.Fprintln(&output, " ", report.Failure)
		}
	}
	return output.String()
}

func TestCasesOfTheCatalog(t *testing.T) {
	datadriven.Walk(t, "testdata/catalog", func(t *testing.T, path string) {
		t.Helper()
		s := newSite(t)
		directives := cases.Directives{"show": s.show, "base": s.base, "draft": s.draft}
		for _, name := range strings.Fields("file append parquet move copy link remove register metastore") {
			directives[name] = s.change
		}
		var options harness.Options
		if strings.Contains(path, "metastore") {
			options.Catalog.Metastore = &s.metastore
		}
		cases.RunFileWith(t, path, func() harness.Server { return harness.StartGatewayOn(t, s.lake, options) }, directives)
	})
}
