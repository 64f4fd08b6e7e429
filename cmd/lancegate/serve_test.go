package main

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func run(t *testing.T, args ...string) (string, error) {
	t.Helper()
	var output bytes.Buffer
	command := rootCommand()
	command.SetArgs(args)
	command.SetOut(&output)
	err := command.ExecuteContext(t.Context())
	return output.String(), err
}

func TestServeRefusesBadSettingsBeforeItListens(t *testing.T) {
	lake := t.TempDir()
	for message, args := range map[string][]string{
		"is not a loopback address": {lake, "--listen", ":0"},
		"--user needs a password":   {lake, "--user", "ada"},
		"is not a size":             {lake, "--cache-size", "plenty"},
		"a certificate and its key": {lake, "--tls-cert", "missing.pem"},
		"cannot open the lake":      {filepath.Join(lake, "missing")},
		"must be a folder":          {"gs://bucket/prefix"},
		"--allow-root: ":            {lake, "--allow-root", filepath.Join(lake, "missing")},
		"a root must be a folder":   {lake, "--allow-root", "gs://bucket"},
		"--metastore must be":       {lake, "--metastore", "localhost"},
		"--metastore-delay":         {lake, "--metastore-delay", "-1s"},
		"a whole repository":        {lake, "--lakefs-api", "http://127.0.0.1:1"},
		"--require-tls needs":       {lake, "--require-tls"},
		"not both":                  {lake, "--users", "users.yaml", "--password", "secret"},
		"--users missing.yaml":      {lake, "--users", "missing.yaml"},
		"cannot be negative":        {lake, "--max-connections", "-1"},
		"--log-format":              {lake, "--log-format", "xml"},
		"--monitor":                 {lake, "--monitor", "127.0.0.1:port"},
		"--s3-delay":                {lake, "--s3-delay", "-1s"},
	} {
		_, err := run(t, append([]string{"serve"}, args...)...)
		require.ErrorContains(t, err, message)
	}
	t.Setenv("LANCEGATE_CACHE_SIZE", "plenty")
	_, err := run(t, "serve", lake)
	require.ErrorContains(t, err, "is not a size")
}

func TestDemoShowsACoveredSearch(t *testing.T) {
	output, err := run(t, "demo", t.TempDir())
	require.NoError(t, err)
	require.Regexp(t, `(?s)SELECT 5.*Covered Vector Search.*Data Files: reads=0`, output)
}
