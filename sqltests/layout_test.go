package sqltests

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"lancegate/sqltests/internal/harness"
)

// mayImport holds the packages of this module that each folder may import, apart from its own and
// the three that serve all. It is the table in docs/architecture.md.
var mayImport = map[string]string{
	"cmd/lancegate":           "internal/tabledef pgwire internal/session internal/engine internal/catalog internal/store internal/demo internal/console internal/load internal/fdw internal/access internal/monitor internal/check metastore_sync",
	"pgwire":                  "internal/session internal/access internal/pgtypes internal/plan",
	"sqlplan":                 "internal/plan internal/expr internal/pgtypes internal/tabledef knn",
	"pushdown":                "internal/plan internal/expr internal/pgtypes internal/tabledef internal/columnar knn",
	"indexes":                 "lancefmt knn internal/store internal/columnar",
	"knn":                     "",
	"lancefmt":                "internal/store internal/columnar",
	"metastore_sync":          "internal/tabledef internal/store",
	"internal/session":        "internal/access internal/store internal/estimate sqlplan pushdown internal/searchrel internal/indexer internal/locks internal/execute internal/engine internal/fastpath internal/write internal/catalog internal/copyformat internal/plan internal/expr internal/pgtypes internal/tabledef",
	"internal/fastpath":       "internal/estimate pushdown internal/explain internal/plan internal/expr internal/pgtypes",
	"internal/execute":        "internal/engine internal/fastpath internal/explain internal/plan internal/expr internal/pgtypes",
	"internal/engine":         "internal/estimate pushdown internal/fastpath internal/explain internal/plan internal/expr internal/pgtypes internal/columnar",
	"internal/explain":        "internal/plan internal/expr internal/pgtypes",
	"internal/write":          "internal/access pushdown internal/history internal/locks internal/catalog internal/source internal/store internal/plan internal/expr internal/pgtypes internal/tabledef internal/columnar",
	"internal/indexer":        "internal/catalog internal/source internal/tabledef",
	"internal/console":        "internal/session internal/fastpath internal/copyformat internal/plan internal/pgtypes",
	"internal/load":           "internal/source/parquet internal/console internal/write internal/plan internal/expr internal/pgtypes internal/tabledef internal/columnar",
	"internal/copyformat":     "internal/plan internal/expr internal/pgtypes internal/tabledef",
	"internal/catalog":        "internal/access pushdown internal/history internal/source internal/store internal/plan internal/expr internal/pgtypes internal/tabledef internal/columnar",
	"internal/source/lance":   "pushdown indexes lancefmt knn internal/history internal/source/prune internal/plan internal/store internal/expr internal/pgtypes internal/tabledef internal/columnar",
	"internal/source/hudi":    "pushdown lancefmt internal/source/parquet internal/source/prune internal/store internal/expr internal/pgtypes internal/tabledef internal/columnar",
	"internal/source/parquet": "internal/source/prune internal/store internal/pgtypes internal/tabledef internal/columnar",
	"internal/source/prune":   "internal/expr internal/pgtypes",
	"internal/history":        "pushdown internal/plan internal/expr internal/pgtypes internal/tabledef internal/columnar",
	"internal/plan":           "internal/expr internal/pgtypes internal/tabledef knn",
	"internal/expr":           "internal/pgtypes internal/tabledef internal/columnar knn",
	"internal/pgtypes":        "internal/columnar",
	"internal/searchrel":      "pushdown knn internal/plan internal/expr internal/pgtypes internal/tabledef internal/columnar",
	"internal/estimate":       "pushdown internal/expr internal/pgtypes internal/tabledef internal/columnar",
	"internal/access":         "internal/tabledef",
	"internal/monitor":        "internal/session",
	"internal/check":          "internal/console internal/expr internal/pgtypes internal/tabledef",
	"internal/fdw":            "",
	"internal/tabledef":       "",
	"internal/columnar":       "",
	"internal/store":          "",
	"internal/locks":          "",
	"internal/parallel":       "",
	"internal/headroom":       "",
	"internal/sqlerr":         "",
	"internal/demo":           "",
	"internal/damagetest":     "lancefmt internal/store internal/columnar",

	"internal/source/fileset":    filesetImports + " pushdown internal/expr",
	"internal/source/parquetdir": filesetImports,
	"internal/source/delta":      filesetImports,
	"internal/source/iceberg":    filesetImports,
}

// filesetImports is for the formats whose tables are a list of Parquet files.
const filesetImports = "internal/source/fileset internal/source/parquet internal/source/prune internal/store internal/pgtypes internal/tabledef internal/columnar"

// onlyIn holds the outside packages that stay behind one door.
var onlyIn = map[string]string{
	"os":                               "cmd/lancegate internal/store internal/engine internal/load internal/damagetest",
	"net":                              "cmd/lancegate pgwire internal/store metastore_sync/hms",
	"github.com/aws":                   "internal/store metastore_sync/glue",
	"github.com/pganalyze/pg_query_go": "sqlplan",
	"github.com/apache/iceberg-go":     "internal/source/iceberg",
	"github.com/duckdb":                "internal/engine",
}

func isBelow(path string, folders string) bool {
	return slices.ContainsFunc(strings.Fields(folders), func(folder string) bool { return strings.HasPrefix(path+"/", folder+"/") })
}

func TestImportsFollowTheLayout(t *testing.T) {
	list := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...")
	list.Dir = harness.Root()
	for line := range strings.Lines(harness.Run(t, list)) {
		words := strings.Fields(line)
		importer, allowed := strings.TrimPrefix(words[0], "lancegate/"), ""
		for folder, others := range mayImport {
			if isBelow(importer, folder) {
				allowed = folder + " internal/sqlerr internal/parallel internal/headroom " + others
			}
		}
		if isBelow(importer, "sqltests") || !assert.NotEmpty(t, allowed, "%s has no place in the layout", importer) {
			continue
		}
		for _, imported := range words[1:] {
			if own, isOurs := strings.CutPrefix(imported, "lancegate/"); isOurs {
				assert.True(t, isBelow(own, allowed), "%s imports %s", importer, own)
			}
			for outside, doors := range onlyIn {
				if imported == outside || strings.Contains(outside, "/") && isBelow(imported, outside) {
					assert.True(t, isBelow(importer, doors), "%s imports %s", importer, imported)
				}
			}
		}
	}
}
