package sqltests

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"lancegate/internal/damagetest"
	"lancegate/internal/sqlerr"
	"lancegate/sqltests/internal/harness"
)

// fragileLake has each kind of file that the gateway writes, and is served without a cache.
type fragileLake struct {
	connection *pgx.Conn
	files      []string
}

var fragileQueries = []string{
	"SELECT id, title FROM items ORDER BY v <-> '[1,2,3]' LIMIT 5",
	"SELECT id, tags FROM items WHERE id > 100 ORDER BY v <-> '[1,2,3]' LIMIT 5",
	"SELECT id FROM items WHERE v <-> '[1,2,3]' < 3",
	"SELECT * FROM items WHERE id = 7",
	"SELECT id FROM items WHERE kind = 3",
	"SELECT * FROM changes('items', '1')",
	`SELECT id FROM "items@first"`,
	"SELECT * FROM few",
	"SELECT * FROM events",
	"SELECT * FROM commits('events')",
}

func newFragileLake(tb testing.TB) *fragileLake {
	tb.Helper()
	folder := tb.TempDir()
	l := &fragileLake{connection: harness.StartGatewayWith(tb, folder, harness.Options{CacheBytes: -1}).Connect(tb)}
	for _, statement := range []string{
		"CREATE TABLE items (id int PRIMARY KEY, kind int, title text, tags text[], v vector(3))",
		"INSERT INTO items SELECT i, i % 50, 'item ' || i, ARRAY['a'], ARRAY[i % 7, i % 11, i % 13] FROM generate_series(1, 600) i",
		"CREATE INDEX ON items USING ivf_rq (v) INCLUDE (id, title) WITH (lists = 4)", "CREATE INDEX ON items (id)", "CREATE INDEX ON items USING bitmap (kind)",
		"CALL create_tag('items', 'first')", "UPDATE items SET title = 'new' WHERE id % 100 = 0", "CREATE VIEW few AS SELECT id FROM items LIMIT 3",
		"CREATE TABLE events (id int, city text) PARTITION BY LIST (city) USING hudi", "INSERT INTO events VALUES (1, 'Oslo'), (2, NULL)",
	} {
		_, err := l.connection.Exec(tb.Context(), statement)
		require.NoError(tb, err, statement)
	}
	require.NoError(tb, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			l.files = append(l.files, path)
		}
		return err
	}))
	require.Zero(tb, l.failures(tb, "nothing"))
	return l
}

// failures counts the queries that end in an error, which must be one that a client can act on.
func (l *fragileLake) failures(tb testing.TB, what string) (failed int) {
	tb.Helper()
	for _, query := range fragileQueries {
		if damagetest.Survives(tb, what+": "+query, func() error {
			_, err := l.connection.PgConn().Exec(tb.Context(), query).ReadAll()
			if report, isReported := errors.AsType[*pgconn.PgError](err); isReported {
				return sqlerr.New(sqlerr.Code(report.Code), "%s", report.Message)
			}
			return err
		}) != nil {
			failed++
		}
	}
	return failed
}

// damaged runs the queries while some bytes of a file are flipped, or without flips while it ends there. The place counts from the end, where most metadata is.
func (l *fragileLake) damaged(t *testing.T, file uint8, place uint16, flips []byte) (failed int) {
	t.Helper()
	path := l.files[int(file)%len(l.files)]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	replace := func(data []byte) { require.NoError(t, errors.Join(os.Remove(path), os.WriteFile(path, data, 0o600))) }
	defer replace(whole)
	data, at := slices.Clone(whole), max(len(whole)-1-int(place)%max(len(whole), 1), 0)
	for i := range min(len(flips), len(data)-at) {
		data[at+i] ^= flips[i]
	}
	if len(flips) == 0 {
		data = data[:at]
	}
	replace(data)
	return l.failures(t, fmt.Sprintf("%s at %d of %d, with %x", path, at, len(whole), flips))
}

func TestDamageToAnyFileOfOursCostsOnlyAnError(t *testing.T) {
	l, random, failed := newFragileLake(t), rand.New(rand.NewPCG(1, 2)), 0
	for file := range uint8(len(l.files)) {
		for i := range *damagedPlaces {
			kind := i % (len(damagetest.Flips) + 1) // the last is a cut
			failed += l.damaged(t, file, uint16(random.IntN(1<<(4+i%13))), damagetest.Flips[kind:min(kind+1, len(damagetest.Flips))])
		}
	}
	require.Greater(t, failed, len(l.files))
	require.Zero(t, l.failures(t, "all is mended"))
}

func FuzzDamagedLake(f *testing.F) {
	l := newFragileLake(f)
	for file := range uint8(len(l.files)) {
		f.Add(file, uint16(40), []byte{0xff, 0x7f})
	}
	f.Fuzz(func(t *testing.T, file uint8, place uint16, flips []byte) { l.damaged(t, file, place, flips) })
}

func TestAFileThatIsLostUnderAQueryFailsOnlyThat(t *testing.T) {
	for code, lose := range map[string]func(string) error{"XX001": func(path string) error { return os.Truncate(path, 100) }, "58P01": os.Remove} {
		for format, pattern := range map[string]string{"lance": "t.lance/data/*", "hudi": "t/*.parquet"} {
			folder := t.TempDir()
			c := harness.StartGateway(t, folder).Connect(t)
			wireExec(t, c, "CREATE TABLE other AS SELECT 1 AS n; CREATE TABLE t (n int) USING "+format)
			for range 64 { // more files than a scan reads ahead
				wireExec(t, c, "INSERT INTO t SELECT generate_series(1, 3000)")
			}
			wireExec(t, c, "BEGIN; DECLARE c CURSOR FOR SELECT n FROM t; FETCH c")
			files, err := filepath.Glob(filepath.Join(folder, pattern))
			require.NoError(t, err)
			for _, path := range files {
				require.NoError(t, lose(path))
			}
			_, err = c.Exec(t.Context(), "FETCH ALL FROM c")
			require.ErrorContains(t, err, "SQLSTATE "+code, format)
			wireExec(t, c, "ROLLBACK")
			wireExec(t, c, "SELECT n FROM other")
		}
	}
}
