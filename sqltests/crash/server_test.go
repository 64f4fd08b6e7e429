package crash

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/catalog"
	"lancegate/internal/console"
	"lancegate/internal/engine"
	"lancegate/internal/load"
	"lancegate/internal/session"
	"lancegate/internal/store"
)

// server serves a lake of its own, with empty caches. It must be closed.
type server struct {
	t        *testing.T
	root     string
	disk     *disk
	lake     *faulty
	sessions *session.Manager
	// out holds the rows of the last run.
	out bytes.Buffer
}

func start(t *testing.T, contents image) *server {
	t.Helper()
	s := &server{t: t, root: contents.lay(t)}
	local, err := store.OpenLocal(s.root)
	require.NoError(t, err)
	s.disk = newDisk(t, s.root)
	s.lake = newFaulty(local, s.disk)
	s.sessions = session.NewManager(catalog.New(s.lake, store.NewCache(8<<20)), engine.Options{})
	return s
}

func (s *server) close() {
	s.sessions.Close()
	s.disk.close()
	require.NoError(s.t, os.RemoveAll(s.root))
}

// run takes a write as the file of writes spells it.
func (s *server) run(write string) error {
	statements, input, _ := strings.Cut(strings.ReplaceAll(write, " | ", "; "), " <<< ")
	in := strings.NewReader(strings.ReplaceAll(input, " ", "\n") + "\n")
	s.out.Reset()
	c, err := console.Open(s.sessions, console.Streams{In: in, Out: &s.out, Err: io.Discard})
	require.NoError(s.t, err)
	defer c.Close(s.t.Context())
	if table, isLoad := strings.CutPrefix(statements, "load "); isLoad {
		_, err := load.Run(s.t.Context(), c, table, []string{"-"}, load.Options{Stdin: in, Format: "csv"})
		return err
	}
	return c.Run(s.t.Context(), statements, console.CSV)
}

// description gathers the answers to queries.
type description struct {
	server *server
	text   strings.Builder
	err    error
}

// peek returns a query's header, and then its rows in order.
func (d *description) peek(format string, args ...any) []string {
	query := fmt.Sprintf(format, args...)
	if err := d.server.run(query); err != nil && d.err == nil {
		d.err = fmt.Errorf("%s: %w", query, err)
	}
	lines := strings.Split(strings.TrimSuffix(d.server.out.String(), "\n"), "\n")
	slices.Sort(lines[1:])
	return lines
}

// add makes a query's answer part of the description, and returns its rows.
func (d *description) add(format string, args ...any) []string {
	lines := d.peek(format, args...)
	fmt.Fprintf(&d.text, format+"\n", args...)
	d.text.WriteString("  " + strings.Join(lines, "\n  ") + "\n")
	return lines[1:]
}

// state describes all that a client can see of the lake, but for the numbers of versions. It also returns a write for each table.
func (s *server) state() (_ string, writes []string, _ error) {
	const isOurs = "NOT IN ('pg_catalog', 'information_schema', 'pg_toast')"
	d := &description{server: s}
	d.add("SELECT nspname FROM pg_namespace WHERE nspname %s", isOurs)
	d.add("SELECT description FROM pg_description WHERE objoid >= 16384")
	d.add("SELECT relname, relkind FROM pg_class WHERE oid >= 16384")
	d.add("SELECT conname FROM pg_constraint WHERE oid >= 16384")
	for _, view := range d.add("SELECT schemaname || '.' || viewname FROM pg_views WHERE schemaname %s", isOurs) {
		d.add("SELECT * FROM %s", view)
	}
	tables := d.add("SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname %s", isOurs)
	for _, table := range tables {
		schema, name, _ := strings.Cut(table, ".")
		if strings.HasPrefix(d.peek("SELECT * FROM %s LIMIT 0", table)[0], "_hoodie") {
			d.add("SELECT k FROM %s", table) // the meta columns differ from run to run
			fmt.Fprintln(&d.text, "has commit times:", s.run("SELECT k FROM "+table+" WHERE _hoodie_commit_time > '0'") == nil)
			writes = append(writes, "INSERT INTO "+table+" (k) VALUES (9)")
			continue
		}
		writes = append(writes, "TRUNCATE "+table)
		if d.add("SELECT * FROM %s", table); strings.Contains(s.out.String(), ",v\n") {
			d.add("SELECT v FROM %s ORDER BY v <-> '[0,0,0,0,0,0,0,0]' LIMIT 2", table)
		}
		if tags, _ := filepath.Glob(filepath.Join(s.root, "*", "_refs", "tags", "*.json")); tags == nil {
			continue // these functions start the engine, which takes longer than all the rest
		}
		for _, tag := range d.add("SELECT name FROM tags('%s')", table) {
			d.add(`SELECT * FROM %s."%s@%s"`, schema, name, tag)
		}
		for _, version := range d.peek("SELECT cursor FROM commits('%s')", table)[1:] {
			d.peek(`SELECT * FROM %s."%s@%s"`, schema, name, version)
		}
	}
	return d.text.String(), writes, d.err
}
