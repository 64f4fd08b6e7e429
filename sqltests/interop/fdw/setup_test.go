//go:build interop

package fdw

import (
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"lancegate/pgwire"
	"lancegate/sqltests/internal/harness"
)

const everyType = `CREATE TABLE "Every 'type'" (
	b boolean, s smallint NOT NULL DEFAULT 3, i integer, l bigint, r real, d double precision, n numeric(9, 3), free numeric, t text, v varchar(5), c char(3),
	bytes bytea, u uuid, j json, jb jsonb, day date, clock time, zoned timetz, moment timestamp(3), instant timestamptz, span interval, list integer[],
	"A ""vector""" vector(2), half halfvec(2));
INSERT INTO "Every 'type'" VALUES (true, 1, 2, 3, 0.1, 1e-300, 1.5, 'NaN', E'a\\b\n', 'é', 'c', '\x00ff', 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11', '{"a": 1}', '[1, null]',
	'2024-02-29', '12:00:01', '12:00+02', '2024-01-01 10:00:00.125', '2024-06-01 00:00+09', '-1 mon 2 days 00:00:03', '{1,NULL}', '[0.1,-2e-10]', '[0.5,3]');
INSERT INTO "Every 'type'" DEFAULT VALUES`

func columnsOf(table string) string {
	return `SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute WHERE attrelid = $$` + table + `$$::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`
}

// The set-up SQL and IMPORT FOREIGN SCHEMA give the same tables, through which values pass unchanged both ways.
func importSchema(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newPair(t, postgres, harness.Options{}, "")
	p.remote.run(everyType)
	p.local.run("CREATE EXTENSION vector; SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; " + everyType)
	p.local.attach(p.setup())
	p.local.run("CREATE SCHEMA imported; IMPORT FOREIGN SCHEMA public FROM SERVER lake INTO imported OPTIONS (import_default 'true')")
	assert.Equal(t, `Every 'type'`, p.local.run("SELECT relname FROM pg_class WHERE relnamespace = 'imported'::regnamespace"), "no search relation is listed")
	const own = `public."Every 'type'"`
	for _, table := range []string{`lake."Every 'type'"`, `imported."Every 'type'"`} {
		assert.Equal(t, p.local.run(columnsOf(own)), p.local.run(columnsOf(table)))
		p.local.run("TRUNCATE " + table + "; INSERT INTO " + table + " TABLE " + own)
		assert.Equal(t, p.local.run("TABLE "+own), p.local.run("TABLE "+table))
	}
	assert.Equal(t, "3", p.local.run(`INSERT INTO imported."Every 'type'" (i) VALUES (1) RETURNING s`))
	assert.Equal(t, "23502", p.local.failure(`INSERT INTO lake."Every 'type'" (i) VALUES (1)`), "PostgreSQL sends a NULL, so the lake's default does not apply")
	assert.Equal(t, "0", p.local.run(`SELECT distance FROM lake_search."Every 'type'_half" WHERE query_vector = '[0.5,3]' AND k = 1`))
	assert.Equal(t, "HV00Q", p.local.failure("IMPORT FOREIGN SCHEMA absent FROM SERVER lake INTO imported"))
}

func warnings(c *client) (found []string) {
	for _, notice := range c.notices {
		if strings.HasPrefix(notice, "WARNING") {
			found = append(found, notice)
		}
	}
	return found
}

