package sqltests

import (
	"flag"
	"testing"

	"github.com/cockroachdb/datadriven"

	"lancegate/sqltests/internal/cases"
	"lancegate/sqltests/internal/harness"
)

func caseFolder(t *testing.T, folder string) {
	t.Helper()
	datadriven.Walk(t, folder, func(t *testing.T, path string) {
		t.Helper()
		lake := t.TempDir()
		cases.RunFile(t, path, func() harness.Server { return harness.StartGateway(t, lake) })
	})
}

// The expected output is PostgreSQL's; see TestSQLCasesOnPostgres in the interop tests.
func TestCasesSharedWithPostgres(t *testing.T) {
	if flag.Lookup("rewrite").Value.String() == "true" {
		t.Skip("only PostgreSQL may rewrite these")
	}
	caseFolder(t, "testdata/postgres")
}

func TestCasesOfTheGateway(t *testing.T) { caseFolder(t, "testdata/gateway") }
