package sqltests

import (
	"flag"
	"testing"

	"github.com/cockroachdb/datadriven"

	"lancegate/sqltests/internal/cases"
	"lancegate/sqltests/internal/harness"
)

func caseFolder(t *testing.T, folder, setting string) {
	t.Helper()
	datadriven.Walk(t, folder, func(t *testing.T, path string) {
		t.Helper()
		lake := t.TempDir()
		cases.RunFile(t, path, func() harness.Server {
			return harness.Server{Address: harness.StartGateway(t, lake).Address, Setting: setting}
		})
	})
}

// The expected output is PostgreSQL's; see TestSQLCasesOnPostgres in the interop tests.
func TestCasesSharedWithPostgres(t *testing.T) {
	if flag.Lookup("rewrite").Value.String() == "true" {
		t.Skip("only PostgreSQL may rewrite these")
	}
	caseFolder(t, "testdata/postgres", "")
	t.Run("without the fast path", func(t *testing.T) { caseFolder(t, "testdata/postgres", "lancegate.fast_path=off") })
}

func TestCasesOfTheGateway(t *testing.T) { caseFolder(t, "testdata/gateway", "") }
