package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// manualPages returns the text of each page by its path.
func manualPages(t *testing.T) map[string]string {
	t.Helper()
	paths, err := filepath.Glob("../../docs/*.md")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md") {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		pages[path] = string(text)
	}
	return pages
}

func TestCommandsInTheManualParse(t *testing.T) {
	commandLine := regexp.MustCompile(`(?m)^(?:\$ |bin/)?lancegate ((?:'[^']*'|\\\n|[^|<>#\n])+)`)
	word, found := regexp.MustCompile(`'[^']*'|[^\s\\]+`), 0
	for path, text := range manualPages(t) {
		for _, line := range commandLine.FindAllStringSubmatch(text, -1) {
			command, rest, err := rootCommand().Find(word.FindAllString(line[1], -1))
			if found++; assert.NoError(t, err, "%s: %s", path, line[0]) && assert.NoError(t, command.ParseFlags(rest), "%s: %s", path, line[0]) {
				assert.True(t, command.Runnable(), "%s: %s", path, line[0])
				assert.NoError(t, command.ValidateArgs(command.Flags().Args()), "%s: %s", path, line[0])
			}
		}
	}
	assert.Greater(t, found, 20)
}

func TestTheManualHasEveryFlag(t *testing.T) {
	named := map[string]bool{}
	for _, text := range manualPages(t) {
		for _, flag := range regexp.MustCompile(`--[a-z0-9-]+`).FindAllString(text, -1) {
			named[flag] = true
		}
	}
	for left := []*cobra.Command{rootCommand()}; len(left) > 0; left = append(left[1:], left[0].Commands()...) {
		left[0].Flags().VisitAll(func(flag *pflag.Flag) {
			assert.True(t, named["--"+flag.Name], "%s --%s", left[0].CommandPath(), flag.Name)
		})
	}
}

func TestLinksInTheManualLeadSomewhere(t *testing.T) {
	pages, anchors, linked := manualPages(t), map[string]bool{}, map[string]bool{"../../README.md": true}
	for path, text := range pages {
		for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
			anchor := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
			anchors[path+"#"+strings.ReplaceAll(anchor, " ", "-")] = true
		}
	}
	for path, text := range pages {
		for _, link := range regexp.MustCompile(`\]\(([\w./]*)(#[\w-]+)?\)`).FindAllStringSubmatch(text, -1) {
			target := path
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(path), link[1])
			}
			linked[target] = linked[target] || filepath.Base(path) == "README.md"
			assert.FileExists(t, target, "%s: %s", path, link[0])
			assert.True(t, link[2] == "" || anchors[target+link[2]], "%s: %s", path, link[0])
		}
	}
	for path := range pages {
		assert.True(t, linked[path], "the README does not list %s", path)
	}
}
