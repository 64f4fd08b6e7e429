package access

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"lancegate/internal/tabledef"
)

func sampleFile(tb testing.TB) (string, Verifier) {
	tb.Helper()
	verifier, err := NewVerifier("secret")
	require.NoError(tb, err)
	return strings.ReplaceAll(`users:
  analyst:
    password: VERIFIER
    read: &shared [Public.*, sales.orders, '"v1.2"."*"']
    write: scratch.*
  loader:
    password: VERIFIER
    read: *shared
    write:
      - sales.orders
  operator: {password: "VERIFIER", admin: true}
  auditor: {password: "VERIFIER", read: "*", write: }
`, "VERIFIER", FormatVerifier(verifier)), verifier
}

func TestGrantsOfAFileHoweverItIsSaved(t *testing.T) {
	text, verifier := sampleFile(t)
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	require.NoError(t, err)
	for _, saved := range []string{text, "\uFEFF" + strings.ReplaceAll(text, "\n", " \r\n"), wide, "---\n" + strings.TrimSpace(text)} {
		users, err := ParseUsers([]byte(saved))
		require.NoError(t, err)
		assert.Equal(t, verifier, users.Verifier("analyst"))
		for use, want := range map[string]Level{
			"analyst public/items": Read, "analyst sales/orders": Read, "analyst sales/other": None, "analyst sales/": None, "analyst scratch/": Write,
			"analyst v1.2/*": Read, "analyst v1.2/items": None, "analyst pg_temp/t": Write,
			"loader sales/orders": Write, "loader public/items": Read, "operator any/t": Write, "auditor any/t": Read, "stranger public/items": None,
		} {
			user, relation, _ := strings.Cut(use, " ")
			var name tabledef.Name
			require.NoError(t, name.UnmarshalText([]byte(relation)))
			assert.True(t, users.Grants(user).Allows(name, want), use)
			assert.False(t, want < Write && users.Grants(user).Allows(name, want+1), use)
		}
	}
}

func TestErrorsGiveTheLineAndNoPassword(t *testing.T) {
	for text, want := range map[string]string{
		"":                                       "no users",
		"users:\n  a:\n    password: hunter2":    "line 3: the password must be",
		"users:\n  a:\n    password: *hunter2":   "needs quotes",
		"users:\n  a: hunter2":                   "line 2: expected",
		"users:\n  a: {hunter2}":                 "line 2: a user takes only",
		"users:\n  a:\n    read: []":             "line 2: the user has no password",
		"users:\n  a:\n    read: [items]":        "line 3: a grant is",
		"users:\n  a:\n    read: s.t*":           "line 3: a grant is",
		"users:\n  a:\n    read: s.a,s.b":        "line 3: a grant is",
		"users:\n  a:\n    read: *":              "put single quotes",
		"users:\n  a:\n    admin: hunter2":       "line 3: admin is",
		"users:\n  a:\n    read: []\n    read: ": "line 4: the key is repeated",
		"users: {}\n---\nusers: {}":              "more than one",
	} {
		_, err := ParseUsers([]byte(text))
		require.ErrorContains(t, err, want, text)
		assert.NotContains(t, err.Error(), "hunter")
	}
}

func TestAnUnknownUserKeepsItsSalt(t *testing.T) {
	users := &Users{}
	first := users.Verifier("a")
	assert.Equal(t, first, users.Verifier("a"))
	assert.NotEqual(t, first.Salt, users.Verifier("b").Salt)
}

func FuzzParseUsers(f *testing.F) {
	text, _ := sampleFile(f)
	f.Add([]byte(text))
	f.Fuzz(func(t *testing.T, text []byte) {
		if users, err := ParseUsers(text); err == nil {
			for _, user := range users.byName {
				require.Len(t, user.verifier.StoredKey, 32)
			}
		}
	})
}
