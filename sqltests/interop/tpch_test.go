//go:build interop

package interop

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
	"lancegate/sqltests/internal/tpch"
)

func TestTPCHAgreesWithPostgres(t *testing.T) {
	data := tpch.Generate(t, t.TempDir(), 0.01)
	postgres, gateway := harness.StartPostgres(t, "fsync=off").Connect(t), harness.StartGateway(t, data.Lake).Connect(t)
	data.Load(t, postgres)
	for _, query := range data.Queries {
		t.Run(fmt.Sprint("Q", query.Number), func(t *testing.T) {
			want := tpch.Answer(t, postgres, query)
			require.Greater(t, len(want), 1, "no rows")
			require.Equal(t, want, tpch.Answer(t, gateway, query))
		})
	}
}
