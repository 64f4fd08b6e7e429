//go:build interop

package interop

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

var callCount = flag.Int("calls", 3000, "how many random calls of each kind to compare with PostgreSQL")

// generator makes random expressions from a fixed seed.
type generator struct{ *rand.Rand }

func (g generator) pick(choices string) string {
	words := strings.Split(choices, " ")
	return words[g.IntN(len(words))]
}

func (g generator) several(most int, choices string) (text string) {
	for range g.IntN(most + 1) {
		text += g.pick(choices)
	}
	return text
}

func (g generator) pattern(depth int) (pattern string) {
	for range 1 + g.IntN(3) {
		switch kind := g.IntN(12); {
		case kind < 4 && depth > 0:
			pattern += g.pick("( ( ( (?:") + g.pattern(depth-1) + ")"
		case kind == 4 && depth > 0:
			pattern += g.pick("(?= (?! (?<= (?<!") + g.pattern(0) + ")"
			continue
		case kind == 5:
			pattern += g.pick(`^ $ \m \M \y | | | |`)
			continue
		default:
			pattern += g.pick(`a a b b . [ab] [^a] \w - A`)
		}
		pattern += g.pick("     * + ? *? +? ?? {2} {0,2} {1,2}? {2,}")
	}
	return pattern
}

func (g generator) regexpCall() string {
	text, pattern, flags := g.several(7, "a a a b b - \n"), g.pattern(2), g.pick("   i n")
	return fmt.Sprintf(`'%[1]s' ~ '%[2]s', regexp_match('%[1]s', '%[2]s', '%[3]s'), regexp_replace('%[1]s', '%[2]s', '<\&|\1>', 'g%[3]s')`, text, pattern, flags)
}

func (g generator) backReferenceCall() string {
	const quantifiers = "    * + ? +? {2}"
	pattern := g.pick("  ^ a") + "(" + g.pattern(0) + ")" + g.several(1, "b . -? .* .*?") + `\1` + g.pick(quantifiers) + g.several(1, `$ b \1 (.)\2`)
	return fmt.Sprintf(`regexp_match('%[1]s', '%[2]s'), regexp_replace('%[1]s', '%[2]s', '<\&>', 'gi')`, g.several(8, "a a A b b -"), pattern)
}

// syntaxCall mostly makes patterns that are not valid.
func (g generator) syntaxCall() string {
	pattern := g.several(6, `a b 1 ( ) (?: [ [^ ] - { } {1 , * ? + \ \d \1 ^ $ | [:alpha:] . # (?x) \x6`)
	return fmt.Sprintf(`regexp_match('ab1-a]{1}', '%[1]s'), similar_to_escape('%[1]s_')`, pattern)
}

func (g generator) number() string {
	const digits = "0 0 1 1 2 3 4 5 5 6 7 8 9 9"
	most := []int{1, 2, 4, 10, 22}[g.IntN(5)]
	return "'" + g.pick("   -") + "0" + g.several(most, digits) + "." + g.several(most, digits) + "'::numeric"
}

func (g generator) numericCall() string {
	call := g.pick("A+B A-B A*B A/B A%B A<B div(A,B) round(A,N) trunc(A,N) floor(A) sqrt(A) ln(A) log(A) log(A,B) exp(A%99) A^(N) A^(B%9) " +
		"A::float8 A::real A::bigint A::float8::numeric A::real::numeric A::numeric(12,3) width_bucket(A,B,9,77)")
	return strings.NewReplacer("A", g.number(), "B", g.number(), "N", fmt.Sprint(g.IntN(30)-8)).Replace(call)
}

func outcome(t *testing.T, connection *pgx.Conn, expression string) string {
	t.Helper()
	results, err := connection.PgConn().Exec(t.Context(), "SELECT "+expression).ReadAll()
	if report, failed := errors.AsType[*pgconn.PgError](err); failed {
		return "ERROR " + report.Code
	}
	require.NoError(t, err, expression)
	return fmt.Sprintf("%q", results[0].Rows)
}

func TestRandomCallsAgreeWithPostgres(t *testing.T) {
	postgres, gateway := connectWithPgvector(t), harness.StartGateway(t, t.TempDir()).Connect(t)
	for name, generate := range map[string]func(generator) string{
		"regexps": generator.regexpCall, "references": generator.backReferenceCall, "syntax": generator.syntaxCall, "numerics": generator.numericCall,
	} {
		t.Run(name, func(t *testing.T) {
			g, answered := generator{rand.New(rand.NewPCG(1, 2))}, 0
			for range *callCount {
				call := generate(g)
				if wanted, got := outcome(t, postgres, call), outcome(t, gateway, call); got != wanted && got != "ERROR 0A000" {
					t.Errorf("%q: %s, but PostgreSQL gives %s", call, got, wanted)
				} else if !strings.HasPrefix(got, "ERROR") {
					answered++
				}
			}
			require.Greater(t, answered, *callCount/4)
		})
	}
}
