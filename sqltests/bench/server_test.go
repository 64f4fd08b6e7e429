//go:build bench

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"lancegate/sqltests/internal/harness"
)

// startLancegate runs the built program with its default settings.
func startLancegate(b *testing.B, lake string) (harness.Server, *os.Process) {
	b.Helper()
	address := harness.FreeAddress(b)
	command := exec.CommandContext(b.Context(), harness.Root("bin", "lancegate"), "serve", lake, "--listen", address)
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