func setUpTwice(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newPair(t, postgres, harness.Options{}, "")
	p.remote.run(`CREATE TABLE docs AS SELECT 1 AS id, 2 AS old, 'x'::varchar(3) AS code, 4 AS xmin, '[1]'::vector(1) AS a_b;
		CREATE TABLE docs_a AS SELECT '[2]'::vector(1) AS b; CREATE TABLE gone (n int); CREATE TABLE taken (n int)`)
	p.local.run("CREATE EXTENSION vector; CREATE SCHEMA lake; CREATE TABLE lake.taken AS SELECT 'mine' AS whose")
	script := harness.Run(t, exec.CommandContext(t.Context(), "go", "run", "lancegate/cmd/lancegate", "fdw", "--server", p.gateway.Address))
	const described = `SELECT attrelid, attrelid::regclass, attnum, attname, atttypid, atttypmod, ftoptions FROM pg_attribute JOIN pg_foreign_table ON ftrelid = attrelid ORDER BY 1, 3;
		SELECT srvoptions, umoptions FROM pg_foreign_server, pg_user_mappings; SHOW default_statistics_target`
	var states []string
	for range 2 {
		psql := exec.CommandContext(t.Context(), harness.Peer(t, "postgres/bin/psql"), "-X", "-v", "ON_ERROR_STOP=1",
			"-d", strings.Replace(postgres.URL(), "/postgres?", "/"+strings.ReplaceAll(p.database, "/", "%2F")+"?", 1))
		psql.Stdin = strings.NewReader(script)
		harness.Run(t, psql)
		states = append(states, p.local.run("CREATE OR REPLACE VIEW report AS SELECT id, xmin_ FROM lake.docs; "+described))
	}
	assert.Equal(t, states[0], states[1])
	assert.Equal(t, "1|4\nmine\n1", p.local.run("TABLE report; TABLE lake.taken; SELECT reltuples FROM pg_class WHERE oid = 'lake.docs'::regclass"))
	assert.Equal(t, "1\n2", p.local.run(`SELECT distance FROM lake_search."docs/a_b" WHERE query = '[0]' AND k = 1; SELECT distance FROM lake_search."docs_a/b" WHERE query = '[0]' AND k = 1`))

	p.remote.run(`DROP TABLE docs, gone; CREATE TABLE fresh AS SELECT 5 AS n;
		CREATE TABLE docs AS SELECT 1::bigint AS id, 'x'::varchar(9) AS code, 4 AS xmin, '[1]'::vector(1) AS a_b, 'new' AS note`)
	p.local.attach(p.setup())
	assert.Equal(t, "id|integer\ncode|character varying(9)\nxmin_|integer\na_b|vector(1)\nnote|text", p.local.run(columnsOf("lake.docs")))
	assert.Equal(t, "1|4\n5", p.local.run("TABLE report; TABLE lake.fresh"))
	assert.Regexp(t, `^WARNING: lake.docs differs from the lake: ALTER COLUMN id .* view .*\nWARNING: "taken" of the lake is not attached[^\n]*$`, strings.Join(warnings(p.local), "\n"))
	assert.Contains(t, p.local.notices, "NOTICE: lake.gone is left as it is: the lake does not list it")

	const awkward = `it's a "b\c" $lancegate$ %s`
	p.remote.run(`CREATE SCHEMA "it's a ""b\c"" $lancegate$ %s"`)
	setup := p.setup()
	setup.Server, setup.Schema, setup.Into, setup.Settings = awkward, awkward, awkward, []string{"lancegate.recall=0.5", "lancegate.vector_schema=" + awkward}
	p.remote.run(`CREATE VIEW "it's a ""b\c"" $lancegate$ %s".given AS SELECT current_setting('lancegate.recall') AS recall, current_setting('lancegate.vector_schema') AS text`)
	p.local.attach(setup)
	assert.Equal(t, "0.5|"+awkward, p.local.run(`TABLE "it's a ""b\c"" $lancegate$ %s".given`))
}

const notes = `CREATE TABLE notes AS SELECT i AS id, ARRAY[i, 0]::vector(2) AS embedding FROM generate_series(1, 300) i; CREATE INDEX ON notes USING ivf_rq (embedding)`

const searchNotes = "SELECT id, distance FROM lake_search.notes_embedding WHERE query = '[7.25,0]' AND k = 2"

