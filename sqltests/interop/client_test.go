//go:build interop

package interop

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/cases"
	"lancegate/sqltests/internal/harness"
)

func TestClientPsql(t *testing.T) {
	command := psqlCommand(t, harness.StartGateway(t, t.TempDir()))
	command.Dir = t.TempDir()
	const rows = "id,title,v\n1,\"near, \"\"very\"\"\",\"[1,0]\"\n2,far,\"[9,9]\"\n3,,\"[1,1]\"\n"
	require.NoError(t, os.WriteFile(filepath.Join(command.Dir, "rows.csv"), []byte(rows), 0o600))
	command.Stdin = strings.NewReader(`CREATE TABLE t (id bigint, title text, v vector(2));
\copy t FROM 'rows.csv' CSV HEADER
CREATE INDEX ON t USING ivf_rq (v vector_l2_ops) INCLUDE (id, title);
SELECT id, title, v <-> $1 FROM t ORDER BY v <-> $1 LIMIT $2 \bind '[1,0]' 2 \g
`)
	assert.Equal(t, "CREATE TABLE\nCOPY 3\nCREATE INDEX\n1|near, \"very\"|0\n3||1\n", harness.Run(t, command))
}

// The script makes its own assertions, which hold for PostgreSQL too.
func TestClientPsycopg(t *testing.T) {
	for _, server := range []harness.Server{harness.StartPostgres(t), harness.StartGateway(t, t.TempDir())} {
		assert.Equal(t, "ok\n", harness.Python(t, "client_psycopg.py", server.URL()))
	}
}

func TestClientBinaryFormsArePostgres(t *testing.T) {
	postgres, gateway := harness.StartPostgres(t).Connect(t), harness.StartGateway(t, t.TempDir()).Connect(t)
	for _, sample := range cases.Samples {
		convert := func(c *pgx.Conn, value []byte, in, out int16) []byte {
			result := c.PgConn().ExecParams(t.Context(), "SELECT $1::"+sample.Type, [][]byte{value}, nil, []int16{in}, []int16{out}).Read()
			require.NoError(t, result.Err, "%v", sample)
			return result.Rows[0][0]
		}
		want := convert(postgres, []byte(sample.Text), pgx.TextFormatCode, pgx.BinaryFormatCode)
		assert.Equal(t, want, convert(gateway, []byte(sample.Text), pgx.TextFormatCode, pgx.BinaryFormatCode), "%v", sample)
		for _, c := range []*pgx.Conn{postgres, gateway} {
			assert.Equal(t, sample.Text, string(convert(c, want, pgx.BinaryFormatCode, pgx.TextFormatCode)), "%v", sample)
		}
	}
}
