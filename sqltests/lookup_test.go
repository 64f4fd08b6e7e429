package sqltests

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// lookupColumns gives each column's type, its value in row g, and constants to compare it with.
var lookupColumns = []struct{ name, kind, value, constants string }{
	{"i", "int", "g * 7 % 5000 - 20", "-20;0;17;4979;4980;2.5;3000000000;-3000000000;'NaN'::float8;NULL"},
	{"s", "smallint", "g % 300", "0;299;70000;1.0;1e-3::float8"},
	{
		"f", "float8", "CASE g % 997 WHEN 1 THEN 'NaN' WHEN 2 THEN -('NaN'::float8) WHEN 3 THEN '-0' WHEN 4 THEN 0 WHEN 5 THEN '-inf' ELSE g % 700 - 3.5 END",
		"0;'-0';'NaN';'inf';'-inf';-2.5;695.5",
	},
	{"r", "real", "g % 400 / 10.0", "0.1;0.1::real;39.9;0"},
	{"n", "numeric(12,2)", "g % 900 / 4.0 - 1", "-1;0.25;0.251;1e30;'NaN';223.75"},
	{"free", "numeric", "g % 200", "9;10;10.0;199"},
	{"t", "text", "'a common start ' || g % 800", "'';'a common start 1';'a common start 799';'a common start 99';'é'"},
	{"v", "varchar(9)", "repeat('é', g % 3) || g % 500", "'1';'éé99';'é'"},
	{"c", "char(5)", "(g % 200)::text || CASE WHEN g % 7 = 0 THEN chr(9) ELSE '' END", "'1';'1  ';'99'"},
	{"d", "date", "date '2020-01-01' + g % 600", "'2020-01-02';timestamp '2020-01-02 12:00';'infinity';timestamptz '2021-08-21'"},
	{"at", "timestamptz", "timestamptz '1969-12-31 23:00' + g % 900 * interval '1 min'", "'1970-01-01';'1969-12-31 23:01';'-infinity'"},
	{"u", "uuid", "md5((g % 300)::text)::uuid", "md5('7')::uuid;'02000000-0000-0000-0000-000000000000'"},
	{"b", "bool", "g % 500 = 0", "true;false"},
}

// lookupLake holds the same rows in the tables plain and indexed.
type lookupLake struct{ *searchLake }

func newLookupLake(t *testing.T, method string) lookupLake {
	t.Helper()
	l, definitions := lookupLake{newSearchLake(t, "vector", 1)}, "id int"
	for _, column := range lookupColumns {
		definitions += ", " + column.name + " " + column.kind
	}
	l.both("CREATE TABLE @ (" + definitions + ")")
	l.insert(1, 6000)
	l.insert(6001, 10000)
	for _, column := range lookupColumns {
		l.query(fmt.Sprintf("CREATE INDEX ON indexed USING %s (%s)", method, column.name))
	}
	return l
}

func (l lookupLake) both(sql string) {
	l.query(strings.ReplaceAll(sql, "@", "plain"))
	l.query(strings.ReplaceAll(sql, "@", "indexed"))
}

func (l lookupLake) insert(first, last int) {
	values := "g"
	for i, column := range lookupColumns {
		values += fmt.Sprintf(", CASE WHEN g %% 211 <> %d THEN %s END", i, column.value)
	}
	l.both(fmt.Sprintf("INSERT INTO @ SELECT %s FROM generate_series(%d, %d) g", values, first, last))
}

func (l lookupLake) condition(depth int) string {
	choose := func(choices string) string {
		all := strings.Split(choices, ";")
		return all[l.random.IntN(len(all))]
	}
	if depth > 0 && l.random.IntN(3) == 0 {
		return "(" + l.condition(depth-1) + choose(" AND ; OR ; OR ; AND NOT ") + l.condition(depth-1) + ")"
	} else if l.random.IntN(12) == 0 {
		return choose(`b;NOT b;b IS TRUE;b IS NOT FALSE;t LIKE 'a common start 79%';t LIKE 'a common start 7_';v LIKE 'éé49%';t LIKE '%799';v LIKE '4\99'`)
	}
	column := lookupColumns[l.random.IntN(len(lookupColumns))]
	form := choose("# = A;# = A;A = #;# < A;# <= A;# > A;A <= #;# <> A;# BETWEEN A AND B;# NOT BETWEEN A AND B;# IN (A, B);# NOT IN (A, B);" +
		"# IS NULL;# IS NOT NULL;NOT # >= A;# = A OR # IS NULL;# IS NOT DISTINCT FROM A")
	return "(" + strings.NewReplacer("#", column.name, " A)", " "+choose(column.constants)+")", "A ", choose(column.constants)+" ", "A,", choose(column.constants)+",",
		" B)", " "+choose(column.constants)+")").Replace(form+")")
}

