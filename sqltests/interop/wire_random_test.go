//go:build interop

package interop

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

var (
	// None reads what another writes, since a portal takes its snapshot at Bind in PostgreSQL, and here at Execute.
	wireQueries = []string{
		"SELECT a FROM fixed", "SELECT a FROM fixed", "SELECT 1 / (3 - a) FROM fixed", "SELECT a FROM fixed WHERE a > 9", "SELECT count(*) FROM fixed GROUP BY a", "SELECT nope",
	}
	// These run in the unnamed portal, which no statement can name.
	wireCommands = []string{
		"INSERT INTO written VALUES (1)", "INSERT INTO written VALUES (1), (2) RETURNING a", "SHOW transaction_read_only", "SET LOCAL work_mem = 100", "nonsense",
		"BEGIN", "BEGIN", "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT s", "SAVEPOINT s", "ROLLBACK TO s", "ROLLBACK TO s", "RELEASE s",
		"DECLARE p NO SCROLL CURSOR FOR SELECT a FROM fixed", "DECLARE held NO SCROLL CURSOR WITH HOLD FOR SELECT a FROM fixed", "MOVE q", "CLOSE p", "CLOSE ALL",
		"DEALLOCATE s", "DEALLOCATE ALL", "PREPARE s AS SELECT a FROM fixed",
	}
	// These come only as simple queries. Here a FETCH needs its cursor when it is parsed.
	wireScripts = []string{
		"FETCH p", "FETCH q", "FETCH held", "", "DISCARD ALL", "BEGIN; SAVEPOINT s", "ROLLBACK; BEGIN; SAVEPOINT s", "SET LOCAL work_mem = 100; SELECT 1",
		"DECLARE p NO SCROLL CURSOR FOR SELECT a FROM fixed; FETCH p",
	}
)

// randomRound returns messages that end in one ReadyForQuery.
func randomRound(random *rand.Rand) (round []pgproto3.FrontendMessage) {
	oneOf := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	if random.IntN(3) == 0 {
		return append(round, &pgproto3.Query{String: oneOf(slices.Concat(wireQueries, wireCommands, wireScripts, wireScripts)...)})
	}
	for range 1 + random.IntN(2) {
		statement, portal := oneOf("", "", "s"), oneOf("p", "p", "q")
		parse, bind := &pgproto3.Parse{Name: statement, Query: oneOf(wireQueries...)}, &pgproto3.Bind{PreparedStatement: statement, DestinationPortal: portal}
		execute := &pgproto3.Execute{Portal: portal, MaxRows: random.Uint32N(3)}
		command := []pgproto3.FrontendMessage{
			&pgproto3.Parse{Query: oneOf(wireCommands...)}, &pgproto3.Bind{}, &pgproto3.Close{ObjectType: 'S'}, &pgproto3.Execute{}, &pgproto3.Close{ObjectType: 'P'},
		}
		choices := [][]pgproto3.FrontendMessage{
			command, command, command, {parse, bind, execute}, {parse, bind, execute}, {parse, bind}, {parse}, {bind, execute}, {execute}, {execute},
			{&pgproto3.Describe{ObjectType: 'S', Name: statement}}, {&pgproto3.Describe{ObjectType: 'P', Name: portal}},
			{&pgproto3.Close{ObjectType: 'S', Name: statement}}, {&pgproto3.Close{ObjectType: 'P', Name: portal}},
		}
		round = append(round, choices[random.IntN(len(choices))]...)
	}
	return append(round, &pgproto3.Sync{})
}

// PostgreSQL keeps the portals of an aborted transaction until it ends, and runs a FETCH before it describes the rows.
var withoutKnownDifferences = strings.NewReplacer("ERROR(34000) Ready(E)", "ERROR(25P02) Ready(E)", "RowDescription ERROR(22012)", "ERROR(22012)")

func answersTo(t *testing.T, server *pgproto3.Frontend, round ...pgproto3.FrontendMessage) string {
	t.Helper()
	for _, message := range round {
		server.Send(message)
	}
	require.NoError(t, server.Flush())
	var words []string
	for word := ""; !strings.HasPrefix(word, "Ready"); words = append(words, word) {
		var err error
		word, err = harness.NextMessage(server)
		require.NoError(t, err, words)
	}
	return withoutKnownDifferences.Replace(strings.Join(words, " "))
}

func TestRandomMessages(t *testing.T) {
	const conversations, rounds = 25, 30
	servers := []harness.Server{harness.StartPostgres(t, "fsync=off"), harness.StartGateway(t, t.TempDir())}
	for _, server := range servers {
		_, err := server.Connect(t).Exec(t.Context(), "CREATE TABLE fixed AS SELECT generate_series(1, 4) a; CREATE TABLE written (a int)")
		require.NoError(t, err)
	}
	for seed := *firstSeed * conversations; seed < (*firstSeed+*seeds)*conversations; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			theirs, ours := servers[0].Connect(t).PgConn().Frontend(), servers[1].Connect(t).PgConn().Frontend()
			random, history := rand.New(rand.NewPCG(seed, 0)), ""
			defer func() {
				if t.Failed() {
					t.Log(history)
				}
			}()
			agree := func(round ...pgproto3.FrontendMessage) {
				for _, message := range round {
					history += strings.TrimPrefix(fmt.Sprintf("%T%v ", message, message), "*pgproto3.")
				}
				expected := answersTo(t, theirs, round...)
				history += "\n\t" + expected + "\n"
				require.Equal(t, expected, answersTo(t, ours, round...))
			}
			for _, server := range []*pgproto3.Frontend{theirs, ours} {
				require.Equal(t, "TRUNCATE_TABLE Ready(I)", answersTo(t, server, &pgproto3.Query{String: "TRUNCATE written"}))
			}
			for range rounds {
				agree(randomRound(random)...)
			}
			agree(&pgproto3.Query{String: "ROLLBACK; SELECT count(*) FROM written"})
		})
	}
}
