package main

import (
	"context"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"lancegate/internal/engine"
	"lancegate/internal/headroom"
	"lancegate/internal/session"
)

// resources holds the flags that say how much of the machine a lake may use.
type resources struct {
	cacheSize, queryMemory, memoryPerQuery, tempFolder string
	s3                                                 s3Flags
	catalog                                            catalogFlags
}

var defaultResources = resources{cacheSize: defaultShare, queryMemory: defaultShare, memoryPerQuery: "0", s3: defaultS3Flags}

// defaultShare is the size of the cache and that of the memory for queries.
var defaultShare = func() string {
	const leastMiB, mostMiB = 128, 2048
	if quarter := headroom.Available() / 4 >> 20; quarter > 0 && quarter < mostMiB {
		return fmt.Sprintf("%dMiB", max(quarter, leastMiB))
	}
	return "2GiB"
}()

func (r *resources) define(flags *pflag.FlagSet) {
	flags.StringVar(&r.cacheSize, "cache-size", r.cacheSize, "memory for cached indexes, vectors and metadata")
	flags.StringVar(&r.queryMemory, "query-memory", r.queryMemory, "memory that all joins, groupings and sorts share before they spill to disk")
	flags.StringVar(&r.memoryPerQuery, "memory-per-query", r.memoryPerQuery, "cuts --query-memory into shares of this size, one for each running query; with 0 they all draw on the whole")
	flags.StringVar(&r.tempFolder, "temp-dir", "", "folder in which large queries and index builds spill (default the system's)")
	r.s3.define(flags)
	r.catalog.define(flags)
}

func parseSize(flag, text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	if err != nil || size > math.MaxInt64 {
		return 0, fmt.Errorf("--%s %q is not a size such as 512MB or 4GiB", flag, text)
	}
	return int64(size), nil
}

func openLake(ctx context.Context, location string, limits resources) (*session.Manager, error) {
	cacheBytes, err := parseSize("cache-size", limits.cacheSize)
	if err != nil {
		return nil, err
	}
	options := engine.Options{TempFolder: limits.tempFolder}
	if options.MemoryBytes, err = parseSize("query-memory", limits.queryMemory); err != nil {
		return nil, err
	} else if options.EachQueryBytes, err = parseSize("memory-per-query", limits.memoryPerQuery); err != nil {
		return nil, err
	} else if err := options.Check(); err != nil {
		return nil, err
	}
	names, err := openCatalog(ctx, location, cacheBytes, limits)
	if err != nil {
		return nil, err
	}
	return session.NewManager(names, options), nil
}
