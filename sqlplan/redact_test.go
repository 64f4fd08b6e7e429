package sqlplan

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRedactShowsNoConstant(t *testing.T) {
	for text, want := range map[string]string{
		"SELECT a.\"B\", $1\n  FROM t WHERE n=12.5e3 AND s = 'key' -- key": `SELECT a."B", $1 FROM t WHERE n=? AND s = ?`,
		"SET my.token = E'k\\'ey' /* key /* key */ */; OPTIMIZE t":         "SET my.token = ? ; OPTIMIZE t",
		"SELECT $x$key$x$, x'ff', b'01', 'k'\n'ey', U&'key'":               "SELECT ?, ?, ?, ?, ?",
		"SELECT 'key": "?",
		"SELECT '" + strings.Repeat("key", 1<<20) + "'": "?",
		"SELECT" + strings.Repeat(" a", 5000):           "SELECT" + strings.Repeat(" a", 997) + " ...",
	} {
		assert.Equal(t, want, Redact(text))
	}
}
