//go:build interop

package soak

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const (
	goroutines = "go_goroutines"
	handles    = "process_open_fds"
	resident   = "process_resident_memory_bytes"
)

var watched = []string{resident, "go_memstats_next_gc_bytes", goroutines, handles}

// gauges holds one reading of the watched metrics.
type gauges map[string]float64

func readGauges(t *testing.T, monitor string) gauges {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+monitor+"/metrics", nil)
	require.NoError(t, err)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer func() { require.NoError(t, reply.Body.Close()) }()
	text, err := io.ReadAll(reply.Body)
	require.NoError(t, err)
	read := gauges{}
	for _, name := range watched {
		read[name], err = strconv.ParseFloat(string(regexp.MustCompile(`\n` + name + ` (.*)`).FindSubmatch(text)[1]), 64)
		require.NoError(t, err)
	}
	return read
}

// checkFlat compares the medians of the second and the last quarter. Caches fill in the first.
func checkFlat(t *testing.T, samples []gauges, isLongEnough bool) {
	t.Helper()
	const maxGrowth = 1.15
	fmt.Println("\n| Median in quarter | 1 | 2 | 3 | 4 |\n|---|---|---|---|---|")
	for _, name := range watched {
		var medians [4]float64
		for quarter := range medians {
			var values []float64
			for _, sample := range samples[quarter*len(samples)/4 : (quarter+1)*len(samples)/4] {
				values = append(values, sample[name])
			}
			slices.Sort(values)
			medians[quarter] = values[len(values)/2]
		}
		fmt.Printf("| `%s` | %.0f | %.0f | %.0f | %.0f |\n", name, medians[0], medians[1], medians[2], medians[3])
		if isLongEnough {
			assert.LessOrEqual(t, medians[3], maxGrowth*medians[1], name)
		}
	}
}

// checkAtRest waits until the gateway has let go of all that its clients made it take.
func checkAtRest(t *testing.T, before gauges, monitor string) {
	t.Helper()
	const slack = 4
	after := readGauges(t, monitor)
	for until := time.Now().Add(time.Minute); time.Now().Before(until) && (after[goroutines] > before[goroutines]+slack || after[handles] > before[handles]+slack); {
		time.Sleep(100 * time.Millisecond)
		after = readGauges(t, monitor)
	}
	for _, name := range []string{goroutines, handles} {
		fmt.Printf("%s at rest: %.0f before, %.0f after\n", name, before[name], after[name])
		assert.LessOrEqual(t, after[name], before[name]+slack, name)
	}
}