func withoutPgvector(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newPair(t, postgres, harness.Options{}, "")
	p.remote.run(notes)
	for range 2 {
		p.local.attach(p.setup())
		assert.Empty(t, warnings(p.local))
	}
	assert.Equal(t, "0", p.local.run("SELECT count(*) FROM pg_extension WHERE extname = 'vector'"))
	assert.Equal(t, "7|0.25\n8|0.75", p.local.run(searchNotes))
	assert.Contains(t, p.remotePlan(p.local.sent(searchNotes)[0]), "Vector Search using")
	p.local.run("INSERT INTO lake.notes VALUES (301, '[7.25, 0]'); UPDATE lake.notes SET embedding = '[7.5,0]' WHERE id = 1; DELETE FROM lake.notes WHERE id = 7")
	assert.Equal(t, "301|0\n1|0.25", p.local.run(searchNotes))
	assert.Equal(t, "2\n3", p.local.run(`SELECT found.id FROM lake.notes n, LATERAL (
		SELECT id FROM lake_search.notes_embedding WHERE query = (SELECT n.embedding::text) AND k = 2 ORDER BY distance) AS found WHERE n.id = 2`))

	p.local.run("CREATE EXTENSION vector")
	p.local.attach(p.setup())
	assert.Contains(t, p.local.sent("SELECT id FROM lake.notes ORDER BY embedding <-> '[1,1]' LIMIT 2")[0], "LIMIT")
}

// Some managed services keep extensions in a schema of their own, by which postgres_fdw then names them.
func pgvectorElsewhere(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newPair(t, postgres, harness.Options{}, "")
	p.remote.run(notes)
	p.local.run(`CREATE SCHEMA "my extensions"; CREATE EXTENSION vector SCHEMA "my extensions"`)
	p.local.attach(p.setup())
	const query = "SELECT id FROM lake.notes ORDER BY embedding <-> (SELECT '[7.25,0]'::vector) LIMIT 2"
	assert.Equal(t, "7\n8", p.local.run(`SET search_path = "my extensions"; `+query))
	assert.Regexp(t, `OPERATOR\("my extensions".<->\) \$1::"my extensions".vector.* LIMIT`, p.local.sent(query)[0])
}

// postgres_fdw lets others than a superuser in only if the remote server asks for their password.
func password(t *testing.T, postgres harness.Server) {
	t.Helper()
	const secret = `se'cr\et`
	p := newPair(t, postgres, harness.Options{Wire: pgwire.Options{User: "postgres", Password: secret}}, "")
	p.remote.run(notes)
	p.local.run(`CREATE EXTENSION postgres_fdw; CREATE ROLE keeper LOGIN; CREATE ROLE "The App" LOGIN; CREATE ROLE stranger LOGIN;
		GRANT USAGE ON FOREIGN DATA WRAPPER postgres_fdw TO keeper; GRANT CREATE ON DATABASE "` + p.database + `" TO keeper`)
	keeper, setup := p.connectAs("keeper"), p.setup()
	setup.User, setup.Roles = "postgres", []string{"The App"}
	for wrong, code := range map[string]string{"": "2F003", "guess": "08001"} {
		setup.Password = wrong
		statements, _ := setup.SQL()
		assert.Equal(t, code, keeper.failure(statements))
	}
	for _, setup.Password = range []string{secret, secret, ""} {
		keeper.attach(setup)
	}
	app := p.connectAs("The App")
	assert.Equal(t, "8|0.75\n6|1.25", app.run("DELETE FROM lake.notes WHERE id = 7; "+searchNotes))
	assert.Equal(t, "42501", p.connectAs("stranger").failure(searchNotes))
}

// The gateway sorts by bytes, whatever the database does.
func textOrder(t *testing.T, postgres harness.Server) {
	t.Helper()
	p := newPair(t, postgres, harness.Options{}, "TEMPLATE template0 LOCALE_PROVIDER icu ICU_LOCALE 'en'")
	const words = "CREATE TABLE words AS SELECT unnest(ARRAY['a', 'B', 'c', 'D', 'é']) AS word"
	p.remote.run(words)
	p.local.run(words + "; SET enable_hashjoin = off; SET enable_nestloop = off")
	p.local.attach(p.setup())
	const query = "SELECT string_agg(upper(theirs.word), '') FROM lake.words theirs JOIN words USING (word)"
	assert.Equal(t, "BDACÉ", p.local.run(query))
	assert.Contains(t, p.local.sent(query)[0], "ORDER BY word")
}
