package main

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"time"
)

// reloadInterval is how often watched files are read.
const reloadInterval = 500 * time.Millisecond

// watchFiles loads some files now, and until ctx ends whenever they have changed. A later failure is logged and changes nothing.
// New contents must be seen twice in a row, so that a file which is being saved is not taken for a shorter one.
func watchFiles(ctx context.Context, flag string, load func(contents [][]byte) error, paths ...string) error {
	loaded, err := readFiles(paths)
	if err == nil {
		err = load(loaded)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", flag, err)
	}
	go func() {
		for previous := loaded; sleep(ctx, reloadInterval); {
			contents, err := readFiles(paths)
			isSettled := slices.EqualFunc(contents, previous, bytes.Equal)
			if previous = contents; !isSettled || slices.EqualFunc(contents, loaded, bytes.Equal) {
				continue
			} else if loaded = contents; err == nil {
				err = load(contents)
			}
			if err != nil {
				slog.ErrorContext(ctx, "not reloaded; the earlier contents stay in force", "file", paths[0], "error", err)
			} else {
				slog.InfoContext(ctx, "reloaded", "file", paths[0])
			}
		}
	}()
	return nil
}

func readFiles(paths []string) (contents [][]byte, _ error) {
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		contents = append(contents, text)
	}
	return contents, nil
}

// sleep reports false once ctx has ended.
func sleep(ctx context.Context, length time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(length):
		return true
	}
}
