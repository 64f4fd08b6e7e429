package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"lancegate/internal/catalog"
	"lancegate/internal/store"
	metastoresync "lancegate/metastore_sync"
)

const (
	publicSchema   = "public"
	syncCacheBytes = 256 << 20
	maxSyncJobs    = 64
)

// syncFlags holds those of all of sync's verbs.
type syncFlags struct {
	job                       metastoresync.Job
	metastore, schema         string
	symlinks, symlinksProfile string
	catalog                   catalogFlags
	s3Endpoint                string
	every                     time.Duration
	isJSON, makesLake         bool
}

func (f *syncFlags) define(flags *pflag.FlagSet) {
	flags.StringVar(&f.metastore, "metastore", "", "thrift://host:port for a Hive Metastore, or glue")
	flags.StringVar(&f.job.Database, "database", "", "the metastore's database")
	flags.StringSliceVar(&f.job.Include, "table", nil, "names or patterns, such as 'sales_*', of the tables to work on (default all)")
	flags.StringSliceVar(&f.job.Exclude, "exclude", nil, "names or patterns of tables to leave out")
	flags.StringVar(&f.job.Lake.Alias, "lake-uri", "", "location under which other engines reach LAKE, such as s3a://bucket/lake (default LAKE)")
	flags.IntVar(&f.job.Parallel, "jobs", 4, "tables that are worked on at once")
	flags.BoolVar(&f.isJSON, "json", false, "print each run's report as one line of JSON")
	flags.StringVar(&f.s3Endpoint, "s3-endpoint", "", "URL of an S3-compatible server (default AWS_ENDPOINT_URL, or else Amazon's)")
}

func (f *syncFlags) defineSchema(flags *pflag.FlagSet) {
	flags.StringVar(&f.schema, "schema", publicSchema, "schema of the lake: its root, or a first folder such as a lakeFS ref")
	f.catalog.defineRoots(flags)
}

func (f *syncFlags) defineWrites(flags *pflag.FlagSet, prunes, adopts string) {
	flags.BoolVar(&f.job.DryRun, "dry-run", false, "report what would change, and write nothing")
	flags.BoolVar(&f.job.Prune, "prune", false, prunes)
	flags.BoolVar(&f.job.Adopt, "adopt", false, adopts)
	flags.DurationVar(&f.every, "every", 0, "run again at this interval, whatever fails, until a signal comes")
}

func (f *syncFlags) defineSymlinks(flags *pflag.FlagSet) {
	flags.StringVar(&f.symlinks, "symlinks", "", "folder or s3:// prefix for lists of each table's files, which are registered in place of the tables' folders")
	flags.StringVar(&f.symlinksProfile, "symlinks-profile", "", "AWS profile for --symlinks, to which --s3-endpoint then does not apply")
	flags.StringVar(&f.catalog.lakeFSAPI, "lakefs-api", "", "URL of the lakeFS server whose repository the lake is; --symlinks then lists physical addresses")
}

func (f *syncFlags) check() error {
	switch {
	case f.metastore == "":
		return errors.New("give the metastore as --metastore thrift://host:port or --metastore glue")
	case f.job.Database == "":
		return errors.New("give the metastore's database as --database NAME")
	case f.every < 0:
		return errors.New("--every cannot be negative")
	case f.job.Parallel < 1 || f.job.Parallel > maxSyncJobs:
		return fmt.Errorf("--jobs must be from 1 to %d", maxSyncJobs)
	}
	return f.job.Check()
}

// open returns a job whose Metastore the caller must close.
func (f *syncFlags) open(ctx context.Context, location string) (job metastoresync.Job, err error) {
	if err := f.check(); err != nil {
		return job, err
	}
	job = f.job
	if job.Metastore, err = openMetastore(ctx, f.metastore); err != nil {
		return job, err
	}
	if f.makesLake && !job.DryRun {
		err = makeLake(location)
	}
	s3 := defaultS3Flags
	s3.endpoint, s3.delay = f.s3Endpoint, 0
	var (
		lake  store.Store
		cache *store.Cache
	)
	if err == nil {
		lake, cache, err = openStore(ctx, location, syncCacheBytes, s3)
	}
	if err != nil {
		return job, fmt.Errorf("cannot open the lake: %w", err)
	} else if job.Symlinks, err = f.openSymlinks(ctx, lake); err != nil {
		return job, err
	} else if lake, err = store.WithRoots(ctx, lake, f.catalog.roots, store.S3Options{Endpoint: f.s3Endpoint}); err != nil {
		return job, fmt.Errorf("--allow-root: %w", err)
	}
	schema, err := catalog.New(lake, cache).Schema(f.schema)
	if err != nil {
		return job, err
	}
	job.Lake.Store, job.Lake.Folder, job.Lake.Names = lake, schema.Folder, schema.Names
	job.Lake.Open = func(ctx context.Context, name string) (metastoresync.LakeTable, error) { return schema.Open(ctx, name) }
	return job, nil
}

func (f *syncFlags) openSymlinks(ctx context.Context, lake store.Store) (symlinks *metastoresync.Symlinks, err error) {
	if f.symlinks == "" {
		return nil, nil
	}
	symlinks = new(metastoresync.Symlinks)
	switch {
	case !isFolder(f.symlinks) && f.symlinksProfile != "":
		symlinks.Store, err = store.OpenS3(ctx, f.symlinks, store.S3Options{Profile: f.symlinksProfile})
	case !isFolder(f.symlinks):
		symlinks.Store, err = store.OpenS3(ctx, f.symlinks, store.S3Options{Endpoint: f.s3Endpoint})
	default:
		if !f.job.DryRun {
			err = makeLake(f.symlinks)
		}
		if err == nil {
			symlinks.Store, err = store.OpenLocal(f.symlinks)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("--symlinks: %w", withHint(err))
	} else if f.catalog.lakeFSAPI != "" {
		server, err := store.OpenLakeFS(lake, f.catalog.lakeFSAPI)
		if err != nil {
			return nil, fmt.Errorf("--lakefs-api: %w", err)
		}
		symlinks.Addresses = server.Addresses
	}
	return symlinks, nil
}
