package sqltests

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/damagetest"
	"lancegate/internal/sqlerr"
	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/recorded"
)

var damagedPlaces = flag.Int("damaged-places", 24, "how many bytes of each file of a Delta or Iceberg table to damage")

// survives returns the table's rows, or its error.
func (c copied) survives(what string) (rows []string, _ error) {
	c.Helper()
	err := damagetest.Survives(c, what, func() (err error) {
		rows, err = recorded.Texts(c, c.connection, "SELECT t::text FROM t WHERE id > 0")
		if failure, isReported := errors.AsType[*pgconn.PgError](err); isReported {
			return sqlerr.New(sqlerr.Code(failure.Code), "%s", failure.Message)
		}
		return err
	})
	slices.Sort(rows)
	return rows, err
}

// damage reports whether the table needs a file, and if so tries it shortened and with changed bytes. Only a deletion vector has a checksum,
// so a change to another file may change the answer. So may the loss of whole lines of a Delta commit.
func (c copied) damage(name string, want []string) (isNeeded bool) {
	c.Helper()
	_, whole := c.last(name)
	defer c.put(name, whole)
	try := func(contents, how string, mayDiffer bool) error {
		c.put(name, contents)
		got, err := c.survives(name + how)
		if err == nil && !mayDiffer {
			assert.Equal(c, want, got, name+how)
		}
		return err
	}
	if try("", " is empty", false) == nil {
		return false
	}
	isVector := path.Ext(name) == ".bin" || path.Ext(name) == ".puffin"
	for at, n := 1, 0; at < len(whole)-1; at, n = at+max(len(whole) / *damagedPlaces, 1), n+1 {
		_ = try(whole[:at], fmt.Sprint(" ends at ", at), path.Ext(name) == ".json" && (whole[at] == '\n' || whole[at-1] == '\n'))
		flipped := whole[at] ^ damagetest.Flips[n%len(damagetest.Flips)]
		_ = try(whole[:at]+string([]byte{flipped})+whole[at+1:], fmt.Sprint(" differs at ", at), !isVector)
	}
	return true
}

func TestDamagedTablesCostOnlyAnError(t *testing.T) {
	for table, patterns := range map[string][]string{
		"spark_delta_deletes":            {"*.bin", "_delta_log/*.json"},
		"spark_delta_parquet_checkpoint": {"_delta_log/*.parquet", "_delta_log/_sidecars/*"},
		"spark_iceberg_upgraded":         {"metadata/v*.json", "metadata/*.avro", "data/*.puffin"},
		"spark_iceberg_equality":         {"metadata/v*.json", "data/deletes-*"},
		"spark_iceberg_positions":        {"data/*/*-deletes.parquet"},
	} {
		t.Run(table, func(t *testing.T) {
			c := copyOf(t, table, harness.Options{CacheBytes: -1})
			want, err := c.survives("nothing")
			require.NoError(t, err)
			for _, pattern := range patterns {
				names, _ := fs.Glob(os.DirFS(c.folder), pattern)
				assert.NotEmpty(t, slices.DeleteFunc(names, func(name string) bool { return !c.damage(name, want) }), pattern)
			}
		})
	}
}
