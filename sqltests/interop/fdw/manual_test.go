//go:build interop

package fdw

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/internal/fdw"
	"lancegate/sqltests/internal/harness"
)

// The tables that the manual's examples take for granted, in the lake and in PostgreSQL.
const (
	manualLake = `
CREATE TABLE items (id serial, title text, kind int, price numeric, embedding vector(3));
INSERT INTO items (title, kind, price, embedding) SELECT 'item ' || i, i % 10, i, ARRAY[i, 1, 0] FROM generate_series(1, 300) i;
UPDATE items SET price = 1 WHERE id = 1;
CREATE TABLE orders AS SELECT 1 AS customer, 2.5 AS price, 'open' AS status;
CREATE TABLE report (total int);
CREATE TABLE trips AS SELECT 1 AS id, 9.5 AS fare;
CREATE TABLE copied (id int, fare numeric);
CREATE TABLE watermark AS SELECT NULL::text AS cursor;
CALL create_tag('items', 'first')`
	manualDatabase = `
CREATE EXTENSION vector;
CREATE TABLE customers AS SELECT 1 AS id, 'one' AS name;
CREATE TABLE wishes AS SELECT 1 AS id, '[1,2,3]'::vector AS embedding;
CREATE FUNCTION embed(text) RETURNS vector LANGUAGE sql AS $$SELECT '[1,2,3]'::vector$$`
)

var (
	sqlExample    = regexp.MustCompile("(?s)```sql\n(.*?)```")
	foreignSchema = regexp.MustCompile(`\blake(_search|_shards)?\.`)
	placeholders  = strings.NewReplacer("[0.1, 0.5, ...]", "[0.1, 0.5, 1]", "$1", "'[0.1, 0.5, 1]'")
)

// manual runs the SQL examples of each page in their order, on a lake of the page's own.
func manual(t *testing.T, postgres harness.Server) {
	t.Helper()
	pages, err := filepath.Glob(harness.Root("docs/*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, pages)
	for _, page := range append(pages, harness.Root("README.md")) {
		text, err := os.ReadFile(page)
		require.NoError(t, err)
		examples := sqlExample.FindAllStringSubmatch(string(text), -1)
		if examples == nil {
			continue
		}
		t.Run(filepath.Base(page), func(t *testing.T) {
			p := newPair(t, postgres, harness.Options{}, "")
			for statement := range strings.SplitSeq(manualLake, ";") {
				p.remote.run(statement) // each is a version
			}
			p.local.run(manualDatabase)
			setup := p.setup()
			setup.Shards = []fdw.Address{{Host: setup.Host, Port: setup.Port}, {Host: "localhost", Port: setup.Port}}
			p.local.attach(setup)
			for _, example := range examples {
				switch statements := placeholders.Replace(example[1]); {
				case strings.Contains(statements, "-- in Spark"):
				case foreignSchema.MatchString(statements):
					require.NotEmpty(t, p.local.run(statements), statements)
				default:
					p.remote.run(statements)
				}
			}
		})
	}
}
