//go:build interop

package interop

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/internal/pgtypes"
	"lancegate/sqltests/internal/harness"
)

func connectWithPgvector(t *testing.T) *pgx.Conn {
	t.Helper()
	connection := harness.StartPostgres(t, "fsync=off").Connect(t)
	_, err := connection.Exec(t.Context(), "CREATE EXTENSION IF NOT EXISTS vector")
	require.NoError(t, err)
	return connection
}

func textColumn(t *testing.T, connection *pgx.Conn, query string, args ...any) []string {
	t.Helper()
	rows, err := connection.Query(t.Context(), query, args...)
	require.NoError(t, err)
	texts, err := pgx.CollectRows(rows, pgx.RowTo[string])
	require.NoError(t, err)
	return texts
}

// signatureQuery leaves out the functions that SQL cannot call.
const signatureQuery = `
WITH signature(kind, name, types) AS (
    SELECT 'function', proname, coalesce((
        SELECT string_agg(typname || CASE WHEN n = pronargs AND provariadic <> 0 THEN '+' ELSE '' END
                                  || CASE WHEN n > pronargs - pronargdefaults THEN '?' ELSE '' END, ',' ORDER BY n)
        FROM unnest(proargtypes::oid[]) WITH ORDINALITY arg(declared, n)
        JOIN pg_type ON pg_type.oid = CASE WHEN n = pronargs AND provariadic <> 0 THEN provariadic ELSE declared END), '-')
    FROM pg_proc WHERE 'internal'::regtype <> ALL (proargtypes::oid[] || prorettype)
  UNION
    SELECT 'operator', oprname, concat_ws(',', l.typname, r.typname)
    FROM pg_operator LEFT JOIN pg_type l ON l.oid = oprleft JOIN pg_type r ON r.oid = oprright
  UNION
    SELECT kind, s.typname, t.typname
    FROM pg_cast JOIN pg_type s ON s.oid = castsource JOIN pg_type t ON t.oid = casttarget
    JOIN (VALUES ('cast'), ('implicit')) level(kind) ON kind = 'cast' OR castcontext = 'i')
SELECT concat_ws(' ', kind, name, string_agg(types, '|' ORDER BY types)) FROM signature GROUP BY kind, name ORDER BY kind, name`

// With -rewrite, this writes the list anew.
func TestSignatureList(t *testing.T) {
	path := harness.Root("internal", "expr", "postgres_signatures.txt")
	wanted := textColumn(t, connectWithPgvector(t), signatureQuery)
	if flag.Lookup("rewrite").Value.String() == "true" {
		require.NoError(t, os.WriteFile(path, []byte(strings.Join(wanted, "\n")+"\n"), 0o644))
	}
	listed, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, wanted, strings.Split(strings.TrimSpace(string(listed)), "\n"))
}

// describe returns the type of an expression, or the SQLSTATE with which it fails to bind.
func describe(t *testing.T, connection *pgx.Conn, expression string) string {
	t.Helper()
	description, err := connection.PgConn().Prepare(t.Context(), "", "SELECT "+expression, nil)
	if report, failed := errors.AsType[*pgconn.PgError](err); failed {
		return report.Code
	}
	require.NoError(t, err, expression)
	const firstUserOID = 16384 // the oids of pgvector's types differ
	return fmt.Sprint("type ", min(description.Fields[0].DataTypeOID, firstUserOID))
}

// callQuery spells out a call with NULLs of each declared signature, and of each pair of some common types.
const callQuery = `
WITH common(type) AS (
    SELECT unnest('{int2,int4,int8,numeric,float4,float8,bool,text,varchar,bpchar,name,bytea,_int4,_int8,_text,vector,halfvec}'::text[])),
name(function) AS (SELECT unnest('{abs,sign,trunc,round,sqrt,ln,log,mod,div,power,gcd,length,left,sum,avg,min,stddev,corr,array_append}'::text[]))
SELECT format('%I(%s)', proname, (SELECT string_agg('NULL::' || type::regtype, ', ') FROM unnest(proargtypes::oid[]) type))
FROM pg_proc WHERE prokind IN ('f', 'a') AND pronamespace::regnamespace::text IN ('pg_catalog', 'public') AND provariadic = 0
    AND proname !~ '^percentile'
    AND NOT EXISTS (SELECT FROM pg_type WHERE oid = ANY (proargtypes::oid[]) AND (typtype = 'p' OR typname <> ALL ($1)))
UNION SELECT format('NULL::%s %s NULL::%s', a.type, operator, b.type)
FROM common a, common b, unnest('{+,-,*,/,%,^,&,<<,||,~,~~,@>,<->,=,<}'::text[]) operator
UNION SELECT format('%I(NULL::%s, NULL::%s)', function, a.type, b.type) FROM name, common a, common b
UNION SELECT format('%I(NULL::%s)', function, type) FROM name, common
UNION SELECT format('NULL::%s::%s', a.type, b.type) FROM common a, common b
ORDER BY 1`

// A call gets PostgreSQL's result type or error, or is refused as unsupported where PostgreSQL accepts it.
func TestCallsResolveAsInPostgres(t *testing.T) {
	postgres, gateway := connectWithPgvector(t), harness.StartGateway(t, t.TempDir()).Connect(t)
	var ourTypes []string
	for _, info := range pgtypes.All() {
		ourTypes = append(ourTypes, info.Name)
	}
	agreed := 0
	for _, call := range textColumn(t, postgres, callQuery, ourTypes) {
		wanted, got := describe(t, postgres, call), describe(t, gateway, call)
		if got == wanted {
			agreed++
		} else if got != "0A000" || wanted == "42883" {
			t.Errorf("%s: %s, but PostgreSQL gives %s", call, got, wanted)
		}
	}
	assert.Greater(t, agreed, 10_000)
}