// compare returns how many of some random conditions an index served.
func (l lookupLake) compare(conditions int) (served int) {
	for range conditions {
		condition := l.condition(2)
		sql := "SELECT id, i FROM indexed WHERE " + condition
		require.ElementsMatch(l, l.query("SELECT sum(id), sum(i), count(*) FROM plain WHERE "+condition),
			l.query("SELECT sum(id), sum(i), count(*) FROM indexed WHERE "+condition), condition)
		if strings.Contains(strings.Join(l.query("EXPLAIN "+sql), "\n"), " Cond: ") {
			served++
		}
	}
	return served
}

func TestScalarIndexesChangeNoRows(t *testing.T) {
	for _, method := range []string{"btree", "bitmap"} {
		t.Run(method, func(t *testing.T) {
			l := newLookupLake(t, method)
			require.Greater(t, l.compare(300), 100)
			for _, sql := range []string{"DELETE FROM @ WHERE s = 17 OR id % 13 = 0", "UPDATE @ SET i = 17, t = NULL WHERE s IN (3, 4)", "OPTIMIZE @", "REINDEX TABLE @"} {
				l.both(sql)
				require.Greater(t, l.compare(60), 10, sql)
				l.insert(1, 50)
			}
			l.query("BEGIN")
			l.both("UPDATE @ SET s = 299 WHERE s = 0")
			l.query("CREATE INDEX ON indexed (id, s)")
			l.insert(1, 50)
			l.compare(40)
			l.query("COMMIT")
			l.both("ALTER TABLE @ ADD extra int")
			l.compare(40)
			l.both("OPTIMIZE @")
			require.Equal(t, l.query("SELECT * FROM plain WHERE id = 5 ORDER BY s"), l.query("SELECT * FROM indexed WHERE id = $1 ORDER BY s", "5"))
			require.Contains(t, l.explain("SELECT * FROM indexed WHERE id = $1", "5"), "Index Scan using indexed_id_s_idx on indexed")
		})
	}
}

func TestAScalarIndexServesOnlyWhereItWins(t *testing.T) {
	l := newLookupLake(t, "btree")
	require.Contains(t, l.explain("SELECT id FROM indexed WHERE i BETWEEN 2000 AND 2010"), "Index Scan using indexed_i_idx on indexed")
	require.Contains(t, l.explain("SELECT id FROM indexed WHERE i = ANY($1)", "{1,2,NULL}"), "Index Scan")
	require.Contains(t, l.explain("SELECT id FROM indexed WHERE t LIKE 'a common start 79%'"), "Index Scan")
	require.Contains(t, l.explain("SELECT id FROM indexed WHERE i = 1 OR s = 2"), "Bitmap Index Scan: indexed_i_idx, indexed_s_idx")
	require.Contains(t, l.explain("DELETE FROM indexed WHERE i = 3"), "Index Scan")
	for _, condition := range []string{"i > 5", "i = 1 OR id = 2", "c = '1'", "free = 9"} {
		require.Contains(t, l.explain("SELECT id FROM indexed WHERE "+condition), "Seq Scan", condition)
	}
	l.query("DROP INDEX indexed_s_idx")
	require.Contains(t, l.explain("SELECT id FROM indexed WHERE s = 2"), "Seq Scan")
	require.Empty(t, l.query("SELECT 1 FROM pg_indexes WHERE indexname = 'indexed_s_idx'"))

	files, err := filepath.Glob(filepath.Join(l.folder, "indexed.lance", "_indices", "*", "page_data.lance"))
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, name := range files {
		require.NoError(t, os.Truncate(name, 100))
	}
	l.restart()
	require.Contains(t, l.explain("SELECT id FROM indexed WHERE i = 1"), "Seq Scan")
	l.query("OPTIMIZE indexed")
	require.Contains(t, l.explain("SELECT id FROM indexed WHERE i = 1"), "Index Scan")
}
