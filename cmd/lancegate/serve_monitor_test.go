package main

import (
	"encoding/json"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestMetricsAndTheSlowLog(t *testing.T) {
	s := startServing(t, "--monitor", "127.0.0.1:0", "--slow-statement", "10ms", "--log-format", "json")
	connection := s.as("anyone")
	require.NoError(t, s.execute(connection, "SELECT pg_sleep(0.02), 'secret' -- secret"))
	require.ErrorContains(t, s.execute(connection, "BEGIN; TABLE missing"), "42P01")
	_, metrics := s.get("/metrics")
	for _, line := range []string{
		"lancegate_statement_seconds_count 3", `lancegate_errors_total{sqlstate="42P01"} 1`, `lancegate_sessions{state="idle in transaction (aborted)"} 1`,
		"lancegate_cache_capacity_bytes 2.147483648e+09",
	} {
		assert.Contains(t, metrics, line+"\n")
	}
	s.awaitLog(`"slow statement".*"user":"anyone".*SELECT pg_sleep`)
	assert.NotContains(t, s.log(), "secret")
	for line := range strings.Lines(s.log()) {
		assert.True(t, json.Valid([]byte(line)), line)
	}
}

func TestReadinessFollowsTheLake(t *testing.T) {
	s := startServing(t, "--monitor", "127.0.0.1:0")
	status, _ := s.get("/ready")
	assert.Equal(t, http.StatusOK, status)
	require.NoError(t, os.Remove(s.lake))
	status, _ = s.get("/ready")
	assert.Equal(t, http.StatusServiceUnavailable, status)
	status, _ = s.get("/health")
	assert.Equal(t, http.StatusOK, status)
}

func TestADrainLetsTransactionsFinish(t *testing.T) {
	s := startServing(t, "--monitor", "127.0.0.1:0", "--drain-timeout", "1h")
	idle, writer := s.as("anyone"), s.as("anyone")
	require.NoError(t, s.execute(writer, "BEGIN; CREATE TABLE t (a int)"))
	s.stop()
	s.requireEnd(idle, "57P01")
	_, body := s.get("/ready")
	assert.Equal(t, "shutting down\n", body)
	_, err := s.logIn("anyone", "disable")
	require.Error(t, err)
	require.NoError(t, s.execute(writer, "INSERT INTO t VALUES (7)"))
	require.NoError(t, s.execute(writer, "COMMIT"))
	s.requireEnd(writer, "57P01")
	require.NoError(t, s.wait())
	output, err := run(t, "sql", s.lake, "TABLE t", "--format", "csv")
	require.NoError(t, err)
	assert.Equal(t, "a\n7\n", output)
}

func TestADrainEndsAtItsTimeout(t *testing.T) {
	s := startServing(t, "--drain-timeout", "20ms")
	writer := s.as("anyone")
	require.NoError(t, s.execute(writer, "BEGIN; CREATE TABLE t (a int)"))
	s.stop()
	s.requireEnd(writer, "57P01")
	require.NoError(t, s.wait())
	_, err := run(t, "sql", s.lake, "TABLE t")
	require.ErrorContains(t, err, "does not exist")
}
