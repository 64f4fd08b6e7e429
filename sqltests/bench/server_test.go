//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// startLancegate runs the built program with its default settings, but for some flags.
func startLancegate(b *testing.B, lake string, flags ...string) (harness.Server, *os.Process) {
	b.Helper()
	address := harness.FreeAddress(b)
	command := exec.CommandContext(b.Context(), harness.Root("bin", "lancegate"), append([]string{"serve", lake, "--listen", address}, flags...)...)
	return harness.StartProcess(b, command, address), command.Process
}

// peakMemory returns the most bytes that a process has had resident. Only Linux tells.
func peakMemory(b *testing.B, process *os.Process) int {
	b.Helper()
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
	require.NoError(b, err)
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(line, &kibibytes)
	require.NoError(b, err)
	return kibibytes << 10
}

func execute(b *testing.B, connection *pgx.Conn, statement string) (seconds float64) {
	b.Helper()
	start := time.Now()
	_, err := connection.Exec(b.Context(), statement)
	require.NoError(b, err)
	return time.Since(start).Seconds()
}
