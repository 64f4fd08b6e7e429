//go:build interop

// Package compose runs the commands of docker/compose.yaml without containers.
package compose

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

func TestServicesWorkTogether(t *testing.T) {
	programs := t.TempDir()
	harness.BuildProgram(t, programs)
	p, started := readProject(t, programs), map[string]bool{"postgres": true}
	p.up(t, "attach", true, started)
	p.up(t, "sync", false, started)
	require.Len(t, started, len(p.services))

	push := p.services["sync"].Command
	p.await(t, "sync", slices.Concat([]string{"lancegate", "sync", "diff"}, push[2:slices.Index(push, "--prune")], []string{"--table", "items"})...)

	// Each later `up` repeats these.
	for _, step := range []string{"bucket", "sample", "print-fdw", "attach"} {
		started[step] = false
		p.up(t, step, true, started)
	}
	var (
		title string
		rows  int
	)
	require.NoError(t, p.postgres.Connect(t).QueryRow(t.Context(),
		"SELECT title, (SELECT count(*) FROM lake.items) FROM lake.items ORDER BY embedding <-> '[7,0,0]' LIMIT 1").Scan(&title, &rows))
	assert.Equal(t, "item 7", title)
	assert.Equal(t, 10_000, rows)
}
