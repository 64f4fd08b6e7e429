package sqlplan

import (
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"lancegate/internal/expr"
	"lancegate/internal/pgtypes"
	"lancegate/internal/plan"
	"lancegate/internal/sqlerr"
	"lancegate/internal/tabledef"
)

// The seed is fixed so that a run repeats; -rapid.seed chooses another.
func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1")
	os.Exit(m.Run())
}

var env = pgtypes.Env{Zone: time.UTC, Now: time.Unix(1_700_000_000, 0)}

// anyTable has every table, and no cursor or prepared statement.
type anyTable struct{}

func (anyTable) Cursor(string) ([]plan.Output, error) {
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "no cursor")
}

func (anyTable) Statement(string) ([]pgtypes.Type, []plan.Output, error) {
	return nil, nil, sqlerr.New(sqlerr.InvalidStatementName, "no statement")
}

func (anyTable) Table(name tabledef.Name) (*tabledef.Table, error) {
	return &tabledef.Table{Name: name, Columns: []tabledef.Column{
		{Name: "a", TypeOID: pgtypes.Int4.OID, TypeMod: -1}, {Name: "s", TypeOID: pgtypes.Text.OID, TypeMod: -1}, {Name: "v", TypeOID: pgtypes.Vector.OID, TypeMod: 2},
	}}, nil
}

// planAll requires that text gives plans, or an error for the user that points into the text.
func planAll(t require.TestingT, text string) (plans []*plan.Plan) {
	statements, err := Parse(text)
	for i := 0; i < len(statements) && err == nil; i++ {
		var bound *plan.Plan
		if bound, err = statements[i].Bind(nil, &env, anyTable{}); err == nil {
			plans = append(plans, bound)
		}
	}
	if err != nil {
		require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code, "%s: %v", text, err)
		require.LessOrEqual(t, sqlerr.From(err).Position, len(text)+1, text)
	}
	return plans
}

func FuzzParseAndBind(f *testing.F) {
	for _, seed := range []string{
		"SELECT a, t.*, v <-> $1 AS d FROM t WHERE s LIKE 'a%' AND a IN (1, 2) ORDER BY d DESC LIMIT (SELECT 1) OFFSET 2",
		"SELECT count(*) FILTER (WHERE a BETWEEN 1 AND 2), CASE a WHEN 1 THEN ARRAY[1.5]::vector(1) END, (ARRAY[s])[1], (SELECT), current_date FROM t",
		"CREATE TABLE t (a numeric(3,1)[] NOT NULL, b text COLLATE \"C\"); DROP TABLE IF EXISTS a.b, c",
		"CREATE INDEX i ON t USING hnsw (v vector_l2_ops) INCLUDE (a) WITH (m = 4)",
		"INSERT INTO t (s, a) VALUES (DEFAULT, $2), (E'\\x41', 1); COPY t (a) FROM STDIN (FORMAT csv, FORCE_NULL *, DELIMITER ';')",
		"/* ; */ optimize TABLE t; OPTIMIZE (FULL) a.b, t; VACUUM (OLDER_THAN '1 d') t; REINDEX TABLE t; CALL restore('t', $1); optimize",
		"BEGIN READ ONLY; SET LOCAL TIME ZONE -7; SHOW ALL; EXPLAIN (ANALYZE, COSTS off) TABLE t",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) { planAll(t, text) })
}

var (
	operands = strings.Split(`NULL|'1'|'{}'|true|0|-1|2147483647|9223372036854775807|2::int2|1.50|1e300|'nan'::numeric|'-inf'::numeric|'inf'::real|`+
		`0.1::float8|'é'::text|'a'::char(2)|'n'::name|'c'::"char"|'\xff'::bytea|date '2024-01-31'|date '5874897-12-31'|timestamp 'infinity'|`+
		`timestamp '294247-01-08'|now()|time '24:00'|interval '-1 mon 1 hour'|interval '178956970 years'|'[1]'::jsonb|'{}'::json|'[1,2]'::vector|`+
		`'[0]'::halfvec|ARRAY[1, NULL]|ARRAY['a']|23::oid|'int'::regtype`, "|")
	shapes = strings.Split(`? + ?|? - ?|? * ?|? / ?|? % ?|- ?|? = ?|? < ?|? <=> ?|? -> ?|? @> ?|? LIKE ?|? AND ?|? IS NULL|? IS DISTINCT FROM ?|`+
		`? IN (?, ?)|? = ANY (?)|? BETWEEN ? AND ?|CASE ? WHEN ? THEN ? END|COALESCE(?, ?)|NULLIF(?, ?)|ARRAY[?, ?]|?[?]|round(?, ?)|abs(?)|length(?)|`+
		`format_type(?, ?)|pg_typeof(?)|?::int|?::numeric(3,1)|?::real|?::text|?::varchar(1)|?::date|?::timestamptz(0)|?::vector|?::text[]|?::jsonb`, "|")
)

func drawExpression(t *rapid.T, depth int) string {
	if depth == 0 {
		return rapid.SampledFrom(operands).Draw(t, "operand")
	}
	text := rapid.SampledFrom(append([]string{"? || ?"}, shapes...)).Draw(t, "shape")
	for strings.Contains(text, "?") {
		text = strings.Replace(text, "?", "("+drawExpression(t, rapid.IntRange(0, depth-1).Draw(t, "depth"))+")", 1)
	}
	return text
}

// An expression that binds has a value of the type that the binder gave it, or fails as the user's error.
func TestExpressionsHaveTheirBoundType(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		for range 30 {
			text := "SELECT " + drawExpression(t, rapid.IntRange(1, 2).Draw(t, "depth"))
			for _, bound := range planAll(t, text) {
				frame, info := expr.Frame{Env: &expr.Env{Env: env, Context: t.Context()}}, bound.Output[0].Type.Info()
				v, err := frame.Eval(bound.Command.(*plan.Select).Targets[0])
				if err != nil {
					require.NotEqual(t, sqlerr.InternalError, sqlerr.From(err).Code, text)
				} else if !v.Null {
					back, err := info.Receive(info.AppendBinary(nil, v))
					require.NoError(t, err, text)
					require.Equal(t, string(info.AppendText(nil, v, &env)), string(info.AppendText(nil, back, &env)), text)
				}
			}
		}
	})
}
