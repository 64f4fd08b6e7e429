//go:build interop

package interop

import (
	"testing"

	"github.com/cockroachdb/datadriven"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/cases"
	"lancegate/sqltests/internal/harness"
)

// To take the expected output from PostgreSQL:
//
//	go test -tags interop ./sqltests/interop -run TestSQLCasesOnPostgres -rewrite
func TestSQLCasesOnPostgres(t *testing.T) {
	server := harness.StartPostgres(t, "fsync=off")
	datadriven.Walk(t, "../testdata/postgres", func(t *testing.T, path string) {
		t.Helper()
		_, err := server.Connect(t).Exec(t.Context(), "DROP SCHEMA public CASCADE; CREATE SCHEMA public; CREATE EXTENSION vector")
		require.NoError(t, err)
		cases.RunFile(t, path, func() harness.Server { return server })
	})
}
