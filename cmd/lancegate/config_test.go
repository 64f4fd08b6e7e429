package main

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestFlagsComeBeforeVariablesAndThoseBeforeTheFile(t *testing.T) {
	flags := serveCommand().Flags()
	file := saved(t, "\ufeff# sizes\r\ncache-size: 1GB\r\nquery-memory: 1GB\r\nuser: '007'\r\nread-only: yes\r\n")
	t.Setenv("LANCEGATE_CONFIG", file)
	t.Setenv("LANCEGATE_CACHE_SIZE", "2GB")
	t.Setenv("LANCEGATE_QUERY_MEMORY", "2GB")
	require.NoError(t, flags.Parse([]string{"--cache-size", "3GB"}))
	require.NoError(t, applyEnvironment(flags))
	require.NoError(t, applyConfig(flags))
	for name, value := range map[string]string{"cache-size": "3GB", "query-memory": "2GB", "user": "007", "read-only": "true"} {
		assert.Equal(t, value, flags.Lookup(name).Value.String(), name)
	}
}

func TestABadConfigurationNamesItsLine(t *testing.T) {
	for text, message := range map[string]string{
		"\ncache_size: 1GB":           `line 2: there is no setting "cache_size"`,
		"user: a\nuser: b":            "line 2: user is set twice",
		"index-delay: soon":           "line 1: index-delay: ",
		"user:":                       "line 1: user: it takes one string",
		"user: [a, b]":                "line 1: user: it takes one string",
		"cache-size = 1GB":            "line 1: expected lines such as",
		"config: other.yaml":          "there is no setting",
		"user: a\n---\nread-only: on": "more than one YAML document",
		"password: *secret":           "needs quotes",
	} {
		_, err := run(t, "serve", t.TempDir(), "--config", saved(t, text))
		require.ErrorContains(t, err, message, text)
		assert.NotContains(t, err.Error(), "secret")
	}
}

func TestVersionAndCompletion(t *testing.T) {
	output, err := run(t, "--version")
	require.NoError(t, err)
	assert.Regexp(t, `^lancegate version \S+ go1\.`, output)
	output, err = run(t, "__complete", "serve", "--requ")
	require.NoError(t, err)
	assert.Contains(t, output, "--require-tls")
}
