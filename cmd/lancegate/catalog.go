package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"lancegate/internal/catalog"
	"lancegate/internal/store"
)

// catalogFlags holds the flags that say where tables are, besides the lake's own folders.
type catalogFlags struct {
	roots                []string
	lakeFSAPI, metastore string
	metastoreDelay       time.Duration
}

func (f *catalogFlags) defineRoots(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.roots, "allow-root", nil, "folders or s3:// prefixes outside the lake in which defined tables may lie")
}

func (f *catalogFlags) define(flags *pflag.FlagSet) {
	f.defineRoots(flags)
	flags.StringVar(&f.lakeFSAPI, "lakefs-api", "", "URL of the lakeFS server whose repository the lake is; pins each ref to a commit for a transaction")
	flags.StringVar(&f.metastore, "metastore", "", "thrift://host:port or glue; its databases are served as schemas")
	flags.DurationVar(&f.metastoreDelay, "metastore-delay", 10*time.Second, "how long queries may miss what changed in the metastore")
}

// openCatalog returns the tables of a lake.
func openCatalog(ctx context.Context, location string, cacheBytes int64, limits resources) (*catalog.Catalog, error) {
	lake, cache, err := openStore(ctx, location, cacheBytes, limits.s3)
	if err != nil {
		return nil, fmt.Errorf("cannot open the lake: %w", err)
	}
	options := catalog.Options{MetastoreDelay: limits.catalog.metastoreDelay}
	if options.MetastoreDelay < 0 {
		return nil, errors.New("--metastore-delay cannot be negative")
	} else if uri := limits.catalog.metastore; uri != "" {
		metastore, err := openMetastore(ctx, uri)
		if err != nil {
			return nil, err
		}
		options.Metastore = servedMetastore{metastore}
	}
	if endpoint := limits.catalog.lakeFSAPI; endpoint != "" {
		if options.LakeFS, err = store.OpenLakeFS(lake, endpoint); err != nil {
			return nil, fmt.Errorf("--lakefs-api: %w", err)
		}
	}
	remote, _ := limits.s3.options(cacheBytes) // openStore has checked them
	if lake, err = store.WithRoots(ctx, lake, limits.catalog.roots, remote); err != nil {
		return nil, fmt.Errorf("--allow-root: %w", err)
	}
	return catalog.NewWith(lake, cache, options), nil
}
