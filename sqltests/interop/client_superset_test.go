//go:build interop && slow

package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"lancegate/sqltests/internal/harness"
)

func TestSuperset(t *testing.T) {
	output := requireSameOutput(t, func(server harness.Server) string {
		return runPeer(t, "superset/bin/python", "client_superset.py", server.URL(), t.TempDir())
	})
	assert.Contains(t, output, `paid by title [{"count": 1, "title": "desk", "total": 1250.0}, {"count": 2, "title": "lamp", "total": 59.7}]`)
}
