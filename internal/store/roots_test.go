package store_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

func TestLocationsStayInsideTheRoots(t *testing.T) {
	site := t.TempDir()
	for _, folder := range []string{"lake", "allowed/a b", "outside"} {
		require.NoError(t, os.MkdirAll(filepath.Join(site, folder), 0o700))
	}
	local, err := store.OpenLocal(site + "/lake")
	require.NoError(t, err)
	lake, err := store.WithRoots(t.Context(), local, []string{"file://" + site + "/allowed"}, store.S3Options{})
	require.NoError(t, err)
	for location, want := range map[string]string{
		"t/": "/lake/main/t", "../t": "/lake/t", "./a:/b": "/lake/main/a:/b", "../../allowed": "/allowed", site + "/lake/100%": "/lake/100%",
		"file:" + site + "/allowed/a b": "/allowed/a b", "file://" + site + "/allowed/a%20b": "/allowed/a b", "file://localhost" + site + "/allowed/#?": "/allowed/#?",
	} {
		key, err := store.Resolve(lake, "main", location)
		require.NoError(t, err, location)
		require.Equal(t, site+want, store.LocationOf(lake, key))
	}
	for _, location := range []string{
		"../../outside", site, site + "/allowed2", site + "/allowed/%2e%2e/outside", "file://host" + site + "/allowed", "file:allowed", "s3://bucket/t", "a\x00b",
	} {
		_, err := store.Resolve(lake, "main", location)
		require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege), "%s: %v", location, err)
	}

	root, err := store.Resolve(lake, "", site+"/allowed")
	require.NoError(t, err)
	require.NoError(t, lake.Put(t.Context(), root+"/mine", []byte("x")))
	require.FileExists(t, site+"/allowed/mine")
	require.NoError(t, errors.Join(os.WriteFile(site+"/outside/file", nil, 0o600), os.Symlink(site+"/outside/file", site+"/allowed/link")))
	for _, key := range []string{root + "/link", root + "/../outside/file"} {
		_, err = lake.Open(t.Context(), key)
		require.True(t, sqlerr.Is(err, sqlerr.InsufficientPrivilege), "%s: %v", key, err)
	}
}

func TestSurveySeesEveryChange(t *testing.T) {
	site := t.TempDir()
	lake, err := store.OpenLocal(site)
	require.NoError(t, err)
	survey := func() []store.Identity {
		files, err := store.Survey(t.Context(), lake, "d")
		require.NoError(t, err)
		return files
	}
	write := func(name, text string) func() error {
		return func() error {
			return errors.Join(os.MkdirAll(filepath.Dir(filepath.Join(site, name)), 0o700), os.WriteFile(filepath.Join(site, name), []byte(text), 0o600))
		}
	}
	require.NoError(t, write("elsewhere", "1")())
	require.Empty(t, survey())
	for i, change := range []func() error{
		write("d/a", "1"), write("d/a", "2"), write("d/in/b", "1"), write("d/in/b", "2"),
		func() error { return os.Symlink(site+"/elsewhere", site+"/d/link") }, write("elsewhere", "2"),
		func() error { return os.Remove(site + "/d/in/b") },
		func() error { return errors.Join(os.Rename(site+"/d", site+"/old"), write("d/a", "2")()) },
	} {
		if i%2 == 1 {
			time.Sleep(150 * time.Millisecond) // so that the files' stamps count
		}
		before := survey()
		require.NoError(t, change())
		require.NotEqual(t, before, survey(), "change %d", i)
	}
	require.NoError(t, write("d/.swap", "")())
	require.Len(t, survey(), 1)
}

func TestAbsenceEndsWithTheFirstName(t *testing.T) {
	folder := t.TempDir()
	lake, err := store.OpenLocal(folder)
	require.NoError(t, err)
	absence := store.Absence{Names: []string{"a", "b"}}
	time.Sleep(150 * time.Millisecond) // so that the folder's stamp counts
	if !absence.Holds(lake) {
		t.Skip("this file system does not stamp its folders")
	}
	require.True(t, absence.Holds(lake))
	require.NoError(t, os.Symlink("nowhere", folder+"/b"))
	require.False(t, absence.Holds(lake))
	time.Sleep(150 * time.Millisecond)
	require.False(t, absence.Holds(lake))
}
