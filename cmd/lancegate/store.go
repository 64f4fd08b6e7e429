package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"lancegate/internal/sqlerr"
	"lancegate/internal/store"
)

// s3Flags holds the flags that matter only for a lake on S3.
type s3Flags struct {
	endpoint, cacheFolder, cacheFolderSize string
	delay                                  time.Duration
}

var defaultS3Flags = s3Flags{cacheFolderSize: "10GiB", delay: time.Second}

// blockShare is the part of --cache-size that holds objects' raw bytes, as the system does for a local lake.
const blockShare = 8

func (f *s3Flags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.endpoint, "s3-endpoint", "", "URL of an S3-compatible server (default AWS_ENDPOINT_URL, or else Amazon's)")
	flags.DurationVar(&f.delay, "s3-delay", defaultS3Flags.delay, "how long queries may miss what other writers committed on S3")
	flags.StringVar(&f.cacheFolder, "s3-cache-dir", "", "folder that caches what was read from S3, across restarts (default none)")
	flags.StringVar(&f.cacheFolderSize, "s3-cache-size", defaultS3Flags.cacheFolderSize, "most that --s3-cache-dir may hold")
}

func isFolder(location string) bool { return !strings.Contains(location, "://") }

// makeLake creates a lake's folder. A prefix on S3 needs no making.
func makeLake(location string) error {
	if !isFolder(location) {
		return nil
	}
	return os.MkdirAll(location, 0o777)
}

func (f s3Flags) options(cacheBytes int64) (store.S3Options, error) {
	folderBytes, err := parseSize("s3-cache-size", f.cacheFolderSize)
	if err == nil && f.delay < 0 {
		err = errors.New("--s3-delay cannot be negative")
	}
	return store.S3Options{Endpoint: f.endpoint, Delay: f.delay, MemoryBytes: cacheBytes / blockShare, CacheFolder: f.cacheFolder, CacheFolderBytes: folderBytes}, err
}

// openStore returns a lake's storage, and the cache for what is decoded from it.
func openStore(ctx context.Context, location string, cacheBytes int64, flags s3Flags) (store.Store, *store.Cache, error) {
	options, err := flags.options(cacheBytes)
	if err != nil {
		return nil, nil, err
	} else if isFolder(location) {
		lake, err := store.OpenLocal(location)
		return lake, store.NewCache(cacheBytes), err
	}
	lake, err := store.OpenS3(ctx, location, options)
	if report, ok := errors.AsType[*sqlerr.Error](err); ok {
		err = fmt.Errorf("%w. %s", err, report.Hint)
	}
	return lake, store.NewCache(cacheBytes - options.MemoryBytes), err
}
